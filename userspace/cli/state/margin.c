// SPDX-License-Identifier: MIT
/* How large a bucket's margin is, and what it counts as after a crash. */
#include <string.h>
#include <sys/param.h>

#include "format.h"

/* As in the module, only a limit that remembers for longer than this has a margin. */
#define BRIEF_NS (60 * LEAKY_SEC)

/* Returns the most that a limit lets through at once. */
static uint64_t size_of(const struct leaky_limit *limit)
{
	return limit->kind == LEAKY_QUOTA ? limit->amount : MAX(limit->burst, 1);
}

static long double time_to_pay(const struct leaky_limit *limit, uint64_t amount)
{
	return (long double)amount * limit->window_ns / limit->amount;
}

static bool lasts(const struct leaky_limit *limit)
{
	return time_to_pay(limit, size_of(limit)) > BRIEF_NS;
}

/*
 * The bucket asks for more when half is gone, so twice a minute's use means about one write
 * a minute. A new margin is never less than what is @left of the last, as that may be in use.
 */
static uint64_t choose_in_unit(const struct leaky_settings *settings, enum unit unit,
			       uint64_t lately, uint64_t one_request, uint64_t left)
{
	uint64_t size = LEAKY_AMOUNT_MAX, wanted;

	if (left == UINT64_MAX)
		return 0;
	for (unsigned int i = 0; i < count_limits(settings); i++)
		if (lasts(&settings->limits[i]) && unit_counted_by(&settings->limits[i]) == unit)
			size = MIN(size, size_of(&settings->limits[i]));

	wanted = MAX(2 * MAX(lately, one_request), size / 100);
	return MAX(MIN(wanted, size / 10), MAX(one_request, left));
}

struct leaky_units choose_margin(const struct leaky_info *info, struct leaky_units lately)
{
	struct leaky_units one = { MAX(info->margin_need, 1), 1, MAX(info->margin_need_output, 1) };
	struct leaky_units margin;

	for (enum unit unit = 0; unit < UNITS; unit++)
		set_amount(&margin, unit,
			   choose_in_unit(&info->settings, unit, amount_in(&lately, unit),
					  amount_in(&one, unit), amount_in(&info->margin, unit)));
	return margin;
}

static void insert_use(struct usage *usage, struct leaky_use *place, struct leaky_use use)
{
	memmove(place + 1, place, (usage->uses + usage->head.count++ - place) * sizeof(*place));
	*place = use;
}

/* A rate keeps a single debt, so this adds the margin to what was still owed at the crash. */
static uint64_t owed_at_crash(const struct leaky_limit *limit, const struct leaky_use *before,
			      struct leaky_use added)
{
	uint64_t owed = !before ? 0 :
			before->amount - MIN(before->amount, before->age_ns - added.age_ns);
	long double time = time_to_pay(limit, added.amount) + 1;

	return (uint64_t)MIN(lasts(limit) ? owed + time : MAX(owed, time), INT64_MAX / 4);
}

/* Allowances, and limits that remember for over a minute, lose the margin. Others are used up. */
void add_margin(struct usage *usage, struct leaky_units margin, uint64_t age_ns)
{
	struct leaky_use *next = usage->uses;

	for (unsigned int i = 0; i < usage->head.following.count; i++) {
		struct leaky_allowance *allowance = &usage->head.following.allowances[i];

		allowance->left -= MIN(allowance->left,
				       amount_in(&margin, unit_with(allowance->unit)));
	}
	for (unsigned int i = 0; i < LEAKY_LIMITS_MAX && usage->head.limits[i].kind; i++) {
		const struct leaky_limit *limit = &usage->head.limits[i];
		struct leaky_use use = { .limit = i, .amount = size_of(limit), .age_ns = age_ns };
		struct leaky_use *newest = NULL;

		while (next < usage->uses + usage->head.count && next->limit == i)
			newest = next++;
		if (newest)
			use.age_ns = MIN(age_ns, newest->age_ns);
		if (lasts(limit))
			use.amount = amount_in(&margin, unit_counted_by(limit));
		if (limit->kind != LEAKY_QUOTA)
			use.amount = owed_at_crash(limit, newest, use);

		if (use.age_ns >= (limit->kind == LEAKY_QUOTA ? limit->window_ns : use.amount))
			continue;
		if (newest && limit->kind != LEAKY_QUOTA)
			*newest = use;
		else
			insert_use(usage, next++, use);
	}
}
