// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The SPANK plug-in: srun --braid and --braid-vm.
 *
 * The step daemon fills a lease for each task once it has forked it, when the job has its
 * cgroup. A failure there would drain the node and tell the user nothing. So it is kept
 * for the task, which says it and ends.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include <slurm/slurm.h>
#include <slurm/spank.h>

#include "lease.h"
#include "uapi/braid-netlink.h"

/* In MiB: a guest's memory where Slurm allots none, and what QEMU needs beside it. */
#define DEFAULT_MEMORY	1024
#define QEMU_MEMORY	256
#define LEAST_MEMORY	256

/* Task N's guest has the address N + 1 in 10.99.0.0/16. */
#define GUEST_NETWORK	0x0a630000
#define MAX_GUESTS	0xfffe

SPANK_PLUGIN(braid, 1)

/* In memory that the step daemon shares with its tasks. @file is the daemon's, or -1. */
struct share {
	struct lease lease;
	int file;
	bool filled;
};

static struct site site;
static bool wants_device;
static char *image;
static uint32_t task_count;
static struct share *shares;
static int complaints = -1;

static int take_option(int value, const char *argument, int remote)
{
	if (value == 'd') {
		wants_device = true;
		return 0;
	}
	free(image);
	image = strdup(argument);
	return image ? 0 : -1;
}

/* Returns 0 for what is no count. */
static uint32_t count_of(const char *text)
{
	char *end;
	unsigned long long count = strtoull(text, &end, 10);

	return *end || count > UINT32_MAX ? 0 : count;
}

static bool read_site(int argc, char **argv)
{
	site = (struct site){ .bindir = "/usr/bin", .template = "/etc/braid/slurm.conf" };
	for (int i = 0; i < argc; i++) {
		const char *value = strchrnul(argv[i], '=') + 1;

		if (!strncmp(argv[i], "bindir=/", 8)) {
			site.bindir = value;
		} else if (!strncmp(argv[i], "template=/", 10)) {
			site.template = value;
		} else if (!strncmp(argv[i], "vfs=", 4)) {
			site.vfs = value;
		} else if (!strncmp(argv[i], "subnets=", 8) && count_of(value)) {
			site.subnets = count_of(value);
		} else {
			slurm_error("braid: '%s' in plugstack.conf is none of %s", argv[i],
				    "subnets=N, template=/FILE, vfs=NAME,... and bindir=/FOLDER");
			return false;
		}
	}
	return true;
}

static void log_complaints(int fd)
{
	char text[1024] = "";
	ssize_t length = pread(fd, text, sizeof(text) - 1, 0);

	if (length > 0)
		slurm_error("braid: %.*s", (int)length - (text[length - 1] == '\n'), text);
}

/* What is left now is tried again later, so it fails nothing. */
static int reclaim(void)
{
	int output = memfd_create("braid", MFD_CLOEXEC);

	if (output < 0)
		return 0;
	leases_reclaim(&site, output);
	log_complaints(output);
	close(output);
	return 0;
}

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
	static struct spank_option options[] = {
		{ (char *)"braid", NULL, (char *)"give the job a Braid RDMA device of its own",
		  0, 'd', take_option },
		{ (char *)"braid-vm", (char *)"IMAGE", (char *)"run each task in a guest with one",
		  1, 'v', take_option },
	};

	if (!read_site(argc, argv))
		return -1;
	if (spank_context() == S_CTX_SLURMD)
		return reclaim();
	spank_option_register(spank, &options[0]);
	/* A batch script belongs on the node. */
	if (spank_context() != S_CTX_ALLOCATOR)
		spank_option_register(spank, &options[1]);
	return 0;
}

/* Users control their guests, so those get a key of the step's own and never the site's. */
static int invent_key(void)
{
	unsigned char key[BRAID_KEY_SIZE];
	char text[2 * BRAID_KEY_SIZE + 1];

	if (getrandom(key, sizeof(key), 0) != sizeof(key))
		return -1;
	for (size_t i = 0; i < sizeof(key); i++)
		snprintf(text + 2 * i, 3, "%02x", key[i]);
	/* srun passes on variables with this prefix, whatever --export says. */
	return setenv("SLURM_BRAID_KEY", text, 1);
}

int slurm_spank_init_post_opt(spank_t spank, int argc, char **argv)
{
	uint32_t job = 0, step = 0;

	if (!spank_remote(spank))
		return image ? invent_key() : 0;
	spank_get_item(spank, S_JOB_ID, &job);
	spank_get_item(spank, S_JOB_STEPID, &step);
	spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &task_count);
	if ((!wants_device && !image) || step == SLURM_EXTERN_CONT)
		return 0;
	complaints = memfd_create("braid", MFD_CLOEXEC);
	shares = mmap(NULL, task_count * sizeof(*shares), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (complaints < 0 || shares == MAP_FAILED) {
		slurm_error("braid: cannot set the step up: %m");
		shares = NULL;
		return -1;
	}
	/* With contain_spank, the later calls are in processes whose descriptors do not last. */
	for (uint32_t task = 0; task < task_count; task++) {
		shares[task].lease = (struct lease){ job, step, task, image, "", "" };
		shares[task].file = lease_open(&site, &shares[task].lease, complaints);
	}
	return 0;
}

static struct share *share_of(spank_t spank)
{
	int task;

	return shares && !spank_get_item(spank, S_TASK_ID, &task) ? &shares[task] : NULL;
}

int slurm_spank_task_post_fork(spank_t spank, int argc, char **argv)
{
	struct claimant claimant = { .tasks = task_count };
	struct share *share = share_of(spank);

	/* After one failure, the others would only say the same. */
	if (!share || share->file < 0 || (share > shares && !share[-1].filled))
		return 0;
	spank_get_item(spank, S_JOB_UID, &claimant.user);
	spank_get_item(spank, S_TASK_PID, &claimant.pid);
	share->filled = lease_fill(&site, &share->lease, share->file, &claimant, complaints);
	return 0;
}

/* The choice of device overrules the user's environment, and the rest does not. */
static void point_libraries_at(spank_t spank, const char *device)
{
	char port[NAME_SIZE + sizeof(":1")];

	snprintf(port, sizeof(port), "%s:1", device);
	spank_setenv(spank, "BRAID_DEVICE", device, 1);
	spank_setenv(spank, "UCX_NET_DEVICES", port, 1);
	spank_setenv(spank, "FI_VERBS_DEVICE_NAME", device, 1);
	spank_setenv(spank, "FI_VERBS_IFACE", device, 1);
	spank_setenv(spank, "FI_PROVIDER", "verbs", 0);
	spank_setenv(spank, "OMPI_MCA_pml", "ucx", 0);
	spank_setenv(spank, "OMPI_MCA_opal_common_ucx_devices", "any", 0);
}

/* Slurm would run the task regardless if the plug-in is "optional". */
static _Noreturn void refuse(const char *reason)
{
	dprintf(STDERR_FILENO, "braid: %s\n", reason);
	_exit(1);
}

static void wrap_in_guest(spank_t spank, const struct lease *lease)
{
	char path[PATH_MAX], domain[NAME_SIZE], address[32], cpus[16], memory[32];
	const char *argv[14] = { path, "--image", image, "--domain", lease_domain(lease, domain),
				 "--address", address, "--cpus", cpus, "--memory", memory,
				 *lease->vf ? "--vf" : "--", lease->vf, "--" };
	int argc = sizeof(argv) / sizeof(*argv) - (*lease->vf ? 0 : 2);
	uint32_t rank, cpu_count = 1;
	char procid[16] = "";
	uint64_t allotted = 0;

	/* Unlike S_TASK_GLOBAL_ID, it counts through all parts of a heterogeneous job. */
	spank_getenv(spank, "SLURM_PROCID", procid, sizeof(procid));
	rank = count_of(procid);
	spank_get_item(spank, S_STEP_CPUS_PER_TASK, &cpu_count);
	spank_get_item(spank, S_STEP_ALLOC_MEM, &allotted);
	allotted = allotted ? allotted / task_count : DEFAULT_MEMORY + QEMU_MEMORY;
	if (allotted < LEAST_MEMORY + QEMU_MEMORY)
		refuse("--braid-vm needs 512 MiB of memory for each task");
	if (rank >= MAX_GUESTS)
		refuse("--braid-vm has addresses for 65534 tasks");
	snprintf(path, sizeof(path), "%s/braid-vm", site.bindir);
	snprintf(address, sizeof(address), "%s/16",
		 inet_ntoa((struct in_addr){ htonl(GUEST_NETWORK + rank + 1) }));
	snprintf(cpus, sizeof(cpus), "%u", cpu_count);
	snprintf(memory, sizeof(memory), "%ju", (uintmax_t)(allotted - QEMU_MEMORY));
	if (spank_prepend_task_argv(spank, argc, argv))
		refuse("cannot put the task in a guest");
}

/* In the task's process, with the user's rights. */
int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
	const struct share *share = share_of(spank);
	char text[1024] = "", name[NAME_SIZE];

	if (!share)
		return 0;
	if (!shares[task_count - 1].filled) {
		if (pread(complaints, text, sizeof(text) - 1, 0) > 0)
			*strchrnul(text, '\n') = '\0';
		refuse(*text ? text : "the set-up failed");
	}
	point_libraries_at(spank, image ? "braid0" : lease_domain(&share->lease, name));
	if (image)
		wrap_in_guest(spank, &share->lease);
	return 0;
}

/* A task that has not reached exec() yet has the descriptor too. */
static void end_lease(struct share *share)
{
	if (share->file >= 0)
		flock(share->file, LOCK_UN);
}

/* Its VF is free at once. The device stays until the step ends. */
int slurm_spank_task_exit(spank_t spank, int argc, char **argv)
{
	struct share *share = share_of(spank);

	if (!share || !image)
		return 0;
	end_lease(share);
	return reclaim();
}

int slurm_spank_exit(spank_t spank, int argc, char **argv)
{
	if (!shares)
		return 0;
	for (uint32_t task = 0; task < task_count; task++)
		end_lease(&shares[task]);
	return reclaim();
}

int slurm_spank_job_epilog(spank_t spank, int argc, char **argv)
{
	return read_site(argc, argv) ? reclaim() : 0;
}
