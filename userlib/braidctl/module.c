// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Why the kernel has not loaded the module, and what to do about it. */
#include <errno.h>
#include <libkmod.h>
#include <stdbool.h>
#include <string.h>
#include <sys/utsname.h>

#include "cli.h"
#include "module.h"

#define MODULE	"rdma_braid"

static bool vendors_core(struct kmod_ctx *kmod)
{
	struct kmod_module *core;
	const char *path;
	bool replaced;

	if (kmod_module_new_from_name(kmod, "ib_core", &core))
		return false;
	path = kmod_module_get_path(core);
	replaced = path && !strstr(path, "/kernel/drivers/");
	kmod_module_unref(core);
	return replaced;
}

/* The kernel says only that it knows no such link. Loading it ourselves gives the errno. */
static int explain(struct kmod_ctx *kmod, struct kmod_module *module, const char *release)
{
	int err;

	if (strverscmp(release, "6.12") < 0)
		return fail("Braid needs Linux 6.12 or later, and this is %s: boot a newer kernel",
			    release);
	if (!kmod_module_get_path(module))
		return fail("module " MODULE " is not installed for Linux %s: install %s", release,
			    "that kernel's headers and braid-dkms, or run make install");
	err = -kmod_module_probe_insert_module(module, KMOD_PROBE_APPLY_BLACKLIST, NULL, NULL, NULL,
					       NULL);
	if (err == EKEYREJECTED || err == ENOKEY)
		return fail("the kernel takes only signed modules, as under Secure Boot: %s",
			    "enrol DKMS's key with mokutil --import /var/lib/dkms/mok.pub, and reboot");
	if (err && vendors_core(kmod))
		return fail("a vendor's package has replaced the kernel's ib_core, which %s",
			    MODULE " is built for: remove that package, and reboot");
	return fail("the kernel does not load " MODULE " by itself: %s",
		    err > 0 ? strerror(err) : "run modprobe " MODULE ", and try again");
}

/* Return: FAILED. */
int module_explain(void)
{
	struct kmod_ctx *kmod = must(kmod_new(NULL, NULL));
	struct kmod_module *module = NULL;
	struct utsname system;
	int status;

	uname(&system);
	kmod_module_new_from_name(kmod, MODULE, &module);
	status = explain(kmod, must(module), system.release);
	kmod_module_unref(module);
	kmod_unref(kmod);
	return status;
}
