// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Files that hold a cluster key as hexadecimal digits, and braidctl keygen. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "plan.h"

#define DIGITS	(2 * BRAID_KEY_SIZE)

/* Space and line ends count for nothing. No complaint quotes the file. */
static bool key_parse(FILE *file, uint8_t *key)
{
	int count = 0, letter;

	while ((letter = getc(file)) != EOF) {
		if (isspace(letter))
			continue;
		if (!isxdigit(letter) || count == DIGITS)
			return false;
		key[count / 2] = key[count / 2] << 4 |
				 (isdigit(letter) ? letter - '0' : tolower(letter) - 'a' + 10);
		count++;
	}
	return count == DIGITS;
}

int key_read(const char *path, uint8_t key[BRAID_KEY_SIZE])
{
	FILE *file = fopen(path, "re");
	struct stat about;
	int status = 0;

	if (!file)
		return fail("cannot read the key in %s: %s", path, strerror(errno));
	memset(key, 0, BRAID_KEY_SIZE);
	if (fstat(fileno(file), &about) || about.st_mode & 0006)
		status = fail("any user can read or change the key in %s: use chmod 600", path);
	else if (!key_parse(file, key))
		status = fail("%s holds no key, which is %d hexadecimal digits: %s", path, DIGITS,
			      "braidctl keygen makes one");
	fclose(file);
	return status;
}

int keygen_main(int argc, char **argv)
{
	static const struct option options[] = { {} };
	uint8_t key[BRAID_KEY_SIZE];
	char text[DIGITS + 1];
	const char *path;
	int fd, status = 0;

	next_option(argc, argv, options);
	path = operands(argc, argv, 1, 1)[0];
	if (getentropy(key, sizeof(key)))
		return fail("cannot get random bytes: %s", strerror(errno));
	for (size_t i = 0; i < sizeof(key); i++)
		snprintf(text + 2 * i, 3, "%02x", key[i]);

	/* A cluster may depend on a key that is there. */
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return fail("cannot create %s: %s", path, strerror(errno));
	if (dprintf(fd, "%s\n", text) < 0 || fsync(fd)) {
		status = fail("cannot write %s: %s", path, strerror(errno));
		unlink(path);
	}
	close(fd);
	return status;
}
