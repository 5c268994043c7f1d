// SPDX-License-Identifier: MIT
/* What saving and restoring need to know of a bucket: which one it is, and what it has. */
#include <errno.h>
#include <string.h>

#include "state.h"

bool is_closed(const struct leaky_info *info)
{
	return info->blocker == LEAKY_BLOCKED_CLOSED;
}

bool has_quota(int fd, const struct leaky_info *info)
{
	struct leaky_key_info key = { .flags = LEAKY_KEY_FIRST };
	int err;

	if (has_kind(&info->settings, LEAKY_QUOTA) || has_kind(&info->extras.keys, LEAKY_QUOTA))
		return true;
	if (!info->extras.key_by)
		return false;
	do {
		err = leaky_key_info(fd, &key);
	} while (!err && !has_kind(&key.settings, LEAKY_QUOTA));
	return err != -ENOENT;
}

int next_own_settings(int fd, struct leaky_key_info *key, struct own_settings *own)
{
	struct rules all;
	struct text why;
	int err;

	do {
		err = leaky_key_info(fd, key);
	} while (!err && !key->own);
	if (err)
		return err;

	all = rules_of_key(key);
	*own = (struct own_settings){ .len = key->len, .rules.level = OF_KEYS };
	memcpy(own->name, key->name, sizeof(own->name));
	return keep_rules(&own->rules, &all, key->own, &why) ? 0 : -EINVAL;
}

bool same_owner(const struct entry *entry, const struct leaky_info *info)
{
	return entry->uid == info->uid && entry->admin == !!(info->flags & LEAKY_INFO_ADMIN);
}

static bool lists_as_restored(const struct leaky_info *info, const struct entry *entry)
{
	for (unsigned int i = 0; i < LEAKY_RESTORED_MAX; i++)
		if (info->restored[i] == entry->instance)
			return true;
	return false;
}

bool has_usage_of(const struct leaky_info *info, const struct state *named,
		  const struct entry *entry)
{
	if (entry->instance == info->instance || lists_as_restored(info, entry))
		return true;
	if (!info->restored[LEAKY_RESTORED_MAX - 1] || !same_owner(entry, info))
		return false;

	/* A full list drops the oldest, so the entry was restored if a later one is listed. */
	for (const struct entry *later = named->entries + named->count - 1; later > entry; later--)
		if (lists_as_restored(info, later))
			return true;
	return false;
}
