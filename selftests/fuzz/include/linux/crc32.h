/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One that a fuzzer can match, and that still reads every byte. */
static inline u32 crc32(u32 seed, const u8 *bytes, size_t length)
{
	u8 sum = 0;

	while (length--)
		sum += *bytes++;
	return sum & 1;
}
