/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_KNOCK_H
#define BRAIDCTL_KNOCK_H

#include "address.h"

/* Return: why Braid at @host may be silent on the interface @rail, in words. */
const char *knock(const char *rail, const struct in6_addr *host);

#endif
