/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How the hook, the plug-in and the guests of jobs call Braid's other programs. */
#ifndef BRAID_RUN_H
#define BRAID_RUN_H

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/*
 * Returns whether @argv succeeded. All that it says goes to @output. It may leave a daemon
 * behind, so it inherits no other descriptor, no signal mask and no environment.
 */
static inline bool run(const char *const *argv, int output)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	char *nothing = NULL;
	int status = -1, err;
	sigset_t none;
	pid_t child;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
	err = posix_spawnp(&child, argv[0], &actions, &attributes, (char **)argv, &nothing);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (err)
		dprintf(output, "cannot start %s: %s\n", argv[0], strerror(err));
	else
		TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	return !status;
}

#define RUN(output, ...)	run((const char *[]){ __VA_ARGS__, NULL }, output)

#endif
