// SPDX-License-Identifier: MIT
/* Making, inspecting, changing and removing buckets. */
#include <leaky.h>
#include <unistd.h>

#include "ioctl.h"

const char *leaky_version(void)
{
	return LEAKY_VERSION;
}

int leaky_info_sized(int fd, struct leaky_info *info, size_t size)
{
	return send_sized(fd, LEAKY_IOC_INFO, info, size, LEAKY_INFO_SIZE_VER0);
}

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

int leaky_hold(int fd, uint64_t duration_ns)
{
	struct leaky_hold hold = { .duration_ns = duration_ns };

	return send_ioctl(fd, LEAKY_IOC_HOLD, &hold);
}

int leaky_resume(int fd)
{
	return send_ioctl(fd, LEAKY_IOC_RESUME, NULL);
}

int leaky_reset(int fd)
{
	return send_ioctl(fd, LEAKY_IOC_RESET, NULL);
}

int leaky_remove(int fd)
{
	return send_ioctl(fd, LEAKY_IOC_REMOVE, NULL);
}
