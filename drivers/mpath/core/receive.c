// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes packets apart, and notes which have arrived.
 */
#include "flow.h"

#define ACK_REPEATS	3

/* What one peer's early frames may tie up, and more for a kernel user's. */
#define HOLD_BUDGET	(64 << 20)
#define HOLD_RESERVE	(16 << 20)

/* The device's budget is shared, so it is drawn on in steps. */
#define GRANT		(256 << 10)

/**
 * braid_buf_hold() - keep a buffer that is being received, if the budgets allow
 * @conn: pays for it
 * @buf: the buffer
 * @extra: what the caller's own record of it costs
 * @reserve: it is for a kernel user
 *
 * Return: whether it is now held.
 */
bool braid_buf_hold(struct braid_conn *conn, struct braid_buf *buf, u32 extra,
		    bool reserve)
{
	u32 held = conn->held + extra + (buf->holds ? 0 : buf->cost), more;

	if (held > HOLD_BUDGET + (reserve ? HOLD_RESERVE : 0) || (buf->emergency && !reserve))
		return false;
	if (held > conn->granted) {
		more = round_up(held - conn->granted, GRANT);
		if (!braid_host_charge(conn, more, reserve))
			return false;
		conn->granted += more;
	}
	conn->held = held;
	buf->holds++;
	return true;
}

void braid_buf_release(struct braid_conn *conn, struct braid_buf *buf, u32 extra)
{
	u32 spare;

	conn->held -= extra;
	if (!--buf->holds) {
		conn->held -= buf->cost;
		if (!buf->receiving)
			braid_host_buf_free(buf);
	}

	spare = conn->granted - round_up(conn->held, GRANT);
	if (spare > GRANT || (spare && !conn->held)) {
		braid_host_uncharge(conn, spare);
		conn->granted -= spare;
	}
}

/*
 * Each word of the history names its own place, and gives way to any other. So
 * the two ends never have to agree on where numbering starts.
 */
static struct braid_seen *seen_word(struct braid_path *path, u32 number)
{
	struct braid_seen *word = &path->seen[number / 64 % BRAID_SEEN_WORDS];

	if (word->number / 64 != number / 64) {
		word->number = number;
		word->seen = 0;
		word->marked = 0;
	}
	word->repeats = ACK_REPEATS;
	path->unreported |= 1U << (word - path->seen);
	path->ack_owed = true;
	return word;
}

/* Without this, a word whose reports were all lost would pass for lost data. */
static void report_again(struct braid_path *path, u32 number)
{
	if (path->seen[number / 64 % BRAID_SEEN_WORDS].number / 64 == number / 64)
		seen_word(path, number);
}

static void receive_probe(struct braid_path *path, struct braid_buf *buf,
			  const struct braid_control *probe, bool small)
{
	struct braid_conn *conn = path->conn;
	u64 pause = BRAID_MS(min_t(u32, probe->value, BRAID_MAX_PAUSE_MS));

	/* A probe that says nothing of a pause may have left just before the one that did. */
	if (pause) {
		conn->paused_until = conn->now + pause;
		conn->pause_heard_at = conn->now;
	} else if (conn->now - conn->pause_heard_at > BRAID_MS(1000)) {
		conn->paused_until = 0;
	}
	braid_host_probed(path, buf, probe->sequence);

	/* An urgent scout means that the peer misses our ACKs or we its data. */
	path->probe_heard |= probe->code;
	if (probe->code)
		report_again(path, path->latest - 64);
	else if (small)
		braid_spray_scouted(path);
	if (path->health == BRAID_DOWN && conn->now - path->heard_at > BRAID_MS(100))
		path->probe_at = conn->now;
}

/* Returns whether the packet may be acknowledged. */
static bool receive_frames(struct braid_path *path, struct braid_buf *buf,
			   u32 at, u32 end, u8 vpath)
{
	struct braid_conn *conn = path->conn;
	struct braid_frame frame;
	bool taken = true;
	u32 size;

	for (; at < end; at += size) {
		size = braid_wire_parse(buf, at, end, &frame);
		if (!size) {
			braid_host_count(conn, BRAID_COUNT_RX_MALFORMED_PACKETS, 1);
			return false;
		}
		switch (frame.type) {
		case BRAID_FRAME_PAD:
			break;
		case BRAID_FRAME_ACK:
			braid_pace_heard(path, frame.ack.pace);
			/* An ACK that others have overtaken earns its route no echo. */
			if (braid_recovery_ack(path, &frame.ack))
				path->echo = vpath;
			break;
		case BRAID_FRAME_PROBE:
			receive_probe(path, buf, &frame.control, at + size == end);
			break;
		case BRAID_FRAME_DATAGRAM:
			conn->active_until = conn->now + BRAID_ACTIVE_TIME;
			braid_datagram_receive(conn, buf, &frame.fragment);
			break;
		case BRAID_FRAME_DATA:
			conn->active_until = conn->now + BRAID_ACTIVE_TIME;
			conn->reply_path = path;
			taken &= braid_flow_data(conn, buf, &frame.data);
			break;
		default:
			braid_flow_control(path, &frame.control);
		}
	}
	return taken;
}

static void receive_packet(struct braid_path *path,
			   const struct braid_header *header,
			   const struct braid_arrival *arrival, u32 end)
{
	u32 number = be32_to_cpu(header->number);
	u64 bit = 1ULL << number % 64;
	struct braid_seen *word = NULL;

	if (header->class & BRAID_NUMBERED) {
		path->echo = header->vpath;
		/* Its ACK goes back in its lane. */
		path->conn->header.lane = header->lane % BRAID_LANES;
		path->conn->reply_by = 0;
		word = seen_word(path, number);
		if (word->seen & bit) {
			braid_host_count(path->conn,
					 BRAID_COUNT_RX_DUPLICATE_PACKETS, 1);
			return;
		}
	}
	if (!receive_frames(path, arrival->buf, arrival->at + sizeof(*header), end,
			    header->vpath) || !word)
		return;
	word->seen |= bit;
	if (arrival->marked)
		word->marked |= bit;
	word->number = number;
	path->latest = number;
}

/**
 * braid_conn_receive() - take in packets
 * @conn: the connection
 * @arrival: the packets. Its buffer now belongs to the core.
 * @token: ours, which the first packet is known to carry
 *
 * Stops at the first packet that is not for this connection and the first
 * packet's path, and leaves @arrival->at there.
 *
 * Return: false if the first packet came over an unknown path. It is skipped.
 */
bool braid_conn_receive(struct braid_conn *conn, struct braid_arrival *arrival,
			__be64 token)
{
	struct braid_buf *buf = arrival->buf;
	u32 start = arrival->at, packets = 0, end;
	struct braid_path *path = NULL;
	struct braid_header header;
	u8 class;

	buf->holds = 0;
	buf->receiving = true;
	for (; arrival->at < arrival->end; arrival->at = end, packets++) {
		end = min(arrival->at + arrival->segment, arrival->end);
		if (end - arrival->at < sizeof(header))
			continue;
		braid_host_buf_read(buf, arrival->at, &header, sizeof(header));
		class = header.class & ~BRAID_NUMBERED;
		if (header.version != BRAID_WIRE_VERSION || header.token != token ||
		    (class != BRAID_CLASS_RELIABLE && class != BRAID_CLASS_UNRELIABLE) ||
		    header.dst_rail != arrival->rail)
			break;
		if (!path) {
			path = braid_conn_find_path(conn, arrival->rail,
						    header.src_rail);
			if (!path)
				break;
			braid_spray_echoed(path, header.echo);
		} else if (header.src_rail != path->remote_rail) {
			break;
		}
		receive_packet(path, &header, arrival, end);
	}

	if (path) {
		path->heard_at = conn->now;
		braid_meter_add(&path->rx, arrival->at - start, conn->now);
		braid_host_count(conn, BRAID_COUNT_RX_PACKETS, packets);
	} else {
		arrival->at = min(start + arrival->segment, arrival->end);
	}
	buf->receiving = false;
	if (!buf->holds && !buf->transient)
		braid_host_buf_free(buf);
	return path;
}
