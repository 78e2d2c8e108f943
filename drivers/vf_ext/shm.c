// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The shm rail's ports: the driver of ivshmem devices whose region is ours.
 */
#include <linux/io.h>

#include "shm.h"
#include "vf_ext.h"

#define REGISTERS_BAR	0
#define REGION_BAR	2
#define OWN_ID		8

#define PACKET_SIZE	SZ_16K

struct shm_route {
	struct braid_route route;
	u8 slot;
};

/* Under the RTNL. */
static LIST_HEAD(ports);

static u8 slot_of(struct braid_route *route)
{
	return container_of(route, struct shm_route, route)->slot;
}

static const struct braid_shm_address *shm_address(const struct braid_rail_address *address)
{
	BUILD_BUG_ON(sizeof(struct braid_shm_address) != sizeof(*address));
	return (const void *)address;
}

static bool on_link(struct braid_port *base, const struct braid_rail_address *to)
{
	const struct braid_shm_address *address = shm_address(to);
	struct braid_shm_port *port = braid_shm_port(base);

	return !memcmp(address->region, port->header.id, sizeof(address->region)) &&
	       address->slot < port->header.slots && address->slot != port->address.slot;
}

static void copy_out(struct braid_shm_port *port, u8 slot, u32 type, const struct sk_buff *skb,
		     u32 segment)
{
	void *room = braid_shm_claim(port, slot, skb->len);

	if (room)
		braid_shm_commit(port, slot, type,
				 skb_copy_bits(skb, 0, room, skb->len) ? 0 : skb->len, segment);
}

static void greet(struct braid_port *base, const struct braid_rail_address *to,
		  const struct braid_rail_settings *settings, struct sk_buff *skb)
{
	struct braid_shm_port *port = braid_shm_port(base);
	u32 sum = crc32(~0, skb->data, skb->len);
	u8 slot;

	local_bh_disable();
	if (to && on_link(base, to))
		copy_out(port, shm_address(to)->slot, BRAID_SHM_GREETING, skb, sum);
	for (slot = 0; !to && slot < port->header.slots; slot++)
		if (slot != port->address.slot && braid_shm_present(port, slot))
			copy_out(port, slot, BRAID_SHM_GREETING, skb, sum);
	local_bh_enable();
	consume_skb(skb);
}

static void query(struct braid_port *base, struct braid_port_state *state)
{
	struct braid_shm_port *port = braid_shm_port(base);

	*state = (struct braid_port_state) { .mtu = PACKET_SIZE, .speed = BRAID_MEMORY_SPEED };
	memcpy(&state->address, &port->address, sizeof(port->address));
	braid_function_of(&port->pci->dev, &state->function);
}

static void format(const struct braid_rail_address *address,
		   const struct braid_rail_address *local, char text[BRAID_ADDRESS_TEXT])
{
	snprintf(text, BRAID_ADDRESS_TEXT, "slot %u", shm_address(address)->slot);
}

static struct braid_route *route_open(struct braid_port *port, const struct braid_rail_address *to,
				      const struct braid_rail_settings *settings)
{
	struct shm_route *route;

	if (!on_link(port, to))
		return ERR_PTR(-EHOSTUNREACH);
	route = kzalloc(sizeof(*route), GFP_KERNEL);
	if (!route)
		return ERR_PTR(-ENOMEM);
	route->route.port = port;
	route->slot = shm_address(to)->slot;
	return &route->route;
}

static void route_close(struct braid_route *route)
{
	kfree(container_of(route, struct shm_route, route));
}

/* The rest of the ring is for its wrap, for ACKs, and for containers that share it. */
static void route_query(struct braid_route *route, struct braid_route_state *state)
{
	state->limit = PACKET_SIZE;
	state->burst_limit = BRAID_SHM_BURST;
	state->window = braid_shm_port(route->port)->header.ring_size / 2;
}

static void send(struct braid_route *route, struct sk_buff *skb, u32 segment, u8 vpath)
{
	copy_out(braid_shm_port(route->port), slot_of(route), BRAID_SHM_PACKETS, skb, segment);
	consume_skb(skb);
}

static void *claim(struct braid_route *route, u32 size)
{
	return braid_shm_claim(braid_shm_port(route->port), slot_of(route), size);
}

static void commit(struct braid_route *route, u32 length, u32 segment)
{
	braid_shm_commit(braid_shm_port(route->port), slot_of(route), BRAID_SHM_PACKETS, length,
			 segment);
}

static const struct braid_rail_ops shm_ops = {
	.name = "shm",
	.kind = BRAID_SHM_KIND,
	.tier = BRAID_TIER_HOST,
	.query = query,
	.format = format,
	.greet = greet,
	.on_link = on_link,
	.route_open = route_open,
	.route_close = route_close,
	.route_query = route_query,
	.send = send,
	.claim = claim,
	.commit = commit,
	.poll = braid_shm_poll,
};

/* Under the RTNL. Returns the region after @port, or the first, and its domain. */
struct braid_port *braid_shm_next(struct braid_port *port, const char **domain)
{
	struct list_head *link = port ? braid_shm_port(port)->link.next : ports.next;
	struct braid_shm_port *next = list_entry(link, struct braid_shm_port, link);

	ASSERT_RTNL();

	if (link == &ports)
		return NULL;
	*domain = next->header.domain;
	return &next->port;
}

static irqreturn_t interrupt(int irq, void *data)
{
	struct braid_shm_port *port = data;

	queue_work(system_bh_wq, &port->work);
	return IRQ_HANDLED;
}

static bool header_valid(const struct braid_shm_header *header, resource_size_t size)
{
	return header->version == BRAID_SHM_VERSION && header->slots <= BRAID_SHM_MAX_SLOTS &&
	       is_power_of_2(header->ring_size) && header->ring_size >= BRAID_SHM_MIN_RING &&
	       header->ring_size <= BRAID_SHM_MAX_RING &&
	       BRAID_SHM_RINGS + (u64)header->slots * header->slots * header->ring_size <= size &&
	       braid_domain_valid(header->domain);
}

/* Other software uses the same PCI id, and keeps its device. */
static int read_region(struct braid_shm_port *port)
{
	resource_size_t size = pci_resource_len(port->pci, REGION_BAR);
	struct device *dev = &port->pci->dev;
	u32 slot;

	if (size < BRAID_SHM_RINGS || !port->pci->msix_cap)
		return -ENODEV;
	port->region = devm_memremap(dev, pci_resource_start(port->pci, REGION_BAR), size,
				     MEMREMAP_WB);
	if (IS_ERR(port->region))
		return PTR_ERR(port->region);
	memcpy(&port->header, port->region, sizeof(port->header));
	barrier();
	if (port->header.magic != BRAID_SHM_MAGIC)
		return -ENODEV;
	port->registers = pcim_iomap(port->pci, REGISTERS_BAR, 0);
	if (!port->registers)
		return -ENOMEM;
	if (!header_valid(&port->header, size))
		return dev_err_probe(dev, -EINVAL,
				     "the region is damaged, or of another version\n");
	port->first_id = braid_shm_first_id(&port->header);
	slot = readl(port->registers + OWN_ID) - port->first_id;
	if (slot >= port->header.slots)
		return dev_err_probe(dev, -EINVAL, "the region's name has been changed\n");

	port->address.kind = BRAID_SHM_KIND;
	port->address.slot = slot;
	port->address.life = cpu_to_be32(get_random_u32());
	memcpy(port->address.region, port->header.id, sizeof(port->header.id));
	return 0;
}

static int probe(struct pci_dev *pci, const struct pci_device_id *id)
{
	struct braid_shm_port *port = devm_kzalloc(&pci->dev, sizeof(*port), GFP_KERNEL);
	int err;

	if (!port)
		return -ENOMEM;
	port->pci = pci;
	braid_port_init(&port->port, &shm_ops);
	err = pcim_enable_device(pci) ?: read_region(port);
	if (err)
		return err;
	pci_set_master(pci);
	err = pci_alloc_irq_vectors(pci, 1, 1, PCI_IRQ_MSIX);
	if (err < 0)
		return err;
	braid_shm_rings_init(port);
	err = request_irq(pci_irq_vector(pci, 0), interrupt, 0, KBUILD_MODNAME, port);
	if (err) {
		braid_shm_rings_stop(port);
		return err;
	}
	/* A doorbell that came before the interrupt was set up is lost. */
	interrupt(0, port);
	pci_set_drvdata(pci, port);

	rtnl_lock();
	list_add_tail(&port->link, &ports);
	braid_locality_region_came();
	rtnl_unlock();
	return 0;
}

static void remove(struct pci_dev *pci)
{
	struct braid_shm_port *port = pci_get_drvdata(pci);

	rtnl_lock();
	list_del(&port->link);
	braid_locality_region_goes(&port->port);
	rtnl_unlock();
	free_irq(pci_irq_vector(pci, 0), port);
	braid_shm_rings_stop(port);
}

/* There is no alias for it: the module must not load for another program's region. */
static const struct pci_device_id ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT_QUMRANET, 0x1110) },
	{}
};

static struct pci_driver driver = {
	.name = KBUILD_MODNAME,
	.id_table = ids,
	.probe = probe,
	.remove = remove,
};

int braid_shm_init(void)
{
	return pci_register_driver(&driver);
}

void braid_shm_exit(void)
{
	pci_unregister_driver(&driver);
}
