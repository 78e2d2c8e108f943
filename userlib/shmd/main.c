// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braid-shmd's command line and its socket. */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <systemd/sd-daemon.h>

#include "shmd.h"

#define FOLDER		"/run/braid"
#define NO_GROUP	((gid_t)-1)
#define BAD_USAGE	2

#define LETTERS		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static _Noreturn void usage(FILE *to, int status)
{
	fputs("Usage: braid-shmd DOMAIN [--group GROUP] [--guests N] [--ring KIB]\n"
	      "Serves the domain's shared memory to QEMU at " FOLDER "/DOMAIN.sock.\n"
	      "  --group GROUP   may connect too; otherwise only this user may\n"
	      "  --guests N      how many fit, from 2 to 64 (15)\n"
	      "  --ring KIB      for each pair and direction: a power of two from 256 to 16384 (1024)\n",
	      to);
	exit(status);
}

static unsigned int argument(const char *option, unsigned long min, unsigned long max)
{
	char *end;
	unsigned long value = strtoul(optarg, &end, 10);

	if (!isdigit((unsigned char)*optarg) || *end || value < min || value > max)
		errx(BAD_USAGE, "%s takes a number from %lu to %lu, unlike '%s'", option, min, max,
		     optarg);
	return value;
}

static gid_t group_named(const char *name)
{
	const struct group *group = getgrnam(name);

	if (!group)
		errx(BAD_USAGE, "there is no group named %s", name);
	return group->gr_gid;
}

static void parse(int argc, char **argv, struct braid_shm_header *header, gid_t *group)
{
	static const struct option options[] = {
		{ "group", required_argument, NULL, 'g' },
		{ "guests", required_argument, NULL, 'n' },
		{ "ring", required_argument, NULL, 'r' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	const char *domain;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		if (option == 'g')
			*group = group_named(optarg);
		else if (option == 'n')
			header->slots = argument("--guests", 2, BRAID_SHM_MAX_SLOTS);
		else if (option == 'r')
			header->ring_size = argument("--ring", BRAID_SHM_MIN_RING >> 10,
						     BRAID_SHM_MAX_RING >> 10) << 10;
		else
			usage(option == 'h' ? stdout : stderr, option == 'h' ? 0 : BAD_USAGE);
	}
	if (argc - optind != 1)
		usage(stderr, BAD_USAGE);
	if (header->ring_size & (header->ring_size - 1))
		errx(BAD_USAGE, "--ring takes a power of two");
	domain = argv[optind];
	if (!strspn(domain, LETTERS) || domain[strspn(domain, LETTERS "-_.")] ||
	    strlen(domain) >= sizeof(header->domain))
		errx(BAD_USAGE,
		     "a domain's name is a letter or digit, then up to %zu of those or - _ .",
		     sizeof(header->domain) - 2);
	memcpy(header->domain, domain, strlen(domain));
}

/* The lock lasts as long as the process. A second daemon would split the domain. */
static void claim_domain(const char *domain)
{
	char path[sizeof(FOLDER "/.lock") + BRAID_DOMAIN_SIZE];
	int fd;

	if (mkdir(FOLDER, 0755) && errno != EEXIST)
		err(1, "cannot make " FOLDER);
	snprintf(path, sizeof(path), FOLDER "/%s.lock", domain);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (fd < 0)
		err(1, "cannot open %s", path);
	if (flock(fd, LOCK_EX | LOCK_NB))
		errx(1, "domain %s is being served already", domain);
}

/* Whoever can connect can read and alter the domain's traffic. */
static void open_door(struct server *server, gid_t group)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = address.sun_path;

	snprintf(address.sun_path, sizeof(address.sun_path), FOLDER "/%s.sock",
		 server->header.domain);
	if (server->listener < 0 || access(path, F_OK)) {
		store_drop("listener", 0);
		close(server->listener);
		server->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
		unlink(path);
		umask(0177);
		if (server->listener < 0 ||
		    bind(server->listener, (struct sockaddr *)&address, sizeof(address)) ||
		    listen(server->listener, SOMAXCONN))
			err(1, "cannot listen at %s", path);
		store_keep(server->listener, "listener", 0);
	}
	if (chmod(path, 0600) ||
	    (group != NO_GROUP && (chown(path, -1, group) || chmod(path, 0660))))
		err(1, "cannot set who may use %s", path);
}

int main(int argc, char **argv)
{
	struct server server = {
		.listener = -1,
		.region = -1,
		.header = { .slots = 15, .ring_size = 1 << 20 },
	};
	gid_t group = NO_GROUP;

	parse(argc, argv, &server.header, &group);
	claim_domain(server.header.domain);
	store_recover(&server);
	if (server.region < 0)
		region_create(&server);
	guests_prepare(&server);
	open_door(&server, group);
	sd_notify(0, "READY=1");
	guests_serve(&server);
}
