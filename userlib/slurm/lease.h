/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a task has been given on this node. */
#ifndef BRAID_SLURM_LEASE_H
#define BRAID_SLURM_LEASE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define NAME_SIZE	48

/* The plug-in's arguments. @subnets is 0 unless the site has given it. */
struct site {
	const char *bindir;
	const char *template;
	const char *vfs;
	uint32_t subnets;
};

/**
 * struct lease - one task's share, as its file has it
 * @job: with @step and @task, whose it is
 * @step: see above
 * @task: counted on this node
 * @in_guest: it has a region, and not the job's device
 * @vf: the PCI address of its guest's VF, or empty
 * @group: the number of that one's IOMMU group
 */
struct lease {
	uint32_t job;
	uint32_t step;
	uint32_t task;
	bool in_guest;
	char vf[NAME_SIZE];
	char group[NAME_SIZE];
};

/* @user is the job's, @pid the task's, and @tasks how many its step has on this node. */
struct claimant {
	uid_t user;
	pid_t pid;
	uint32_t tasks;
};

/* lease.c. These write their complaints to @output. */
const char *lease_domain(const struct lease *lease, char name[NAME_SIZE]);
int lease_open(const struct site *site, const struct lease *lease, int output);
bool lease_fill(const struct site *site, struct lease *lease, int file,
		const struct claimant *claimant, int output);
void leases_reclaim(const struct site *site, int output);

/* vf.c */
void vf_find(const char *parents, struct lease *lease, const struct lease *others, size_t count);
bool vf_give(const struct lease *lease, uid_t user);

#endif
