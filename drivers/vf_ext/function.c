// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Which PCI function a port belongs to.
 */
#include <linux/pci.h>

#include "../mpath/rail.h"

/*
 * A guest is not told that a function is virtual. But a VF may have no interrupt
 * pin, and a physical function that lacks one nearly always offers VFs itself.
 */
static bool is_virtual(struct pci_dev *pci)
{
	return pci->is_virtfn || (pci_is_pcie(pci) && !pci->pin && !pci->is_physfn);
}

/* Fills in @function for @device, which may be NULL. From any context. */
void braid_function_of(struct device *device, struct braid_function *function)
{
	struct pci_dev *pci;

	*function = (struct braid_function) { .numa_node = NUMA_NO_NODE };
	while (device && !dev_is_pci(device))
		device = device->parent;
	if (!device)
		return;
	pci = to_pci_dev(device);
	strscpy(function->name, pci_name(pci));
	if (pci->is_virtfn)
		strscpy(function->parent, pci_name(pci_physfn(pci)));
	function->numa_node = dev_to_node(device);
	function->virtual = is_virtual(pci);
}
EXPORT_SYMBOL_GPL(braid_function_of);
