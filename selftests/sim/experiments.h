/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAID_SIM_EXPERIMENTS_H
#define BRAID_SIM_EXPERIMENTS_H

#include "rival.h"

#define SIM_FIGURES	3

/**
 * struct sim_setting - a kind of network and of hosts
 * @link: any link, unless an experiment says otherwise
 * @narrow: the rate of spines that are the bottleneck, in Mb/s
 * @service: the least time that a host takes to notice a packet
 * @jitter: up to how much longer
 * @stall: hosts stop for up to this long now and then
 * @depth: large messages that a program keeps posted
 * @transfer: "seconds" of a lossy transfer, enough for some 200 round trips
 * @second: what stands for a second of the lab's benchmarks
 * @emulated: as in the lab, only the links under test are limited
 */
struct sim_setting {
	const char *name;
	struct sim_medium link;
	u32 narrow;
	u32 service;
	u32 jitter;
	u32 stall;
	u32 depth;
	u32 transfer;
	u64 second;
	bool emulated;
};

/* One run of an experiment, which says what @level and @figures mean. */
struct sim_trial {
	const struct sim_setting *setting;
	enum sim_protocol protocol;
	double level;
	double figures[SIM_FIGURES];
};

extern const struct sim_setting sim_lab, sim_testbed, sim_cluster;

/* Each runs between sim_begin() and sim_hosts_end(). */
void sim_lossy_spines(struct sim_trial *trial);
void sim_lossy_fabric(struct sim_trial *trial);
void sim_lone_messages(struct sim_trial *trial);
void sim_spines(struct sim_trial *trial);
void sim_slow_spine(struct sim_trial *trial);
void sim_cut_spines(struct sim_trial *trial);
void sim_permutation(struct sim_trial *trial);
void sim_large_permutation(struct sim_trial *trial);
void sim_incast(struct sim_trial *trial);
void sim_beside_tcp(struct sim_trial *trial);
void sim_shards_beside_tcp(struct sim_trial *trial);
void sim_shards_beside_one(struct sim_trial *trial);

#endif
