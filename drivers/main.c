// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/module.h>
#include <net/genetlink.h>

#include "device.h"

static int __init braid_init(void)
{
	int err = braid_transport_init();

	if (err)
		return err;
	err = braid_netdevs_init();
	if (err)
		goto exit_transport;
	err = braid_rdma_init();
	if (err)
		goto exit_netdevs;
	err = genl_register_family(&braid_family);
	if (!err)
		return 0;

	braid_rdma_exit();
exit_netdevs:
	braid_netdevs_exit();
exit_transport:
	braid_transport_exit();
	return err;
}

static void __exit braid_exit(void)
{
	genl_unregister_family(&braid_family);
	braid_rdma_exit();
	braid_netdevs_exit();
	braid_transport_exit();
}

module_init(braid_init);
module_exit(braid_exit);

MODULE_DESCRIPTION("Multi-path RDMA: one queue pair over every NIC and route");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RTNL_LINK(BRAID_LINK_KIND);
MODULE_ALIAS_RDMA_LINK(BRAID_LINK_KIND);
