// SPDX-License-Identifier: MIT
/* Carrying what a bucket has used over to another, which stays closed meanwhile. */
#include "call.h"

int leaky_save_sized(int fd, struct leaky_usage *usage, size_t size)
{
	return send_sized(fd, LEAKY_IOC_SAVE, usage, size, LEAKY_USAGE_SIZE_VER0);
}

int leaky_restore_sized(int fd, const struct leaky_usage *usage, size_t size)
{
	return send_sized(fd, LEAKY_IOC_RESTORE, usage, size, LEAKY_USAGE_SIZE_VER0);
}

int leaky_set_closed(int fd, int closed)
{
	return send_ioctl(fd, closed ? LEAKY_IOC_CLOSE : LEAKY_IOC_OPEN, NULL);
}
