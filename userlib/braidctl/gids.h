/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_GIDS_H
#define BRAIDCTL_GIDS_H

#include <stddef.h>

#include "address.h"

int gids_await(const char *name, const struct prefix *addresses, size_t count,
	       bool exclusive);

#endif
