// SPDX-License-Identifier: GPL-2.0
/* What is done to a line as a whole: its settings, holds, resets and removal. */
#include <linux/slab.h>
#include <linux/string.h>

#include "setup.h"

#define SET_ALL		(2 * LEAKY_SET_MAX_STALL - 1)

/* The bit of a mask that replaces the limits of each kind. */
static const u32 kind_bits[] = {
	[LEAKY_RATE] = LEAKY_SET_RATES,
	[LEAKY_QUOTA] = LEAKY_SET_QUOTAS,
	[LEAKY_GAP] = LEAKY_SET_GAP,
};

static bool burst_valid(const struct leaky_limit *limit)
{
	struct leaky_exact period = exact_div(limit->window_ns, limit->amount);

	return exact_ceil(exact_mul(period, limit->burst, limit->amount)) <= LEAKY_WINDOW_MAX;
}

static bool limit_valid(const struct leaky_limit *limit, u32 mask)
{
	if (!limit->kind)
		return !memchr_inv(limit, 0, sizeof(*limit));
	if (limit->kind >= ARRAY_SIZE(kind_bits) || !(mask & kind_bits[limit->kind]))
		return false;
	if (limit->flags & ~LEAKY_LIMIT_REQUESTS)
		return false;
	if (!limit->amount || limit->amount > LEAKY_AMOUNT_MAX)
		return false;
	if (!limit->window_ns || limit->window_ns > LEAKY_WINDOW_MAX)
		return false;
	if (limit->kind == LEAKY_GAP && (limit->amount != 1 || limit->flags))
		return false;
	return limit->kind == LEAKY_RATE ? burst_valid(limit) : !limit->burst;
}

/* Fills zeroed @merged with the rates, then the quotas, then the gap. */
static bool merge_limits(struct leaky_limit *merged, const struct leaky_settings *old,
			 const struct leaky_settings *change)
{
	unsigned int i, kind, count = 0;

	for (i = 0; i < LEAKY_LIMITS_MAX; i++)
		if (!limit_valid(&change->limits[i], change->mask))
			return false;

	for (kind = LEAKY_RATE; kind <= LEAKY_GAP; kind++) {
		const struct leaky_settings *from = change->mask & kind_bits[kind] ? change : old;

		for (i = 0; i < LEAKY_LIMITS_MAX; i++) {
			if (from->limits[i].kind != kind)
				continue;
			if (count == LEAKY_LIMITS_MAX ||
			    (count && merged[count - 1].kind == LEAKY_GAP))
				return false;
			merged[count] = from->limits[i];
			if (kind == LEAKY_RATE && !merged[count].burst)
				merged[count].burst = 1;
			count++;
		}
	}
	return count;
}

/* The value of a field after a change. Clears @valid if it is absent but not zero. */
static u64 merge_field(u64 old, u64 new, bool present, bool *valid)
{
	if (!present && new)
		*valid = false;
	return present ? new : old;
}

static bool merge_settings(struct leaky_settings *s, const struct leaky_settings *old,
			   const struct leaky_settings *change)
{
	u32 mask = change->mask;
	bool ok = !(mask & ~SET_ALL) && !memchr_inv(change->reserved, 0, sizeof(change->reserved));

	s->mask = SET_ALL;
	s->capacity = merge_field(old->capacity, change->capacity, mask & LEAKY_SET_CAPACITY, &ok);
	s->per_client = merge_field(old->per_client, change->per_client,
				    mask & LEAKY_SET_PER_CLIENT, &ok);
	s->max_active = merge_field(old->max_active, change->max_active,
				    mask & LEAKY_SET_MAX_ACTIVE, &ok);
	s->slack_ns = merge_field(old->slack_ns, change->slack_ns, mask & LEAKY_SET_SLACK, &ok);
	s->max_stall_ns = merge_field(old->max_stall_ns, change->max_stall_ns,
				      mask & LEAKY_SET_MAX_STALL, &ok);

	return ok && merge_limits(s->limits, old, change) &&
	       s->capacity && s->capacity <= LEAKY_CAPACITY_MAX &&
	       s->per_client <= LEAKY_CAPACITY_MAX &&
	       (s->slack_ns <= LEAKY_WINDOW_MAX || s->slack_ns == LEAKY_SLACK_AUTO) &&
	       s->max_stall_ns <= LEAKY_WINDOW_MAX;
}

/*
 * Checks @change and allocates for it. This reads only what changes write, so it
 * needs no more than that they take turns. Call leaky_setup_free() even if it fails.
 */
int leaky_setup_prepare(struct leaky_setup *setup, const struct leaky_line *line,
			const struct leaky_settings *change)
{
	struct leaky_settings *settings = &setup->settings;

	memset(setup, 0, sizeof(*setup));
	if (!merge_settings(settings, &line->settings, change))
		return -EINVAL;
	if (settings->max_active && !line->gate)
		return -EINVAL;
	if (!memcmp(settings, &line->settings, sizeof(*settings)))
		return 0;

	setup->pace = leaky_pace_alloc(settings);
	if (!setup->pace)
		return -ENOMEM;
	return leaky_rings_alloc(&setup->rings, &line->queue, settings->capacity);
}

/*
 * Moves the waiters to larger rings, if the change needs them. That changes no
 * result, and it is apart from the commit because both can take long.
 */
void leaky_setup_grow(struct leaky_setup *setup, struct leaky_line *line)
{
	leaky_queue_grow(&line->queue, &setup->rings);
}

static void recheck_all(struct leaky_line *line)
{
	list_splice_tail_init(&line->checked, &line->unchecked);
}

/* Applies a prepared change, and leaves in @setup what it replaced. */
void leaky_setup_commit(struct leaky_setup *setup, struct leaky_line *line, u64 now)
{
	if (!setup->pace)
		return;

	if (line->pace)
		leaky_pace_inherit(setup->pace, line->pace, now);
	swap(line->pace, setup->pace);

	line->settings = setup->settings;
	line->max_active = !line->gate || line->pace->gap ? 1 : line->settings.max_active;
	line->held_until = min(line->held_until, now + line->settings.max_stall_ns);
	line->unblocked = now;
	recheck_all(line);
}

void leaky_setup_free(struct leaky_setup *setup)
{
	kfree(setup->pace);
	leaky_rings_free(&setup->rings);
}

/* @line is zeroed. If this fails there is nothing to free. */
int leaky_line_init(struct leaky_line *line, const struct leaky_settings *settings, bool gate)
{
	struct leaky_setup setup;
	int err;

	INIT_LIST_HEAD(&line->checked);
	INIT_LIST_HEAD(&line->unchecked);
	line->gate = gate;
	line->settings.capacity = LEAKY_CAPACITY_DEFAULT;
	line->settings.slack_ns = LEAKY_SLACK_AUTO;
	line->settings.max_stall_ns = LEAKY_MAX_STALL_DEFAULT;

	err = leaky_setup_prepare(&setup, line, settings);
	if (!err) {
		leaky_setup_grow(&setup, line);
		leaky_setup_commit(&setup, line, 0);
	}
	leaky_setup_free(&setup);
	return err;
}

void leaky_line_free(struct leaky_line *line)
{
	WARN_ON_ONCE(line->queue.depth || line->active);
	kfree(line->pace);
	leaky_rings_free(&line->queue.rings);
}

int leaky_line_hold(struct leaky_line *line, u64 duration, u64 now)
{
	if (duration > line->settings.max_stall_ns)
		return -ERANGE;

	line->held_until = max(line->held_until, now + duration);
	return 0;
}

void leaky_line_resume(struct leaky_line *line, u64 now)
{
	line->held_until = min(line->held_until, now);
}

void leaky_line_reset(struct leaky_line *line, u64 now)
{
	leaky_line_resume(line, now);
	leaky_pace_reset(line->pace);
	line->revoked_up_to = line->counters.turns;
	line->unblocked = now;
	recheck_all(line);
}

/* Nothing arrives or has a turn after this, and steps end all but a handler call. */
void leaky_line_remove(struct leaky_line *line)
{
	WRITE_ONCE(line->removed, true);
	recheck_all(line);
}
