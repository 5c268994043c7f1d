// SPDX-License-Identifier: MIT
/* Opening a bucket by name, and making sure that the node is that bucket's. */
#include <errno.h>
#include <leaky.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "call.h"

#define ALNUM		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define SYSFS_CHAR	"/sys/dev/char/"

static bool name_valid(const char *name)
{
	size_t len = strspn(name, ALNUM "_.-");

	return len && len < LEAKY_NAME_SIZE && !name[len] && strchr(ALNUM, name[0]);
}

int leaky_path(const char *name, char *path, size_t size)
{
	int len;

	if (!name_valid(name))
		return -EINVAL;
	if (!strcmp(name, LEAKY_DEFAULT_NAME))
		len = snprintf(path, size, LEAKY_DEFAULT_PATH);
	else
		len = snprintf(path, size, LEAKY_DIR "/%s", name);
	return (size_t)len < size ? 0 : -ERANGE;
}

/*
 * Merely opening some devices starts a watchdog or hangs up a modem, and a
 * container's copy of a node can outlive its major. So ask sysfs first.
 */
static int check_node(const char *path)
{
	char link[64], target[PATH_MAX];
	struct stat st;
	ssize_t len;

	if (stat(path, &st))
		return -errno;
	if (!S_ISCHR(st.st_mode))
		return -ENOTTY;

	snprintf(link, sizeof(link), SYSFS_CHAR "%u:%u", major(st.st_rdev), minor(st.st_rdev));
	len = readlink(link, target, sizeof(target) - 1);
	/* If sysfs does not even list /dev/null, it is absent, and the node has to be opened. */
	if (len < 0)
		return access(SYSFS_CHAR "1:3", F_OK) ? 0 : -ENODEV;
	target[len] = '\0';
	return strstr(target, "/leaky/leaky") ? 0 : -ENOTTY;
}

static int check_bucket(int fd, const char *name)
{
	struct leaky_info info = {};
	int err = leaky_info(fd, &info);

	if (err)
		return err == -ENODEV || err == -ENOMEM ? err : -ENOTTY;
	return strncmp(info.name, name, sizeof(info.name)) ? -ESTALE : 0;
}

int leaky_open(const char *name, int flags)
{
	char path[LEAKY_PATH_SIZE];
	int fd, err;

	if (!flags_valid(flags))
		return -EINVAL;
	err = leaky_path(name, path, sizeof(path));
	if (!err)
		err = check_node(path);
	if (err)
		return err;

	fd = open(path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (fd < 0)
		return errno == ENXIO ? -ENODEV : -errno;
	err = check_bucket(fd, name);
	if (!err && fcntl(fd, F_SETFL, flags))
		err = -errno;
	if (err) {
		close(fd);
		return err;
	}
	return fd;
}
