// SPDX-License-Identifier: GPL-2.0
/* The requests that stay active after their turn: leases, and the handler call. */
#include "line.h"

/*
 * Estimates what the server will have counted when it replies to a new lease, for a limiter with no
 * follow state yet. Only the number of the other leases is known then, so each is taken to be young
 * and to have this @cost.
 */
static struct leaky_units guess_counted(const struct leaky_limiter *limiter, u32 cost)
{
	u64 others = limiter->active - 1;

	return (struct leaky_units){ limiter->cost - others * cost, limiter->turns - others };
}

/* @w has just had its turn. The caller must then place its key, if it has one. */
void leaky_active_start(struct leaky_line *line, struct leaky_waiter *w)
{
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key)
		limiter->active++;
	if (!line->gate) {
		WRITE_ONCE(w->state, LEAKY_RUNNING);
		return;
	}

	if (w->client)
		w->client->leases++;
	w->turn = line->limiter.turns;
	w->fresh_ns = leaky_rules_fresh(leaky_rules_of(&line->limiter),
					w->key ? leaky_rules_of(&w->key->limiter) : NULL,
					w->cost, w->output);
	w->counted = guess_counted(leaky_limiter_of(line, leaky_followed_key(line, w)), w->cost);
	list_add_tail(&w->link, &line->checked);
	list_add_tail(&w->by_age, &line->leases[LEAKY_YOUNG]);
	WRITE_ONCE(w->state, LEAKY_LEASED);
}

static void end_active(struct leaky_line *line, struct leaky_waiter *w, u64 moment)
{
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key)
		limiter->active--;
	leaky_line_unblock(line, w->key, moment);
}

static void update_key(struct leaky_line *line, const struct leaky_waiter *w, u64 now)
{
	if (w->key)
		leaky_keys_update(line->keys, w->key, now);
}

static void start_gaps(struct leaky_line *line, const struct leaky_waiter *w, u64 moment, u64 now)
{
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key) {
		if (!leaky_rules_of(limiter)->gap)
			continue;
		leaky_pace_start_gap(limiter->pace, moment);
		/* Keys have no margin, so the watcher must be told of this use. */
		if (limiter != &line->limiter && leaky_rules_last(leaky_rules_of(limiter)))
			leaky_line_raise(line, limiter, now);
	}
}

void leaky_call_end(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	update_key(line, w, now);
	start_gaps(line, w, now, now);
	if (line->follows)
		leaky_lease_replied(line, w, false);
	if (line->shared)
		leaky_shared_work_ended(line, w, 0, now);
	/* Date the end as if the call had started on time, so that lateness does not add up. */
	end_active(line, w, now - line->lateness);
}

/* Charges the output that a lease has @used of its estimate, in place of what it had reserved. */
static void settle_output(struct leaky_line *line, struct leaky_waiter *w, u32 used, u64 now)
{
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key) {
		u8 *part = leaky_part_in(line, w, limiter);

		if (*part & LEAKY_PART_RESERVED)
			leaky_pace_settle(limiter->pace, w->output, used, w->turn,
					  line->limiter.turns + 1, now);
		if (*part & LEAKY_PART_STATED)
			limiter->follow->reserved -= w->output;
		if (limiter->follow)
			limiter->follow->more.output += used;
		if (leaky_rules_of(limiter)->lasting.output && limiter != &line->limiter)
			leaky_line_raise(line, limiter, now);
		*part &= ~(LEAKY_PART_RESERVED | LEAKY_PART_STATED);
	}
}

/* The work of a lease is over, and really @used this much of what it asked for. */
static __always_inline void end_work(struct leaky_line *line, struct leaky_waiter *w,
				     struct leaky_units used, u64 now)
{
	if (unlikely(line->follows))
		leaky_lease_replied(line, w, used.requests);
	if (unlikely(w->flags & LEAKY_OUTPUT) && !w->stalled)
		settle_output(line, w, min_t(u64, used.output, w->output), now);
	if (unlikely(line->shared))
		leaky_shared_work_ended(line, w, used.output, now);
}

/* Every lease ends here. */
static void end_lease(struct leaky_line *line, struct leaky_waiter *w, enum leaky_state state,
		      u64 moment)
{
	if (state == LEAKY_IDLE)
		line->counters.served++;
	else
		line->counters.revoked++;

	list_del(&w->link);
	list_del(&w->by_age);
	if (w->client)
		w->client->leases--;
	end_active(line, w, moment);
	WRITE_ONCE(w->state, state);
}

static bool reset_since(const struct leaky_line *line, const struct leaky_waiter *w)
{
	return line->removed || w->turn <= line->revoked_up_to;
}

/* Ends a lease if the line has been reset or removed since its turn. */
bool leaky_lease_revoke_if_due(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	if (!reset_since(line, w))
		return false;

	end_work(line, w, (struct leaky_units){}, now);
	end_lease(line, w, LEAKY_REVOKED, now);
	return true;
}

/* After max_lease is lowered, no lease expires earlier than the moment of that change. */
static u64 expiry_of(const struct leaky_line *line, const struct leaky_waiter *w)
{
	u64 longest = line->config.extras.max_lease_ns;
	u64 expiry = longest ? max(w->turn_ns + longest, line->changed_at) : LEAKY_NEVER;

	return min_not_zero(expiry, line->credit.leases_until);
}

static struct leaky_waiter *oldest_lease(const struct leaky_line *line)
{
	int age;

	for (age = LEAKY_OLD; age >= 0; age--)
		if (!list_empty(&line->leases[age]))
			return list_first_entry(&line->leases[age], struct leaky_waiter, by_age);
	return NULL;
}

u64 leaky_lease_next_expiry(const struct leaky_line *line)
{
	const struct leaky_waiter *w = oldest_lease(line);

	return w ? expiry_of(line, w) : LEAKY_NEVER;
}

/* Ends a lease if it has lasted too long. */
static bool expire_if_due(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	u64 moment = expiry_of(line, w);
	struct leaky_limiter *limiter;

	if (moment > now)
		return false;

	update_key(line, w, now);
	for_each_limiter(limiter, line, w->key)
		limiter->expired++;
	line->expired++;
	end_work(line, w, leaky_size_of(w), now);
	start_gaps(line, w, moment, now);
	end_lease(line, w, LEAKY_EXPIRED, moment);
	return true;
}

/* Ends the oldest lease if it has lasted too long, and returns it. */
struct leaky_waiter *leaky_lease_expire(struct leaky_line *line, u64 now)
{
	struct leaky_waiter *w = oldest_lease(line);

	return w && expire_if_due(line, w, now) ? w : NULL;
}

static void count_true_cost(struct leaky_line *line, const struct leaky_waiter *w, u32 cost)
{
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key) {
		limiter->cost += (s64)cost - w->cost;
		/* The follow state's totals never go down: they count an excess, but no refund. */
		if (limiter->follow)
			limiter->follow->more.cost -= (s64)cost - w->cost;
	}
	if (w->key)
		leaky_fair_correct(&line->keys->fair, w, cost);
}

/* Returns by how much @a is more than @b in each unit. */
static struct leaky_units excess_of(struct leaky_units a, struct leaky_units b)
{
	return (struct leaky_units){
		.cost = a.cost - min(a.cost, b.cost),
		.requests = a.requests - min(a.requests, b.requests),
		.output = a.output - min(a.output, b.output),
	};
}

/* Call this while the lease is still out. */
static void refund(struct leaky_line *line, struct leaky_waiter *w, struct leaky_units used,
		   u64 now)
{
	struct leaky_units unused = excess_of(leaky_size_of(w), used);
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key) {
		u8 part = *leaky_part_in(line, w, limiter);
		bool known = part & LEAKY_PART_KNOWN;
		u64 out_since = part & LEAKY_PART_OUT || !known ? w->turn_ns : 0;
		struct leaky_units charged = unused;

		if (part & LEAKY_PART_RESERVED)
			charged.output = 0;
		leaky_pace_refund(limiter->pace, charged, w->turn);
		if (limiter->follow)
			leaky_follow_refund(limiter->follow, unused, w->turn, out_since, known);
	}
	line->counters.given_back += unused.requests;
	if (line->shared)
		leaky_shared_refund(line, w, unused, now);
	if (unused.cost)
		count_true_cost(line, w, used.cost);
}

/* After -ERANGE the excess is part of the lease, so finishing it again charges nothing twice. */
static int charge_excess(struct leaky_line *line, struct leaky_waiter *w, struct leaky_units used,
			 u64 now)
{
	struct leaky_units excess = excess_of(used, leaky_size_of(w));

	if (likely(!excess.cost && !excess.output))
		return 0;

	/* This comes first, since the charge places the key by its new share. */
	if (excess.cost)
		count_true_cost(line, w, used.cost);
	if (!leaky_line_charge(line, w->key, excess, used, now))
		return 0;

	w->cost += excess.cost;
	w->output += excess.output;
	w->stalled = true;
	return -ERANGE;
}

/* The work went on after the lease, so an excess is charged. A removed line's keys may be gone. */
static int finish_expired(struct leaky_line *line, struct leaky_waiter *w, struct leaky_units used,
			  u64 now)
{
	struct leaky_limiter *limiter;

	if (line->removed)
		return 0;

	update_key(line, w, now);
	if (!reset_since(line, w) && charge_excess(line, w, used, now))
		return -ERANGE;
	for_each_limiter(limiter, line, w->key)
		limiter->expired--;
	leaky_line_unblock(line, w->key, now);
	return 0;
}

/* Applies a reset or an expiry that the steps have not yet applied to this lease. */
static __always_inline void catch_up(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	if (w->state != LEAKY_LEASED)
		return;

	update_key(line, w, now);
	if (reset_since(line, w))
		leaky_lease_revoke_if_due(line, w, now);
	else if (line->leases_expire)
		expire_if_due(line, w, now);
}

/*
 * Takes a valid reply to the lease @w. If its key needs a follow state, it takes the zeroed
 * @spare one, or returns -EAGAIN if that is NULL.
 */
int leaky_line_follow_lease(struct leaky_line *line, struct leaky_waiter *w,
			    const struct leaky_follow *reply, struct leaky_follow_state **spare,
			    u64 now)
{
	struct leaky_key *key;

	catch_up(line, w, now);
	if (line->removed)
		return -ENODEV;
	if (w->state != LEAKY_LEASED && !leaky_lease_lost(w))
		return -ENOENT;
	if (reset_since(line, w))
		return -ECANCELED;

	update_key(line, w, now);
	key = leaky_followed_key(line, w);
	if (key && !key->limiter.follow && leaky_reply_teaches(reply)) {
		if (!*spare)
			return -EAGAIN;
		leaky_follow_attach(&key->limiter, *spare, now);
		*spare = NULL;
	}
	leaky_line_follow(line, w, key, reply, now);
	return 0;
}

/* Returns what a lease really used. Its output is its cost, unless either end states one. */
static struct leaky_units used_by(const struct leaky_waiter *w, const struct leaky_finish *how)
{
	struct leaky_units used = leaky_size_of(w);

	if (how->flags & LEAKY_FINISH_UNUSED)
		return (struct leaky_units){};
	if (how->flags & LEAKY_FINISH_COST)
		used.cost = how->cost;
	if (how->flags & LEAKY_FINISH_OUTPUT)
		used.output = how->output;
	else if (how->flags & LEAKY_FINISH_COST && !(w->flags & LEAKY_OUTPUT))
		used.output = used.cost;
	return used;
}

/* Ends a lease, which stays only on -ERANGE. The id in @how is not used. */
int leaky_line_finish(struct leaky_line *line, struct leaky_waiter *w,
		      const struct leaky_finish *how, u64 now)
{
	struct leaky_units used = used_by(w, how);

	catch_up(line, w, now);
	if (w->state == LEAKY_EXPIRED && finish_expired(line, w, used, now))
		return -ERANGE;
	if (leaky_lease_lost(w)) {
		WRITE_ONCE(w->state, LEAKY_IDLE);
		return line->removed ? -ENODEV : -ECANCELED;
	}
	if (w->state != LEAKY_LEASED)
		return -ENOENT;

	if ((used.cost < w->cost || used.output < w->output) && !w->stalled)
		refund(line, w, used, now);
	end_work(line, w, used, now);
	if (how->flags && charge_excess(line, w, used, now))
		return -ERANGE;

	start_gaps(line, w, now, now);
	end_lease(line, w, LEAKY_IDLE, now);
	return 0;
}
