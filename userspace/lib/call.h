/* SPDX-License-Identifier: MIT */
/* What the library's public calls have in common. Sending returns 0 or a negative errno. */
#ifndef LIBLEAKY_CALL_H
#define LIBLEAKY_CALL_H

#include <errno.h>
#include <leaky.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline bool flags_valid(int flags)
{
	int access = flags & ~(O_NONBLOCK | O_CLOEXEC);

	return access == O_RDONLY || access == O_WRONLY || access == O_RDWR;
}

static inline int send_ioctl(int fd, unsigned int cmd, const void *arg)
{
	return ioctl(fd, cmd, arg) ? -errno : 0;
}

/* Returns whether a PASS ioctl gave a turn. syscall() has half the overhead of libc's ioctl(). */
static inline bool send_pass(int fd, unsigned long cmd, unsigned long arg)
{
	return !syscall(SYS_ioctl, (long)fd, cmd, arg);
}

/*
 * Sends a struct of the caller's, which may be older or newer than ours. The
 * library never looks inside it, and the module stays within @size.
 */
static inline int send_sized(int fd, unsigned int cmd, const void *arg, size_t size,
			     size_t first_size)
{
	if (size < first_size)
		return -EINVAL;
	if (size > _IOC_SIZEMASK)
		return -E2BIG;
	return send_ioctl(fd, _IOC(_IOC_DIR(cmd), _IOC_TYPE(cmd), _IOC_NR(cmd), size), arg);
}

/* A length that does not fit must stay too long, and not wrap around to a valid one. */
static inline struct leaky_key_ref key_ref(const void *key, size_t len)
{
	return (struct leaky_key_ref){
		.name = (uintptr_t)key,
		.len = len > UINT32_MAX ? UINT32_MAX : len,
	};
}

#endif
