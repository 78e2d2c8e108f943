// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braidctl delete */
#include "family.h"
#include "users.h"

int delete_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "force", no_argument, NULL, 'f' },
		{}
	};
	bool force = false;
	const char *name;

	while (next_option(argc, argv, options))
		force = true;
	name = operands(argc, argv, 1, 1)[0];

	/* The name must be ours first, or we would list another driver's users. */
	if (family_dump(name, NULL, NULL) || (!force && users_check_none(name)))
		return FAILED;
	return family_delete(name);
}
