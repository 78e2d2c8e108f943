// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Why a rail or a path is down, and what mends it. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "reason.h"
#include "uapi/braid-netlink.h"

#define SHELL_SAFE \
	"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.,/:=+@"

/* Scripts match the words, so those never change. */
static const struct {
	const char *word;
	const char *meaning;
} reasons[] = {
	[BRAID_REASON_ABSENT] = {
		"absent", "the interface or RDMA device is gone" },
	[BRAID_REASON_ADMIN_DOWN] = {
		"admin-down", "the interface is set down" },
	[BRAID_REASON_NO_CARRIER] = {
		"no-carrier", "the interface has no carrier: check its cable and switch port" },
	[BRAID_REASON_NO_ADDRESS] = {
		"no-address", "the interface has no IP address, or the port no such GID" },
	[BRAID_REASON_NO_ROUTE] = {
		"no-route", "no route leads there: add one, or give the rail a --gateway" },
	[BRAID_REASON_REMOTE_DOWN] = {
		"remote-down", "the peer says that its rail is down" },
	[BRAID_REASON_NO_ANSWER] = {
		"no-answer", "probes get no answer and nothing arrives" },
	[BRAID_REASON_ONE_WAY] = {
		"one-way", "the peer's packets arrive, but ours get no answer" },
	[BRAID_REASON_SMALL_ONLY] = {
		"small-only", "only small packets get through: check the MTU along the way" },
	[BRAID_REASON_RP_FILTER] = {
		"rp-filter", "this host's reverse path filter drops the peer's packets" },
	[BRAID_REASON_RP_FILTER_LOOSE] = { "rp-filter", NULL },
	[BRAID_REASON_NO_PARTITION] = {
		"no-partition", "the port does not have the rail's P_Key" },
	[BRAID_REASON_DEVICE_ERROR] = {
		"device-error", "the device has failed or lacks resources: see the kernel's log" },
	[BRAID_REASON_MISCABLED] = {
		"miscabled", "that is no neighbour: check the cable, and --mesh at both ends" },
	[BRAID_REASON_CROWDED] = {
		"crowded", "a cable must lead to one device, and this one leads to several" },
	[BRAID_REASON_CUT_OFF] = {
		"cut-off", "no cables that work lead to its place" },
	[BRAID_REASON_OTHER_VERSION] = {
		"other-version", "it speaks another version of Braid's protocol" },
	[BRAID_REASON_OTHER_KEY] = {
		"other-key", "it has another cluster key, or only one of the two has one" },
	[BRAID_REASON_STRANGER] = {
		"stranger", "this host is not on its link: run braidctl peer add there" },
};

const char *reason_word(uint64_t reason)
{
	/* The module may be newer than this program. */
	return reason < ARRAY_SIZE(reasons) ? reasons[reason].word : "unknown";
}

const char *reason_meaning(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (reasons[i].meaning && !strcmp(word, reasons[i].word))
			return reasons[i].meaning;
	return "the module gives a reason that this braidctl does not know";
}

static char *shell_quote(const char *word)
{
	char *quoted, *end;

	if (!word[strspn(word, SHELL_SAFE)])
		return must(strdup(word));

	quoted = must(calloc(strlen(word) + 1, sizeof("'\\''")));
	end = stpcpy(quoted, "'");
	for (; *word; word++) {
		if (*word == '\'')
			end = stpcpy(end, "'\\''");
		else
			*end++ = *word;
	}
	*end = '\'';
	return quoted;
}

static char *rp_filter_setting(const char *rail, int value)
{
	char *name = must(strdup(rail));
	char *setting, *quoted;

	/* In sysctl's names, a slash stands for a dot that separates nothing. */
	for (char *dot = name; (dot = strchr(dot, '.'));)
		*dot = '/';
	setting = formatted("net.ipv4.conf.%s.rp_filter=%d", name, value);
	quoted = shell_quote(setting);
	free(setting);
	free(name);
	return quoted;
}

/* Return: a shell command for the caller to free, or NULL if there is none. */
char *reason_fix(uint64_t reason, const char *rail, const char *remote)
{
	char *word = NULL, *fix = NULL;

	/*
	 * The kernel obeys the greater of conf.all.rp_filter and the
	 * interface's own. So 2 works alone, but 0 is needed in both places.
	 */
	if (reason == BRAID_REASON_RP_FILTER) {
		word = rp_filter_setting(rail, 2);
		fix = formatted("sysctl -w %s", word);
	} else if (reason == BRAID_REASON_RP_FILTER_LOOSE) {
		word = rp_filter_setting(rail, 0);
		fix = formatted("sysctl -w net.ipv4.conf.all.rp_filter=0 %s", word);
	} else if (reason == BRAID_REASON_ADMIN_DOWN) {
		word = shell_quote(rail);
		fix = formatted("ip link set dev %s up", word);
	} else if (reason == BRAID_REASON_NO_ROUTE && remote) {
		char *target = shell_quote(remote);

		/* "append", since another rail may have a route there already. */
		word = shell_quote(rail);
		fix = formatted("ip route append %s via GATEWAY dev %s", target, word);
		free(target);
	}
	free(word);
	return fix;
}
