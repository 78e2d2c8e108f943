/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A target's input, which reads as zeros once it has run out. */
#ifndef BRAID_FUZZ_INPUT_H
#define BRAID_FUZZ_INPUT_H

#include "../../drivers/mpath/core/base.h"

#define MAX_STEPS	256

static const u8 *input, *input_end;

static inline u32 next_byte(void)
{
	return input < input_end ? *input++ : 0;
}

static inline u32 next_short(void)
{
	u32 high = next_byte();

	return high << 8 | next_byte();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

#endif
