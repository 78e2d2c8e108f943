# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

ifeq ($(shell [ $(VERSION)$(shell printf %03d $(PATCHLEVEL)) -lt 6012 ] && echo y),y)
$(error Braid needs Linux 6.12 or later, and this is $(KERNELRELEASE): install a newer kernel)
endif

# drivers/compat.h goes by what the headers have, since distributions backport.
has = $(shell grep -qw '$(1)' $(addsuffix /include/$(2),$(srctree) $(objtree)) \
	2>/dev/null && echo y)
subdir-ccflags-$(call has,hrtimer_setup,linux/hrtimer.h) += -DBRAID_HAVE_HRTIMER_SETUP
subdir-ccflags-$(call has,system_dfl_wq,linux/workqueue.h) += -DBRAID_HAVE_DFL_WQ
subdir-ccflags-$(call has,mac_pton,linux/hex.h) += -DBRAID_HAVE_HEX_H
subdir-ccflags-$(call has,udp_tunnel_sock_release.struct sock,net/udp_tunnel.h) += \
	-DBRAID_HAVE_TUNNEL_SK
subdir-ccflags-$(call has,ib_umem_get_va,rdma/ib_umem.h) += -DBRAID_HAVE_UMEM_GET_VA
subdir-ccflags-$(call has,ib_dmah,rdma/ib_verbs.h) += -DBRAID_HAVE_DMAH
subdir-ccflags-$(call has,resize_user_cq,rdma/ib_verbs.h) += -DBRAID_HAVE_RESIZE_USER_CQ

obj-m += rdma_braid.o
obj-$(if $(filter y,$(BRAID_TESTS)),m) += selftests/kunit/

# A soak counts the lines that it reaches, on a kernel that has gcov.
GCOV_PROFILE := $(BRAID_COVERAGE)

rdma_braid-y := $(addprefix drivers/, \
	ah.o counters.o cq.o direct.o event.o group.o key.o main.o memory.o \
	netdev.o netlink.o post.o qp.o rc.o rdma.o receive.o report.o request.o \
	ring.o scatter.o srq.o state.o ud.o window.o)

# The tracing headers include trace.h again, by its bare name.
CFLAGS_drivers/event.o := -I$(src)/drivers

rdma_braid-y += $(addprefix drivers/mpath/, \
	buffer.o claim.o endpoint.o engine.o hello.o mail.o node.o peer.o \
	rail.o rule.o seal.o search.o shard.o transfer.o \
	udp.o udp_group.o udp_receive.o udp_route.o udp_transmit.o)

rdma_braid-y += $(addprefix drivers/mpath/core/, \
	builder.o congestion.o conn.o datagram.o flow.o loan.o pace.o path.o \
	receive.o recovery.o requester.o responder.o shortcut.o sink.o source.o \
	spray.o transmit.o wire.o)

rdma_braid-y += $(addprefix drivers/vf_ext/, \
	adoption.o function.o local.o locality.o shm.o shm_ring.o \
	hca.o hca_binding.o hca_cast.o hca_fetch.o hca_group.o hca_link.o \
	hca_loan.o hca_neighbour.o hca_note.o hca_packet.o hca_verbs.o \
	cast.o cast_receive.o listener.o multicast.o roster.o \
	mesh.o mesh_cable.o mesh_map.o mesh_relay.o xy.o)
