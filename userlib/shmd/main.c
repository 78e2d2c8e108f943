// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braid-shmd's command line and its socket. */
#include <ctype.h>
#include <err.h>
#include <getopt.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <systemd/sd-daemon.h>

#include "shmd.h"

#define BAD_USAGE	2

#define LETTERS		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* What the command line asks for, beside the region's header. */
struct request {
	uid_t user;
	gid_t group;
	const char *hold;
	const char *release;
};

static _Noreturn void usage(FILE *to, int status)
{
	fputs("Usage: braid-shmd DOMAIN [--user USER] [--group GROUP] [--guests N] [--ring KIB]\n"
	      "                  [--hold NAME]\n"
	      "       braid-shmd --release NAME\n"
	      "Serves the domain's shared memory to QEMU at " FOLDER "/DOMAIN.sock.\n"
	      "  --user USER     may connect, in place of the daemon's own\n"
	      "  --group GROUP   may connect too\n"
	      "  --hold NAME     return once it is served, in the background if need be,\n"
	      "                  until each such NAME has been released\n"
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

/* As chown and libvirt have it, a + marks a number. */
static uid_t user_named(const char *name)
{
	const struct passwd *user = *name == '+' ? NULL : getpwnam(name);

	if (user)
		return user->pw_uid;
	optarg += *name == '+';
	if (!isdigit((unsigned char)*optarg))
		errx(BAD_USAGE, "there is no user named %s", name);
	return argument("--user", 0, NO_USER - 1);
}

/* These become the names of files. */
static const char *valid_name(const char *whose, const char *name)
{
	if (!strspn(name, LETTERS) || name[strspn(name, LETTERS "-_.")] ||
	    strlen(name) >= BRAID_DOMAIN_SIZE)
		errx(BAD_USAGE, "a %s's name is a letter or digit, then up to %d of those or - _ .",
		     whose, BRAID_DOMAIN_SIZE - 2);
	return name;
}

static void parse(int argc, char **argv, struct braid_shm_header *header, struct request *request)
{
	static const struct option options[] = {
		{ "user", required_argument, NULL, 'u' },
		{ "hold", required_argument, NULL, 'o' },
		{ "release", required_argument, NULL, 'e' },
		{ "group", required_argument, NULL, 'g' },
		{ "guests", required_argument, NULL, 'n' },
		{ "ring", required_argument, NULL, 'r' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		if (option == 'g')
			request->group = group_named(optarg);
		else if (option == 'u')
			request->user = user_named(optarg);
		else if (option == 'o' || option == 'e')
			*(option == 'o' ? &request->hold : &request->release) =
				valid_name("holder", optarg);
		else if (option == 'n')
			header->slots = argument("--guests", 2, BRAID_SHM_MAX_SLOTS);
		else if (option == 'r')
			header->ring_size = argument("--ring", BRAID_SHM_MIN_RING >> 10,
						     BRAID_SHM_MAX_RING >> 10) << 10;
		else
			usage(option == 'h' ? stdout : stderr, option == 'h' ? 0 : BAD_USAGE);
	}
	if (argc - optind != !request->release || (request->release && request->hold))
		usage(stderr, BAD_USAGE);
	if (header->ring_size & (header->ring_size - 1))
		errx(BAD_USAGE, "--ring takes a power of two");
	if (!request->release)
		snprintf(header->domain, sizeof(header->domain), "%s",
			 valid_name("domain", argv[optind]));
}

/* Whoever can connect can read and alter the domain's traffic. */
static void open_door(struct server *server, const struct request *request)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = address.sun_path;

	snprintf(address.sun_path, sizeof(address.sun_path), "%s",
		 domain_file(server->header.domain, "sock"));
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
	/* Under its unit it can change the mode only of what it owns. */
	if (chown(path, geteuid(), request->group) ||
	    chmod(path, request->group == NO_GROUP ? 0600 : 0660) || chown(path, request->user, -1))
		err(1, "cannot set who may use %s", path);
}

int main(int argc, char **argv)
{
	struct server server = {
		.listener = -1,
		.end = -1,
		.region = -1,
		.header = { .slots = 15, .ring_size = 1 << 20 },
	};
	struct request request = { .user = NO_USER, .group = NO_GROUP };
	const char *domain = server.header.domain;
	bool served;
	int folder;

	parse(argc, argv, &server.header, &request);
	folder = claim_folder();
	/* A holder that was never released holds only what it asks for now. */
	if (request.release || request.hold)
		claim_release(request.release ?: request.hold);
	if (request.release)
		return 0;
	served = !claim_domain(domain);
	if (served && !request.hold)
		errx(1, "domain %s is being served already", domain);
	if (request.hold)
		claim_hold(request.hold, &server.header, request.user);
	if (served)
		return 0;

	if (request.hold)
		server.end = claim_await_end(domain);
	store_recover(&server);
	if (server.region < 0)
		region_create(&server);
	guests_prepare(&server);
	open_door(&server, &request);
	if (request.hold && daemon(0, 0))
		err(1, "cannot go into the background");
	close(folder);
	sd_notify(0, "READY=1");
	guests_serve(&server);
	return 0;
}
