// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <err.h>
#include <string.h>

#include "guest.h"

/* Callers say what has failed themselves. */
static void keep_quiet(void *data, virErrorPtr error)
{
}

int main(int argc, char **argv)
{
	virSetErrorFunc(NULL, keep_quiet);
	if (argc > 1 && !strcmp(argv[1], "hook"))
		return hook_main(argc - 1, argv + 1);
	if (argc > 1 && !strcmp(argv[1], "migrate"))
		return migrate_main(argc - 1, argv + 1);
	errx(BAD_USAGE, "this program is run by libvirt's hook, and by braid-migrate --libvirt");
}
