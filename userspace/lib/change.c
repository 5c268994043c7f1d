// SPDX-License-Identifier: MIT
/* Making, changing and removing buckets. */
#include "call.h"

int leaky_create_sized(const struct leaky_create *create, size_t size)
{
	int fd = leaky_open(LEAKY_DEFAULT_NAME, O_WRONLY);
	int err;

	/* From this function, ENOENT means that there is no such handler. */
	if (fd < 0)
		return fd == -ENOENT ? -ENODEV : fd;
	err = send_sized(fd, LEAKY_IOC_CREATE, create, size, LEAKY_CREATE_SIZE_VER0);
	close(fd);
	return err;
}

int leaky_configure_sized(int fd, const struct leaky_settings *settings, size_t size)
{
	return send_sized(fd, LEAKY_IOC_CONFIGURE, settings, size, LEAKY_SETTINGS_SIZE_VER0);
}

int leaky_change_key_sized(int fd, const struct leaky_key_change *change, size_t size)
{
	return send_sized(fd, LEAKY_IOC_CHANGE_KEY, change, size, LEAKY_KEY_CHANGE_SIZE_VER0);
}

int leaky_remove(int fd)
{
	return send_ioctl(fd, LEAKY_IOC_REMOVE, NULL);
}
