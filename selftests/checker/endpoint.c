// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Opening a device, meeting the other end, and connecting queue pairs to it. */
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "checker.h"

#define PORT_NUM	1
#define READ_DEPTH	16
#define RNR_TIMER_1_28_MS 14

bool filled_with(const void *memory, uint8_t byte, size_t length)
{
	const uint8_t *bytes = memory;

	return !length || (bytes[0] == byte && !memcmp(bytes, bytes + 1, length - 1));
}

bool out_of_time(const struct endpoint *ep, double start)
{
	return stop_requested || (ep->options.seconds && now() - start > ep->options.seconds);
}

static int meet(const struct options *options)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST };
	const char *host = options->server ? options->server : "::";
	struct addrinfo *address;
	int fd, on = 1;
	char port[8];

	snprintf(port, sizeof(port), "%u", options->port);
	if (getaddrinfo(host, port, &hints, &address))
		errx(2, "%s is not an IP address", host);
	fd = socket(address->ai_family, SOCK_STREAM, 0);
	if (fd < 0)
		err(1, "making a socket");
	must(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)), "TCP_NODELAY");
	if (options->server) {
		must(connect(fd, address->ai_addr, address->ai_addrlen), "connecting");
	} else {
		int listener = fd;

		must(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), "SO_REUSEADDR");
		must(bind(fd, address->ai_addr, address->ai_addrlen), "binding");
		must(listen(fd, 1), "listening");
		fd = accept(listener, NULL, NULL);
		if (fd < 0)
			err(1, "accepting");
		close(listener);
	}
	freeaddrinfo(address);
	return fd;
}

void endpoint_open(struct endpoint *ep)
{
	struct ibv_port_attr port;

	ep->client = ep->options.server;
	ep->pd = open_device(ep->options.device);
	ep->context = ep->pd->context;
	must(ibv_query_port(ep->context, PORT_NUM, &port), "querying the port");
	ep->mtu = port.active_mtu;
	must(ibv_query_gid(ep->context, PORT_NUM, (int)ep->options.gid_index, &ep->gid),
	     "reading the GID");
	ep->link = meet(&ep->options);
	exchange(ep, &ep->gid, &ep->peer_gid, sizeof(ep->gid));
}

void endpoint_close(struct endpoint *ep)
{
	must(ibv_dealloc_pd(ep->pd), "freeing the PD");
	must(ibv_close_device(ep->context), "closing the device");
	close(ep->link);
}

void exchange(struct endpoint *ep, const void *ours, void *theirs, size_t size)
{
	if (send(ep->link, ours, size, MSG_NOSIGNAL) != (ssize_t)size ||
	    recv(ep->link, theirs, size, MSG_WAITALL) != (ssize_t)size)
		errx(1, "the other end has gone");
}

bool both(struct endpoint *ep, bool ours)
{
	bool theirs;

	exchange(ep, &ours, &theirs, sizeof(ours));
	return ours && theirs;
}

void barrier(struct endpoint *ep)
{
	both(ep, true);
}

struct remote_memory exchange_memory(struct endpoint *ep, const struct ibv_mr *mr)
{
	struct remote_memory ours = { (uintptr_t)mr->addr, mr->rkey }, theirs;

	exchange(ep, &ours, &theirs, sizeof(ours));
	return theirs;
}

struct ibv_mr *memory_create(struct endpoint *ep, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mapping memory");
	memset(memory, POISON, size);
	return need(ibv_reg_mr(ep->pd, memory, size, ACCESS_ALL), "registering memory");
}

void memory_destroy(struct ibv_mr *mr)
{
	size_t size = mr->length;
	void *memory = mr->addr;

	must(ibv_dereg_mr(mr), "deregistering memory");
	munmap(memory, size);
}

struct ibv_qp *qp_create(struct endpoint *ep, enum ibv_qp_type type, struct ibv_cq *cq)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = type,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, MAX_SGE, MAX_SGE, MAX_INLINE },
	};

	return need(ibv_create_qp(ep->pd, &attr), "creating a QP");
}

struct ibv_ah_attr peer_address(const struct endpoint *ep)
{
	return (struct ibv_ah_attr){
		.grh.dgid = ep->peer_gid,
		.grh.sgid_index = ep->options.gid_index,
		.grh.hop_limit = 64,
		.is_global = 1,
		.port_num = PORT_NUM,
	};
}

struct rc_settings rc_defaults(const struct endpoint *ep)
{
	return (struct rc_settings){ ACCESS_ALL, ep->options.timeout, RNR_FOREVER };
}

static void move(struct ibv_qp *qp, enum ibv_qp_state state, struct ibv_qp_attr *attr, int mask)
{
	attr->qp_state = state;
	must(ibv_modify_qp(qp, attr, IBV_QP_STATE | mask), "changing a QP's state");
}

void rc_connect(struct endpoint *ep, struct ibv_qp *qp, const struct rc_settings *settings)
{
	/* Close to the top, so that sequence numbers wrap early. */
	uint32_t ours[2] = { qp->qp_num, 0xffffff - (uint32_t)(now() * 1000) % 4096 }, theirs[2];
	struct ibv_qp_attr attr = {
		.port_num = PORT_NUM,
		.qp_access_flags = settings->access,
		.ah_attr = peer_address(ep),
		.path_mtu = ep->mtu,
		.max_rd_atomic = READ_DEPTH,
		.max_dest_rd_atomic = READ_DEPTH,
		.min_rnr_timer = RNR_TIMER_1_28_MS,
		.timeout = settings->timeout,
		.retry_cnt = 7,
		.rnr_retry = settings->rnr_retry,
		.sq_psn = ours[1],
	};
	int rc_only = qp->qp_type == IBV_QPT_RC ? ~0 : 0;

	exchange(ep, ours, theirs, sizeof(ours));
	attr.dest_qp_num = theirs[0];
	attr.rq_psn = theirs[1];
	move(qp, IBV_QPS_INIT, &attr, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	move(qp, IBV_QPS_RTR, &attr, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
	     IBV_QP_RQ_PSN | (rc_only & (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)));
	move(qp, IBV_QPS_RTS, &attr, IBV_QP_SQ_PSN |
	     (rc_only & (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			 IBV_QP_MAX_QP_RD_ATOMIC)));
	barrier(ep);
}

/* Return the number of the other end's QP. */
uint32_t ud_start(struct endpoint *ep, struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = { .port_num = PORT_NUM, .qkey = UD_QKEY };
	uint32_t theirs;

	move(qp, IBV_QPS_INIT, &attr, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	move(qp, IBV_QPS_RTR, &attr, 0);
	move(qp, IBV_QPS_RTS, &attr, IBV_QP_SQ_PSN);
	exchange(ep, &qp->qp_num, &theirs, sizeof(theirs));
	return theirs;
}

bool is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

void aim(struct ibv_send_wr *wr, uint64_t addr, uint32_t rkey)
{
	if (is_atomic(wr->opcode)) {
		wr->wr.atomic.remote_addr = addr;
		wr->wr.atomic.rkey = rkey;
	} else {
		wr->wr.rdma.remote_addr = addr;
		wr->wr.rdma.rkey = rkey;
	}
}

void post_send(struct ibv_qp *qp, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	must(ibv_post_send(qp, wr, &bad), "posting a request");
}

void post_recv(struct ibv_qp *qp, uint64_t wr_id, struct ibv_sge *sges, int count)
{
	struct ibv_recv_wr wr = { .wr_id = wr_id, .sg_list = sges, .num_sge = count }, *bad;

	must(ibv_post_recv(qp, &wr, &bad), "posting a receive");
}

bool poll_one(struct ibv_cq *cq, struct ibv_wc *wc)
{
	int count = ibv_poll_cq(cq, 1, wc);

	if (count < 0)
		errx(1, "polling the CQ failed");
	return count;
}
