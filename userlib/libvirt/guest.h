/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* braid-libvirt: the hook, and braid-migrate's way through libvirt. */
#ifndef BRAID_LIBVIRT_GUEST_H
#define BRAID_LIBVIRT_GUEST_H

#include <stdbool.h>

#include <libvirt/libvirt.h>
#include <libvirt/virterror.h>
#include <libxml/tree.h>

#define BAD_USAGE	2
#define POLL_US		100000

/* libvirt admits an alias only once, so two who plug the region in cannot both succeed. */
#define REGION_ALIAS	"ua-braid"

typedef void complainer(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* guest.c. Texts are for the caller to free. */
char *xml_text(xmlDoc *xml, const char *expression);
char *xml_device(xmlDoc *xml, const char *alias);
char *guest_device(virDomainPtr guest, const char *alias);
bool guest_has(virDomainPtr guest, const char *alias);
bool guest_plug(virDomainPtr guest, const char *device, const char *alias, complainer *complain);

/* As in main(), argv[0] is the command's own name. */
int hook_main(int argc, char **argv);
int migrate_main(int argc, char **argv);

#endif
