/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_REASON_H
#define BRAIDCTL_REASON_H

#include <stdint.h>

const char *reason_word(uint64_t reason);
const char *reason_meaning(const char *word);
char *reason_fix(uint64_t reason, const char *rail, const char *remote);

#endif
