/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#define get_unaligned(pointer) ({			\
	typeof(*(pointer) + 0) value = 0;		\
	memcpy(&value, (const void *)(pointer), sizeof(*(pointer))); \
	value;						\
})
