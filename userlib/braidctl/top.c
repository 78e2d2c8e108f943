// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braidctl top: the rates of each rail, and of the busiest peers. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli.h"
#include "status.h"
#include "tree.h"

#define CLEAR_SCREEN	"\033[H\033[J"
#define ROW		"  %-26s  %-6s  %10s  %10s  %9s\n"

struct load {
	uint64_t tx, rx;
	unsigned int paths, up;
};

/* Adds @peer's paths over @rail, or with NULL all of them. */
static void add_paths(struct load *load, struct json_object *peer, const char *rail)
{
	struct json_object *paths = field(peer, "paths"), *path;

	for_each(path, paths) {
		if ((rail && !is(path, "rail", rail)) || status_path_unneeded(paths, path))
			continue;
		load->tx += number(path, "tx_bps");
		load->rx += number(path, "rx_bps");
		load->paths++;
		load->up += is(path, "state", "up");
	}
}

static uint64_t traffic(const void *peer)
{
	struct load load = {};

	add_paths(&load, *(struct json_object *const *)peer, NULL);
	return load.tx + load.rx;
}

static int busiest_first(const void *a, const void *b)
{
	uint64_t first = traffic(a), second = traffic(b);

	return (first < second) - (first > second);
}

static void print_row(const char *name, const char *note, const struct load *load)
{
	char cells[3][CELL_SIZE];

	snprintf(cells[2], CELL_SIZE, "%u of %u", load->up, load->paths);
	printf(ROW, name, note, status_rate(cells[0], load->tx), status_rate(cells[1], load->rx),
	       cells[2]);
}

/* The least busy peers are left out if it would take more than @lines. */
static void print_device(struct json_object *device, long lines)
{
	struct json_object *peers = field(device, "peers"), *rail, *peer, *addresses;
	struct load load;

	printf("%s\n" ROW, text(device, "name"), "RAIL", "STATE", "TX", "RX", "PATHS UP");
	for_each(rail, field(device, "rails")) {
		load = (struct load){};
		for_each(peer, peers)
			add_paths(&load, peer, text(rail, "name"));
		print_row(text(rail, "name"), text(rail, "state"), &load);
		lines--;
	}
	printf(ROW, "PEER", "VIA", "TX", "RX", "PATHS UP");
	json_object_array_sort(peers, busiest_first);
	for_each(peer, peers) {
		if (lines-- <= 4)
			break;
		load = (struct load){};
		add_paths(&load, peer, NULL);
		/* The first is the link-local one, which few know a host by. */
		addresses = field(peer, "addresses");
		print_row(json_object_get_string(json_object_array_get_idx(addresses, 1)) ?:
			  text(peer, "id"), text(peer, "via"), &load);
	}
}

static void print_screen(struct json_object *devices)
{
	long count = (long)json_object_array_length(devices), lines = LONG_MAX;
	struct json_object *device;
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row) {
		fputs(CLEAR_SCREEN, stdout);
		lines = size.ws_row;
	}
	if (!count)
		puts("There is no Braid device.");
	else
		lines /= count;
	for_each(device, devices)
		print_device(device, lines);
}

int top_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "count", required_argument, NULL, 'c' },
		{}
	};
	unsigned long count = ULONG_MAX;
	struct json_object *devices;
	const char *name;

	while (next_option(argc, argv, options))
		if (number_parse("a count", optarg, UINT_MAX, &count))
			return FAILED;
	name = operands(argc, argv, 0, 1)[0];
	while (count-- && !fflush(stdout)) {
		devices = status_read(name);
		if (!devices)
			return FAILED;
		print_screen(devices);
		json_object_put(devices);
		if (count && !fflush(stdout))
			sleep(1);
	}
	return 0;
}
