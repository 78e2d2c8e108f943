// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Leases: one file for each task, written before it is given anything.
 *
 * The task's step daemon keeps the file locked. So there is one way to clear up, whether
 * the task has ended or a daemon has died: undo whatever the unlocked files say. All
 * this happens under the lock of their folder.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "lease.h"
#include "userlib/run.h"

#define FOLDER		"/run/braid-slurm"
#define CGROUPS		"/sys/fs/cgroup"

/* The folder, locked, with the leases that are in force first and then those that are not. */
struct ledger {
	const struct site *site;
	int output;
	int fd;
	DIR *folder;
	struct lease *leases;
	size_t held;
	size_t count;
};

/* A job's device has the name of its domain. Guests of two steps must not meet. */
const char *lease_domain(const struct lease *lease, char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, lease->in_guest ? "slurm%u.%u" : "slurm%u", lease->job,
		 lease->step);
	return name;
}

static const char *name_of(const struct lease *lease, char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, "slurm%u.%u.%u", lease->job, lease->step, lease->task);
	return name;
}

static const char *program(const struct ledger *ledger, const char *name, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%s", ledger->site->bindir, name);
	return path;
}

static bool read_lease(struct ledger *ledger, const char *name)
{
	struct lease *leases = reallocarray(ledger->leases, ledger->count + 1, sizeof(*leases));
	struct lease lease;
	bool held;
	int fd;

	if (!leases)
		return false;
	ledger->leases = leases;
	fd = openat(ledger->fd, name, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	held = flock(fd, LOCK_SH | LOCK_NB);
	if (read(fd, &lease, sizeof(lease)) != sizeof(lease)) {
		if (!held)
			unlinkat(ledger->fd, name, 0);
	} else if (held) {
		memmove(leases + 1, leases, ledger->count++ * sizeof(lease));
		leases[0] = lease;
		ledger->held++;
	} else {
		leases[ledger->count++] = lease;
	}
	close(fd);
	return true;
}

static bool undo(const struct ledger *ledger, const struct lease *lease)
{
	char name[NAME_SIZE], path[PATH_MAX];

	if (lease->in_guest)
		return vf_give(lease, 0) && RUN(ledger->output, program(ledger, "braid-shmd", path),
						"--release", name_of(lease, name));
	for (size_t i = 0; i < ledger->held; i++)
		if (ledger->leases[i].job == lease->job && !ledger->leases[i].in_guest)
			return true;
	return !if_nametoindex(lease_domain(lease, name)) ||
	       RUN(ledger->output, program(ledger, "braidctl", path), "delete", name, "--force");
}

/* Reclaims what it can. The rest is tried again next time. */
static bool ledger_open(struct ledger *ledger)
{
	const struct dirent *entry;
	char name[NAME_SIZE];
	bool whole;

	mkdir(FOLDER, 0700);
	ledger->fd = open(FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	ledger->folder = ledger->fd < 0 ? NULL : fdopendir(ledger->fd);
	whole = ledger->folder && !TEMP_FAILURE_RETRY(flock(ledger->fd, LOCK_EX));
	while (whole && (entry = readdir(ledger->folder)))
		whole = entry->d_name[0] == '.' || read_lease(ledger, entry->d_name);
	if (!whole)
		dprintf(ledger->output, "cannot read " FOLDER ": %m\n");
	for (size_t i = ledger->held; whole && i < ledger->count; i++)
		if (undo(ledger, &ledger->leases[i]))
			unlinkat(ledger->fd, name_of(&ledger->leases[i], name), 0);
	return whole;
}

static void ledger_close(struct ledger *ledger)
{
	free(ledger->leases);
	if (ledger->folder)
		closedir(ledger->folder);
}

void leases_reclaim(const struct site *site, int output)
{
	struct ledger ledger = { .site = site, .output = output };

	ledger_open(&ledger);
	ledger_close(&ledger);
}

/* A task's is JOB/step_N/..., in the unified hierarchy. */
static bool find_job_cgroup(pid_t pid, char cgroup[PATH_MAX])
{
	char line[PATH_MAX - sizeof(CGROUPS)], *step = NULL;
	FILE *file;

	snprintf(line, sizeof(line), "/proc/%d/cgroup", pid);
	file = fopen(line, "re");
	if (!file)
		return false;
	while (!step && fgets(line, sizeof(line), file))
		step = strncmp(line, "0::", 3) ? NULL : strstr(line, "/step_");
	fclose(file);
	if (step)
		snprintf(cgroup, PATH_MAX, CGROUPS "%.*s", (int)(step - line - 3), line + 3);
	return step;
}

static bool make_device(const struct ledger *ledger, const struct lease *lease, pid_t pid)
{
	char name[NAME_SIZE], subnet[16], cgroup[PATH_MAX], path[PATH_MAX];
	uint32_t subnets = ledger->site->subnets;

	if (if_nametoindex(lease_domain(lease, name)))
		return true;
	if (!subnets) {
		dprintf(ledger->output, "--braid needs subnets=N in plugstack.conf\n");
		return false;
	}
	for (const struct lease *other = ledger->leases; other < ledger->leases + ledger->held;
	     other++) {
		if (!other->in_guest && other->job != lease->job &&
		    other->job % subnets == lease->job % subnets) {
			dprintf(ledger->output, "job %u has the same subnet here: submit again\n",
				other->job);
			return false;
		}
	}
	if (!find_job_cgroup(pid, cgroup)) {
		dprintf(ledger->output, "--braid needs proctrack/cgroup, on cgroup v2\n");
		return false;
	}
	snprintf(subnet, sizeof(subnet), "%u", lease->job % subnets);
	return RUN(ledger->output, program(ledger, "braidctl", path), "create", name,
		   "--like", ledger->site->template, "--subnet", subnet, "--domain", name,
		   "--cgroup", cgroup);
}

static bool equip_guest(const struct ledger *ledger, const struct lease *lease,
			const struct claimant *claimant)
{
	char domain[NAME_SIZE], holder[NAME_SIZE], user[16], guests[16], path[PATH_MAX];

	if (!vf_give(lease, claimant->user)) {
		dprintf(ledger->output, "cannot hand out the VF %s: %m\n", lease->vf);
		return false;
	}
	snprintf(user, sizeof(user), "%u", claimant->user);
	snprintf(guests, sizeof(guests), "%u", claimant->tasks < 2 ? 2 : claimant->tasks);
	return RUN(ledger->output, program(ledger, "braid-shmd", path), lease_domain(lease, domain),
		   "--hold", name_of(lease, holder), "--user", user, "--guests", guests);
}

/* Returns the descriptor of an empty file, whose lock is the lease, or -1. */
int lease_open(const struct site *site, const struct lease *lease, int output)
{
	struct ledger ledger = { .site = site, .output = output };
	char name[NAME_SIZE];
	int fd = -1;

	if (ledger_open(&ledger)) {
		fd = openat(ledger.fd, name_of(lease, name),
			    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (fd < 0)
			dprintf(output, "cannot make " FOLDER "/%s: %m\n", name);
		else
			flock(fd, LOCK_EX);
	}
	ledger_close(&ledger);
	return fd;
}

/* Notes in that @file what the task is to have, and provides it. */
bool lease_fill(const struct site *site, struct lease *lease, int file,
		const struct claimant *claimant, int output)
{
	struct ledger ledger = { .site = site, .output = output };
	bool filled = ledger_open(&ledger);

	if (filled && lease->in_guest && site->vfs)
		vf_find(site->vfs, lease, ledger.leases, ledger.held);
	if (filled && write(file, lease, sizeof(*lease)) != sizeof(*lease)) {
		dprintf(output, "cannot write in " FOLDER ": %m\n");
		filled = false;
	}
	filled = filled && (lease->in_guest ? equip_guest(&ledger, lease, claimant) :
					      make_device(&ledger, lease, claimant->pid));
	ledger_close(&ledger);
	return filled;
}
