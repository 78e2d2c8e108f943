// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* VFs for guests: those of the site's chosen interfaces that it has bound to vfio-pci. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lease.h"

/* The last part of the target of the link @vf + @link, or nothing. */
static const char *target_of(const char *vf, const char *link, char name[NAME_SIZE])
{
	char path[PATH_MAX], target[PATH_MAX] = "";

	snprintf(path, sizeof(path), "%s%s", vf, link);
	*name = '\0';
	if (readlink(path, target, sizeof(target) - 1) > 0)
		snprintf(name, NAME_SIZE, "%.*s", NAME_SIZE - 1, basename(target));
	return name;
}

static const char *node_of(const struct lease *lease, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "/dev/vfio/%s", lease->group);
	return path;
}

/* A group opens only once, so this also tells of users that we do not know. */
static bool is_free(const struct lease *lease, const struct lease *others, size_t count)
{
	char path[PATH_MAX];
	int fd;

	while (count--)
		if (!strcmp(others++->group, lease->group))
			return false;
	fd = open(node_of(lease, path), O_RDWR | O_CLOEXEC);
	return fd >= 0 && !close(fd);
}

/* Notes a free one in @lease, if there is one. @parents has names with commas between. */
void vf_find(const char *parents, struct lease *lease, const struct lease *others, size_t count)
{
	char pattern[PATH_MAX], driver[NAME_SIZE];
	struct lease candidate = *lease;
	glob_t found = {};

	snprintf(pattern, sizeof(pattern), "/sys/class/net/{%s}/device/virtfn*", parents);
	glob(pattern, GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && !*lease->vf; i++) {
		const char *vf = found.gl_pathv[i];

		target_of(vf, "", candidate.vf);
		target_of(vf, "/iommu_group", candidate.group);
		/* Vendors' variants have names such as mlx5_vfio_pci. */
		if (strstr(target_of(vf, "/driver", driver), "vfio") &&
		    is_free(&candidate, others, count))
			*lease = candidate;
	}
	globfree(&found);
}

/* Root takes it back, unless it has gone. Its last owner may have opened it to others. */
bool vf_give(const struct lease *lease, uid_t user)
{
	char path[PATH_MAX];

	return !*lease->vf || (!chown(node_of(lease, path), user, 0) && !chmod(path, 0600)) ||
	       (!user && errno == ENOENT);
}
