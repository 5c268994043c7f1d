// SPDX-License-Identifier: MIT
/* Looking at one key and changing its own settings, for every verb that takes --key. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

int check_has_keys(const struct leaky_info *info)
{
	return info->extras.key_by ? 0 : fail("%s: %s", info->name, explain_no_keys(info).s);
}

int open_for_key(const char *name, const struct key *key, struct bucket *bucket)
{
	int fd = open_and_look(name, bucket);

	if (fd < 0 || !key->len || !check_has_keys(&bucket->info))
		return fd;
	close(fd);
	return -1;
}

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

bool check_key_result(const struct bucket_spec *change, const struct rules *rest, bool gate,
		      struct text *why)
{
	struct rules result = rules_of_spec(change, OF_KEYS);

	return keep_rules(&result, rest, ~result.settings.mask, why) &&
	       check_rules(&result, gate, why);
}

bool key_has_only(int fd, const struct key *key, const struct bucket_spec *spec)
{
	struct rules wanted = rules_of_spec(spec, OF_KEYS), has;
	struct leaky_key_info info;
	struct text list = {};

	if (look_at_key(fd, key, &info) || info.own != wanted.settings.mask)
		return false;
	has = rules_of_key(&info);
	if (keep_rules(&wanted, &has, ~info.own, &list))
		compare_rules(&list, &has, &wanted);
	return !list.s[0];
}

int change_key(int fd, const struct key *key, const struct bucket_spec *spec, uint32_t flags)
{
	/* It lasts from one line of a file to the next, which may well have the same calendar. */
	static struct calendar_room room;
	struct rules rules = rules_of_spec(spec, OF_KEYS);
	struct leaky_key_change change = {
		.key = key_ref(key), .flags = flags, .settings = rules.settings
	};
	struct text why;

	if (rules.settings.mask & LEAKY_SET_QUOTAS) {
		change.flags |= LEAKY_KEY_CALENDARS;
		if (!work_out_calendars(&rules, &room, &change.calendars, &why))
			return fail("%s", why.s);
	}
	return report_control(fd, "change", leaky_change_key(fd, &change));
}
