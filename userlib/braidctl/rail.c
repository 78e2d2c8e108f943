// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braidctl rail, and the settings that a rail takes there and in create. */
#include <string.h>

#include "family.h"

#define PKEY_MEMBERSHIP	0x8000

static const struct option options[] = WITH_RAIL_OPTIONS({});

int rail_name(struct rail *rail, const char *name)
{
	rail->name = name;
	if (!*name || strlen(name) >= BRAID_RAIL_NAME_SIZE)
		return fail("a rail's name has 1 to %d characters, unlike '%s'",
			    BRAID_RAIL_NAME_SIZE - 1, name);
	return 0;
}

static int unicast_parse(const char *what, const char *text, struct in6_addr *address)
{
	if (address_parse(text, address))
		return FAILED;
	return address_is_unicast(address) ? 0 : fail("%s %s is not a unicast address", what, text);
}

static bool given(const struct rail *rail, int type)
{
	return rail->given & 1U << type;
}

int rail_set(struct rail *rail, int option, const char *text)
{
	const struct option *known = options;
	int type = option - RAIL_OPTION;

	while (known->val != option)
		known++;
	if (given(rail, type))
		bad_usage("a rail takes one %s", known->name);
	rail->given |= 1U << type;

	switch (type) {
	case BRAID_A_RAIL_GATEWAY:
		return unicast_parse("gateway", text, &rail->gateway);
	case BRAID_A_RAIL_GID:
		if (!strpbrk(text, ".:"))
			return fail("--gid takes the GID itself, since its index may change");
		return unicast_parse("GID", text, &rail->gid);
	case BRAID_A_RAIL_DSCP:
		return number_parse("a DSCP", text, 63, &rail->dscp);
	case BRAID_A_RAIL_SL:
		return number_parse("a service level", text, 15, &rail->sl);
	case BRAID_A_RAIL_PKEY:
		if (number_parse("a P_Key", text, UINT16_MAX, &rail->pkey))
			return FAILED;
		return rail->pkey & ~PKEY_MEMBERSHIP ? 0 :
		       fail("P_Key %s names no partition", text);
	default:
		return 0;
	}
}

void rail_put(struct nlmsghdr *request, const struct rail *rail)
{
	mnl_attr_put_strz(request, BRAID_A_RAIL_NAME, rail->name);
	if (given(rail, BRAID_A_RAIL_GATEWAY))
		mnl_attr_put(request, BRAID_A_RAIL_GATEWAY, sizeof(rail->gateway), &rail->gateway);
	if (given(rail, BRAID_A_RAIL_GID))
		mnl_attr_put(request, BRAID_A_RAIL_GID, sizeof(rail->gid), &rail->gid);
	if (given(rail, BRAID_A_RAIL_STANDBY))
		mnl_attr_put(request, BRAID_A_RAIL_STANDBY, 0, "");
	if (given(rail, BRAID_A_RAIL_DSCP))
		mnl_attr_put_u8(request, BRAID_A_RAIL_DSCP, rail->dscp);
	if (given(rail, BRAID_A_RAIL_SL))
		mnl_attr_put_u8(request, BRAID_A_RAIL_SL, rail->sl);
	if (given(rail, BRAID_A_RAIL_PKEY))
		mnl_attr_put_u16(request, BRAID_A_RAIL_PKEY, rail->pkey);
}

int rail_main(int argc, char **argv)
{
	struct rail rail = {};
	char **words;
	int option;
	bool add;

	while ((option = next_option(argc, argv, options)))
		if (rail_set(&rail, option, optarg))
			return FAILED;
	words = operands(argc, argv, 3, 3);
	add = !strcmp(words[0], "add");
	if (!add && strcmp(words[0], "del"))
		bad_usage("rail takes 'add' or 'del', not '%s'", words[0]);
	if (!add && rail.given)
		bad_usage("rail del takes no settings");

	if (rail_name(&rail, words[2]))
		return FAILED;
	return family_rail(add ? BRAID_CMD_RAIL_ADD : BRAID_CMD_RAIL_DEL, words[1], &rail);
}
