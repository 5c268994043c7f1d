// SPDX-License-Identifier: GPL-2.0
/*
 * What the turns and the other events of a shared line do to its credit, and to that of a key.
 * A key that is passed here must be up to date, and the caller must then place it.
 */
#include "admit.h"

/* Returns what the request needs of the credit of @limiter, which is its bucket's or its key's. */
static struct leaky_need credit_need_of(const struct leaky_limiter *limiter,
					const struct leaky_waiter *w)
{
	return leaky_credit_need(leaky_rules_of(limiter), leaky_need_of(w));
}

static bool reserves_output(const struct leaky_waiter *w)
{
	return w->flags & LEAKY_OUTPUT && w->flags & LEAKY_LEASE;
}

static void tell_of_key(struct leaky_line *line, struct leaky_key *key, u64 now)
{
	leaky_key_note_news(line->keys, key);
	leaky_credit_tell(&line->credit, now);
}

/*
 * If other keys take each turn as soon as the bucket's limits allow it, a needy key is never
 * seen to lack only credit. So it asks when it is overtaken.
 */
static void note_overtaking(struct leaky_line *line, const struct leaky_waiter *w, u64 now)
{
	const struct leaky_waiter *needy = leaky_fair_head(&line->keys->shared.needy, now);

	if (!needy || !leaky_fair_before(needy, w))
		return;

	leaky_credit_want(&line->credit, credit_need_of(&line->limiter, needy));
	/* @w may have been waiting behind it, so its turn is not dated earlier. */
	leaky_line_unblock(line, NULL, now);
}

/* The turns of a key that needs no credit are not counted, so they cost no call. */
static void spend_for_key(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	struct leaky_key_credit_state *credit = leaky_credit_of(w->key);
	struct leaky_units size = { w->cost, 1, credit_need_of(&w->key->limiter, w).output };

	WARN_ON_ONCE(leaky_own_credit_lacking(line, w));
	note_overtaking(line, w, now);
	w->key_counted = leaky_key_needs_credit(line->keys, w->key);
	if (w->key_counted) {
		leaky_balance_spend(&credit->balance, size, reserves_output(w));
		credit->active_at = now;
		leaky_key_note_news(line->keys, w->key);
	} else if (reserves_output(w)) {
		credit->balance.reserved += w->output;
	}
}

/* @w is having its turn, and has yet to be added to its key's share. */
void leaky_shared_turn(struct leaky_line *line, struct leaky_waiter *w, u64 now)
{
	struct leaky_units size = { w->cost, 1, credit_need_of(&line->limiter, w).output };

	leaky_balance_spend(&line->credit.balance, size, reserves_output(w));
	leaky_credit_tell(&line->credit, now);
	if (line->shares_keys)
		spend_for_key(line, w, now);
}

void leaky_shared_charge(struct leaky_line *line, struct leaky_key *key, struct leaky_units extra,
			 u64 now)
{
	struct leaky_key_credit_state *credit = leaky_credit_of(key);

	leaky_balance_spend(&line->credit.balance, extra, false);
	leaky_credit_tell(&line->credit, now);
	if (credit && leaky_key_needs_credit(line->keys, key)) {
		leaky_balance_spend(&credit->balance, extra, false);
		credit->active_at = now;
		leaky_key_note_news(line->keys, key);
	}
}

/* Returns whether any of @unused had been counted as use. Output that is reserved has not. */
static bool refund_to(struct leaky_balance *balance, const struct leaky_limiter *limiter,
		      const struct leaky_waiter *w, struct leaky_units unused)
{
	if (reserves_output(w) || !leaky_rules_of(limiter)->counts_output)
		unused.output = 0;
	if (!unused.cost && !unused.output)
		return false;

	leaky_balance_refund(balance, unused, w->turn_ns);
	return true;
}

void leaky_shared_refund(struct leaky_line *line, const struct leaky_waiter *w,
			 struct leaky_units unused, u64 now)
{
	struct leaky_key_credit_state *credit = leaky_credit_of(w->key);

	if (w->turn <= line->credit.earlier_turns)
		return;

	if (refund_to(&line->credit.balance, &line->limiter, w, unused))
		leaky_credit_tell(&line->credit, now);
	if (credit && w->key_counted && refund_to(&credit->balance, &w->key->limiter, w, unused))
		tell_of_key(line, w->key, now);
}

/* Whether other hosts may be waiting for the bucket's work to end. */
static bool work_matters(const struct leaky_line *line)
{
	return line->credit.leases_until || leaky_rules_of(&line->limiter)->counts_output ||
	       (line->limiter.follow && line->limiter.follow->count);
}

/* The lease or the handler call @w is over, and really made this much @output. */
void leaky_shared_work_ended(struct leaky_line *line, const struct leaky_waiter *w, u64 output,
			     u64 now)
{
	struct leaky_key_credit_state *credit = leaky_credit_of(w->key);
	/* A lease that is stalled has been here before. Any excess is charged separately. */
	bool settles = reserves_output(w) && !w->stalled;
	u32 reserved = settles && w->turn > line->credit.earlier_turns ? w->output : 0;
	u32 used = settles ? min_t(u64, output, w->output) : 0;

	line->credit.balance.reserved -= reserved;
	line->credit.balance.used.output += used;
	if (work_matters(line))
		leaky_credit_tell(&line->credit, now);
	if (!credit)
		return;

	credit->balance.reserved -= reserved;
	if (credit->told_work || leaky_key_needs_credit(line->keys, w->key)) {
		credit->balance.used.output += used;
		credit->active_at = now;
		tell_of_key(line, w->key, now);
	}
}

/* A @reply has come for @key, or for the bucket if that is NULL. */
void leaky_shared_reply(struct leaky_line *line, struct leaky_key *key,
			const struct leaky_follow *reply, u64 now)
{
	const struct leaky_key_credit_state *credit = leaky_credit_of(key);

	if (!key && reply->count)
		leaky_credit_tell(&line->credit, now);
	if (credit && (reply->count || (credit->told_work && key->limiter.follow)))
		tell_of_key(line, key, now);
}

/* @event is LEAKY_KEY_HELD or LEAKY_KEY_RESUMED, which other hosts must hear of at once. */
void leaky_shared_key_event(struct leaky_line *line, struct leaky_key *key, u8 event, u64 now)
{
	struct leaky_key_credit_state *credit = leaky_credit_of(key);

	credit->events |= event;
	if (event == LEAKY_KEY_RESUMED)
		credit->resumed_at = now;
	leaky_key_note_news(line->keys, key);
	line->credit.news = true;
}

/* Returns whether the key of the try @w may ask for credit now. */
static bool note_key_try(struct leaky_line *line, const struct leaky_waiter *w, u64 now)
{
	struct leaky_key_credit_state *credit = leaky_credit_of(w->key);

	/* The agent asks for the bucket's credit by this too, so it has the bucket's output. */
	credit->tried = max(credit->tried, w->cost);
	credit->tried_output = max3(credit->tried_output, credit_need_of(&line->limiter, w).output,
				    credit_need_of(&w->key->limiter, w).output);
	leaky_key_note_news(line->keys, w->key);
	leaky_keys_place(line->keys, w->key, now);
	return now >= credit->none_until;
}

/*
 * The try @w is refused, although it would be first. This places its key itself. Each report
 * takes back all credit, so a caller who keeps trying must not make one due after every answer.
 */
void leaky_shared_try_refused(struct leaky_line *line, const struct leaky_waiter *w, u64 now)
{
	bool bucket_lacks = leaky_lacks_credit(line, leaky_need_of(w), now);
	bool key_lacks = leaky_own_credit_lacking(line, w);

	if (!(bucket_lacks || key_lacks) || leaky_limits_due(line, leaky_need_of(w), now) > now)
		return;
	if (line->shares_keys && leaky_key_needs_credit(line->keys, w->key) &&
	    !note_key_try(line, w, now))
		return;

	if (!bucket_lacks) {
		line->credit.news = true;
		return;
	}
	leaky_credit_want(&line->credit, credit_need_of(&line->limiter, w));
	if (key_lacks && !leaky_credit_of(w->key)->unanswered)
		line->keys->shared.missed_try = true;
}
