// SPDX-License-Identifier: MIT
/* What a change has taken away. One --rate replaces all rates, which is easy to overlook. */
#include "manage.h"

enum likeness { UNLIKE, OTHER_UNIT, OTHER_WINDOW, OTHER_AMOUNT, SAME };

/* A rate with another window is the same limit at another pace, but a quota is not. */
static enum likeness likeness(const struct leaky_limit *a, const struct leaky_limit *b)
{
	if (a->kind != b->kind)
		return UNLIKE;
	if (a->flags != b->flags)
		return a->window_ns == b->window_ns && a->amount == b->amount ? OTHER_UNIT : UNLIKE;
	if (a->window_ns != b->window_ns)
		return a->kind == LEAKY_QUOTA ? UNLIKE : OTHER_WINDOW;
	return a->amount == b->amount ? SAME : OTHER_AMOUNT;
}

/* Gives each old limit the index of the new one that takes its place, or -1. */
static void match_limits(const struct leaky_settings *old, const struct leaky_settings *now,
			 int match[LEAKY_LIMITS_MAX])
{
	bool taken[LEAKY_LIMITS_MAX] = {};

	for (int i = 0; i < LEAKY_LIMITS_MAX; i++)
		match[i] = -1;
	for (enum likeness wanted = SAME; wanted > UNLIKE; wanted--) {
		for (unsigned int i = 0; i < count_limits(old); i++) {
			for (int j = 0; j < LEAKY_LIMITS_MAX && match[i] < 0; j++) {
				if (taken[j] ||
				    likeness(&old->limits[i], &now->limits[j]) != wanted)
					continue;
				match[i] = j;
				taken[j] = true;
			}
		}
	}
}

void name_dropped(const struct rules *old, const struct rules *now)
{
	int match[LEAKY_LIMITS_MAX];

	match_limits(&old->settings, &now->settings, match);
	for (unsigned int i = 0; i < count_limits(&old->settings); i++) {
		struct text rule = describe_rule(old, i);
		bool had_calendar = old->resets.text[i][0];

		if (match[i] < 0)
			say("warning: %s is dropped%s", rule.s,
			    had_calendar && has_kind(&now->settings, LEAKY_QUOTA) ?
			    "; another quota needs a --resets of its own" : "");
		else if (old->settings.limits[i].burst > 1 &&
			 now->settings.limits[match[i]].burst <= 1)
			say("warning: the burst of %s is dropped", rule.s);
		else if (had_calendar && !now->resets.text[match[i]][0])
			say("warning: the calendar of %s is dropped", rule.s);
	}
}
