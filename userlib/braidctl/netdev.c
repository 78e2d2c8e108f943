// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The device's netdev, through rtnetlink. */
#include <errno.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/rtnetlink.h>

#include "module.h"
#include "netdev.h"
#include "uapi/braid-netlink.h"

static struct nlmsghdr *netdev_begin(struct netdev *netdev, uint16_t type,
				     uint16_t flags)
{
	struct nlmsghdr *request = netlink_begin(&netdev->nl, type, flags);
	struct ifinfomsg *info = mnl_nlmsg_put_extra_header(request, sizeof(*info));

	info->ifi_index = netdev->index;
	return request;
}

static void netdev_read_index(const struct nlmsghdr *reply, void *data)
{
	const struct ifinfomsg *info = mnl_nlmsg_get_payload(reply);
	struct netdev *netdev = data;

	netdev->index = info->ifi_index;
}

static uint64_t fnv1a(uint64_t hash, const char *bytes, size_t length)
{
	while (length--)
		hash = (hash ^ (uint8_t)*bytes++) * 0x100000001b3;
	return hash;
}

/*
 * The GUID and GID 0 follow from the MAC address, and should outlast a reboot.
 * Return: false if @rail is no interface here, or has no MAC address of its own.
 */
bool netdev_derive_mac(const char *name, const char *rail, uint8_t mac[ETH_ALEN])
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = {};
	uint64_t hash;
	bool known;

	known = snprintf(request.ifr_name, IFNAMSIZ, "%s", rail) < IFNAMSIZ &&
		!ioctl(fd, SIOCGIFHWADDR, &request) &&
		request.ifr_hwaddr.sa_family == ARPHRD_ETHER;
	close(fd);
	hash = fnv1a(0xcbf29ce484222325, request.ifr_hwaddr.sa_data, ETH_ALEN);
	hash = fnv1a(hash, name, strlen(name));
	for (int i = 0; i < ETH_ALEN; i++)
		mac[i] = (hash ^ hash >> 48) >> 8 * i;
	/* Unicast, and locally administered */
	mac[0] = (mac[0] & ~1) | 2;
	return known;
}

/* The kernel loads the module when it meets the link's kind, and picks a NULL @mac. */
int netdev_create(struct netdev *netdev, const uint8_t *mac)
{
	struct nlmsghdr *request;
	struct nlattr *nest;
	int err;

	request = netdev_begin(netdev, RTM_NEWLINK,
			       NLM_F_CREATE | NLM_F_EXCL | NLM_F_ECHO);
	mnl_attr_put_strz(request, IFLA_IFNAME, netdev->name);
	if (mac)
		mnl_attr_put(request, IFLA_ADDRESS, ETH_ALEN, mac);
	nest = mnl_attr_nest_start(request, IFLA_LINKINFO);
	mnl_attr_put_strz(request, IFLA_INFO_KIND, BRAID_LINK_KIND);
	mnl_attr_nest_end(request, nest);

	err = netlink_call(&netdev->nl, netdev_read_index, netdev);
	if (err == -EOPNOTSUPP)
		return module_explain();
	if (err == -EEXIST && !netdev->nl.reason[0])
		return fail("a network interface named %s already exists", netdev->name);
	return err ? netlink_fail(&netdev->nl, err, "create %s", netdev->name) : 0;
}

int netdev_find(struct netdev *netdev)
{
	netdev->index = (int)if_nametoindex(netdev->name);
	return netdev->index ? 0 : fail("%s is in another network namespace", netdev->name);
}

int netdev_add_address(struct netdev *netdev, const struct prefix *prefix)
{
	bool ipv4 = address_is_ipv4(&prefix->address);
	unsigned int implied = ipv4 ? IPV4_MAPPED_BITS : 0;
	char text[PREFIX_TEXT_SIZE];
	struct nlmsghdr *request;
	struct ifaddrmsg *info;
	int err;

	request = netlink_begin(&netdev->nl, RTM_NEWADDR, NLM_F_CREATE | NLM_F_EXCL);
	info = mnl_nlmsg_put_extra_header(request, sizeof(*info));
	*info = (struct ifaddrmsg){
		.ifa_family = ipv4 ? AF_INET : AF_INET6,
		.ifa_prefixlen = prefix->length - implied,
		/* A tentative address cannot be bound; Braid finds conflicts itself. */
		.ifa_flags = ipv4 ? 0 : IFA_F_NODAD,
		.ifa_index = netdev->index,
	};
	mnl_attr_put(request, IFA_LOCAL, (ADDRESS_BITS - implied) / 8,
		     &prefix->address.s6_addr[implied / 8]);

	err = netlink_call(&netdev->nl, NULL, NULL);
	return err ? netlink_fail(&netdev->nl, err, "add address %s",
				  prefix_format(prefix, text)) : 0;
}

/* GID 0 comes from the MAC address, and the link-local address must equal it. */
static int netdev_use_eui64(struct netdev *netdev)
{
	struct nlmsghdr *request = netdev_begin(netdev, RTM_SETLINK, 0);
	struct nlattr *families = mnl_attr_nest_start(request, IFLA_AF_SPEC);
	struct nlattr *ipv6 = mnl_attr_nest_start(request, AF_INET6);
	int err;

	mnl_attr_put_u8(request, IFLA_INET6_ADDR_GEN_MODE, IN6_ADDR_GEN_MODE_EUI64);
	mnl_attr_nest_end(request, ipv6);
	mnl_attr_nest_end(request, families);

	err = netlink_call(&netdev->nl, NULL, NULL);
	/* A host booted without IPv6 has no such address to get wrong. */
	return err == -EAFNOSUPPORT ? 0 : err;
}

int netdev_set_up(struct netdev *netdev)
{
	/* In a single request, the kernel would set the link up first. */
	int err = netdev_use_eui64(netdev);

	if (!err) {
		struct ifinfomsg *info =
			mnl_nlmsg_get_payload(netdev_begin(netdev, RTM_SETLINK, 0));

		info->ifi_flags = IFF_UP;
		info->ifi_change = IFF_UP;
		err = netlink_call(&netdev->nl, NULL, NULL);
	}
	return err ? netlink_fail(&netdev->nl, err, "set %s up", netdev->name) : 0;
}

int netdev_delete(struct netdev *netdev)
{
	int err;

	netdev_begin(netdev, RTM_DELLINK, 0);
	err = netlink_call(&netdev->nl, NULL, NULL);
	return err ? netlink_fail(&netdev->nl, err, "delete %s", netdev->name) : 0;
}
