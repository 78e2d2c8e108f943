/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_CLI_H
#define BRAIDCTL_CLI_H

#include <getopt.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define __printf(string, first)	__attribute__((format(printf, string, first)))

/*
 * Throughout braidctl, a function that returns FAILED has already said why. One
 * that returns a negative errno leaves that to its caller.
 */
#define FAILED		1
#define BAD_USAGE	2

__printf(1, 2) int fail(const char *format, ...);
__printf(1, 2) _Noreturn void bad_usage(const char *format, ...);
_Noreturn void show_usage(void);

int next_option(int argc, char **argv, const struct option *options);
char **operands(int argc, char **argv, int min, int max);

int number_parse(const char *what, const char *text, unsigned long max, unsigned long *value);

/* While @file is set, complaints name it and @line, and bad usage is a plain failure. */
void complain_at(const char *file, unsigned int line);

/* Lengthens an array from malloc() by one zeroed element, and returns that. */
#define append(array, count) ({						\
	(array) = must(reallocarray(array, (count) + 1, sizeof(*(array))));	\
	(typeof(array))memset(&(array)[(count)++], 0, sizeof(*(array)));	\
})

void *must(void *allocation);
__printf(1, 2) char *formatted(const char *format, ...);

/* As in main(), argv[0] is the command's own name. */
int create_main(int argc, char **argv);
int apply_main(int argc, char **argv);
int delete_main(int argc, char **argv);
int rail_main(int argc, char **argv);
int peer_main(int argc, char **argv);
int pause_main(int argc, char **argv);
int show_main(int argc, char **argv);
int top_main(int argc, char **argv);
int monitor_main(int argc, char **argv);
int ping_main(int argc, char **argv);
int keygen_main(int argc, char **argv);

#endif
