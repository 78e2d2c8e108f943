// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/module.h>
#include <net/genetlink.h>

#include "device.h"
#include "vf_ext/vf_ext.h"

static int family_init(void)
{
	return genl_register_family(&braid_family);
}

static void family_exit(void)
{
	genl_unregister_family(&braid_family);
}

/* Each may use those before it. Rails and events come before devices, and so go after them. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ braid_transport_init, braid_transport_exit },
	{ braid_adoption_init, braid_adoption_exit },
	{ braid_hca_init, braid_hca_exit },
	{ braid_shm_init, braid_shm_exit },
	{ family_init, family_exit },
	{ braid_netdevs_init, braid_netdevs_exit },
	{ braid_rdma_init, braid_rdma_exit },
};

static void undo(unsigned int count)
{
	while (count--)
		parts[count].exit();
}

static int __init braid_init(void)
{
	unsigned int i;
	int err;

	for (i = 0; i < ARRAY_SIZE(parts); i++) {
		err = parts[i].init();
		if (err) {
			undo(i);
			return err;
		}
	}
	return 0;
}

static void __exit braid_exit(void)
{
	undo(ARRAY_SIZE(parts));
}

module_init(braid_init);
module_exit(braid_exit);

MODULE_DESCRIPTION("Multi-path RDMA: one queue pair over every NIC and route");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RTNL_LINK(BRAID_LINK_KIND);
MODULE_ALIAS_RDMA_LINK(BRAID_LINK_KIND);
