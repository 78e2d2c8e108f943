// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Stands in for many devices that greet one, from a host that has none. */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "../../drivers/mpath/core/greeting.h"
#include "../../uapi/braid-netlink.h"

#define UDP_KIND	1

struct description {
	struct braid_wire_greeting greeting;
	struct braid_wire_rail rail;
	u8 address[16];
};

static int sock;

static struct description device(u32 n, u8 type)
{
	return (struct description) {
		.greeting = {
			.header = { BRAID_WIRE_VERSION, BRAID_CLASS_HELLO, BRAID_HOP_LIMIT,
				    .src = { 2, 0, n >> 24, n >> 16, n >> 8, n } },
			.type = type, .incarnation = n + 1, .token = n + 1,
		},
		.rail.address = { UDP_KIND, [4] = 10, 1, 0, 250 },
		.address = { [10] = 0xff, 0xff, 10, 98, n >> 8, n },
	};
}

/* It never answers, and guesses its tokens. */
static void knock(u32 n)
{
	struct description first = device(n, 1 + n % (BRAID_GREETING_TYPES - 1));

	first.greeting.header.token = random();
	if (n % 8 == 0)
		first.greeting.header.class = BRAID_CLASS_RELIABLE;
	send(sock, &first, sizeof(first), 0);
}

static void meet(u32 n)
{
	struct description ours = device(n, BRAID_GREETING_SEEK);
	struct braid_wire_greeting offer;

	do {
		send(sock, &ours, sizeof(ours.greeting), 0);
		while (recv(sock, &offer, sizeof(offer), 0) > 0) {
			if (offer.type != BRAID_GREETING_OFFER ||
			    offer.header.token != ours.greeting.token)
				continue;
			memcpy(ours.greeting.header.dst, offer.header.src, BRAID_ID_SIZE);
			ours.greeting.header.token = offer.token;
			ours.greeting.type = BRAID_GREETING_DESCRIBE;
			break;
		}
	} while (ours.greeting.type == BRAID_GREETING_SEEK);
	ours.greeting.nr_rails = 1;
	ours.greeting.nr_addresses = 1;
	send(sock, &ours, sizeof(ours), 0);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(BRAID_UDP_PORT) };
	struct timeval patience = { .tv_sec = 1 };

	if (argc != 4)
		errx(2, "usage: crowd knock|meet ADDRESS COUNT");
	sock = socket(AF_INET, SOCK_DGRAM, 0);
	if (sock < 0 || setsockopt(sock, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    bind(sock, (struct sockaddr *)&address, sizeof(address)) ||
	    !inet_aton(argv[2], &address.sin_addr) ||
	    connect(sock, (struct sockaddr *)&address, sizeof(address)))
		err(1, "reaching %s", argv[2]);
	for (u32 n = 0, count = strtoul(argv[3], NULL, 0); n < count; n++)
		(strcmp(argv[1], "meet") ? knock : meet)(n);
	return 0;
}
