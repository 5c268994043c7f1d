// SPDX-License-Identifier: MIT
/* Going through a bucket's keys, or the one that was asked for. */
#include <errno.h>

#include "cli.h"

bool next_key(struct key_walk *walk)
{
	if (walk->only->len) {
		if (walk->count)
			return false;
		walk->err = look_at_key(walk->fd, walk->only, &walk->key);
	} else {
		if (!walk->count)
			walk->key = (struct leaky_key_info){ .flags = LEAKY_KEY_FIRST };
		walk->err = leaky_key_info(walk->fd, &walk->key);
	}
	if (!walk->err) {
		walk->count++;
		return true;
	}
	if (walk->err == -ENOENT)
		walk->err = 0;
	return false;
}
