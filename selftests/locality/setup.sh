# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Two guests that can lose their VFs or migrate, for scenarios and benchmarks alike.

# vf_guests BOOT-OPTION...: each has a VF for a rail, and virtio standing by
vf_guests() {
	wire A B
	adapters A B
	boot "$@"
	number A 1
	number B 2
	equip_adapter A 1
	equip_adapter B 2
	braid A 1 --rail rxe0/1 --rail eth0 --standby
	braid B 2 --rail rxe0/1 --rail eth0 --standby
}

# Ranks that poll are too slow on the debug kernel, even for a soak.
migration_guests() {
	needs_stock_kernel
	guests A B
	region job42 A B
	vf_guests --memory 512
}
