/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * The generic netlink family that configures a device's rails and peers.
 *
 * The device itself is made with rtnetlink (link kind "braid") and RDMA netlink
 * (link type "braid"), under one name. An IP address is always 16 bytes, with
 * IPv4 mapped to ::ffff:a.b.c.d, and prefix lengths count all 128 bits. A
 * refused request changes nothing and carries an extended ACK message.
 */
#ifndef _UAPI_BRAID_NETLINK_H
#define _UAPI_BRAID_NETLINK_H

#define BRAID_LINK_KIND		"braid"
#define BRAID_GENL_NAME		"braid"
#define BRAID_GENL_VERSION	1
#define BRAID_GENL_EVENTS	"events"

#define BRAID_UDP_PORT		297
#define BRAID_ROCE_PORT		298
#define BRAID_RAIL_NAME_SIZE	72
#define BRAID_DOMAIN_SIZE	64
#define BRAID_KEY_SIZE		32
#define BRAID_MESH_SIDE		32
#define BRAID_NEIGHBOUR_SIZE	104
#define BRAID_RAIL_AUTO		"auto"

/**
 * enum braid_cmd - requests; all but the first need CAP_NET_ADMIN
 * @BRAID_CMD_GET: Dump every device, or the one in BRAID_A_NAME. The first
 *	network namespace sees all devices, any other only its own. Each
 *	message holds BRAID_A_NAME and one record. A device's records come in
 *	this order: DEVICE, each RAIL, each RULE, each CONFLICT, and each PEER
 *	followed by its PATHs.
 * @BRAID_CMD_RAIL_ADD: BRAID_A_NAME, and BRAID_A_RAIL with NAME and perhaps
 *	GATEWAY, STANDBY, DSCP, SL, PKEY and GID. The rail is sought in the
 *	caller's network namespace, then in the device's. BRAID_RAIL_AUTO stands
 *	for every virtual function, present and future.
 * @BRAID_CMD_RAIL_DEL: BRAID_A_NAME, and BRAID_A_RAIL with NAME
 * @BRAID_CMD_RULE_ADD: BRAID_A_NAME, and BRAID_A_RULE with every attribute
 * @BRAID_CMD_RULE_DEL: BRAID_A_NAME, and BRAID_A_RULE with PREFIX, PREFIX_LEN
 *	and perhaps VIA. Without VIA, all rules for the prefix go.
 * @BRAID_CMD_DELETE: BRAID_A_NAME. Removes the RDMA device and then the netdev,
 *	and returns when both are gone.
 * @BRAID_CMD_JOIN: BRAID_A_NAME and BRAID_A_DOMAIN, once, before any program has
 *	opened the device. Only from the first network namespace, and only with
 *	CAP_SYS_ADMIN too. With BRAID_A_CGROUP, only programs in or below that one
 *	can open the device.
 * @BRAID_CMD_PAUSE: BRAID_A_NAME and BRAID_A_PAUSE. For that long, peers' QPs do not
 *	give up on the device. 0 ends a pause.
 * @BRAID_CMD_MESH: BRAID_A_NAME, BRAID_A_MESH_X and BRAID_A_MESH_Y, before the first
 *	rail. Rails that do not stand by are then cables to the device's neighbours.
 * @BRAID_CMD_KEY: BRAID_A_NAME and BRAID_A_KEY, before the first rail or place. The
 *	device then meets only those with the same key. No request reveals it.
 * @BRAID_CMD_PING: BRAID_A_NAME and BRAID_A_ADDRESS. Probes each path to the holder
 *	of that address, or seeks it. Dumps and events tell the outcome.
 * @BRAID_CMD_EVENT: No request. The group BRAID_GENL_EVENTS gets it, with
 *	BRAID_A_NAME and BRAID_A_EVENT, for the devices that a dump would show.
 */
enum braid_cmd {
	BRAID_CMD_UNSPEC,
	BRAID_CMD_GET,
	BRAID_CMD_RAIL_ADD,
	BRAID_CMD_RAIL_DEL,
	BRAID_CMD_RULE_ADD,
	BRAID_CMD_RULE_DEL,
	BRAID_CMD_DELETE,
	BRAID_CMD_JOIN,
	BRAID_CMD_PAUSE,
	BRAID_CMD_MESH,
	BRAID_CMD_KEY,
	BRAID_CMD_PING,
	BRAID_CMD_EVENT,
};

enum braid_attr {
	BRAID_A_UNSPEC,
	BRAID_A_NAME,			/* string */
	BRAID_A_DEVICE,			/* nest */
	BRAID_A_RAIL,			/* nest */
	BRAID_A_RULE,			/* nest */
	BRAID_A_CONFLICT,		/* nest */
	BRAID_A_PEER,			/* nest */
	BRAID_A_PATH,			/* nest */
	BRAID_A_DOMAIN,			/* string */
	BRAID_A_PAUSE,			/* u32: milliseconds */
	BRAID_A_MESH_X,			/* u8: below BRAID_MESH_SIDE */
	BRAID_A_MESH_Y,			/* u8: the same */
	BRAID_A_KEY,			/* BRAID_KEY_SIZE bytes */
	BRAID_A_ADDRESS,		/* IP address */
	BRAID_A_EVENT,			/* nest */
	BRAID_A_CGROUP,			/* u64: an id in the unified hierarchy */
	__BRAID_A_MAX
};

/* "uint" below is NLA_UINT: 4 or 8 bytes, aligned to 4. */
enum braid_device_attr {
	BRAID_A_DEVICE_UNSPEC,
	BRAID_A_DEVICE_ID,		/* 6 bytes: the netdev's MAC address */
	BRAID_A_DEVICE_ADDRESS,		/* IP address, repeated */
	BRAID_A_DEVICE_UP,		/* flag */
	BRAID_A_DEVICE_AUTO,		/* flag: it adopts virtual functions */
	BRAID_A_DEVICE_DOMAIN,		/* string */
	BRAID_A_DEVICE_MESH,		/* nest */
	BRAID_A_DEVICE_KEYED,		/* flag: it has a cluster key */
	__BRAID_A_DEVICE_MAX
};

/* The device's place, and the grid as far as cables lead. */
enum braid_mesh_attr {
	BRAID_A_GRID_UNSPEC,
	BRAID_A_GRID_X,			/* uint */
	BRAID_A_GRID_Y,			/* uint */
	BRAID_A_GRID_COLUMNS,		/* uint */
	BRAID_A_GRID_ROWS,		/* uint */
	BRAID_A_GRID_RING_X,		/* flag: the ends of each row are neighbours */
	BRAID_A_GRID_RING_Y,		/* flag: so are those of each column */
	BRAID_A_GRID_RIVAL,		/* 6 bytes: another device that claims the place */
	__BRAID_A_GRID_MAX
};

enum braid_rail_attr {
	BRAID_A_RAIL_UNSPEC,
	BRAID_A_RAIL_NAME,		/* string */
	BRAID_A_RAIL_GATEWAY,		/* IP address */
	BRAID_A_RAIL_KIND,		/* string */
	BRAID_A_RAIL_ADDRESS,		/* string; absent if it has none */
	BRAID_A_RAIL_MTU,		/* uint */
	BRAID_A_RAIL_REASON,		/* uint: enum braid_reason */
	BRAID_A_RAIL_STANDBY,		/* flag: it carries data only if no other can */
	BRAID_A_RAIL_DSCP,		/* u8 */
	BRAID_A_RAIL_SL,		/* u8 */
	BRAID_A_RAIL_PKEY,		/* u16 */
	BRAID_A_RAIL_GID,		/* IP address */
	BRAID_A_RAIL_AUTO,		/* flag: it was adopted */
	BRAID_A_RAIL_DEVICE,		/* string: what serves it at present */
	BRAID_A_RAIL_FUNCTION,		/* string: that one's PCI function */
	BRAID_A_RAIL_PARENT,		/* string: a VF's physical function */
	BRAID_A_RAIL_VIRTUAL,		/* flag: the function is a VF */
	BRAID_A_RAIL_NUMA_NODE,		/* uint */
	BRAID_A_RAIL_NEIGHBOUR,		/* string: what a cable leads to */
	__BRAID_A_RAIL_MAX
};

/* Addresses in PREFIX are found at VIA, with their host bits carried over. */
enum braid_rule_attr {
	BRAID_A_RULE_UNSPEC,
	BRAID_A_RULE_PREFIX,		/* IP address */
	BRAID_A_RULE_PREFIX_LEN,	/* u8 */
	BRAID_A_RULE_VIA,		/* IP address */
	BRAID_A_RULE_VIA_LEN,		/* u8 */
	__BRAID_A_RULE_MAX
};

/* Two live devices claim one address. Either may be this device. */
enum braid_conflict_attr {
	BRAID_A_CONFLICT_UNSPEC,
	BRAID_A_CONFLICT_ADDRESS,	/* IP address */
	BRAID_A_CONFLICT_HOLDER,	/* 6 bytes: the device in use here */
	BRAID_A_CONFLICT_CLAIMANT,	/* 6 bytes: the other one */
	__BRAID_A_CONFLICT_MAX
};

enum braid_peer_attr {
	BRAID_A_PEER_UNSPEC,
	BRAID_A_PEER_ID,		/* 6 bytes */
	BRAID_A_PEER_ADDRESS,		/* IP address, repeated */
	BRAID_A_PEER_QPS,		/* uint: connected QPs */
	BRAID_A_PEER_VIA,		/* string: the kind of a rail that carries its data */
	BRAID_A_PEER_PAUSE,		/* uint: ms for which it has asked to be awaited */
	BRAID_A_PEER_SHARDS,		/* uint: connections that its QPs have been spread over */
	__BRAID_A_PEER_MAX
};

enum braid_path_attr {
	BRAID_A_PATH_UNSPEC,
	BRAID_A_PATH_RAIL,		/* string: the local rail's name */
	BRAID_A_PATH_REMOTE,		/* string: the remote rail's address */
	BRAID_A_PATH_STATE,		/* uint: enum braid_path_state */
	BRAID_A_PATH_REASON,		/* uint: enum braid_reason */
	BRAID_A_PATH_PACKET_SIZE,	/* uint: proven, in bytes of payload */
	BRAID_A_PATH_PACKET_LIMIT,	/* uint: what the route would allow */
	BRAID_A_PATH_RTT,		/* uint: smoothed, in ns */
	BRAID_A_PATH_WINDOW,		/* uint: bytes */
	BRAID_A_PATH_TX_RATE,		/* uint: bytes per second, of late */
	BRAID_A_PATH_RX_RATE,		/* uint: bytes per second, of late */
	BRAID_A_PATH_TX_BYTES,		/* uint: acknowledged by the peer */
	BRAID_A_PATH_RX_BYTES,		/* uint */
	BRAID_A_PATH_TX_PACKETS,	/* uint: sent, probes apart */
	BRAID_A_PATH_LOST_PACKETS,	/* uint: of those */
	BRAID_A_PATH_CARRIES,		/* flag: it is up, and no nearer kind is */
	BRAID_A_PATH_ANSWERED,		/* uint: ms since its last ACK; absent if none came */
	__BRAID_A_PATH_MAX
};

enum braid_event_attr {
	BRAID_A_EVENT_UNSPEC,
	BRAID_A_EVENT_TYPE,		/* uint: enum braid_event */
	BRAID_A_EVENT_REASON,		/* uint: enum braid_reason */
	BRAID_A_EVENT_RAIL,		/* string */
	BRAID_A_EVENT_REMOTE,		/* string: the remote rail's address */
	BRAID_A_EVENT_PEER,		/* 6 bytes */
	BRAID_A_EVENT_ADDRESS,		/* IP address */
	__BRAID_A_EVENT_MAX
};

enum braid_event {
	/* With RAIL */
	BRAID_EVENT_RAIL_ADDED,
	BRAID_EVENT_RAIL_DELETED,
	BRAID_EVENT_RAIL_UP,
	BRAID_EVENT_RAIL_DOWN,
	/* With PEER, RAIL and REMOTE */
	BRAID_EVENT_PATH_UP,
	BRAID_EVENT_PATH_STALE,
	BRAID_EVENT_PATH_DOWN,
	/* With PEER and ADDRESS */
	BRAID_EVENT_ADDRESS_FOUND,
	BRAID_EVENT_ADDRESS_LOST,
	BRAID_EVENT_CONFLICT,
	/* With PEER, ADDRESS, RAIL and REMOTE. Anyone on the way can forge one. */
	BRAID_EVENT_REFUSED,
};

/**
 * enum braid_path_state - whether a path carries data
 * @BRAID_PATH_DOWN: No; the reason says why.
 * @BRAID_PATH_STALE: Not for now: an answer is overdue.
 * @BRAID_PATH_UP: Yes.
 */
enum braid_path_state {
	BRAID_PATH_DOWN,
	BRAID_PATH_STALE,
	BRAID_PATH_UP,
};

/**
 * enum braid_reason - why a rail or a path is down, or a peer refuses
 * @BRAID_REASON_NONE: It is not.
 * @BRAID_REASON_ABSENT: The rail's interface is gone.
 * @BRAID_REASON_ADMIN_DOWN: The rail's interface is set down.
 * @BRAID_REASON_NO_CARRIER: The rail's interface has no carrier.
 * @BRAID_REASON_NO_ADDRESS: The rail's interface has no IP address.
 * @BRAID_REASON_NO_ROUTE: No route leads from this rail to the remote one.
 * @BRAID_REASON_REMOTE_DOWN: The peer says that its rail is down.
 * @BRAID_REASON_NO_ANSWER: Probes go unanswered, and nothing arrives.
 * @BRAID_REASON_ONE_WAY: The peer's packets arrive, but ours go unanswered.
 * @BRAID_REASON_SMALL_ONLY: Only packets too small to be of use get through.
 * @BRAID_REASON_RP_FILTER: This host's reverse path filter drops the peer's
 *	packets on this rail. Loose mode (2) would pass them.
 * @BRAID_REASON_RP_FILTER_LOOSE: The same, but loose mode would not: no route
 *	at all leads back.
 * @BRAID_REASON_NO_PARTITION: The RDMA port does not have the rail's P_Key.
 * @BRAID_REASON_DEVICE_ERROR: The rail's device has failed, or lacks resources.
 * @BRAID_REASON_MISCABLED: The cable's far end is no neighbour in the grid.
 * @BRAID_REASON_CROWDED: The cable leads to more than one device.
 * @BRAID_REASON_CUT_OFF: No cables that work lead to the peer's place.
 * @BRAID_REASON_OTHER_VERSION: The device that we seek speaks another protocol.
 * @BRAID_REASON_OTHER_KEY: It has another cluster key, or one of the two has none.
 * @BRAID_REASON_STRANGER: It has no rule for this host, which is not on its link.
 */
enum braid_reason {
	BRAID_REASON_NONE,
	BRAID_REASON_ABSENT,
	BRAID_REASON_ADMIN_DOWN,
	BRAID_REASON_NO_CARRIER,
	BRAID_REASON_NO_ADDRESS,
	BRAID_REASON_NO_ROUTE,
	BRAID_REASON_REMOTE_DOWN,
	BRAID_REASON_NO_ANSWER,
	BRAID_REASON_ONE_WAY,
	BRAID_REASON_SMALL_ONLY,
	BRAID_REASON_RP_FILTER,
	BRAID_REASON_RP_FILTER_LOOSE,
	BRAID_REASON_NO_PARTITION,
	BRAID_REASON_DEVICE_ERROR,
	BRAID_REASON_MISCABLED,
	BRAID_REASON_CROWDED,
	BRAID_REASON_CUT_OFF,
	BRAID_REASON_OTHER_VERSION,
	BRAID_REASON_OTHER_KEY,
	BRAID_REASON_STRANGER,
};

#endif
