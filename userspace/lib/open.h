/* SPDX-License-Identifier: MIT */
/* The flags with which a bucket may be opened. */
#ifndef LIBLEAKY_OPEN_H
#define LIBLEAKY_OPEN_H

#include <fcntl.h>
#include <stdbool.h>

static inline bool flags_valid(int flags)
{
	int access = flags & ~(O_NONBLOCK | O_CLOEXEC);

	return access == O_RDONLY || access == O_WRONLY || access == O_RDWR;
}

#endif
