/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A path: one local rail paired with one of the peer's.
 */
#ifndef BRAID_CORE_PATH_H
#define BRAID_CORE_PATH_H

#include "wire.h"

#define BRAID_BURST_PACKETS	64
#define BRAID_SEEN_WORDS	32
#define BRAID_STRANDS		16

struct braid_conn;
struct braid_source;
struct braid_transfer;

/* The stretch of one source that one packet carried. */
struct braid_span {
	struct braid_source *source;	/* NULL once settled */
	u64 start;
	u64 end;
	u8 packet;
	u8 losses;
};

/**
 * struct braid_burst - packets that left together, and what was in them
 * @link: in its path's list, oldest first; empty once it has left
 * @resend_link: in the connection's list while @resend is not 0
 * @datagrams: those that are worth sending again
 * @open: packets that are neither acknowledged nor lost, a bit each
 * @lost: packets given up on, whose ACK may yet come
 * @resend: packets whose spans are to go out again
 * @flight: what was in flight when it left, itself included
 * @probe: says nothing about congestion, and takes no room in the window
 * @loaded: enough was in flight for its delay to reflect on the window
 * @sounding: a probe that measures the queue in a pause
 * @arrived: some of it has
 */
struct braid_burst {
	struct list_head link;
	struct list_head resend_link;
	struct list_head datagrams;
	u64 sent_at;
	u64 open;
	u64 lost;
	u64 resend;
	u32 first;
	u32 length;
	u32 flight;
	u16 segment;
	u8 packets;
	u8 vpath;
	u8 strand;
	bool probe;
	bool loaded;
	bool sounding;
	bool arrived;
	u16 nr_spans;
	struct braid_span spans[];
};

/**
 * struct braid_window - the congestion window; see congestion.c
 * @size: in bytes
 * @round_bytes: acknowledged in this round trip
 * @recent_acked: the same over the last few, as is @recent_lost
 * @boost: what a round trip may add, going by how far the queue is below target
 * @cut: what the last loss took off, which was of the burst numbered @cut_for
 * @round_rtt: the least of this round trip
 * @base_rtt: the least ever
 * @queue: the rounds' delay beyond that, smoothed
 * @sounded_rtt: the least in a pause that is yet to be judged
 * @left: the queue that the last pause left, of @paused_queue
 * @foreign: the queue of senders that do not yield, or 0 without any
 * @full_at: when the window last held data back
 * @send_at: no data leaves before then
 * @excuses: packets that may be lost before it counts as congestion
 * @suspicions: pauses in a row that left a queue
 * @doubts: pauses to come before @base_rtt is trusted
 * @roomy: it was delay that last shrank it, so buffers hold what we aim for
 */
struct braid_window {
	u32 size;
	u32 peak_flight;
	u32 round_bytes;
	u32 recent_acked;
	u32 recent_lost;
	u32 boost;
	u32 cut;
	u32 cut_for;
	u32 epoch;
	u64 round_start;
	u64 round_rtt;
	u64 base_rtt;
	u64 queue;
	u64 peak_queue;
	u64 sounded_rtt;
	u64 left;
	u64 paused_queue;
	u64 foreign;
	u64 grown_at;
	u64 cut_at;
	u64 full_at;
	u64 send_at;
	u64 sound_at;
	u64 pause_end;
	u16 calm_rounds;
	u8 excuses;
	u8 suspicions;
	u8 doubts;
	bool starting;
	bool roomy;
};

/**
 * struct braid_spray - the choice of virtual path; see spray.c
 * @scout_packets: the path's count of packets when the last scout left
 * @flight: the bytes in flight on each strand
 * @vpaths: the virtual path of each
 * @acks: that of bare ACKs
 * @echoed: the one that the peer heard last, another since @challenged_at
 * @leader: that of the newest burst to arrive
 * @clean: that of the last one to arrive whole
 * @boredom: rises as scouts arrive, and makes them rarer
 * @stream_acks: bare ACKs to come that count as those of a stream
 */
struct braid_spray {
	u64 moved_at;
	u64 uneven_until;
	u64 challenged_at;
	u64 scout_at;
	u32 scout_packets;
	u32 flight[BRAID_STRANDS];
	u8 vpaths[BRAID_STRANDS];
	u8 acks;
	u8 echoed;
	u8 leader;
	u8 clean;
	u8 boredom;
	u8 stream_acks;
};

/* What has arrived of the 64 packets around @number. */
struct braid_seen {
	u64 seen;
	u64 marked;
	u32 number;
	u8 repeats;
};

struct braid_meter {
	u64 bytes;
	u64 mark_bytes;
	u64 mark_at;
	u64 rate;
};

/**
 * struct braid_lending - a path's transfers by reference; see pace.c
 * @min_loan: less is cheaper to copy; 0 if the rail cannot fetch. The host sets
 *	this and @max_loan.
 * @lent: the bytes in its loans, as @fetching are those in its fetches
 * @pace: at which we fetch, in bytes per millisecond
 * @peer_pace: at which the peer does, or 0 if it will not
 * @progress_at: when a fetch last ended, or the first began
 * @failures: in a row, counting those that were under way together as one
 */
struct braid_lending {
	u32 min_loan;
	u32 max_loan;
	struct list_head transfers;
	u64 lent;
	u64 fetching;
	u32 pace;
	u32 peer_pace;
	u64 sample_bytes;
	u64 sample_time;
	u64 recent_bytes;
	u64 recent_time;
	u64 lent_at;
	u64 progress_at;
	u64 audit_at;
	u64 failed_at;
	u64 refuse_until;
	u8 failures;
};

/* Only the paths of the nearest tier that works carry data. */
enum braid_tier {
	BRAID_TIER_KERNEL,
	BRAID_TIER_HOST,
	BRAID_TIER_NETWORK,
	BRAID_TIER_STANDBY,
};

enum braid_health {
	BRAID_DOWN,
	BRAID_STALE,
	BRAID_UP,
};

/**
 * struct braid_path - see above; part of a host object
 * @limit: the largest packet that the route allows, or 0 without a route
 * @burst_limit: the most bytes that the rail takes at once
 * @tier: &enum braid_tier; the host sets it
 * @relays: hosts on the way that store and forward it; the host sets this
 * @fixed_window: if not 0, the rail loses nothing within it; the host sets this
 * @mtu: the largest packet that is known to get through
 * @doubts: large packets lost since one of @mtu last got through
 * @proved_at: when that one was sent
 * @answered: a packet too small to prove @mtu got through
 * @attempts: rounds of probes since the path was last whole
 * @waiting_since: since when an ACK is due
 * @newest_acked: the latest sending time that was acknowledged
 * @newest_rtt: how long that took
 * @hiccup: the most by which a recent round trip exceeded @srtt
 * @reorder: how much longer than that a packet may take
 * @flight: what was in flight while @srtt was measured, smoothed alike
 * @unreported: words of @seen that the next ACK covers, a bit each
 * @echo: the virtual path of the last packet that brought news
 */
struct braid_path {
	struct list_head link;
	struct braid_conn *conn;
	u8 local_rail;
	u8 remote_rail;
	u8 tier;
	u32 limit;
	u32 burst_limit;
	u32 fixed_window;
	u8 relays;

	enum braid_health health;
	u32 mtu;
	u8 doubts;
	u8 attempts;
	bool answered;
	u64 proved_at;
	u64 probe_at;
	u64 probed_at;
	u64 sent_at;
	u64 acked_at;
	u64 heard_at;

	struct list_head bursts;
	u32 next_number;
	u32 in_flight;
	u64 waiting_since;
	u64 loss_at;
	u64 newest_acked;
	u64 newest_rtt;
	u64 reorder;
	u64 srtt;
	u64 rttvar;
	u64 hiccup;
	u32 flight;
	bool resent_early;
	struct braid_window window;
	struct braid_spray spray;
	struct braid_lending lending;

	bool ack_owed;
	bool probe_heard;
	u8 echo;
	u32 latest;
	u32 unreported;
	struct braid_seen seen[BRAID_SEEN_WORDS];

	struct braid_meter tx;
	struct braid_meter rx;
	u64 tx_packets;
	u64 lost_packets;
};

/* How long an ACK may take before something is amiss. */
static inline u64 braid_path_timeout(const struct braid_path *path)
{
	return path->srtt +
	       max3(4 * path->rttvar, path->srtt / 2, BRAID_US(200) + 2 * path->hiccup);
}

/* path.c */
void braid_path_add(struct braid_conn *conn, struct braid_path *path,
		    u8 local_rail, u8 remote_rail);
void braid_path_remove(struct braid_path *path);
void braid_path_set_limit(struct braid_path *path, u32 limit, u32 burst_limit);
void braid_path_retry(struct braid_path *path);
void braid_path_proved(struct braid_path *path, const struct braid_burst *burst,
		       u32 size);
void braid_path_doubt(struct braid_path *path, const struct braid_burst *burst,
		      u32 packets);
bool braid_path_holds_tier(const struct braid_path *path);
u64 braid_path_run(struct braid_path *path);
void braid_meter_add(struct braid_meter *meter, u32 bytes, u64 now);
u64 braid_meter_rate(const struct braid_meter *meter, u64 now);

/* recovery.c */
void braid_recovery_sent(struct braid_path *path, struct braid_burst *burst);
bool braid_recovery_ack(struct braid_path *path, const struct braid_ack *ack);
void braid_recovery_run(struct braid_path *path);
void braid_recovery_abandon(struct braid_path *path);
void braid_recovery_resent(struct braid_burst *burst);
void braid_recovery_forget(struct braid_conn *conn, struct braid_source *source);

/* congestion.c */
void braid_window_init(struct braid_path *path);
void braid_window_acked(struct braid_path *path, const struct braid_burst *burst,
			u32 bytes, u32 marked, u64 rtt);
void braid_window_lost(struct braid_path *path, const struct braid_burst *burst,
		       u32 bytes);
void braid_window_late(struct braid_path *path, const struct braid_burst *burst);
bool braid_window_loaded(struct braid_path *path);
void braid_window_sent(struct braid_path *path, u32 bytes);
u64 braid_window_run(struct braid_path *path);
u32 braid_window_room(struct braid_path *path, u64 backlog);

/* pace.c */
void braid_pace_init(struct braid_path *path);
u64 braid_pace_time(u32 pace, u64 bytes);
u32 braid_pace_piece(const struct braid_path *path, u32 pace);
bool braid_pace_fetches(const struct braid_path *path);
u16 braid_pace_code(const struct braid_path *path);
void braid_pace_heard(struct braid_path *path, u16 code);
u64 braid_pace_delay(const struct braid_path *path);
void braid_transfer_begin(struct braid_transfer *transfer, struct braid_path *path,
			  u64 start, u32 length);
void braid_transfer_end(struct braid_transfer *transfer, bool ok);
void braid_pace_abandon(struct braid_path *path, bool gone);
void braid_pace_resume(struct braid_path *path, u64 lost);
u64 braid_pace_run(struct braid_path *path);

/* spray.c */
void braid_spray_init(struct braid_path *path);
bool braid_spray_explores(struct braid_path *path);
u8 braid_spray_any(struct braid_path *path);
u8 braid_spray_strand(const struct braid_path *path);
u8 braid_spray_data(struct braid_path *path, u8 strand);
u8 braid_spray_ack(struct braid_path *path);
void braid_spray_arrived(struct braid_path *path, const struct braid_burst *burst);
void braid_spray_lost(struct braid_path *path, const struct braid_burst *burst);
void braid_spray_swallowed(struct braid_path *path);
void braid_spray_scouted(struct braid_path *path);
void braid_spray_echoed(struct braid_path *path, u8 vpath);

#endif
