// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braidctl peer */
#include <string.h>

#include "family.h"

/* Stray host bits usually mean that one peer was meant, so refuse to guess. */
static int network_parse(const char *text, struct prefix *prefix)
{
	char whole[PREFIX_TEXT_SIZE], host[PREFIX_TEXT_SIZE];
	struct prefix network;

	if (prefix_parse(text, prefix))
		return FAILED;
	network = prefix_network(*prefix);
	if (IN6_ARE_ADDR_EQUAL(&network.address, &prefix->address))
		return 0;
	return fail("%s has host bits set: write %s for the network or %s for one host",
		    text, prefix_format(&network, whole),
		    address_format(&prefix->address, host));
}

int rule_parse(const char *prefix, const char *via, struct rule *rule)
{
	rule->has_via = via;
	if (network_parse(prefix, &rule->prefix) || (via && network_parse(via, &rule->via)))
		return FAILED;
	if (via && rule->prefix.length != rule->via.length)
		return fail("host bits carry over, but %s has %u and %s has %u",
			    prefix, ADDRESS_BITS - rule->prefix.length,
			    via, ADDRESS_BITS - rule->via.length);
	return 0;
}

int peer_main(int argc, char **argv)
{
	static const struct option options[] = { {} };
	const char *via = NULL;
	struct rule rule;
	char **words;
	bool add;

	next_option(argc, argv, options);
	words = operands(argc, argv, 3, 5);
	add = !strcmp(words[0], "add");
	if (!add && strcmp(words[0], "del"))
		bad_usage("peer takes 'add' or 'del', not '%s'", words[0]);
	if (words[3] && !strcmp(words[3], "via"))
		via = words[4];
	if (!via && (add || words[3]))
		bad_usage("expected 'via PREFIX' after %s", words[2]);

	if (rule_parse(words[2], via, &rule))
		return FAILED;
	return family_rule(add ? BRAID_CMD_RULE_ADD : BRAID_CMD_RULE_DEL, words[1], &rule);
}
