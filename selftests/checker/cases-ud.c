// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Directed cases for unreliable datagrams. */
#include <netinet/in.h>
#include <netinet/ip.h>
#include <string.h>

#include "cases.h"

#define GRH_SIZE	sizeof(struct ibv_grh)
#define IMMEDIATE	0x01020304
#define UD_MTU		4096

struct datagram {
	uint32_t length;
	bool wrong_qkey_first;
};

static void send_datagram(struct fixture *f, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey,
			  uint32_t length)
{
	struct ibv_send_wr wr = request(f, 1, IBV_WR_SEND_WITH_IMM);

	f->sge.length = length;
	wr.imm_data = IMMEDIATE;
	wr.wr.ud.ah = ah;
	wr.wr.ud.remote_qpn = qpn;
	wr.wr.ud.remote_qkey = qkey;
	post_send(f->qp, &wr);
	expect_completion(f, 1, IBV_WC_SUCCESS);
}

/* An IPv4 header takes the last 20 of the 40 bytes. */
static bool header_names_both_ends(const struct endpoint *ep, const uint8_t *header)
{
	const struct iphdr *ip = (const void *)(header + GRH_SIZE - sizeof(*ip));
	const struct ibv_grh *grh = (const void *)header;

	if (!IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)ep->gid.raw))
		return header[0] >> 4 == 6 && !memcmp(grh->sgid.raw, ep->peer_gid.raw, 16) &&
		       !memcmp(grh->dgid.raw, ep->gid.raw, 16);
	return ip->version == 4 && !memcmp(&ip->saddr, ep->peer_gid.raw + 12, 4) &&
	       !memcmp(&ip->daddr, ep->gid.raw + 12, 4);
}

static struct ibv_wc expect_datagram(struct fixture *f, const uint8_t *buffer, uint32_t qpn,
				     uint32_t length)
{
	struct ibv_wc wc = expect_completion(f, 2, IBV_WC_SUCCESS);

	expect(f, wc.opcode == IBV_WC_RECV && wc.byte_len == GRH_SIZE + length && wc.src_qp == qpn,
	       "the datagram's length and source");
	expect(f, (wc.wc_flags & IBV_WC_WITH_IMM) && wc.imm_data == IMMEDIATE, "immediate data");
	expect(f, (wc.wc_flags & IBV_WC_GRH) && header_names_both_ends(f->ep, buffer),
	       "a header with both addresses");
	expect(f, filled_with(buffer + GRH_SIZE, CLIENT_BYTE, length) &&
	       filled_with(buffer + GRH_SIZE + length, POISON, 64), "the datagram's bytes alone");
	return wc;
}

/* The server answers to the address that it finds in the datagram. */
static void echo(struct fixture *f, const void *argument)
{
	const struct datagram *datagram = argument;
	uint8_t *inbox = f->buffer + BUFFER_SIZE / 2;
	struct ibv_sge receive = { (uintptr_t)inbox, GRH_SIZE + UD_MTU, f->mr->lkey };
	uint32_t qpn = ud_start(f->ep, f->qp);
	struct ibv_ah *ah = NULL;

	memset(f->buffer, CLIENT_BYTE, BUFFER_SIZE / 2);
	memset(inbox, POISON, BUFFER_SIZE / 2);
	post_recv(f->qp, 2, &receive, 1);
	barrier(f->ep);
	if (f->client) {
		struct ibv_ah_attr attr = peer_address(f->ep);

		ah = need(ibv_create_ah(f->ep->pd, &attr), "creating an AH");
		if (datagram->wrong_qkey_first) {
			send_datagram(f, ah, qpn, UD_QKEY + 1, datagram->length + 1);
			settle();
		}
		send_datagram(f, ah, qpn, UD_QKEY, datagram->length);
		barrier(f->ep);
		expect_datagram(f, inbox, qpn, datagram->length);
	} else {
		struct ibv_wc wc = expect_datagram(f, inbox, qpn, datagram->length);

		barrier(f->ep);
		if (f->failed)
			return;
		ah = need(ibv_create_ah_from_wc(f->ep->pd, &wc, (void *)inbox, 1),
			  "creating an AH from the completion");
		send_datagram(f, ah, qpn, UD_QKEY, datagram->length);
	}
	must(ibv_destroy_ah(ah), "destroying the AH");
}

void ud_cases(struct endpoint *ep)
{
	static const struct datagram empty, small = { 100, false }, full = { UD_MTU, false };
	static const struct datagram after_wrong_qkey = { 100, true };

	run_case(ep, "UD carries a GRH that can be answered", IBV_QPT_UD, echo, &small);
	run_case(ep, "UD of 0 bytes", IBV_QPT_UD, echo, &empty);
	run_case(ep, "UD of 4096 bytes", IBV_QPT_UD, echo, &full);
	run_case(ep, "UD with the wrong Q_Key is dropped", IBV_QPT_UD, echo, &after_wrong_qkey);
}
