// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A device's counters, as ethtool and the RDMA statistics show them.
 */
#include "device.h"

const struct rdma_stat_desc braid_counters[BRAID_COUNTS] = {
	[BRAID_COUNT_TX_PACKETS].name = "tx_packets",
	[BRAID_COUNT_TX_BURSTS].name = "tx_bursts",
	[BRAID_COUNT_TX_LOST_PACKETS].name = "tx_lost_packets",
	[BRAID_COUNT_TX_LATE_PACKETS].name = "tx_late_packets",
	[BRAID_COUNT_TX_MARKED_PACKETS].name = "tx_marked_packets",
	[BRAID_COUNT_TX_RESENT_BYTES].name = "tx_resent_bytes",
	[BRAID_COUNT_TX_EARLY_RESENDS].name = "tx_early_resends",
	[BRAID_COUNT_TX_DROPPED_DATAGRAMS].name = "tx_dropped_datagrams",
	[BRAID_COUNT_RX_PACKETS].name = "rx_packets",
	[BRAID_COUNT_RX_DUPLICATE_PACKETS].name = "rx_duplicate_packets",
	[BRAID_COUNT_RX_MALFORMED_PACKETS].name = "rx_malformed_packets",
	[BRAID_COUNT_RX_HELD_FRAMES].name = "rx_held_frames",
	[BRAID_COUNT_RX_REFUSED_FRAMES].name = "rx_refused_frames",
	[BRAID_COUNT_RX_STRAY_FRAMES].name = "rx_stray_frames",
	[BRAID_COUNT_RX_DIRECT_BYTES].name = "rx_direct_bytes",
	[BRAID_COUNT_PATH_STALLS].name = "path_stalls",
	[BRAID_COUNT_PATH_FAILURES].name = "path_failures",
	[BRAID_COUNT_RNR_WAITS].name = "rnr_waits",
	[BRAID_COUNT_QP_TIMEOUTS].name = "qp_timeouts",
	[BRAID_COUNT_NO_MEMORY].name = "no_memory",
	[BRAID_COUNT_TX_BYTES].name = "tx_bytes",
	[BRAID_COUNT_RX_BYTES].name = "rx_bytes",
	[BRAID_COUNT_RX_FETCHED_BYTES].name = "rx_fetched_bytes",
	[BRAID_COUNT_RX_FAILED_FETCHES].name = "rx_failed_fetches",
	[BRAID_COUNT_RX_UNKNOWN_PATH].name = "rx_unknown_path",
	[BRAID_COUNT_RX_REFUSED_GREETINGS].name = "rx_refused_greetings",
	[BRAID_COUNT_RX_DROPPED_DATAGRAMS].name = "rx_dropped_datagrams",
	[BRAID_COUNT_ADDRESS_CONFLICTS].name = "address_conflicts",
	[BRAID_COUNT_ADDRESS_TAKEOVERS].name = "address_takeovers",
	[BRAID_COUNT_TX_GROUP_CASTS].name = "tx_group_casts",
	[BRAID_COUNT_TX_GROUP_COPIES].name = "tx_group_copies",
	[BRAID_COUNT_MESH_DROPPED_BURSTS].name = "mesh_dropped_bursts",
	[BRAID_COUNT_MESH_CABLE_FAILURES].name = "mesh_cable_failures",
	[BRAID_COUNT_DOORBELLS].name = "doorbells",
};

void braid_counters_read(struct braid_device *device, u64 *counts)
{
	unsigned int i, cpu;

	memset(counts, 0, BRAID_COUNTS * sizeof(*counts));
	for_each_possible_cpu(cpu)
		for (i = 0; i < BRAID_COUNTS; i++)
			counts[i] += READ_ONCE(per_cpu_ptr(device->node.counters, cpu)->counts[i]);
}
