// SPDX-License-Identifier: MIT
/* What the watcher calls to give the buckets their margins. */
#include "call.h"

int leaky_watch_sized(int fd, struct leaky_watch *watch, size_t size)
{
	return send_sized(fd, LEAKY_IOC_WATCH, watch, size, LEAKY_WATCH_SIZE_VER0);
}

int leaky_give_margin_sized(int fd, const struct leaky_margin *margin, size_t size)
{
	return send_sized(fd, LEAKY_IOC_MARGIN, margin, size, LEAKY_MARGIN_SIZE_VER0);
}
