// SPDX-License-Identifier: MIT
/* Turns the limits that a server has stated into the few allowances that a bucket takes. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "reply.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz" DIGITS "-_.:/"
/* This is the longest pause after a refusal, so a guess never costs more than a refusal. */
#define LONGEST_GUESS_NS MINUTE_NS

/* This is FNV-1a, with 32 bits. */
static uint32_t hash_of(const char *text)
{
	uint64_t hash = 2166136261;

	for (; *text; text++)
		hash = ((hash ^ (unsigned char)*text) * 16777619) & UINT32_MAX;
	return hash;
}

/* A name that is too long or has odd characters keeps its start, and gets a hash of it all. */
static void set_name(struct leaky_allowance *allowance, const char *name)
{
	size_t plain = strspn(name, NAME_CHARACTERS);

	if (!name[plain] && plain < sizeof(allowance->name))
		memcpy(allowance->name, name, plain);
	else
		snprintf(allowance->name, sizeof(allowance->name), "%.*s~%08x",
			 (int)MIN(plain, 10), name, hash_of(name));
}

static unsigned int count_in_unit(const struct http_reply *reply, uint32_t unit)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < reply->kept; i++)
		count += reply->allowances[i].unit == unit;
	return count;
}

/* Units cannot be compared, so the one with the most allowances gives one up. */
static bool is_looser(const struct http_reply *reply, const struct leaky_allowance *a,
		      const struct leaky_allowance *b)
{
	unsigned int like_a = count_in_unit(reply, a->unit), like_b = count_in_unit(reply, b->unit);

	if (like_a != like_b)
		return like_a > like_b;
	return a->left != b->left ? a->left > b->left : a->ends_ns < b->ends_ns;
}

static void drop_loosest(struct http_reply *reply)
{
	struct leaky_allowance *loosest = reply->allowances;

	for (unsigned int i = 1; i < reply->kept; i++)
		if (is_looser(reply, &reply->allowances[i], loosest))
			loosest = &reply->allowances[i];
	*loosest = reply->allowances[--reply->kept];
}

static void keep(struct http_reply *reply, const struct leaky_allowance *allowance)
{
	/* Of two that a bucket cannot tell apart, it would keep the last and not the tighter. */
	for (unsigned int i = 0; i < reply->kept; i++) {
		struct leaky_allowance *twin = &reply->allowances[i];

		if (twin->unit != allowance->unit || twin->of != allowance->of ||
		    strcmp(twin->name, allowance->name) != 0)
			continue;
		if (is_looser(reply, twin, allowance))
			*twin = *allowance;
		return;
	}
	reply->allowances[reply->kept++] = *allowance;
	if (reply->kept > LEAKY_ALLOWANCES_MAX)
		drop_loosest(reply);
}

void http_add_limit(struct http_reply *reply, const struct http_limit *limit)
{
	struct leaky_allowance allowance = {
		.left = limit->left - MIN(limit->doubt, limit->left),
		.of = limit->of,
		.ends_ns = limit->reset_ns,
		.unit = LEAKY_LIMIT_REQUESTS,
	};

	/* A server that serves a request under a limit of zero means that there is no limit. */
	if (limit->has_of && !limit->of && !limit->left && reply->status / 100 == 2)
		return;
	if (!limit->left) {
		reply->spent = true;
		reply->spent_ns = MAX(reply->spent_ns, limit->reset_ns);
	}

	switch (limit->unit) {
	case HTTP_REQUESTS:
		break;
	case HTTP_TOKENS:
		allowance.unit = 0;
		break;
	case HTTP_OUTPUT:
		allowance.unit = LEAKY_LIMIT_OUTPUT;
		break;
	case HTTP_AT_ONCE:
		/* Such room comes back when a request ends, and not at a moment. */
		return;
	case HTTP_OTHER:
		/* A bucket's cost may not be bytes, but nothing left is the same in any unit. */
		if (limit->left)
			return;
		allowance.of = 0;
		break;
	}

	/*
	 * With no reset, all of it is back after a window at the latest. A long window may
	 * end far sooner, so the bucket then asks again early, with a slow start.
	 */
	if (!limit->has_reset) {
		if (!limit->window_ns)
			return;
		allowance.ends_ns = MIN(limit->window_ns, LONGEST_GUESS_NS);
		if (limit->window_ns > LONGEST_GUESS_NS)
			allowance.of = 0;
	} else if (limit->steady && allowance.of > allowance.left) {
		allowance.steady_ns = allowance.ends_ns;
	}
	set_name(&allowance, limit->name.s);
	keep(reply, &allowance);
}
