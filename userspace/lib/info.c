// SPDX-License-Identifier: MIT
/* Snapshots of a bucket and of its keys, and the version of the library. */
#include "call.h"

const char *leaky_version(void)
{
	return LEAKY_VERSION;
}

int leaky_info_sized(int fd, struct leaky_info *info, size_t size)
{
	return send_sized(fd, LEAKY_IOC_INFO, info, size, LEAKY_INFO_SIZE_VER0);
}

int leaky_key_info_sized(int fd, struct leaky_key_info *info, size_t size)
{
	return send_sized(fd, LEAKY_IOC_KEY_INFO, info, size, LEAKY_KEY_INFO_SIZE_VER0);
}
