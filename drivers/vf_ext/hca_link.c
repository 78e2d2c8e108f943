// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Links: the RC QPs over which loans are read.
 *
 * The end that reads opens one when a fetch would otherwise wait, and the other
 * answers with a QP that only responds. A link that fails or is cancelled is never
 * mended: the next has new QPs and a new flow label, and so perhaps a new route.
 */
#include <linux/sched/mm.h>

#include "hca.h"

#define MAX_DEPTH	16

/* The gap between CONNECTs doubles. */
#define FIRST_GAP	(HZ / 50)
#define ATTEMPTS	5

/* How many later CONNECTs may overtake one. */
#define MAX_STRAGGLERS	8

/* A device that has not flushed its requests by then is taken for dead. */
#define FLUSH_TIME	HZ

static void kick(struct braid_hca_link *link)
{
	mod_delayed_work(braid_hca_wq, &link->work, 0);
}

void braid_hca_link_break(struct braid_hca_link *link)
{
	lockdep_assert_held(&link->neighbour->binding->lock);

	link->state = BRAID_HCA_LINK_BROKEN;
	kick(link);
}

static void say(struct braid_hca_link *link)
{
	struct sk_buff *skb = alloc_skb(BRAID_HEADROOM + sizeof(link->local), GFP_KERNEL);
	struct braid_hca_neighbour *neighbour = link->neighbour;

	if (!skb)
		return;
	skb_reserve(skb, BRAID_HEADROOM);
	skb_put_data(skb, &link->local, sizeof(link->local));
	braid_hca_note_wrap(neighbour->binding, skb,
			    link->reader ? BRAID_HCA_CONNECT : BRAID_HCA_ACCEPT);
	braid_hca_send(neighbour->binding, &neighbour->target, skb, skb->len, get_random_u8());
}

/* Returns once nothing more can land. Its fetch has failed by then. */
static void demolish(struct braid_hca_link *link)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	if (!link->qp)
		return;
	/*
	 * It takes both: some drivers report the flush before their hardware has
	 * stopped. Destroying it is a fence too, but may wait for its last packet.
	 */
	if (link->reader && !ib_modify_qp(link->qp, &attr, IB_QP_STATE) &&
	    wait_var_event_timeout(&link->reads, !READ_ONCE(link->reads), FLUSH_TIME))
		braid_hca_fetch_abandon(link);
	ib_destroy_qp(link->qp);
	ib_free_cq(link->cq);
	link->qp = NULL;
	braid_hca_fetch_abandon(link);
}

static int build(struct braid_hca_link *link, const struct braid_hca_end *remote)
{
	struct braid_hca_binding *binding = link->neighbour->binding;
	const struct ib_device_attr *limits = &binding->ib->attrs;
	struct ib_qp *qp;

	if (link->reader && !link->runs)
		link->runs = kvmalloc_array(BRAID_HCA_MAX_RUNS, sizeof(*link->runs), GFP_KERNEL);
	if (link->reader && !link->runs)
		return -ENOMEM;
	qp = link->reader ? braid_hca_make_rc(binding, &link->cq, braid_hca_read_depth(binding),
					      braid_hca_read_sges(binding), 0) :
			    braid_hca_make_rc(binding, &link->cq, 1, 1, IB_ACCESS_REMOTE_READ);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	link->qp = qp;
	link->attempts = 0;

	spin_lock_bh(&binding->lock);
	link->local.depth = min3(MAX_DEPTH, limits->max_qp_rd_atom, limits->max_qp_init_rd_atom);
	link->local.qpn = cpu_to_be32(qp->qp_num);
	link->local.psn = cpu_to_be32(get_random_u32() & IB_MULTICAST_QPN);
	if (link->reader) {
		link->local.serial = cpu_to_be32(++binding->serial);
		link->local.flow_label =
			cpu_to_be32(get_random_u32_inclusive(1, IB_GRH_FLOWLABEL_MASK));
		link->remote.qpn = 0;
	} else {
		link->local.serial = remote->serial;
		link->local.flow_label = remote->flow_label;
	}
	spin_unlock_bh(&binding->lock);
	return 0;
}

/* Returns the state that an opening link is in afterwards. */
static enum braid_hca_link_state advance(struct braid_hca_link *link,
					 const struct braid_hca_end *remote,
					 const struct rdma_ah_attr *av)
{
	struct braid_hca_neighbour *neighbour = link->neighbour;
	u8 mtu = min(neighbour->binding->address.mtu, neighbour->address.mtu);
	bool answered = link->qp && remote->qpn;

	if (!link->qp && build(link, remote))
		return BRAID_HCA_LINK_IDLE;
	if (link->reader && !answered && link->attempts == ATTEMPTS) {
		demolish(link);
		return BRAID_HCA_LINK_IDLE;
	}
	if (link->reader && !answered) {
		say(link);
		queue_delayed_work(braid_hca_wq, &link->work, FIRST_GAP << link->attempts++);
		return BRAID_HCA_LINK_OPENING;
	}
	if (braid_hca_start_rc(link->qp, av, mtu, &link->local, remote)) {
		demolish(link);
		return BRAID_HCA_LINK_IDLE;
	}
	if (!link->reader)
		say(link);
	return BRAID_HCA_LINK_READY;
}

static bool wanted(struct braid_hca_link *link)
{
	if (link->closing)
		return false;
	return link->reader ? !list_empty(&link->neighbour->fetches) : !!link->remote.qpn;
}

static bool all_idle(const struct braid_hca_neighbour *neighbour)
{
	unsigned int way;

	for (way = 0; way < BRAID_HCA_WAYS; way++)
		if (neighbour->readers[way] &&
		    neighbour->readers[way]->state != BRAID_HCA_LINK_IDLE)
			return false;
	return true;
}

static void run(struct work_struct *work)
{
	struct braid_hca_link *link = from_work(link, work, work.work);
	struct braid_hca_binding *binding = link->neighbour->binding;
	unsigned int flags = memalloc_noio_save();
	enum braid_hca_link_state state, next;
	struct braid_hca_end remote;
	struct rdma_ah_attr av;

	spin_lock_bh(&binding->lock);
	/* An answer that has come is worth taking, though its fetch has gone elsewhere. */
	if (link->state == BRAID_HCA_LINK_OPENING && link->qp && !link->remote.qpn && !wanted(link))
		link->state = BRAID_HCA_LINK_BROKEN;
	state = link->state;
	remote = link->remote;
	av = link->neighbour->av;
	spin_unlock_bh(&binding->lock);

	next = state;
	if (state == BRAID_HCA_LINK_BROKEN)
		demolish(link);
	else if (state == BRAID_HCA_LINK_OPENING)
		next = advance(link, &remote, &av);
	else if (state == BRAID_HCA_LINK_READY && !link->reader)
		say(link);

	spin_lock_bh(&binding->lock);
	if (state == BRAID_HCA_LINK_BROKEN) {
		next = wanted(link) ? BRAID_HCA_LINK_OPENING : BRAID_HCA_LINK_IDLE;
		if (next == BRAID_HCA_LINK_OPENING)
			kick(link);
	}
	/* If it has been broken meanwhile, that has kicked us again. */
	if (link->state == state)
		link->state = next;
	if (link->reader && link->state == BRAID_HCA_LINK_IDLE && all_idle(link->neighbour))
		braid_hca_fetches_fail(link->neighbour);
	braid_hca_fetch_next(link);
	spin_unlock_bh(&binding->lock);
	memalloc_noio_restore(flags);
}

static struct braid_hca_link *get_link(struct braid_hca_neighbour *neighbour, bool reader, u8 way)
{
	struct braid_hca_link **link = reader ? &neighbour->readers[way] :
						&neighbour->responders[way];

	lockdep_assert_held(&neighbour->binding->lock);

	if (!*link) {
		*link = kzalloc(sizeof(**link), GFP_ATOMIC | __GFP_NOWARN);
		if (!*link)
			return NULL;
		(*link)->neighbour = neighbour;
		(*link)->reader = reader;
		(*link)->local.way = way;
		INIT_DELAYED_WORK(&(*link)->work, run);
	}
	/* A new route has come to a neighbour that was about to be forgotten. */
	(*link)->closing = false;
	return *link;
}

/* Starts one more reader, if there may be one. */
void braid_hca_link_open(struct braid_hca_neighbour *neighbour)
{
	struct braid_hca_link *link;
	u8 way;

	for (way = 0; way < BRAID_HCA_WAYS; way++) {
		link = get_link(neighbour, true, way);
		if (link && link->state == BRAID_HCA_LINK_IDLE) {
			link->state = BRAID_HCA_LINK_OPENING;
			kick(link);
			return;
		}
	}
}

/*
 * Our ACCEPT may have been lost, so the same CONNECT draws it again. One that is far
 * behind is no straggler: the serial that we hold was forged, as it can be on RoCE.
 */
static void hear_connect(struct braid_hca_link *link, const struct braid_hca_end *end)
{
	s32 newer = be32_to_cpu(end->serial) - be32_to_cpu(link->remote.serial);

	if (!link->remote.qpn || newer > 0 || newer < -MAX_STRAGGLERS ||
	    link->state == BRAID_HCA_LINK_IDLE) {
		link->remote = *end;
		braid_hca_link_break(link);
	} else if (!newer) {
		kick(link);
	}
}

void braid_hca_link_hear(struct braid_hca_neighbour *neighbour, u8 type,
			 const struct braid_hca_end *end)
{
	struct braid_hca_binding *binding = neighbour->binding;
	struct braid_hca_link *link;

	if (end->way >= BRAID_HCA_WAYS || !end->qpn || neighbour->reason)
		return;
	spin_lock_bh(&binding->lock);
	link = neighbour->readers[end->way];
	if (type == BRAID_HCA_CONNECT && !binding->dead) {
		link = get_link(neighbour, false, end->way);
		if (link)
			hear_connect(link, end);
	} else if (type == BRAID_HCA_ACCEPT && link && link->state == BRAID_HCA_LINK_OPENING &&
		   end->serial == link->local.serial) {
		link->remote = *end;
		kick(link);
	}
	spin_unlock_bh(&binding->lock);
}

static struct braid_hca_link **nth(struct braid_hca_neighbour *neighbour, unsigned int n)
{
	return n < BRAID_HCA_WAYS ? &neighbour->readers[n] :
				    &neighbour->responders[n - BRAID_HCA_WAYS];
}

/* No fetch can come any more. Those that there are fail. */
void braid_hca_links_close(struct braid_hca_neighbour *neighbour)
{
	struct braid_hca_link *link;
	unsigned int n;

	spin_lock_bh(&neighbour->binding->lock);
	braid_hca_fetches_fail(neighbour);
	for (n = 0; n < 2 * BRAID_HCA_WAYS; n++) {
		link = *nth(neighbour, n);
		if (link && !link->closing) {
			link->closing = true;
			braid_hca_link_break(link);
		}
	}
	spin_unlock_bh(&neighbour->binding->lock);
}

/* After braid_hca_links_close(). Returns false if without @wait some are left. */
bool braid_hca_links_free(struct braid_hca_neighbour *neighbour, bool wait)
{
	struct braid_hca_link *link;
	unsigned int n;

	for (n = 0; n < 2 * BRAID_HCA_WAYS; n++) {
		link = *nth(neighbour, n);
		if (!link)
			continue;
		if (!wait && READ_ONCE(link->state) != BRAID_HCA_LINK_IDLE)
			return false;
		disable_delayed_work_sync(&link->work);
		demolish(link);
		spin_lock_bh(&neighbour->binding->lock);
		*nth(neighbour, n) = NULL;
		spin_unlock_bh(&neighbour->binding->lock);
		kvfree(link->runs);
		kfree(link);
	}
	return true;
}
