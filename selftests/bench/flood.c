// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Plain UDP with segmentation and receive offload: what a link allows a datagram transport.
 *
 *   flood                      prints the Mb/s that arrive, once they have stopped
 *   flood ADDRESS SEGMENT      sends for a second and a half
 */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "../clock.h"

#define PORT		7472
#define BURST		65000
#define SECONDS		1.5

static char bytes[1 << 16];

static void set(int sock, int level, int name, int value)
{
	if (setsockopt(sock, level, name, &value, sizeof(value)))
		err(1, "setting option %d", name);
}

static void receive(int sock, const struct sockaddr_in *address)
{
	const struct timeval quiet = { .tv_usec = 300000 };
	double first, last, total = 0;
	ssize_t length;

	set(sock, SOL_UDP, UDP_GRO, 1);
	set(sock, SOL_SOCKET, SO_RCVBUFFORCE, 4 << 20);
	if (bind(sock, (const void *)address, sizeof(*address)))
		err(1, "binding");
	puts("ready");
	if (fflush(stdout) || recv(sock, bytes, sizeof(bytes), 0) < 0 ||
	    setsockopt(sock, SOL_SOCKET, SO_RCVTIMEO, &quiet, sizeof(quiet)))
		err(1, "receiving");
	first = now();
	for (last = first; (length = recv(sock, bytes, sizeof(bytes), 0)) > 0; last = now())
		total += (double)length;
	printf("%.1f\n", 8 * total / (last - first) / 1e6);
}

static void send_to(int sock, const struct sockaddr_in *address, int segment)
{
	double end = now() + SECONDS;

	set(sock, SOL_UDP, UDP_SEGMENT, segment);
	set(sock, SOL_SOCKET, SO_SNDBUFFORCE, 4 << 20);
	if (connect(sock, (const void *)address, sizeof(*address)))
		err(1, "connecting");
	while (now() < end)
		if (send(sock, bytes, BURST - BURST % segment, 0) < 0)
			err(1, "sending");
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { AF_INET, htons(PORT), { INADDR_ANY }, {} };
	int sock = socket(AF_INET, SOCK_DGRAM, 0);
	int segment = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 0;

	if (sock < 0)
		err(1, "making a socket");
	if (argc == 1)
		receive(sock, &address);
	else if (segment > 0 && inet_pton(AF_INET, argv[1], &address.sin_addr) == 1)
		send_to(sock, &address, segment);
	else
		errx(2, "usage: flood [ADDRESS SEGMENT]");
	return 0;
}
