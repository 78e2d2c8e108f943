/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The kernel's types and inline helpers that the protocol core borrows.
 */
#ifndef BRAID_SIM_NATIVE_H
#define BRAID_SIM_NATIVE_H

#include <endian.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;

extern bool sim_turned_off[BRAID_MECHANISMS];

static inline bool braid_uses(enum braid_mechanism mechanism)
{
	return !sim_turned_off[mechanism];
}

#define __printf(string, first)	__attribute__((format(printf, string, first)))

#define BIT_ULL(n)	(1ULL << (n))
#define SZ_1M		0x100000
#define U8_MAX		0xff
#define U16_MAX		0xffff
#define U32_MAX		0xffffffffU
#define U64_MAX		(~0ULL)
#define NSEC_PER_USEC	1000L
#define NSEC_PER_MSEC	1000000L
#define NSEC_PER_SEC	1000000000L
#define USEC_PER_SEC	1000000L

#define cpu_to_be16	htobe16
#define cpu_to_be32	htobe32
#define cpu_to_be64	htobe64
#define be16_to_cpu	be16toh
#define be32_to_cpu	be32toh
#define be64_to_cpu	be64toh

#define hweight32(x)	((unsigned int)__builtin_popcount(x))
#define hweight64(x)	((unsigned long)__builtin_popcountll(x))
#define __ffs(x)	((unsigned long)__builtin_ctzl(x))
#define __ffs64(x)	((unsigned int)__builtin_ctzll(x))

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define DIV_ROUND_UP(n, d)	(((n) + (d) - 1) / (d))
#define round_up(x, power)	((((x) - 1) | ((typeof(x))(power) - 1)) + 1)
#define offsetofend(type, field) \
	(offsetof(type, field) + sizeof(((type *)0)->field))
#define container_of(pointer, type, field) \
	((type *)((char *)(pointer) - offsetof(type, field)))

/* Each argument is evaluated once, under a name that nesting cannot shadow. */
#define PICK_AS(a, op, b, n) ({				\
	__auto_type left##n = (a);			\
	__auto_type right##n = (b);			\
	left##n op right##n ? left##n : right##n;	\
})
#define PICK(a, op, b, n)	PICK_AS(a, op, b, n)

#define min(a, b)		PICK(a, <, b, __COUNTER__)
#define max(a, b)		PICK(a, >, b, __COUNTER__)
#define min3(a, b, c)		min(min(a, b), c)
#define max3(a, b, c)		max(max(a, b), c)
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))
#define clamp(x, low, high)	min(max(x, low), high)
#define clamp_t(type, x, low, high) min_t(type, max_t(type, x, low), high)

static inline int fls64(u64 x)
{
	return x ? 64 - __builtin_clzll(x) : 0;
}

static inline u64 div_u64(u64 dividend, u32 divisor)
{
	return dividend / divisor;
}

static inline u64 div64_u64(u64 dividend, u64 divisor)
{
	return dividend / divisor;
}

static inline u64 div_u64_rem(u64 dividend, u32 divisor, u32 *remainder)
{
	*remainder = dividend % divisor;
	return dividend / divisor;
}

#include "list.h"

#endif
