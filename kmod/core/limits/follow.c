// SPDX-License-Identifier: GPL-2.0
/*
 * Following a server, for one bucket or key.
 *
 * Three things can delay a turn besides its own limits: the server's allowances, a slow start while
 * nothing is known, and a spacing that is learnt from refusals. They only ever delay a turn, and
 * never allow one that the limits would not.
 */
#include <linux/string.h>

#include "limiter.h"

/* What was learnt is forgotten after this long with no turn, or with no refusal. */
#define FORGET_NS	(600ULL * NSEC_PER_SEC)
#define PAUSE_MIN_NS	(250ULL * NSEC_PER_MSEC)
#define PAUSE_MAX_NS	(60ULL * NSEC_PER_SEC)
/* This many refusals in a row reach the longest pause. */
#define RUN_MAX		9

/* A bucket may have millions of keys that follow. */
static_assert(sizeof(struct leaky_follow_state) <= 512);

#define for_each_allowance(a, follow) \
	for ((a) = (follow)->allowances; (a) < (follow)->allowances + (follow)->count; (a)++)

void leaky_follow_attach(struct leaky_limiter *limiter, struct leaky_follow_state *zeroed, u64 now)
{
	limiter->follow = zeroed;
	zeroed->unknown = limiter->active;
	zeroed->started_at = now;
	zeroed->slow_start = leaky_rules_of(limiter)->follow;
}

/* Forgets all that the server has said. The leases that are out stay counted. */
void leaky_follow_clear(struct leaky_limiter *limiter)
{
	struct leaky_follow_state *follow = limiter->follow;

	follow->slow_start = leaky_rules_of(limiter)->follow;
	follow->run = 0;
	follow->count = 0;
	follow->spacing = 0;
}

/* Call this when its limiter has gone from the @old rules to @rules. */
void leaky_follow_change(struct leaky_follow_state *follow, const struct leaky_rules *rules,
			 const struct leaky_rules *old, u64 now)
{
	struct leaky_allowance_state *allowance;
	u64 max_stall = rules->max_stall;

	if (old->follow && !rules->follow && !follow->run)
		follow->slow_start = 0;
	for_each_allowance(allowance, follow)
		allowance->ends_at = min(allowance->ends_at, now + max_stall);
	follow->spacing = min(follow->spacing, max_stall);
}

static struct leaky_units totals_of(const struct leaky_limiter *limiter)
{
	struct leaky_units totals = limiter->follow->more;

	totals.cost += limiter->cost;
	totals.requests += limiter->turns;
	return totals;
}

/* A server counts output as it is made, so all that is reserved is still to come. */
static u64 total_for(const struct leaky_limiter *limiter,
		     const struct leaky_allowance_state *allowance)
{
	struct leaky_units totals = totals_of(limiter);

	/* Only the pace knows the output of leases that predate the follow state. */
	totals.output += max(limiter->follow->reserved, leaky_pace_reserved(limiter->pace));
	return leaky_in_unit(totals, allowance->unit);
}

/* Returns how many leases that predate the follow state may be out and younger than @age. */
static u32 unknown_under(const struct leaky_follow_state *follow, u64 age, u64 now)
{
	return now < follow->started_at + age ? follow->unknown : 0;
}

/* Returns when the last allowance ends. */
static u64 known_until(const struct leaky_follow_state *follow)
{
	const struct leaky_allowance_state *allowance;
	u64 until = 0;

	for_each_allowance(allowance, follow)
		until = max(until, allowance->ends_at);
	return until;
}

/* Returns how many turns may be out, or zero if there is no slow start. */
static u32 slow_start_at(const struct leaky_limiter *limiter, u64 now)
{
	const struct leaky_follow_state *follow = limiter->follow;
	u64 active_at = max(follow->last_turn, follow->started_at);

	if (leaky_rules_of(limiter)->follow && now >= active_at + FORGET_NS &&
	    now >= known_until(follow))
		return 1;
	return follow->slow_start;
}

static u64 spacing_ends(const struct leaky_follow_state *follow)
{
	return follow->spacing ? follow->refused_at + FORGET_NS : 0;
}

static void wait_longer(struct leaky_obstacle *obstacle, enum leaky_blocker by, u32 index,
			u64 until)
{
	if (until > obstacle->until)
		*obstacle = (struct leaky_obstacle){ by, index, until };
}

/*
 * Returns what a request waits longest for, as things stand at @now. An allowance that
 * ends may bring a bound on the turns that are out, so ask again when that moment comes.
 */
struct leaky_obstacle leaky_follow_obstacle(const struct leaky_limiter *limiter,
					    struct leaky_need need, u64 now)
{
	/* A request that states no output still needs some to be left. */
	const struct leaky_units size = { need.cost, 1, need.stated ? need.output : 1 };
	const struct leaky_follow_state *follow = limiter->follow;
	u32 slow_start = slow_start_at(limiter, now);
	const struct leaky_allowance_state *allowance;
	/* A lease that predates the follow state may be a stream whose reply came long ago. */
	u64 out = follow->out.requests;
	bool crowded = slow_start && out >= slow_start;
	struct leaky_obstacle obstacle = {};

	for_each_allowance(allowance, follow) {
		u64 units = leaky_in_unit(size, allowance->unit);

		wait_longer(&obstacle, LEAKY_BLOCKED_ALLOWANCE, allowance - follow->allowances,
			    leaky_allowance_due(allowance, total_for(limiter, allowance), units));
		if (now >= allowance->ends_at && out)
			crowded |= leaky_in_unit(follow->out, allowance->unit) + max(units, 1ULL) >
				   allowance->of;
	}
	wait_longer(&obstacle, LEAKY_BLOCKED_SPACING, 0,
		    min(follow->last_turn + follow->spacing, spacing_ends(follow)));
	if (crowded && obstacle.until <= now)
		wait_longer(&obstacle, LEAKY_BLOCKED_REPLIES, 0, LEAKY_NEVER);
	return obstacle;
}

/* Returns the moment from which nothing that it has learnt matters. */
u64 leaky_follow_rested(const struct leaky_follow_state *follow)
{
	return max(known_until(follow), spacing_ends(follow));
}

/*
 * Returns the running totals that the server has surely counted. If @leased, that is as of its
 * reply to a turn that was charged at @now, and otherwise as of now. A turn whose size is not known
 * is taken to have this @cost.
 */
struct leaky_units leaky_follow_counted(const struct leaky_limiter *limiter, bool leased, u32 cost,
					u64 now)
{
	const struct leaky_follow_state *follow = limiter->follow;
	u32 unknown = unknown_under(follow, leased ? LEAKY_YOUNG_NS : LEAKY_OUT_NS, now);
	struct leaky_units counted = totals_of(limiter);

	counted.cost -= (leased ? follow->young.cost : follow->out.cost) + (u64)unknown * cost;
	counted.requests -= (leased ? follow->young.count : follow->out.requests) + unknown;
	return counted;
}

/* Notes that a turn is being given. */
void leaky_follow_turn(struct leaky_limiter *limiter, u64 now)
{
	struct leaky_follow_state *follow = limiter->follow;

	follow->slow_start = slow_start_at(limiter, now);
	if (follow->last_turn)
		follow->interval += min_t(u64, now - follow->last_turn, NSEC_PER_SEC) / 8 -
				    follow->interval / 8;
	follow->last_turn = now;
}

/* Drops the allowances that had ended when a turn began, now that it has had its reply. */
static void drop_ended(struct leaky_follow_state *follow, u64 turn_ns)
{
	struct leaky_allowance_state *allowance = follow->allowances + follow->count;

	while (allowance-- > follow->allowances) {
		if (allowance->ends_at > turn_ns)
			continue;
		/* An allowance with no known whole began a slow start when it ended. Keep that. */
		if (!allowance->of && !follow->slow_start)
			follow->slow_start = 1;
		*allowance = follow->allowances[--follow->count];
	}
}

/* The turn with this number, which began at @turn_ns, was not refused. */
void leaky_follow_accept(struct leaky_follow_state *follow, u64 turn, u64 turn_ns)
{
	drop_ended(follow, turn_ns);
	if (turn < follow->next_turn)
		return;

	follow->run = 0;
	follow->spacing -= DIV_ROUND_UP_ULL(follow->spacing, 64);
	if (follow->slow_start && follow->slow_start < U32_MAX)
		follow->slow_start++;
}

/* Turns from before its reply came off it too, if they were out and began after this moment. */
static u64 uncounted_since(const struct leaky_allowance_state *allowance)
{
	return allowance->turn_ns - min(allowance->turn_ns, LEAKY_YOUNG_NS);
}

/*
 * Gives the unused part of a @turn back to each allowance that the turn was taken from. The other
 * allowances came from replies that had already counted the turn. @out_since is the turn's moment
 * if it is still out, or else zero. Unless its cost is @known, only a guess at that was taken.
 */
void leaky_follow_refund(struct leaky_follow_state *follow, struct leaky_units unused, u64 turn,
			 u64 out_since, bool known)
{
	struct leaky_allowance_state *allowance;

	unused.output = 0;
	for_each_allowance(allowance, follow)
		if (turn >= allowance->next_turn ||
		    (out_since > uncounted_since(allowance) && (known || allowance->unit)))
			allowance->from += leaky_in_unit(unused, allowance->unit);
}

/* Turns came too fast, so they are spaced at 1.4 times their recent interval. */
static void learn_spacing(struct leaky_follow_state *follow, u64 longest)
{
	u64 spacing = max3(follow->spacing, (u64)follow->interval, (u64)NSEC_PER_MSEC);

	follow->spacing = min3(div_u64(7 * spacing, 5), PAUSE_MAX_NS, longest);
}

/* Notes a refusal, and returns for how long to hold. @last_turn is the number of the latest. */
u64 leaky_follow_refuse(struct leaky_limiter *limiter, const struct leaky_replied *replied,
			u64 retry_ns, u64 longest, u64 last_turn, u64 now)
{
	struct leaky_follow_state *follow = limiter->follow;
	bool old = replied->turn_ns ? replied->turn < follow->next_turn :
				      follow->run && now < limiter->held_until;
	u64 pause = min(retry_ns, longest);

	follow->refusals++;
	/* A request that began before the last pause tells nothing new of the pace. */
	if (!old) {
		if (now >= follow->refused_at + FORGET_NS) {
			follow->run = 0;
			follow->spacing = 0;
		}
		if (!follow->run && !follow->count)
			learn_spacing(follow, longest);
		follow->run = min(follow->run + 1, RUN_MAX);
		pause = pause ?: min3(PAUSE_MIN_NS << (follow->run - 1), PAUSE_MAX_NS, longest);
		follow->refused_at = now;
		follow->next_turn = last_turn + 1;
		follow->slow_start = 1;
	}
	if (replied->turn_ns)
		drop_ended(follow, replied->turn_ns);

	follow->held_ns += max(now + pause, limiter->held_until) - max(now, limiter->held_until);
	return pause;
}

/* Returns about how many more turns it allows, so that different units can be compared. */
static u64 turns_allowed(const struct leaky_limiter *limiter,
			 const struct leaky_allowance_state *allowance, u64 now)
{
	u64 total = total_for(limiter, allowance);
	u64 size = div64_u64(total, max(limiter->turns, 1ULL));

	if (now >= allowance->ends_at)
		return U64_MAX;
	return div64_u64(leaky_allowance_room(allowance, total, now), max(size, 1ULL));
}

/* Returns a slot for a new allowance, or NULL if every slot has a tighter one. */
static struct leaky_allowance_state *place_for(struct leaky_limiter *limiter,
					       const struct leaky_allowance_state *new, u64 now)
{
	struct leaky_allowance_state *allowance, *loosest = NULL;
	struct leaky_follow_state *follow = limiter->follow;
	u64 most, turns;

	if (follow->count < LEAKY_ALLOWANCES_MAX)
		return &follow->allowances[follow->count++];

	most = turns_allowed(limiter, new, now);
	for_each_allowance(allowance, follow) {
		turns = turns_allowed(limiter, allowance, now);
		if (turns > most) {
			most = turns;
			loosest = allowance;
		}
	}
	return loosest;
}

/* Returns whether @new is to replace @old, after making sure that it then frees no room. */
static bool lowers(const struct leaky_limiter *limiter, struct leaky_allowance_state *new,
		   const struct leaky_allowance_state *old, u64 now)
{
	u64 total = total_for(limiter, old);

	if (now >= old->ends_at)
		return true;
	if (leaky_allowance_room(new, total, now) > leaky_allowance_room(old, total, now))
		return false;

	new->ends_at = max(new->ends_at, old->ends_at);
	if (!old->steady_ns)
		new->steady_ns = 0;
	else if (new->steady_ns)
		new->steady_ns = max(now + new->steady_ns, old->given_at + old->steady_ns) - now;
	return true;
}

/* Takes one allowance of a reply. */
void leaky_follow_allow(struct leaky_limiter *limiter, const struct leaky_replied *replied,
			const struct leaky_allowance *given, u64 longest, u64 now)
{
	struct leaky_follow_state *follow = limiter->follow;
	struct leaky_allowance_state new, *old;

	leaky_allowance_init(&new, given, longest, now);
	new.from = leaky_in_unit(replied->counted, new.unit);
	/* A refund from before the follow state may have taken the total below that. */
	if ((s64)(total_for(limiter, &new) - new.from) < 0)
		new.from = total_for(limiter, &new);
	new.next_turn = replied->turn + 1;
	new.turn_ns = replied->turn_ns;

	for_each_allowance(old, follow) {
		if (!leaky_allowance_same(old, &new))
			continue;
		/* Two replies to one turn cannot be put in order, nor can a reply with no lease. */
		if (replied->turn_ns && new.next_turn != old->next_turn ?
		    new.next_turn > old->next_turn : lowers(limiter, &new, old, now))
			*old = new;
		return;
	}

	old = place_for(limiter, &new, now);
	if (old)
		*old = new;
}

/* Takes a spacing that was saved, if it is longer than the one that there is. */
void leaky_follow_restore(struct leaky_follow_state *follow, const struct leaky_following *saved,
			  u64 longest, u64 now)
{
	u64 spacing = min3(saved->spacing_ns, PAUSE_MAX_NS, longest);

	if (!saved->spacing_ends_ns || (now < spacing_ends(follow) && spacing <= follow->spacing))
		return;

	follow->spacing = spacing;
	follow->last_turn = now;
	/* The refusal may be from before the clock began, and then the spacing lasts longer. */
	follow->refused_at = max_t(s64, now + min(saved->spacing_ends_ns, FORGET_NS) - FORGET_NS,
				   0);
}

/* Fills in the turns that are out, and the allowances that were given at @since or later. */
void leaky_follow_underway(const struct leaky_limiter *limiter, u64 since,
			   struct leaky_underway *underway, u64 now)
{
	const struct leaky_follow_state *follow = limiter->follow;
	u64 unknown = unknown_under(follow, LEAKY_OUT_NS, now);
	const struct leaky_allowance_state *allowance;

	underway->out.cost = follow->out.cost + unknown * leaky_mean_cost(limiter);
	underway->out.requests = follow->out.requests + unknown;
	underway->out.output = max(follow->reserved, underway->reserved_output);
	for_each_allowance(allowance, follow) {
		if (allowance->given_at < since)
			continue;
		underway->turn_ages_ns[underway->count] =
			allowance->turn_ns ? now - allowance->turn_ns : U64_MAX;
		leaky_allowance_info(allowance, &underway->allowances[underway->count++],
				     total_for(limiter, allowance), now);
	}
}

/* Fills in a zeroed @info. */
void leaky_follow_info(const struct leaky_limiter *limiter, struct leaky_following *info, u64 now)
{
	const struct leaky_follow_state *follow = limiter->follow;
	const struct leaky_allowance_state *allowance;

	if (!follow)
		return;

	info->refusals = follow->refusals;
	info->held_ns = follow->held_ns;
	if (now < spacing_ends(follow)) {
		info->spacing_ns = follow->spacing;
		info->spacing_ends_ns = spacing_ends(follow) - now;
	}
	info->out = follow->out.requests + unknown_under(follow, LEAKY_OUT_NS, now);
	info->slow_start = slow_start_at(limiter, now);
	for_each_allowance(allowance, follow)
		leaky_allowance_info(allowance, &info->allowances[info->count++],
				     total_for(limiter, allowance), now);
}
