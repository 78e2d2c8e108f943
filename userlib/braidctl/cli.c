// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What every command needs to read its arguments and to complain. */
#include <ctype.h>
#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static const char *place;
static unsigned int place_line;

void complain_at(const char *file, unsigned int line)
{
	place = file;
	place_line = line;
}

__printf(1, 0) static void complain(const char *format, va_list args)
{
	fputs("braidctl: ", stderr);
	if (place)
		fprintf(stderr, "%s:%u: ", place, place_line);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
}

int fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(format, args);
	va_end(args);
	return FAILED;
}

void bad_usage(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	complain(format, args);
	va_end(args);
	if (place)
		exit(FAILED);
	fputs("Try 'braidctl help'.\n", stderr);
	exit(BAD_USAGE);
}

/* Return: the next option's value, or 0 after the last. */
int next_option(int argc, char **argv, const struct option *options)
{
	int option = getopt_long(argc, argv, ":h", options, NULL);
	const char *word = argv[optind - 1];

	if (option == 'h' || (option == '?' && !strcmp(word, "--help")))
		show_usage();
	if (option == ':')
		bad_usage("%s needs a value", word);
	if (option == '?' && strncmp(word, "--", 2))
		bad_usage("%s has no option -%c", argv[0], optopt);
	if (option == '?')
		bad_usage("%s has no option %s", argv[0], word);
	return option < 0 ? 0 : option;
}

/* Return: the words that next_option() left, and then NULL. */
char **operands(int argc, char **argv, int min, int max)
{
	if (argc - optind < min)
		bad_usage("%s needs more arguments", argv[0]);
	if (argc - optind > max)
		bad_usage("unexpected argument '%s'", argv[optind + max]);
	return argv + optind;
}

/* Decimal, or hexadecimal after 0x. A leading zero does not make it octal. */
int number_parse(const char *what, const char *text, unsigned long max, unsigned long *value)
{
	char *end;

	*value = strtoul(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*text) || *end || *value > max)
		return fail("%s is a number from 0 to %lu, unlike '%s'", what, max, text);
	return 0;
}

void *must(void *allocation)
{
	if (!allocation)
		errx(FAILED, "out of memory");
	return allocation;
}

char *formatted(const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	return must(length < 0 ? NULL : text);
}
