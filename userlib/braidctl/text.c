// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The devices' state, laid out for people. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"
#include "reason.h"
#include "status.h"
#include "tree.h"
#include "uapi/braid-netlink.h"

#define PATH_ROW	"    %-*s  %-*s  %-5s  %10s  %10s  %8s  %7s\n"

/* Three significant figures, in the first of @units that needs no more. */
static const char *scaled(char *cell, uint64_t amount, const char *const *units)
{
	double value = (double)amount;
	int decimals = 0;

	for (; value >= 999.5 && units[1]; units++) {
		value /= 1000;
		decimals = (value < 99.95) + (value < 9.995);
	}
	snprintf(cell, CELL_SIZE, "%.*f %s", decimals, value, *units);
	return cell;
}

const char *status_rate(char *cell, uint64_t bits)
{
	static const char *const units[] = { "b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s", NULL };

	return scaled(cell, bits, units);
}

static const char *rate(char *cell, struct json_object *path, const char *key)
{
	return field(path, key) ? status_rate(cell, number(path, key)) : "-";
}

static const char *rtt(char *cell, struct json_object *path)
{
	static const char *const units[] = { "us", "ms", "s", NULL };

	return number(path, "rtt_us") ? scaled(cell, number(path, "rtt_us"), units) : "-";
}

static const char *loss(char *cell, struct json_object *path)
{
	double lost = (double)number(path, "lost_packets");
	uint64_t sent = number(path, "tx_packets");

	if (!sent)
		return "-";
	snprintf(cell, CELL_SIZE, "%.2f%%", 100 * lost / (double)sent);
	return cell;
}

static void print_reason(struct json_object *object, int indent)
{
	if (field(object, "reason"))
		printf("%*s%s\n", indent, "", reason_meaning(text(object, "reason")));
	if (field(object, "fix"))
		printf("%*sfix: %s\n", indent, "", text(object, "fix"));
}

static void print_optional(struct json_object *object, const char *key)
{
	if (field(object, key))
		printf(", %s %s", key, text(object, key));
}

static void print_function(struct json_object *rail)
{
	printf("    PCI function %s", text(rail, "function"));
	if (field(rail, "parent"))
		printf(", a VF of %s", text(rail, "parent"));
	else if (flag(rail, "vf"))
		printf(", a VF");
	printf(", NUMA node %s\n", field(rail, "numa_node") ? text(rail, "numa_node") : "unknown");
}

static void print_rail(struct json_object *rail)
{
	printf("  rail %s: %s, %s%s%s", text(rail, "name"), text(rail, "state"), text(rail, "kind"),
	       flag(rail, "auto") ? ", adopted" : "", flag(rail, "standby") ? ", standby" : "");
	if (!is(rail, "device", text(rail, "name")))
		print_optional(rail, "device");
	print_optional(rail, "address");
	print_optional(rail, "gateway");
	print_optional(rail, "mtu");
	print_optional(rail, "dscp");
	print_optional(rail, "sl");
	if (field(rail, "pkey"))
		printf(", pkey %#06" PRIx64, number(rail, "pkey"));
	putchar('\n');
	if (field(rail, "function"))
		print_function(rail);
	if (field(rail, "neighbour"))
		printf("    leads to %s\n", text(rail, "neighbour"));
	print_reason(rail, 4);
}

static bool end_has_worked(struct json_object *paths, struct json_object *path,
			   const char *end)
{
	struct json_object *other;

	for_each(other, paths)
		if (number(other, "rtt_us") && is(other, end, text(path, end)))
			return true;
	return false;
}

/*
 * Where each rail reaches only its like-numbered partner, most pairs are so. A
 * rail that fails gives them its own reason, and they still tell nothing.
 */
bool status_path_unneeded(struct json_object *paths, struct json_object *path)
{
	return !number(path, "packet_limit") && !number(path, "rtt_us") &&
	       end_has_worked(paths, path, "rail") && end_has_worked(paths, path, "remote");
}

static int column_width(struct json_object *paths, const char *key)
{
	size_t width = strlen(key);
	struct json_object *path;

	for_each(path, paths)
		if (strlen(text(path, key)) > width)
			width = strlen(text(path, key));
	return (int)width;
}

static void print_path(struct json_object *path, int rail_width, int remote_width)
{
	uint64_t size = number(path, "packet_size"), limit = number(path, "packet_limit");
	char cells[4][CELL_SIZE];

	printf(PATH_ROW, rail_width, text(path, "rail"), remote_width, text(path, "remote"),
	       is(path, "state", "up") && !flag(path, "carries") ? "ready" : text(path, "state"),
	       rate(cells[0], path, "tx_bps"),
	       rate(cells[1], path, "rx_bps"), rtt(cells[2], path), loss(cells[3], path));
	print_reason(path, 6);
	if (size < limit && !is(path, "state", "down"))
		printf("      packets are held to %" PRIu64 " bytes, though the route allows %"
		       PRIu64 "\n", size, limit);
}

static void print_paths(struct json_object *paths)
{
	int remote_width = column_width(paths, "remote");
	int rail_width = column_width(paths, "rail");
	unsigned int unneeded = 0;
	struct json_object *path;

	if (json_object_array_length(paths))
		printf(PATH_ROW, rail_width, "RAIL", remote_width, "REMOTE", "STATE", "TX",
		       "RX", "RTT", "LOSS");
	for_each(path, paths) {
		if (status_path_unneeded(paths, path))
			unneeded++;
		else
			print_path(path, rail_width, remote_width);
	}
	if (unneeded)
		printf("    %u other %s no route, which is normal between separate subnets\n",
		       unneeded, unneeded == 1 ? "path has" : "paths have");
}

void status_print_peer(struct json_object *peer)
{
	uint64_t qps = number(peer, "qps");
	struct json_object *address;

	printf("  peer %s: ", text(peer, "id"));
	for_each(address, field(peer, "addresses"))
		printf("%s, ", json_object_get_string(address));
	printf("%" PRIu64 " QP%s", qps, qps == 1 ? "" : "s");
	print_optional(peer, "via");
	if (field(peer, "pause_ms"))
		printf(", awaited for up to %" PRIu64 " s",
		       (number(peer, "pause_ms") + 999) / 1000);
	putchar('\n');
	print_paths(field(peer, "paths"));
}

static void print_mesh(struct json_object *mesh)
{
	printf("  place %s,%s in a grid of %s by %s%s%s\n", text(mesh, "x"), text(mesh, "y"),
	       text(mesh, "columns"), text(mesh, "rows"),
	       flag(mesh, "ring_x") ? ", whose rows are rings" : "",
	       flag(mesh, "ring_y") ? ", whose columns are rings" : "");
	if (field(mesh, "rival"))
		printf("  conflict: that place is also claimed by %s\n", text(mesh, "rival"));
}

static void print_device(struct json_object *device)
{
	struct json_object *item;

	printf("%s: %s, id %s", text(device, "name"), flag(device, "up") ? "up" : "down",
	       text(device, "id"));
	print_optional(device, "domain");
	puts(flag(device, "keyed") ? ", with a cluster key" : "");
	for_each(item, field(device, "addresses"))
		printf("  address %s\n", json_object_get_string(item));
	if (field(device, "mesh"))
		print_mesh(field(device, "mesh"));
	if (flag(device, "auto"))
		puts("  rail auto: every VF is adopted");
	for_each(item, field(device, "rails"))
		print_rail(item);
	for_each(item, field(device, "rules"))
		printf("  rule %s via %s\n", text(item, "prefix"), text(item, "via"));
	for_each(item, field(device, "conflicts"))
		printf("  conflict: %s is held by %s and also claimed by %s\n",
		       text(item, "address"), text(item, "holder"), text(item, "claimant"));
	for_each(item, field(device, "peers"))
		status_print_peer(item);
}

void status_print(struct json_object *devices)
{
	const char *gap = "";
	struct json_object *device;

	for_each(device, devices) {
		fputs(gap, stdout);
		print_device(device);
		gap = "\n";
	}
}
