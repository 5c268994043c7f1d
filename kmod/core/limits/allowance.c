// SPDX-License-Identifier: GPL-2.0
/* The arithmetic of one allowance until its end. Each @total is the running total in its unit. */
#include <linux/string.h>

#include "allowance.h"

bool leaky_allowance_valid(const struct leaky_allowance *given)
{
	size_t len = 0;

	while (len < sizeof(given->name) && given->name[len] >= ' ' && given->name[len] <= '~')
		len++;
	if (len == sizeof(given->name) ||
	    memchr_inv(given->name + len, 0, sizeof(given->name) - len))
		return false;
	return !given->unit || given->unit == LEAKY_LIMIT_REQUESTS ||
	       given->unit == LEAKY_LIMIT_OUTPUT;
}

/* A server may send any numbers, so those that are too large are clamped and not refused. */
void leaky_allowance_init(struct leaky_allowance_state *allowance,
			  const struct leaky_allowance *given, u64 longest, u64 now)
{
	*allowance = (struct leaky_allowance_state){
		.left = min(given->left, LEAKY_AMOUNT_MAX),
		.of = min(given->of, LEAKY_AMOUNT_MAX),
		.given_at = now,
		.ends_at = now + min(given->ends_ns, longest),
		.unit = given->unit,
	};
	if (allowance->of > allowance->left)
		allowance->steady_ns = min(given->steady_ns, LEAKY_NEVER - 1);
	memcpy(allowance->name, given->name, sizeof(allowance->name));
}

bool leaky_allowance_same(const struct leaky_allowance_state *a,
			  const struct leaky_allowance_state *b)
{
	return a->unit == b->unit && a->of == b->of && !strcmp(a->name, b->name);
}

static u64 used_of(const struct leaky_allowance_state *allowance, u64 total)
{
	return max_t(s64, total - allowance->from, 0);
}

/* Returns the time in which so many @units come back to a steady allowance. */
static u64 time_to_regain(const struct leaky_allowance_state *allowance, u64 units)
{
	u64 missing = allowance->of - allowance->left;

	return exact_ceil(exact_mul(exact_div(allowance->steady_ns, missing), units, missing));
}

/* Returns how much it allows at @now. */
u64 leaky_allowance_room(const struct leaky_allowance_state *allowance, u64 total, u64 now)
{
	u64 steady = allowance->steady_ns, room = allowance->left;

	if (steady)
		room += exact_mul(exact_div(allowance->of - allowance->left, steady),
				  min(now - allowance->given_at, steady), steady).whole;
	return room - min(room, used_of(allowance, total));
}

/* Returns when it has room for @units, which at the latest is when it ends. */
u64 leaky_allowance_due(const struct leaky_allowance_state *allowance, u64 total, u64 units)
{
	u64 needed = used_of(allowance, total) + units;

	if (needed <= allowance->left)
		return 0;
	if (!allowance->steady_ns || needed > allowance->of)
		return allowance->ends_at;
	return min(allowance->given_at + time_to_regain(allowance, needed - allowance->left),
		   allowance->ends_at);
}

/* If @info is given to a bucket again, room comes back no faster than it does here. */
void leaky_allowance_info(const struct leaky_allowance_state *allowance,
			  struct leaky_allowance *info, u64 total, u64 now)
{
	*info = (struct leaky_allowance){
		.left = leaky_allowance_room(allowance, total, now),
		.of = allowance->of,
		.ends_ns = max(allowance->ends_at, now) - now,
		.unit = allowance->unit,
	};
	if (allowance->steady_ns)
		info->steady_ns = time_to_regain(allowance, info->of - info->left);
	memcpy(info->name, allowance->name, sizeof(info->name));
}
