// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Asks a host's IP stack what Braid's own packets cannot: whether the port is open. */
#include <errno.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "knock.h"
#include "uapi/braid-netlink.h"

#define TEXT_OF(number)	#number
#define TEXT(number)	TEXT_OF(number)
#define PORT		"UDP port " TEXT(BRAID_UDP_PORT)

/* Hosts send one ICMP error a second, and for a while Braid's own packets draw those. */
#define KNOCKS		5

/* Sends @request and waits a second. Return: 0 if anything came back, or an errno. */
static int ask(const char *rail, const struct in6_addr *host, int type, int protocol,
	       const void *request, size_t size)
{
	struct sockaddr_in6 to6 = { AF_INET6, 0, 0, *host, if_nametoindex(rail) };
	struct sockaddr_in to4 = { .sin_family = AF_INET, .sin_addr = { host->s6_addr32[3] } };
	const struct timeval patience = { .tv_sec = 1 };
	bool ipv4 = address_is_ipv4(host);
	int fd = socket(ipv4 ? AF_INET : AF_INET6, type | SOCK_CLOEXEC, protocol), err = 0;
	char answer;

	if (fd < 0)
		return errno;
	if (type == SOCK_DGRAM) {
		to4.sin_port = htons(BRAID_UDP_PORT);
		to6.sin6_port = to4.sin_port;
	}
	if (setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, rail, strlen(rail)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) ||
	    (ipv4 ? connect(fd, (void *)&to4, sizeof(to4)) :
		    connect(fd, (void *)&to6, sizeof(to6))) ||
	    send(fd, request, size, 0) < 0 || recv(fd, &answer, sizeof(answer), 0) < 0)
		err = errno;
	close(fd);
	return err;
}

static bool answers_icmp(const char *rail, const struct in6_addr *host)
{
	/* The kernel sums ICMPv6 itself. */
	const struct icmphdr echo4 = { .type = ICMP_ECHO, .checksum = htons(~(ICMP_ECHO << 8)) };
	const struct icmp6_hdr echo6 = { .icmp6_type = ICMP6_ECHO_REQUEST };

	return !(address_is_ipv4(host) ?
		 ask(rail, host, SOCK_RAW, IPPROTO_ICMP, &echo4, sizeof(echo4)) :
		 ask(rail, host, SOCK_RAW, IPPROTO_ICMPV6, &echo6, sizeof(echo6)));
}

const char *knock(const char *rail, const struct in6_addr *host)
{
	int err = EAGAIN;

	for (int i = 0; i < KNOCKS && err == EAGAIN; i++)
		err = ask(rail, host, SOCK_DGRAM, 0, "", 1);
	switch (err) {
	case ECONNREFUSED:
		return "no Braid there: " PORT " is closed, unless a firewall pretends so";
	case EPERM:
		return "this host's firewall drops what is sent to " PORT;
	case ENETUNREACH:
		return "no route leads there";
	case ENODEV:
		return "run this in the rail's network namespace to learn why";
	default:
		return answers_icmp(rail, host) ?
		       "the host answers ICMP but not Braid: a firewall drops " PORT
		       ", or its device lacks that address" :
		       "the host answers nothing: it is down, or a firewall drops everything";
	}
}
