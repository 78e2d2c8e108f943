/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The audit shares no code with the plug-in. It reads the cabling and the tables
 * from the switches, and takes a switch's true place from its name, "sX.Y".
 */
#ifndef BRAID_AUDIT_H
#define BRAID_AUDIT_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_NODES	512
#define MAX_PORTS	32
#define MAX_LIDS	1024
#define MAX_GROUPS	1024
#define FIRST_MLID	0xc000
#define LEVELS		16
#define TABLE_SIZE	64

/**
 * struct port - one end of a link, or a switch's own port 0
 * @node: whose it is
 * @number: from 1; a host has only port 1
 * @peer: the other end, if any
 * @lanes: how many data lanes are in operation
 * @lane: for each port that a packet came in by and each service level, the lane
 *	  on which it leaves by this port. A host uses row 0
 * @low: the weight of each lane in the low-priority arbitration table
 * @high: the same in the high-priority one
 * @waits: the ports of @peer's node for which a packet sent from here may wait
 */
struct port {
	struct node *node;
	int number;
	struct port *peer;
	int lanes;
	uint8_t lane[MAX_PORTS][LEVELS];
	int low[LEVELS];
	int high[LEVELS];
	uint32_t waits;
};

struct node {
	uint64_t guid;
	char name[TABLE_SIZE + 1];
	bool is_switch;
	int place[2];
	int lid;
	int lids;
	int last_port;
	struct port ports[MAX_PORTS];
	uint8_t unicast[MAX_LIDS];
	uint32_t multicast[MAX_GROUPS];
};

/* @source_lid is 0 unless the MGID names one. */
struct group {
	bool exists;
	int source_lid;
	uint8_t join_state[MAX_NODES];
};

extern struct node nodes[MAX_NODES];
extern struct group groups[MAX_GROUPS];
extern int node_count, group_limit;

#define for_each_node(n)	for ((n) = nodes; (n) < nodes + node_count; (n)++)
#define for_each_port(p, n) \
	for ((p) = (n)->ports + 1; (p) <= (n)->ports + (n)->last_port; (p)++)

void die(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));
bool fault(const char *format, ...) __attribute__((format(printf, 1, 2)));

void read_cabling(void);
void read_routes(void);
void read_lanes(void);

bool follow_unicast(struct node *from, struct node *to, int lid, struct port **path, int *length);
void note_wait(struct port *holding, const struct port *wanted);

bool check_reach(void);
bool check_xy(void);
bool check_delivery(void);
bool check_paths(void);
bool check_tidy(void);
bool check_tree(void);
bool check_cycles(void);
bool check_lanes(int lanes);

#endif
