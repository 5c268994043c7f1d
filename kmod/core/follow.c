// SPDX-License-Identifier: GPL-2.0
/*
 * What the line does to follow a server: it keeps track of which turns are out, and takes
 * each reply to the bucket or the key that it is for.
 */
#include <linux/string.h>

#include "line.h"

/* A lease stops being young, and later becomes old, at these ages. */
static const u64 age_ends[LEAKY_OLD] = {
	[LEAKY_YOUNG] = LEAKY_YOUNG_NS,
	[LEAKY_MIDDLE] = LEAKY_OUT_NS,
};

/* Checks all of @reply but its id and its key. */
bool leaky_reply_valid(const struct leaky_follow *reply)
{
	u32 i;

	if (reply->flags & ~LEAKY_FOLLOW_REFUSED || (reply->retry_ns && !reply->flags) ||
	    reply->count > LEAKY_ALLOWANCES_MAX)
		return false;

	for (i = 0; i < reply->count; i++)
		if (!leaky_allowance_valid(&reply->allowances[i]))
			return false;
	return true;
}

/* Gives the bucket its follow state, unless it has it. */
void leaky_line_start_following(struct leaky_line *line, u64 now)
{
	if (!line->limiter.follow)
		leaky_follow_attach(&line->limiter, &line->follow, now);
	line->follows = true;
	leaky_line_choose_path(line);
}

static u32 stated_output(const struct leaky_waiter *w)
{
	return w->flags & LEAKY_OUTPUT ? w->output : 0;
}

static void add_out(struct leaky_follow_state *follow, const struct leaky_waiter *w, u8 *part)
{
	*part |= LEAKY_PART_KNOWN | LEAKY_PART_STATED | LEAKY_PART_OUT | LEAKY_PART_YOUNG;
	follow->reserved += stated_output(w);
	follow->out.cost += w->cost;
	follow->out.requests++;
	follow->out.output += stated_output(w);
	follow->young.cost += w->cost;
	follow->young.count++;
}

/* @w has just been charged for its turn, and has its lease if it asked for one. */
void leaky_line_follow_turn(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key) {
		if (!limiter->follow)
			continue;

		leaky_follow_turn(limiter, now);
		if (w->state != LEAKY_LEASED) {
			*leaky_part_in(line, w, limiter) |= LEAKY_PART_KNOWN;
			limiter->follow->more.output += stated_output(w);
			leaky_follow_accept(limiter->follow, line->limiter.turns, now);
			continue;
		}
		if (limiter == leaky_limiter_of(line, leaky_followed_key(line, w)))
			w->counted = leaky_follow_counted(limiter, true, w->cost, now);
		add_out(limiter->follow, w, leaky_part_in(line, w, limiter));
	}
}

static void end_youth(struct leaky_follow_state *follow, const struct leaky_waiter *w, u8 *part)
{
	if (!(*part & LEAKY_PART_YOUNG))
		return;

	*part &= ~LEAKY_PART_YOUNG;
	follow->young.cost -= w->cost;
	follow->young.count--;
}

/* Returns whether the lease was out until now. */
static bool end_out(struct leaky_follow_state *follow, const struct leaky_waiter *w, u8 *part)
{
	if (!(*part & LEAKY_PART_KNOWN)) {
		*part |= LEAKY_PART_KNOWN;
		follow->unknown--;
		return true;
	}
	if (!(*part & LEAKY_PART_OUT))
		return false;

	end_youth(follow, w, part);
	*part &= ~LEAKY_PART_OUT;
	follow->out.cost -= w->cost;
	follow->out.requests--;
	follow->out.output -= stated_output(w);
	return true;
}

/* Stops counting the lease @w as out, if it still was. The caller must then place its key. */
void leaky_lease_replied(struct leaky_line *line, struct leaky_waiter *w, bool accepted)
{
	struct leaky_limiter *limiter;

	for_each_limiter(limiter, line, w->key)
		if (limiter->follow &&
		    end_out(limiter->follow, w, leaky_part_in(line, w, limiter)) && accepted)
			leaky_follow_accept(limiter->follow, w->turn, w->turn_ns);
}

static struct leaky_waiter *oldest_of(const struct leaky_line *line, enum leaky_age age)
{
	if (list_empty(&line->leases[age]))
		return NULL;
	return list_first_entry(&line->leases[age], struct leaky_waiter, by_age);
}

static u64 next_to_leave(const struct leaky_line *line, enum leaky_age age)
{
	const struct leaky_waiter *w = oldest_of(line, age);

	return w ? w->turn_ns + age_ends[age] : LEAKY_NEVER;
}

u64 leaky_line_next_ageing(const struct leaky_line *line)
{
	return min(next_to_leave(line, LEAKY_YOUNG), next_to_leave(line, LEAKY_MIDDLE));
}

/* Moves the oldest lease of an @age on to the next, and returns false if it is not time. */
static bool age_lease(struct leaky_line *line, enum leaky_age age, u64 now)
{
	struct leaky_waiter *w = oldest_of(line, age);
	u64 moment = next_to_leave(line, age);
	struct leaky_limiter *limiter;

	if (moment > now)
		return false;

	list_move_tail(&w->by_age, &line->leases[age + 1]);
	for_each_limiter(limiter, line, w->key)
		if (limiter->follow)
			end_youth(limiter->follow, w, leaky_part_in(line, w, limiter));
	if (age == LEAKY_MIDDLE) {
		leaky_lease_replied(line, w, true);
		leaky_line_unblock(line, w->key, moment);
	}
	return true;
}

/* A key's allowance may have ended since it was placed, so that it now waits for replies. */
static bool recheck_head(struct leaky_line *line, u64 now)
{
	const struct leaky_waiter *head = leaky_line_head(line, now);

	if (!head || !head->key || !head->key->limiter.follow ||
	    leaky_limiter_due(&head->key->limiter, leaky_need_of(head), now) <= now)
		return false;

	leaky_line_unblock(line, head->key, now);
	return true;
}

/* Does one bounded piece of what following needs before a turn, or returns false if none. */
bool leaky_line_follow_step(struct leaky_line *line, u64 now)
{
	return age_lease(line, LEAKY_MIDDLE, now) || age_lease(line, LEAKY_YOUNG, now) ||
	       recheck_head(line, now);
}

static struct leaky_replied replied_to(const struct leaky_line *line,
				       const struct leaky_limiter *limiter,
				       const struct leaky_waiter *w, u64 now)
{
	if (w)
		return (struct leaky_replied){ w->turn, w->turn_ns, w->counted };

	return (struct leaky_replied){
		.turn = line->limiter.turns,
		.counted = leaky_follow_counted(limiter, false, leaky_mean_cost(limiter), now),
	};
}

static void learn(struct leaky_line *line, const struct leaky_waiter *w, struct leaky_key *key,
		  const struct leaky_follow *reply, u64 now)
{
	u64 longest = min(reply->longest_ns ?: U64_MAX, line->config.settings.max_stall_ns);
	struct leaky_limiter *limiter = leaky_limiter_of(line, key);
	struct leaky_replied replied = replied_to(line, limiter, w, now);
	struct leaky_follow_state *follow = limiter->follow;
	u32 i;

	for (i = 0; i < reply->count; i++)
		leaky_follow_allow(limiter, &replied, &reply->allowances[i], longest, now);

	if (reply->flags & LEAKY_FOLLOW_REFUSED) {
		u64 pause = leaky_follow_refuse(limiter, &replied, reply->retry_ns, longest,
						line->limiter.turns, now);

		leaky_line_hold(line, key, pause, now);
	} else if (!w || w->turn >= follow->next_turn) {
		/* What the server says replaces the guesses: slow start and spacing. */
		follow->slow_start = 0;
		follow->spacing = 0;
		if (w && w->key && w->key->limiter.follow)
			w->key->limiter.follow->slow_start = 0;
	}
	if (leaky_follow_rested(follow) > now + LEAKY_BRIEF_NS)
		leaky_line_raise(line, limiter, now);
}

/*
 * Takes a valid reply for an up-to-date @key, or for the bucket if that is NULL. @w is the
 * lease that it answers, or NULL. If it teaches anything, the key must have a follow state.
 */
void leaky_line_follow(struct leaky_line *line, struct leaky_waiter *w, struct leaky_key *key,
		       const struct leaky_follow *reply, u64 now)
{
	bool teaches = leaky_reply_teaches(reply);

	if (teaches && !key)
		leaky_line_start_following(line, now);
	line->follows |= teaches;

	if (w && w->state == LEAKY_LEASED)
		leaky_lease_replied(line, w, !reply->flags);
	if (teaches)
		learn(line, w, key, reply, now);
	if (line->shared)
		leaky_shared_reply(line, key, reply, now);
	leaky_line_unblock(line, w ? w->key : key, now);
}
