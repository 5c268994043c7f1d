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
		add_item(&list, "max-active");
	if (extras->key_by)
		add_item(&list, "the keys with their limits");
	return list;
}

void note_unshared(const struct leaky_settings *settings, const struct leaky_extras *extras)
{
	struct text list = describe_unshared(settings, extras);

	if (list.s[0])
		say("note: only rates and quotas are shared; each host has its own of these: %s",
		    list.s);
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
		    info->name, "'leaky-share", verb, info->name, "does it for all");
}
