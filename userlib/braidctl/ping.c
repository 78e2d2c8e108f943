// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braidctl ping: tries every path to a peer, and explains those that fail. */
#include <stdio.h>
#include <time.h>

#include "family.h"
#include "knock.h"
#include "reason.h"
#include "status.h"
#include "tree.h"

/* Long enough for a search, and for a path to be given up. */
#define PATIENCE_MS	3000
#define ROUND_MS	200

struct ping {
	const char *name;
	struct in6_addr address;
	char text[PREFIX_TEXT_SIZE];
	uint64_t start;
	struct json_object *device;
	struct json_object *peer;
	struct json_object *refusal;
};

static uint64_t milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

static void hear(const struct nlmsghdr *message, void *data)
{
	struct json_object *event = status_event(message);
	struct ping *ping = data;

	if (!ping->refusal && is(event, "event", "refused") && is(event, "device", ping->name) &&
	    is(event, "address", ping->text))
		ping->refusal = event;
	else
		json_object_put(event);
}

static int look(struct ping *ping)
{
	struct json_object *devices = status_read(ping->name), *peer;

	if (!devices)
		return FAILED;
	json_object_put(ping->device);
	ping->device = json_object_get(json_object_array_get_idx(devices, 0));
	json_object_put(devices);
	for_each(peer, field(ping->device, "peers"))
		if (has_address(peer, ping->text))
			break;
	ping->peer = peer;
	return 0;
}

static bool answers(const struct ping *ping, struct json_object *path)
{
	return is(path, "state", "up") &&
	       number(path, "answered_ms") <= milliseconds() - ping->start;
}

static bool is_narrow(struct json_object *path)
{
	return is(path, "reason", "small-only") ||
	       (is(path, "state", "up") &&
		number(path, "packet_size") < number(path, "packet_limit"));
}

/* Return: how many paths carry packets of their full size. */
static unsigned int count_sound(const struct ping *ping, unsigned int *total)
{
	struct json_object *paths = field(ping->peer, "paths"), *path;
	unsigned int sound = 0;

	*total = 0;
	if (!paths)
		return 0;
	for_each(path, paths) {
		*total += !status_path_unneeded(paths, path);
		sound += answers(ping, path) && !is_narrow(path);
	}
	return sound;
}

static int try_paths(struct ping *ping, struct netlink *nl)
{
	uint64_t now = ping->start, until;
	unsigned int sound, total;

	do {
		if (family_ping(ping->name, &ping->address))
			return FAILED;
		for (until = now + ROUND_MS; now < until; now = milliseconds())
			netlink_hear(nl, hear, ping, (int)(until - now));
		if (look(ping))
			return FAILED;
		sound = count_sound(ping, &total);
	} while (now - ping->start < PATIENCE_MS && (!sound || sound < total));
	return 0;
}

/* Only a udp rail's packets meet the host's IP stack and its firewall. */
static void explain_silence(struct json_object *rail, const struct in6_addr *host)
{
	char remote[PREFIX_TEXT_SIZE];

	if (is(rail, "kind", "udp") && is(rail, "state", "up"))
		printf("%s to %s: %s\n", text(rail, "name"), address_format(host, remote),
		       knock(text(rail, "device"), host));
}

static void explain_path(const struct ping *ping, struct json_object *path)
{
	struct json_object *rail = find(field(ping->device, "rails"), "name", text(path, "rail"));
	struct in6_addr host;

	if (is_narrow(path))
		printf("%s to %s: an MTU black hole: packets of %s bytes vanish on the way\n",
		       text(path, "rail"), text(path, "remote"), text(path, "packet_limit"));
	else if ((is(path, "reason", "no-answer") || is(path, "reason", "one-way")) &&
		 is(rail, "kind", "udp") && !address_parse(text(path, "remote"), &host))
		explain_silence(rail, &host);
}

/* Return: whether @rule covers @address, which is then sought at @host. */
static bool follow(struct json_object *rule, const struct in6_addr *address, struct in6_addr *host)
{
	struct prefix prefix, via, network;

	if (prefix_parse(text(rule, "prefix"), &prefix) || prefix_parse(text(rule, "via"), &via))
		return false;
	network = prefix_network((struct prefix){ *address, prefix.length });
	for (size_t i = 0; i < ARRAY_SIZE(host->s6_addr32); i++)
		host->s6_addr32[i] = via.address.s6_addr32[i] |
				     (address->s6_addr32[i] ^ network.address.s6_addr32[i]);
	return IN6_ARE_ADDR_EQUAL(&network.address, &prefix.address);
}

static void explain_absence(const struct ping *ping)
{
	struct json_object *rails = field(ping->device, "rails"), *rule, *rail;
	bool configured = false;
	struct in6_addr host;

	printf("No device answers for %s.\n", ping->text);
	for_each(rail, rails)
		if (field(rail, "reason"))
			printf("%s is down: %s\n", text(rail, "name"),
			       reason_meaning(text(rail, "reason")));
	for_each(rule, field(ping->device, "rules")) {
		if (!follow(rule, &ping->address, &host))
			continue;
		configured = true;
		for_each(rail, rails)
			explain_silence(rail, &host);
	}
	if (!json_object_array_length(rails))
		puts("This device has no rail.");
	else if (!configured)
		puts("It was sought on the rails' own links. Name its host with braidctl peer add\n"
		     "to reach it elsewhere, or to learn why it is silent.");
}

static int report(const struct ping *ping)
{
	unsigned int total, sound = count_sound(ping, &total);
	struct json_object *path;

	if (ping->refusal && !sound) {
		printf("The device with %s, at %s, refuses: %s\n", ping->text,
		       text(ping->refusal, "remote"),
		       reason_meaning(text(ping->refusal, "reason")));
	} else if (!ping->peer) {
		explain_absence(ping);
	} else {
		status_print_peer(ping->peer);
		for_each(path, field(ping->peer, "paths"))
			explain_path(ping, path);
		printf("%u of %u paths answer in full.\n", sound, total);
	}
	return sound && sound == total ? 0 : FAILED;
}

int ping_main(int argc, char **argv)
{
	static const struct option options[] = { {} };
	struct ping ping = {};
	struct netlink nl;
	char **words;
	int status;

	next_option(argc, argv, options);
	words = operands(argc, argv, 2, 2);
	ping.name = words[0];
	if (address_parse(words[1], &ping.address) || family_listen(&nl, ping.name))
		return FAILED;
	address_format(&ping.address, ping.text);
	status = look(&ping);
	if (!status && has_address(ping.device, ping.text))
		status = fail("%s is this device's own address", ping.text);
	ping.start = milliseconds();
	status = status ?: try_paths(&ping, &nl) ?: report(&ping);
	netlink_close(&nl);
	json_object_put(ping.device);
	json_object_put(ping.refusal);
	return status;
}
