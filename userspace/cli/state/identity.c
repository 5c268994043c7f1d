// SPDX-License-Identifier: MIT
/* What saving and restoring need to know of a bucket: which one it is, and what it has. */
#include <errno.h>
#include <string.h>

#include "state.h"

bool is_closed(const struct leaky_info *info)
{
	return info->blocker == LEAKY_BLOCKED_CLOSED;
}

static bool lists_quota(const struct leaky_settings *settings)
{
	for (unsigned int i = 0; i < count_limits(settings); i++)
		if (settings->limits[i].kind == LEAKY_QUOTA)
			return true;
	return false;
}

bool has_quota(int fd, const struct leaky_info *info)
{
	struct leaky_key_info key = { .flags = LEAKY_KEY_FIRST };
	int err;

	if (lists_quota(&info->settings) || lists_quota(&info->extras.keys))
		return true;
	if (!info->extras.key_by)
		return false;
	do {
		err = leaky_key_info(fd, &key);
	} while (!err && !lists_quota(&key.settings));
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

	/* The list is full. Entries are restored in order, so a later one shows that this was. */
	for (const struct entry *later = named->entries + named->count - 1; later > entry; later--)
		if (lists_as_restored(info, later))
			return true;
	return false;
}
