/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a migration has in common, whether it goes through QMP or through libvirt. */
#ifndef BRAID_MIGRATE_MOVE_H
#define BRAID_MIGRATE_MOVE_H

#include <signal.h>

#define MAX_DEVICES	32
#define UNPLUG_SECONDS	30

/* Once a device is unplugged, leaving early would leave the guest without it. */
static inline void hold_back_signals(sigset_t *signals)
{
	sigemptyset(signals);
	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	sigaddset(signals, SIGHUP);
	sigprocmask(SIG_BLOCK, signals, NULL);
}

#endif
