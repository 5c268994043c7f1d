// SPDX-License-Identifier: MIT
/* Looking at one key of a bucket, or at each. */
#include <errno.h>
#include <string.h>

#include "cli.h"

int look_at_key(int fd, const struct key *key, struct leaky_key_info *info)
{
	*info = (struct leaky_key_info){ .len = key->len };
	memcpy(info->name, key->name, key->len);
	return leaky_key_info(fd, info);
}

struct rules rules_for_key(int fd, const struct leaky_info *bucket, const struct key *key)
{
	struct leaky_key_info info;

	return look_at_key(fd, key, &info) ? rules_of_bucket(bucket, OF_KEYS) : rules_of_key(&info);
}

bool is_counted(int fd, const struct leaky_info *bucket, const struct key *key, enum unit unit)
{
	struct leaky_key_info own;

	if (counts_unit(&bucket->settings, unit) || bucket->extras.follow ||
	    bucket->following.count)
		return true;
	if (!key->len)
		return false;
	if (look_at_key(fd, key, &own))
		return counts_unit(&bucket->extras.keys, unit);
	return counts_unit(&own.settings, unit) || own.following.count;
}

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
