// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braidctl monitor */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "family.h"
#include "reason.h"
#include "status.h"
#include "tree.h"

struct monitor {
	const char *name;
	bool json;
};

static void add_time(struct json_object *event)
{
	char day[sizeof("2000-01-01T00:00:00")], stamp[64];
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(day, sizeof(day), "%FT%T", gmtime(&now.tv_sec));
	snprintf(stamp, sizeof(stamp), "%s.%03ldZ", day, now.tv_nsec / 1000000);
	json_object_object_add(event, "time", must(json_object_new_string(stamp)));
}

static void print_event(struct json_object *event)
{
	static const char *const keys[] = { "address", "peer", "rail", "remote" };

	printf("%s %s %s", text(event, "time"), text(event, "device"), text(event, "event"));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (field(event, keys[i]))
			printf(" %s %s", keys[i], text(event, keys[i]));
	if (field(event, "reason"))
		printf(": %s", reason_meaning(text(event, "reason")));
	putchar('\n');
}

static void hear(const struct nlmsghdr *message, void *data)
{
	struct json_object *event = status_event(message);
	const struct monitor *monitor = data;
	bool wanted = !monitor->name || is(event, "device", monitor->name);

	add_time(event);
	if (wanted && monitor->json)
		puts(json_object_to_json_string_ext(event, JSON_C_TO_STRING_NOSLASHESCAPE));
	else if (wanted)
		print_event(event);
	json_object_put(event);
}

int monitor_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{}
	};
	struct monitor monitor = {};
	struct netlink nl;
	int err;

	while (next_option(argc, argv, options))
		monitor.json = true;
	monitor.name = operands(argc, argv, 0, 1)[0];
	if (family_listen(&nl, monitor.name))
		return FAILED;
	do {
		err = netlink_hear(&nl, hear, &monitor, -1);
		if (err == -ENOBUFS)
			warnx("some events were lost: braidctl show has the present state");
	} while ((!err || err == -ENOBUFS) && !fflush(stdout));
	netlink_close(&nl);
	return err ? netlink_fail(&nl, err, "hear events") : 0;
}
