/* SPDX-License-Identifier: MIT */
/* How the library sends an ioctl. */
#ifndef LIBLEAKY_IOCTL_H
#define LIBLEAKY_IOCTL_H

#include <errno.h>
#include <stddef.h>
#include <sys/ioctl.h>

static inline int send_ioctl(int fd, unsigned long cmd, const void *arg)
{
	return ioctl(fd, cmd, arg) ? -errno : 0;
}

/* The caller's struct may be older or newer than ours; the module copes. */
static inline int send_sized(int fd, unsigned long cmd, const void *arg,
			     size_t size)
{
	if (size > _IOC_SIZEMASK)
		return -E2BIG;
	return send_ioctl(fd, _IOC(_IOC_DIR(cmd), _IOC_TYPE(cmd), _IOC_NR(cmd), size), arg);
}

#endif
