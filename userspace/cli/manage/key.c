// SPDX-License-Identifier: MIT
/* Checking and changing the settings that one key has of its own. */
#include "manage.h"

bool check_key_result(const struct bucket_spec *change, const struct rules *rest, bool gate,
		      struct text *why)
{
	struct rules result = rules_of_spec(change, OF_KEYS);

	return keep_rules(&result, rest, ~result.settings.mask, why) &&
	       check_rules(&result, gate, why);
}

bool key_has_only(int fd, const struct key *key, const struct bucket_spec *spec)
{
	struct bucket_spec fitted = fit_to_module(spec, fd);
	struct rules wanted = rules_of_spec(&fitted, OF_KEYS), has;
	struct leaky_key_info info;
	struct text list = {};

	if (look_at_key(fd, key, &info) || info.own != wanted.settings.mask)
		return false;
	has = rules_of_key(&info);
	if (keep_rules(&wanted, &has, ~info.own, &list))
		compare_rules(&list, has, wanted);
	return !list.s[0];
}

int change_key(int fd, const struct key *key, const struct bucket_spec *spec, uint32_t flags)
{
	/* This is kept between calls, as the next line of a file often has the same calendar. */
	static struct calendar_room room;
	struct bucket_spec fitted = fit_to_module(spec, fd);
	struct rules rules = rules_of_spec(&fitted, OF_KEYS);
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
