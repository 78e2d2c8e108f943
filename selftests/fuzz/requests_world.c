// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Pages are small, and the sanitizer guards all that is outside an MR. Of the four MRs one
 * is read-only and one is another PD's, which is guarded whole.
 */
#include "requests.h"

#define SHIFT		6
#define PAGE		((int)BIT(SHIFT))
#define OFFSET		24
#define PAGES		DIV_ROUND_UP(OFFSET + LENGTH, PAGE)

enum { OPEN, LOCAL, READ_ONLY, FOREIGN, REGIONS };

static struct region {
	struct braid_key key;
	struct braid_pages pages;
	/* The second and third pages adjoin. */
	u8 bytes[2 * PAGES][PAGE] __attribute__((aligned(PAGE)));
} regions[REGIONS];

static struct braid_device device;
static struct ib_pd pd = { &device }, other_pd = { &device };
static struct braid_mw windows[3];
static struct braid_peer peer = { .lock = -1 };
static struct ib_qp ib = { .qp_num = 17 };

struct braid_qp qp;
atomic_t braid_objects;
bool lease_busy;

bool braid_lease_recall(struct braid_node *node, struct braid_lease *lease)
{
	lease->recalled = true;
	return !lease_busy;
}

/* Only kernel consumers have an MR that this works on. */
bool braid_mr_register(struct ib_pd *owner, const struct braid_send_wqe *wqe)
{
	return false;
}

bool braid_srq_take(struct braid_srq *srq, struct braid_recv_wqe *wqe)
{
	abort();
}

void braid_qp_report(struct braid_qp *own, struct ib_cq *cq, const struct ib_wc *wc, bool solicited)
{
	assert(wc->qp == &ib && own->taken <= own->sq.depth);
}

/* Nothing is deferred here: the input says when the QP runs. */
void braid_qp_kick(struct braid_qp *own)
{
}

void braid_qp_await(struct braid_qp *own)
{
}

void braid_qp_check_drained(struct braid_qp *own)
{
}

void braid_qp_raise(struct braid_qp *own, enum ib_event_type event)
{
}

static void register_region(struct region *region, struct ib_pd *owner, int access)
{
	void **list = calloc(PAGES, sizeof(*list));

	assert(list);
	ASAN_UNPOISON_MEMORY_REGION(region, sizeof(*region));
	*region = (struct region) {
		.key.grant = { .access = access, .iova = IOVA, .length = LENGTH, .offset = OFFSET,
			       .pages = &region->pages },
		.pages = { list, PAGES, SHIFT },
	};
	ASAN_POISON_MEMORY_REGION(region->bytes, sizeof(region->bytes));
	for (u32 i = 0; i < PAGES; i++) {
		u32 start = i ? 0 : OFFSET, end = min(PAGE, OFFSET + LENGTH - i * PAGE);

		list[i] = region->bytes[2 * i - (i == 2)];
		if (owner == &pd)
			ASAN_UNPOISON_MEMORY_REGION(list[i] + start, end - start);
	}
	assert(!braid_key_publish(&region->key, BRAID_KEY_REGION, owner));
}

static void make_queue(struct braid_queue *queue, u32 depth, u32 stride)
{
	u32 slots = 1U << fls64(depth - 1);

	*queue = (struct braid_queue) {
		.ring = calloc(1, sizeof(*queue->ring) + slots * stride),
		.mask = slots - 1, .stride = stride, .depth = depth,
	};
}

void world_begin(enum ib_qp_type type, u32 depth, u32 sges)
{
	int all = IB_ACCESS_LOCAL_WRITE | BRAID_ACCESS_REMOTE | IB_ACCESS_MW_BIND;

	braid_keys_init(&device);
	register_region(&regions[OPEN], &pd, all);
	register_region(&regions[LOCAL], &pd, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_MW_BIND);
	register_region(&regions[READ_ONLY], &pd, IB_ACCESS_REMOTE_READ | IB_ACCESS_MW_BIND);
	register_region(&regions[FOREIGN], &other_pd, all);
	for (u32 i = 0; i < ARRAY_SIZE(windows); i++) {
		windows[i].ib = (struct ib_mw) { i == 2 ? &other_pd : &pd, 0, IB_MW_TYPE_1 + !!i };
		assert(!braid_alloc_mw(&windows[i].ib, NULL));
	}
	qp = (struct braid_qp) {
		.device = &device, .ib = &ib, .pd = &pd, .type = type, .state = IBV_QPS_RTS,
		.endpoint.peer = &peer, .lock = -1, .attr.cap.max_recv_sge = sges,
	};
	make_queue(&qp.sq, depth, sizeof(struct braid_send_wqe) + sges * sizeof(struct braid_sge));
	make_queue(&qp.rq, depth, sizeof(struct braid_recv_wqe) + sges * sizeof(struct braid_sge));
	qp.requests = malloc((qp.sq.mask + 1) * braid_request_size(&qp));
	qp.receive = malloc(qp.rq.stride);
}

/* No window may have kept an MR, or have let anything write the one that is read-only. */
void world_end(void)
{
	static const u8 zeros[sizeof(regions->bytes)];

	lease_busy = false;
	assert(!windows[2].key->grant.pages);
	for (u32 i = 0; i < ARRAY_SIZE(windows); i++)
		braid_dealloc_mw(&windows[i].ib);
	for (u32 i = 0; i < REGIONS; i++) {
		assert(!braid_key_withdraw(&regions[i].key));
		free((void *)regions[i].pages.list);
	}
	ASAN_UNPOISON_MEMORY_REGION(regions[READ_ONLY].bytes, sizeof(zeros));
	assert(!memcmp(regions[READ_ONLY].bytes, zeros, sizeof(zeros)) && !braid_objects);
	free(qp.sq.ring);
	free(qp.rq.ring);
	free(qp.requests);
	free(qp.receive);
}
