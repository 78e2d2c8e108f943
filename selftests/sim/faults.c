// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs a range of fault schedules, and reports in TAP.
 */
#include <signal.h>
#include <unistd.h>

#include "sim.h"

#define MAX_REPORTS	20

/* These show that the faults were felt. */
static const char *const counter_names[BRAID_CORE_COUNTS] = {
	[BRAID_COUNT_TX_LOST_PACKETS] = "lost packets",
	[BRAID_COUNT_RX_DUPLICATE_PACKETS] = "duplicate packets",
	[BRAID_COUNT_RX_HELD_FRAMES] = "held frames",
	[BRAID_COUNT_RX_REFUSED_FRAMES] = "refused frames",
	[BRAID_COUNT_PATH_FAILURES] = "path failures",
	[BRAID_COUNT_RNR_WAITS] = "RNR waits",
	[BRAID_COUNT_QP_TIMEOUTS] = "QP timeouts",
	[BRAID_COUNT_NO_MEMORY] = "failed allocations",
};

/* Written beforehand, since a signal handler cannot format it. */
static char last_words[80];

static void crashed(int signal)
{
	if (write(STDOUT_FILENO, last_words, strlen(last_words)) < 0)
		_exit(2);
	raise(signal);
}

#ifdef __SANITIZE_ADDRESS__
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

const char *__asan_default_options(void)
{
	return "abort_on_error=1";
}

const char *__ubsan_default_options(void)
{
	return "abort_on_error=1:print_stacktrace=1";
}

static const int fatal_signals[] = { SIGABRT };
#else
static const int fatal_signals[] = { SIGABRT, SIGFPE, SIGSEGV };
#endif

static void print_totals(const struct sim_totals *totals)
{
	u64 failed = 0;
	size_t i;

	for (i = 0; i < BRAID_CORE_COUNTS; i++)
		if (counter_names[i])
			printf("# %-22s %llu\n", counter_names[i], totals->counters[i]);
	for (i = BRAID_OK + 1; i < BRAID_FLUSHED; i++)
		failed += totals->statuses[i];
	printf("# fetches: %llu landed, %llu failed\n", totals->fetched,
	       totals->failed_fetches);
	printf("# requests: %llu succeeded, %llu failed with cause, %llu flushed\n",
	       totals->statuses[BRAID_OK], failed, totals->statuses[BRAID_FLUSHED]);
}

bool sim_faults(u64 first, u64 count)
{
	struct sigaction action = { .sa_handler = crashed, .sa_flags = SA_RESETHAND };
	struct sim_totals totals = {};
	u64 seed, failures = 0;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &action, NULL);
	for (seed = first; seed - first < count && failures < MAX_REPORTS; seed++) {
		snprintf(last_words, sizeof(last_words),
			 "not ok - sim faults %llu 1: crashed\n", seed);
		if (!sim_schedule_run(seed, &totals)) {
			printf("not ok - sim faults %llu 1: %s\n", seed, sim.failure);
			failures++;
		}
	}
	print_totals(&totals);
	if (!failures)
		printf("ok - %llu fault schedules from seed %llu\n", count, first);
	return !failures;
}
