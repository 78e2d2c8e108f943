// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Who serves a domain, and for whom.
 *
 * A daemon keeps DOMAIN.lock locked while it lives, since a second one would split the
 * domain. One that was started for holders also reads the FIFO DOMAIN.end, and ends when
 * that is closed. A holder is a link in HOLDERS whose target is its domain.
 *
 * All of these are made and removed only under the folder's own lock.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shmd.h"

#define HOLDERS		FOLDER "/.holders"

/* The result lasts until the next call. */
const char *domain_file(const char *domain, const char *kind)
{
	static char path[sizeof(FOLDER "/.lock") + BRAID_DOMAIN_SIZE];

	snprintf(path, sizeof(path), FOLDER "/%s.%s", domain, kind);
	return path;
}

/* Returns -1 if another has the lock, and @how says not to wait. */
static int lock(const char *domain, int how)
{
	const char *path = domain_file(domain, "lock");
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

	if (fd < 0)
		err(1, "cannot open %s", path);
	if (!flock(fd, LOCK_EX | how))
		return fd;
	close(fd);
	return -1;
}

/* Returns a descriptor to close. */
int claim_folder(void)
{
	/* QEMU's user has to get through, whatever the caller's mask. */
	umask(022);
	if (mkdir(FOLDER, 0755) && errno != EEXIST)
		err(1, "cannot make " FOLDER);
	return lock("", 0);
}

/* Returns false if it is being served already. */
bool claim_domain(const char *domain)
{
	if (lock(domain, LOCK_NB) < 0)
		return false;
	unlink(domain_file(domain, "end"));
	return true;
}

/* The result lasts until the next call. */
static const char *holder_file(const char *holder)
{
	static char path[sizeof(HOLDERS "/") + NAME_MAX];

	snprintf(path, sizeof(path), HOLDERS "/%s", holder);
	return path;
}

static bool read_holder(const char *holder, char domain[BRAID_DOMAIN_SIZE])
{
	memset(domain, 0, BRAID_DOMAIN_SIZE);
	return readlink(holder_file(holder), domain, BRAID_DOMAIN_SIZE - 1) > 0;
}

static unsigned int count_holders(const char *domain)
{
	DIR *holders = opendir(HOLDERS);
	char held[BRAID_DOMAIN_SIZE];
	const struct dirent *entry;
	unsigned int count = 0;

	if (!holders)
		err(1, "cannot open " HOLDERS);
	while ((entry = readdir(holders)))
		count += read_holder(entry->d_name, held) && !strcmp(held, domain);
	closedir(holders);
	return count;
}

/* What would make the holder's QEMU fail later is refused now, if the daemon is ours. */
void claim_hold(const char *holder, const struct braid_shm_header *header, uid_t user)
{
	const char *domain = header->domain;
	struct stat door;

	mkdir(HOLDERS, 0700);
	if (!access(domain_file(domain, "end"), F_OK)) {
		if (count_holders(domain) >= header->slots)
			errx(1, "the region of %s is full: it has room for %u guests", domain,
			     header->slots);
		if (user != NO_USER && !stat(domain_file(domain, "sock"), &door) &&
		    door.st_uid != user)
			errx(1, "the region of %s belongs to another user", domain);
	}
	if (symlink(domain, holder_file(holder)))
		err(1, "cannot note that %s holds %s", holder, domain);
}

/* Returns what hangs up when the last holder has gone. */
int claim_await_end(const char *domain)
{
	const char *path = domain_file(domain, "end");
	int fd = mkfifo(path, 0600) ? -1 : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		err(1, "cannot make %s", path);
	return fd;
}

static void end_daemon(const char *domain)
{
	int end = open(domain_file(domain, "end"), O_WRONLY | O_NONBLOCK | O_CLOEXEC), claim;

	if (end >= 0)
		close(end);
	/* One that was not started for holders stays. */
	claim = lock(domain, end < 0 ? LOCK_NB : 0);
	if (claim < 0)
		return;
	/* So does the socket of a unit that is stopped, which systemd keeps. */
	if (!unlink(domain_file(domain, "end")))
		unlink(domain_file(domain, "sock"));
	unlink(domain_file(domain, "lock"));
	close(claim);
}

/* It is no error if it holds nothing. */
void claim_release(const char *holder)
{
	char domain[BRAID_DOMAIN_SIZE];

	if (!read_holder(holder, domain))
		return;
	if (unlink(holder_file(holder)))
		err(1, "cannot release %s", holder);
	if (!count_holders(domain))
		end_daemon(domain);
}
