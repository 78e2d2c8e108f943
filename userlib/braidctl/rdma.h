/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_RDMA_H
#define BRAIDCTL_RDMA_H

#include <rdma/rdma_netlink.h>

#include "netlink.h"

typedef int rdma_job(struct netlink *nl, uint32_t index, void *data);

struct nlmsghdr *rdma_begin(struct netlink *nl, unsigned int command, uint16_t flags);
int rdma_is_exclusive(bool *exclusive);
int rdma_add_link(const char *name);
int rdma_with_device(const char *name, rdma_job *job, void *data);
int rdma_move(const char *name, int netns);

#endif
