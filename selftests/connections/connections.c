// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Connects many RC QPs through rdma_cm, and sends one message on each.
 *
 *   connections server|client ADDRESS COUNT
 *
 * The client prints "connected SECONDS" and "delivered SECONDS". Both print "holding"
 * once every message has arrived, and keep the connections until SIGTERM. They then
 * exit without destroying anything, which leaves that to the kernel.
 */
#include <arpa/inet.h>
#include <err.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../clock.h"

#define PORT		7471
#define IN_FLIGHT	32
#define QUEUE_DEPTH	4
#define RESOLVE_MS	30000

struct connection {
	struct rdma_cm_id *id;
	/* The client sends its number for the connection, which the server expects. */
	uint32_t number;
	uint32_t message;
};

static struct sockaddr_in address = { .sin_family = AF_INET };
static struct rdma_event_channel *channel;
static struct connection *connections;
static uint32_t count, begun;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *mr;

static void must(bool done, const char *what)
{
	if (!done)
		err(1, "%s, with %u connections begun", what, begun);
}

static void open_device(struct ibv_context *context)
{
	pd = ibv_alloc_pd(context);
	must(pd, "allocating a PD");
	cq = ibv_create_cq(context, count, NULL, NULL, 0);
	must(cq, "creating a CQ");
	mr = ibv_reg_mr(pd, connections, count * sizeof(*connections), IBV_ACCESS_LOCAL_WRITE);
	must(mr, "registering memory");
	printf("device %s\n", ibv_get_device_name(context->device));
}

static void create_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
		.cap = {
			.max_send_wr = QUEUE_DEPTH,
			.max_recv_wr = QUEUE_DEPTH,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		},
	};

	if (!pd)
		open_device(id->verbs);
	attr.send_cq = cq;
	attr.recv_cq = cq;
	must(!rdma_create_qp(id, pd, &attr), "creating a QP");
}

static struct ibv_sge message_of(struct connection *connection)
{
	return (struct ibv_sge){
		.addr = (uintptr_t)&connection->message,
		.length = sizeof(connection->message),
		.lkey = mr->lkey,
	};
}

static void begin_connection(void)
{
	struct connection *connection = &connections[begun++];

	connection->number = begun;
	connection->message = begun;
	must(!rdma_create_id(channel, &connection->id, connection, RDMA_PS_TCP), "creating an ID");
	must(!rdma_resolve_addr(connection->id, NULL, (void *)&address, RESOLVE_MS),
	     "resolving the address");
}

static void request(struct connection *connection)
{
	struct rdma_conn_param param = {
		.private_data = &connection->number,
		.private_data_len = sizeof(connection->number),
		.retry_count = 7,
	};

	create_qp(connection->id);
	must(!rdma_connect(connection->id, &param), "connecting");
}

static void accept_request(const struct rdma_cm_event *event)
{
	struct ibv_sge sge;
	struct ibv_recv_wr wr = { .wr_id = begun, .sg_list = &sge, .num_sge = 1 }, *bad;
	struct rdma_conn_param param = {};
	struct connection *connection;

	if (begun == count)
		errx(1, "more than %u requests came", count);
	connection = &connections[begun++];
	memcpy(&connection->number, event->param.conn.private_data, sizeof(connection->number));
	create_qp(event->id);
	sge = message_of(connection);
	must(!ibv_post_recv(event->id->qp, &wr, &bad), "posting a receive");
	must(!rdma_accept(event->id, &param), "accepting");
}

/* Return whether the event completes a connection. */
static bool handle_event(void)
{
	struct rdma_cm_event *event;
	bool established = false;

	must(!rdma_get_cm_event(channel, &event), "getting an event");
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(!rdma_resolve_route(event->id, RESOLVE_MS), "resolving the route");
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		request(event->id->context);
		break;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		accept_request(event);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		established = true;
		break;
	default:
		errx(1, "%s, status %d, with %u connections begun",
		     rdma_event_str(event->event), event->status, begun);
	}
	rdma_ack_cm_event(event);
	return established;
}

static void await_connection(void)
{
	while (!handle_event())
		;
}

static struct connection *next_completion(void)
{
	struct ibv_wc wc;
	int found;

	while (!(found = ibv_poll_cq(cq, 1, &wc)))
		usleep(1000);
	must(found > 0, "polling");
	if (wc.status != IBV_WC_SUCCESS)
		errx(1, "a message failed: %s", ibv_wc_status_str(wc.status));
	return &connections[wc.wr_id];
}

static void send_message(uint32_t index)
{
	struct ibv_sge sge = message_of(&connections[index]);
	struct ibv_send_wr *bad, wr = {
		.wr_id = index,
		.opcode = IBV_WR_SEND,
		.sg_list = &sge,
		.num_sge = 1,
	};

	must(!ibv_post_send(connections[index].id->qp, &wr, &bad), "posting a send");
}

static void run_client(void)
{
	double start = now();
	uint32_t sent = 0;

	for (uint32_t i = 0; i < count && i < IN_FLIGHT; i++)
		begin_connection();
	for (uint32_t done = 0; done < count; done++) {
		await_connection();
		if (begun < count)
			begin_connection();
	}
	printf("connected %.3f\n", now() - start);
	for (uint32_t done = 0; done < count; done++) {
		while (sent < count && sent - done < IN_FLIGHT)
			send_message(sent++);
		next_completion();
	}
	printf("delivered %.4f\n", now() - start);
}

static void run_server(void)
{
	struct rdma_cm_id *listener;

	must(!rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP), "creating an ID");
	must(!rdma_bind_addr(listener, (void *)&address), "binding");
	must(!rdma_listen(listener, 4 * IN_FLIGHT), "listening");
	puts("listening");
	for (uint32_t done = 0; done < count; done++)
		await_connection();
	for (uint32_t done = 0; done < count; done++) {
		struct connection *connection = next_completion();

		if (connection->message != connection->number)
			errx(1, "connection %u got the message of %u",
			     connection->number, connection->message);
	}
}

int main(int argc, char **argv)
{
	sigset_t signals;
	int number;

	if (argc == 4)
		count = strtoul(argv[3], NULL, 10);
	if (!count || inet_pton(AF_INET, argv[2], &address.sin_addr) != 1 ||
	    (strcmp(argv[1], "server") && strcmp(argv[1], "client")))
		errx(2, "usage: connections server|client ADDRESS COUNT");
	address.sin_port = htons(PORT);
	setlinebuf(stdout);
	connections = calloc(count, sizeof(*connections));
	must(connections, "allocating memory");
	channel = rdma_create_event_channel();
	must(channel, "opening rdma_cm");
	if (!strcmp(argv[1], "server"))
		run_server();
	else
		run_client();
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	puts("holding");
	return sigwait(&signals, &number);
}
