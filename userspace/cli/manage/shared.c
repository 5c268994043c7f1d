// SPDX-License-Identifier: MIT
/* Advice for whoever makes, changes or resumes a shared bucket. */
#include <string.h>

#include "manage.h"

static struct text describe_unshared(const struct leaky_settings *settings,
				     const struct leaky_extras *extras)
{
	struct text list = {};

	if (!extras->shared[0])
		return list;
	if (has_kind(settings, LEAKY_GAP))
		add_item(&list, "the gap");
	if (settings->max_active)
		add_item(&list, extras->shared_max_active ? "max-active" :
				"max-active (--shared-max-active is for all)");
	if (extras->key_by && !shares_keys(extras))
		add_item(&list, textf("the %s", keys_text(extras->key_by).s).s);
	return list;
}

void note_unshared(const struct leaky_settings *settings, const struct leaky_extras *extras)
{
	struct text list = describe_unshared(settings, extras);

	if (list.s[0])
		say("note: these are not shared, so each host has its own: %s", list.s);
}

void advise_on_change(const struct leaky_info *before, const struct leaky_info *after)
{
	struct text warning = burst_warning(&after->settings, &after->extras);

	if (warning.s[0] &&
	    strcmp(warning.s, burst_warning(&before->settings, &before->extras).s) != 0)
		say("warning: %s", warning.s);
	if (strcmp(describe_unshared(&after->settings, &after->extras).s,
		   describe_unshared(&before->settings, &before->extras).s) != 0)
		note_unshared(&after->settings, &after->extras);
}

void point_to_fleet(const struct leaky_info *info, const char *verb)
{
	if (is_shared(info))
		say("note: '%s' is shared, and this was done on this host alone; %s %s %s' %s",
		    info->name, "'leaky-share", verb, info->name, "does it in the store");
}
