/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_USERS_H
#define BRAIDCTL_USERS_H

int users_check_none(const char *name);

#endif
