// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braidctl rail */
#include <string.h>

#include "family.h"

int rail_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "gateway", required_argument, NULL, 'g' },
		{}
	};
	const char *gateway = NULL;
	struct rail rail;
	char **words;
	bool add;

	while (next_option(argc, argv, options)) {
		if (gateway)
			bad_usage("a rail has one gateway");
		gateway = optarg;
	}
	words = operands(argc, argv, 3, 3);
	add = !strcmp(words[0], "add");
	if (!add && strcmp(words[0], "del"))
		bad_usage("rail takes 'add' or 'del', not '%s'", words[0]);
	if (!add && gateway)
		bad_usage("rail del takes no --gateway");

	if (rail_parse(words[2], gateway, &rail))
		return FAILED;
	return family_rail(add ? BRAID_CMD_RAIL_ADD : BRAID_CMD_RAIL_DEL, words[1], &rail);
}
