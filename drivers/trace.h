/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM braid

#if !defined(BRAID_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define BRAID_TRACE_H

#include <linux/tracepoint.h>
#include <rdma/ib_verbs.h>

#include "mpath/node.h"

TRACE_EVENT(braid_transmit,
	    TP_PROTO(struct braid_peer *peer, struct braid_path *path, u32 length, u8 vpath),
	    TP_ARGS(peer, path, length, vpath),
	    TP_STRUCT__entry(__string(device, peer->node->netdev->name)
			     __array(u8, peer, BRAID_ID_SIZE)
			     __field(u8, rail)
			     __field(u8, remote_rail)
			     __field(u8, vpath)
			     __field(u32, length)
			     __field(u32, in_flight)
			     __field(u32, window)
			     __field(u64, rtt)),
	    TP_fast_assign(__assign_str(device);
			   memcpy(__entry->peer, braid_peer_id(peer), BRAID_ID_SIZE);
			   __entry->rail = path->local_rail;
			   __entry->remote_rail = path->remote_rail;
			   __entry->vpath = vpath;
			   __entry->length = length;
			   __entry->in_flight = path->in_flight;
			   __entry->window = path->window.size;
			   __entry->rtt = path->srtt;),
	    TP_printk("%s peer=%pM path=%u-%u vpath=%u bytes=%u in_flight=%u window=%u rtt_ns=%llu",
		      __get_str(device), __entry->peer, __entry->rail, __entry->remote_rail,
		      __entry->vpath, __entry->length, __entry->in_flight, __entry->window,
		      __entry->rtt));

TRACE_EVENT(braid_receive,
	    TP_PROTO(struct braid_peer *peer, const struct braid_arrival *arrival, u32 length),
	    TP_ARGS(peer, arrival, length),
	    TP_STRUCT__entry(__string(device, peer->node->netdev->name)
			     __array(u8, peer, BRAID_ID_SIZE)
			     __field(u8, rail)
			     __field(bool, marked)
			     __field(u32, length)),
	    TP_fast_assign(__assign_str(device);
			   memcpy(__entry->peer, braid_peer_id(peer), BRAID_ID_SIZE);
			   __entry->rail = arrival->rail;
			   __entry->marked = arrival->marked;
			   __entry->length = length;),
	    TP_printk("%s peer=%pM rail=%u bytes=%u marked=%d", __get_str(device), __entry->peer,
		      __entry->rail, __entry->length, __entry->marked));

TRACE_EVENT(braid_complete,
	    TP_PROTO(struct ib_qp *qp, const struct ib_wc *wc),
	    TP_ARGS(qp, wc),
	    TP_STRUCT__entry(__string(device, qp->device->name)
			     __field(u32, qpn)
			     __field(u32, length)
			     __field(u8, opcode)
			     __field(u8, status)),
	    TP_fast_assign(__assign_str(device);
			   __entry->qpn = qp->qp_num;
			   __entry->length = wc->byte_len;
			   __entry->opcode = wc->opcode;
			   __entry->status = wc->status;),
	    TP_printk("%s qp=%u opcode=%u bytes=%u status=%u", __get_str(device), __entry->qpn,
		      __entry->opcode, __entry->length, __entry->status));

TRACE_EVENT(braid_change,
	    TP_PROTO(const struct braid_change *change),
	    TP_ARGS(change),
	    TP_STRUCT__entry(__string(device, change->node->netdev->name)
			     __string(rail, change->rail ?: "")
			     __array(u8, peer, BRAID_ID_SIZE)
			     __field(u8, type)
			     __field(u8, reason)),
	    TP_fast_assign(__assign_str(device);
			   __assign_str(rail);
			   memcpy(__entry->peer, change->peer ?: (u8 [BRAID_ID_SIZE]) {},
				  BRAID_ID_SIZE);
			   __entry->type = change->type;
			   __entry->reason = change->reason;),
	    TP_printk("%s event=%u peer=%pM rail=%s reason=%u", __get_str(device), __entry->type,
		      __entry->peer, __get_str(rail), __entry->reason));

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
