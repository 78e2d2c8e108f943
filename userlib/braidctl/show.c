// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braidctl show */
#include <stdbool.h>
#include <stdio.h>

#include "cli.h"
#include "status.h"

int show_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{}
	};
	struct json_object *devices;
	bool json = false;

	while (next_option(argc, argv, options))
		json = true;
	devices = status_read(operands(argc, argv, 0, 1)[0]);
	if (!devices)
		return FAILED;

	if (json)
		puts(json_object_to_json_string_ext(devices, JSON_C_TO_STRING_NOSLASHESCAPE));
	else
		status_print(devices);
	json_object_put(devices);
	return 0;
}
