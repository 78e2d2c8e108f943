// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Looks at or spoils a region, through the PCI resource file that is given.
 *
 *   scribble FILE          fill it with random bytes, over and over, until killed
 *   scribble FILE TEXT     succeed if it holds that text
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

int main(int argc, char **argv)
{
	int fd = argc > 1 ? open(argv[1], O_RDWR) : -1;
	uint64_t state = 0x9e3779b97f4a7c15;
	struct stat file;
	uint32_t *words;

	if (fd < 0 || fstat(fd, &file))
		err(2, "cannot open the region");
	words = mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (words == MAP_FAILED)
		err(2, "cannot map the region");
	if (argc > 2)
		return !memmem(words, file.st_size, argv[2], strlen(argv[2]));

	for (unsigned int pass = 0;; pass++) {
		for (size_t i = 0; i < file.st_size / sizeof(*words); i++) {
			state = state * 6364136223846793005ULL + 1;
			/* Small numbers pass for types, lengths and indices, and so get further. */
			words[i] = state >> 32 >> (pass % 2 ? state >> 27 & 31 : 0);
		}
		puts("filled");
		fflush(stdout);
	}
}
