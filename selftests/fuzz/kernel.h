/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the parsers outside the protocol core use of the kernel, for one thread. It comes
 * before their own text, and stands in for the headers whose guards it defines.
 */
#ifndef BRAID_FUZZ_KERNEL_H
#define BRAID_FUZZ_KERNEL_H

#define BRAID_NODE_H

#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <stdint.h>
#include <stdlib.h>

#include "../../drivers/mpath/core/flow.h"
#include "../../uapi/braid-netlink.h"

#define __iomem
#define __uninitialized
#define ____cacheline_aligned_in_smp
#define __acquire(lock)
#define __release(lock)
#define __free(how)		__attribute__((cleanup(free_pointer)))

#define BIT(n)			(1UL << (n))
#define SZ_64K			0x10000
#define ALIGN			round_up
#define IS_ALIGNED(x, power)	(!((x) & ((power) - 1)))
#define __fls(x)		((unsigned long)fls64(x) - 1)

#define barrier()		__atomic_signal_fence(__ATOMIC_SEQ_CST)
#define READ_ONCE(x)		(x)
#define WRITE_ONCE(x, value)	((x) = (value))
#define smp_mb			barrier
#define smp_wmb			barrier
#define virt_mb			barrier
#define cpu_relax		barrier
#define smp_load_acquire(x)	(*(x))
#define smp_store_release(x, value) (*(x) = (value))
#define virt_load_acquire	smp_load_acquire
#define virt_store_release	smp_store_release
#define writel(value, address)	(*(u32 *)(address) = (value))

typedef int atomic_t;
typedef u64 atomic64_t;
#define atomic_read(x)		(*(x))
#define atomic_inc(x)		(++*(x))
#define atomic_dec(x)		assert((*(x))-- > 0)
#define atomic64_fetch_add(n, x) __sync_fetch_and_add(x, n)
#define atomic64_cmpxchg	__sync_val_compare_and_swap

/* A lock counts its holders, and a writer as -1. */
typedef int spinlock_t;
typedef int rwlock_t;
#define spin_lock_init(lock)	(*(lock) = 0)
#define spin_lock(lock)		assert(!(*(lock))--)
#define spin_trylock(lock)	(!(*(lock))--)
#define spin_unlock(lock)	assert(!++*(lock))
#define read_lock(lock)		assert(++*(lock) > 0)
#define read_unlock		atomic_dec
#define rwlock_init		spin_lock_init
#define write_lock		spin_lock
#define write_lock_bh		spin_lock
#define write_unlock		spin_unlock
#define write_unlock_bh		spin_unlock
#define lockdep_assert_held(lock) assert(*(lock))
#define lockdep_assert_held_write(lock) assert(*(lock) < 0)
#define lockdep_assert_in_softirq barrier

struct work_struct {
	void (*run)(struct work_struct *work);
	bool queued;
};

#define INIT_WORK(work, function) (*(work) = (struct work_struct) { function })
#define queue_work(queue, work)	((work)->queued = true)
#define disable_work_sync(work)	((work)->queued = false)
#define from_work(outer, work, field) container_of(work, typeof(*(outer)), field)

extern unsigned long jiffies;
#define HZ			1000
#define time_before(a, b)	((long)((a) - (b)) < 0)
#define ktime_get_ns()		BRAID_US(10 * jiffies++)
#define need_resched()		false
#define get_random_u32()	0

#define kmemdup(bytes, length, flags) memcpy(malloc(length), bytes, length)

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

/* Of drivers/mpath/rail.h */
struct braid_port {
	bool unused;
};

struct braid_delivery {
	u32 segment;
	const void *greeter;
};

void braid_port_receive_bytes(struct braid_port *port, void *bytes, u32 length,
			      const struct braid_delivery *delivery);

#include "device.h"

#endif
