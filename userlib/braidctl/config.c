// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The configuration file: on each line a keyword and its words, as in braid.conf(5). */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "netns.h"
#include "plan.h"

#define SPACE		" \t\v\f"
#define BYTE_ORDER_MARK	"\xef\xbb\xbf"

/* Return: NULL at the end of the line. */
static char *next_word(char **line)
{
	*line += *line ? strspn(*line, SPACE) : 0;
	return *line && **line ? strsep(line, SPACE) : NULL;
}

static char *value_of(const char *keyword, char **line)
{
	char *word = next_word(line);

	if (!word)
		bad_usage("%s needs a value", keyword);
	return word;
}

/* A comment starts where a word would, since names may have the sign in them. */
static void trim(char *line)
{
	char *end = line;

	while (*end && !(*end == '#' && (end == line || isspace((unsigned char)end[-1]))))
		end++;
	while (end > line && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';
}

static const struct option *find_option(const char *word)
{
	const struct option *option = plan_options;

	while (option->name && strcmp(option->name, word) != 0)
		option++;
	return option;
}

static int read_device(struct config *config, const char *name)
{
	for (size_t i = 0; i < config->count; i++)
		if (!strcmp(config->plans[i].name, name))
			return fail("device %s is given twice", name);
	*append(config->plans, config->count) = (struct plan){ .name = name, .netns = NETNS_OWN };
	return device_check_name(name);
}

static int read_peer(struct plan *plan, char **line)
{
	const char *prefix = value_of("peer", line), *via = next_word(line);

	if (!via || strcmp(via, "via") != 0)
		return fail("expected 'via PREFIX' after %s", prefix);
	return plan_rule(plan, prefix, value_of(via, line));
}

static int read_settings(struct plan *plan, char **line)
{
	const struct option *option;
	const char *word;

	while ((word = next_word(line))) {
		option = find_option(word);
		if (option->val < RAIL_OPTION)
			return fail("a rail has no setting '%s'", word);
		if (plan_set(plan, option->val, option->has_arg ? value_of(word, line) : NULL))
			return FAILED;
	}
	return 0;
}

/* A file's name may have spaces in it, and so may X,Y. */
static int read_rest(struct plan *plan, const struct option *option, char **line)
{
	char *rest = *line ? *line + strspn(*line, SPACE) : NULL, *to = rest;

	*line = NULL;
	if (!rest)
		return fail("%s needs a value", option->name);
	if (option->val == 'k')
		return *rest == '/' ? plan_set(plan, 'k', rest) :
		       fail("the key's file needs a name that starts with /");
	for (const char *from = rest; *from; from++)
		if (!strchr(SPACE, *from) || (to[-1] != ',' && from[strspn(from, SPACE)] != ','))
			*to++ = *from;
	*to = '\0';
	return plan_set(plan, option->val, rest);
}

static int read_entry(struct config *config, const char *keyword, char **line)
{
	const struct option *option = find_option(keyword);
	bool peer = !strcmp(keyword, "peer");
	struct plan *plan;

	if (!strcmp(keyword, "device"))
		return read_device(config, value_of(keyword, line));
	if (option->val >= RAIL_OPTION)
		return fail("%s belongs on the line of its rail", keyword);
	if (!peer && (!option->name || strchr(PLAN_COMMAND_LINE_ONLY, option->val)))
		return fail("'%s' is none of %s", keyword,
			    "device, address, rail, peer, key-file, domain and mesh");
	if (!config->count)
		return fail("%s must follow a line such as 'device braid0'", keyword);

	plan = &config->plans[config->count - 1];
	if (peer)
		return read_peer(plan, line);
	if (option->val == 'k' || option->val == 'm')
		return read_rest(plan, option, line);
	return plan_set(plan, option->val, value_of(keyword, line)) ?:
	       option->val == 'r' ? read_settings(plan, line) : 0;
}

static int read_line(struct config *config, char *line)
{
	const char *word;

	trim(line);
	word = next_word(&line);
	if (word && read_entry(config, word, &line))
		return FAILED;
	word = next_word(&line);
	return word ? fail("unexpected word '%s'", word) : 0;
}

/* A line ends with LF, CR or both. */
static char *next_line(char **text)
{
	bool both = !strncmp(*text + strcspn(*text, "\r\n"), "\r\n", 2);
	char *line = strsep(text, "\r\n");

	if (both)
		++*text;
	return line;
}

static int read_text(struct config *config, const char *path)
{
	FILE *file = fopen(path, "re");
	size_t size = 0;
	ssize_t length;
	int status = 0;

	if (!file)
		return fail("cannot read %s: %s", path, strerror(errno));
	length = getdelim(&config->text, &size, '\0', file);
	if (ferror(file))
		status = fail("cannot read %s: %s", path, strerror(errno));
	else if (length <= 0)
		*(char *)must(config->text) = '\0';
	else if (!config->text[length - 1])
		status = fail("%s is not plain text: save it as UTF-8", path);
	fclose(file);
	return status;
}

/* The caller frees @config whatever the outcome. */
int config_read(struct config *config, const char *path)
{
	int status = read_text(config, path);
	char *rest = config->text;

	if (!status && !strncmp(rest, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		rest += strlen(BYTE_ORDER_MARK);
	for (unsigned int number = 1; !status && rest; number++) {
		complain_at(path, number);
		status = read_line(config, next_line(&rest));
	}
	complain_at(NULL, 0);
	return status;
}

void config_free(struct config *config)
{
	while (config->count)
		plan_free(&config->plans[--config->count]);
	free(config->plans);
	free(config->text);
}
