// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braidctl pause */
#include "family.h"

#define MAX_SECONDS	600

int pause_main(int argc, char **argv)
{
	static const struct option options[] = { {} };
	unsigned long seconds;
	char **words;

	next_option(argc, argv, options);
	words = operands(argc, argv, 2, 2);
	if (number_parse("a pause in seconds", words[1], MAX_SECONDS, &seconds))
		return FAILED;
	return family_pause(words[0], seconds * 1000);
}
