// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Datagrams. The first byte names one, and the rest follows from that.
 */
#include "host.h"

#define URGENT	0x80

struct sim_datagram {
	struct braid_datagram core;
	u8 bytes[];
};

void sim_datagram_send(struct sim_peer *peer, u32 length, bool urgent)
{
	struct sim_datagram *datagram;

	if (peer->nr_datagrams == SIM_DATAGRAMS)
		return;
	datagram = sim_alloc(sizeof(*datagram) + length);
	datagram->core = (struct braid_datagram) {
		.length = length,
		.retries = urgent ? 3 : 0,
	};
	datagram->bytes[0] = peer->nr_datagrams++ | (urgent ? URGENT : 0);
	memcpy(datagram->bytes + 1, sim_pattern(length << 8 | datagram->bytes[0]),
	       length - 1);
	braid_datagram_queue(sim_peer_enter(peer), &datagram->core);
}

void braid_host_datagram_read(struct braid_datagram *datagram, u32 offset,
			      struct braid_buf *buf, u32 at, u32 length)
{
	u8 *bytes = container_of(datagram, struct sim_datagram, core)->bytes;

	braid_host_buf_write(buf, at, bytes + offset, length);
}

void braid_host_datagram_free(struct braid_datagram *datagram)
{
	sim_free(container_of(datagram, struct sim_datagram, core));
}

void braid_host_datagram_deliver(struct braid_conn *conn, struct braid_buf *buf,
				 u32 length)
{
	struct sim_peer *peer = sim_peer_of(conn);
	u8 *bytes = sim_packet_of(buf)->bytes;
	u64 bit = 1ULL << bytes[0] % SIM_DATAGRAMS;

	if (memcmp(bytes + 1, sim_pattern(length << 8 | bytes[0]), length - 1))
		sim_fail("a datagram is corrupt");
	if (peer->delivered & bit && !(bytes[0] & URGENT) && !peer->host->forgetful)
		sim_fail("a datagram came twice");
	peer->delivered |= bit;
	braid_host_buf_free(buf);
}
