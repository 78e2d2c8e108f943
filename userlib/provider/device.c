// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Registration with libibverbs, and the device's context. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "provider.h"

static int braid_query_device(struct ibv_context *context,
			      const struct ibv_query_device_ex_input *input,
			      struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp resp;
	size_t resp_size = sizeof(resp);

	return ibv_cmd_query_device_any(context, input, attr, attr_size, &resp,
					&resp_size);
}

static int braid_query_port(struct ibv_context *context, uint8_t port,
			    struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd;

	return ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));
}

/* libibverbs wants a wrapper around its context, even an empty one. */
struct braid_context {
	struct verbs_context verbs;
};

static void braid_context_free(struct ibv_context *ibctx)
{
	struct braid_context *context =
		container_of(ibctx, struct braid_context, verbs.context);

	verbs_uninit_context(&context->verbs);
	free(context);
}

static const struct verbs_context_ops braid_context_ops = {
	.alloc_mw = braid_mw_alloc,
	.alloc_pd = braid_pd_alloc,
	.attach_mcast = ibv_cmd_attach_mcast,
	.bind_mw = braid_mw_bind,
	.create_ah = braid_ah_create,
	.create_cq = braid_cq_create,
	.create_cq_ex = braid_cq_create_ex,
	.create_qp = braid_qp_create,
	.create_qp_ex = braid_qp_create_ex,
	.create_srq = braid_srq_create,
	.dealloc_mw = braid_mw_dealloc,
	.dealloc_pd = braid_pd_dealloc,
	.dereg_mr = braid_mr_dereg,
	.destroy_ah = braid_ah_destroy,
	.destroy_cq = braid_cq_destroy,
	.destroy_qp = braid_qp_destroy,
	.destroy_srq = braid_srq_destroy,
	.detach_mcast = ibv_cmd_detach_mcast,
	.free_context = braid_context_free,
	.modify_qp = braid_qp_modify,
	.modify_srq = braid_srq_modify,
	.poll_cq = braid_cq_poll,
	.post_recv = braid_post_recv,
	.post_send = braid_post_send,
	.post_srq_recv = braid_post_srq_recv,
	.query_device_ex = braid_query_device,
	.query_port = braid_query_port,
	.query_qp = braid_qp_query,
	.query_srq = braid_srq_query,
	.reg_mr = braid_mr_reg,
	.req_notify_cq = braid_cq_arm,
	.rereg_mr = braid_mr_rereg,
	.resize_cq = braid_cq_resize,
};

static struct verbs_context *braid_context_alloc(struct ibv_device *device,
						 int cmd_fd, void *private_data)
{
	struct ib_uverbs_get_context_resp resp;
	struct braid_context *context;
	struct ibv_get_context cmd;
	int err;

	context = verbs_init_and_alloc_context(device, cmd_fd, context, verbs,
					       BRAID_DRIVER_ID);
	if (!context)
		return NULL;

	err = ibv_cmd_get_context(&context->verbs, &cmd, sizeof(cmd), &resp,
				  sizeof(resp));
	if (err) {
		verbs_uninit_context(&context->verbs);
		return braid_abandon(context, err);
	}
	verbs_set_ops(&context->verbs, &braid_context_ops);
	return &context->verbs;
}

static struct verbs_device *braid_device_alloc(struct verbs_sysfs_dev *sysfs)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void braid_device_free(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match_ent braid_matches[] = {
	VERBS_DRIVER_ID(BRAID_DRIVER_ID),
	{}
};

static const struct verbs_device_ops braid_device_ops = {
	.name = "braid",
	.match_min_abi_version = BRAID_ABI_VERSION,
	.match_max_abi_version = BRAID_ABI_VERSION,
	.match_table = braid_matches,
	.alloc_device = braid_device_alloc,
	.uninit_device = braid_device_free,
	.alloc_context = braid_context_alloc,
};

/*
 * rdma-core has changed its private structures without changing the number in a provider's
 * name. Its release shows only in the library's file name: libibverbs.so.1.14.56.1 is of 56.
 */
__attribute__((constructor)) static void braid_register(void)
{
	char path[PATH_MAX], release[16], built_for[] = PACKAGE_VERSION;
	Dl_info library;

	*strchrnul(built_for, '.') = '\0';
	if (dladdr(verbs_register_driver, &library) && realpath(library.dli_fname, path) &&
	    sscanf(basename(path), "libibverbs.so.%*[0-9].%*[0-9].%15[0-9]", release) == 1 &&
	    strcmp(release, built_for) != 0)
		fprintf(stderr, "braid: this provider is for rdma-core %s, not %s: rebuild it\n",
			built_for, release);
	else
		verbs_register_driver(&braid_device_ops);
}
