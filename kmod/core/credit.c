// SPDX-License-Identifier: GPL-2.0
/* What passes between a shared line and its agent: reports one way, and credit the other. */
#include <linux/string.h>

#include "admit.h"
#include "change.h"

/* Returns the first waiter that its key's limits allow, whether or not that key has credit. */
static struct leaky_waiter *first_of_all_keys(const struct leaky_line *line, u64 now)
{
	struct leaky_waiter *needy = leaky_fair_head(&line->keys->shared.needy, now);
	struct leaky_waiter *ready = leaky_fair_head(&line->keys->fair, now);

	return needy && (!ready || leaky_fair_before(needy, ready)) ? needy : ready;
}

/*
 * This is leaky_line_head() for a line that shares its keys. A needy key keeps its place while
 * it waits for the bucket's limits, or cheaper keys could starve it. Once it lacks only credit,
 * the others need not wait for its call.
 */
struct leaky_waiter *leaky_shared_head(const struct leaky_line *line, u64 now)
{
	struct leaky_waiter *first = first_of_all_keys(line, now);

	if (first && first->key->needy && leaky_limits_due(line, leaky_need_of(first), now) <= now)
		return leaky_fair_head(&line->keys->fair, now);
	return first;
}

/* Returns the next waiter if it lacks only the bucket's credit or its key's, and otherwise NULL. */
const struct leaky_waiter *leaky_line_short_of_credit(const struct leaky_line *line, u64 now)
{
	const struct leaky_waiter *w = line->shares_keys ? first_of_all_keys(line, now) :
							   leaky_line_head(line, now);

	if (!w || !(leaky_lacks_credit(line, leaky_need_of(w), now) || (w->key && w->key->needy)))
		return NULL;
	return leaky_limits_due(line, leaky_need_of(w), now) <= now ? w : NULL;
}

static struct leaky_need need_for(const struct leaky_limiter *limiter, const struct leaky_waiter *w)
{
	return w ? leaky_credit_need(leaky_rules_of(limiter), leaky_need_of(w)) :
		   (struct leaky_need){};
}

/* Makes a report due if the next waiter needs credit. Call this once no step remains at @now. */
void leaky_line_check_credit(struct leaky_line *line, u64 now)
{
	const struct leaky_waiter *w = line->queue.depth ? leaky_line_short_of_credit(line, now) :
							   NULL;

	if (w)
		leaky_credit_want(&line->credit, need_for(&line->limiter, w));
}

/* Fills in a zeroed @underway, with the allowances that were given at @since or later. */
static void describe_work(const struct leaky_limiter *limiter, const struct leaky_balance *balance,
			  u64 since, struct leaky_underway *underway, u64 now)
{
	underway->active = limiter->active;
	/* Only the pace knows the output of leases that predate the record. */
	underway->reserved_output = max(balance->reserved, leaky_pace_reserved(limiter->pace));
	underway->out.cost = (u64)limiter->active * leaky_mean_cost(limiter);
	underway->out.requests = limiter->active;
	underway->out.output = underway->reserved_output;
	if (limiter->follow)
		leaky_follow_underway(limiter, since, underway, now);
}

/* Takes back the credit that is left, and fills in a zeroed @report. */
void leaky_line_report(struct leaky_line *line, struct leaky_report *report, u64 now)
{
	struct leaky_credit_state *credit = &line->credit;
	unsigned int i;

	/* Take the credit back first, so that the need is worked out without it. */
	leaky_credit_take_back(credit);
	leaky_credit_report(credit, need_for(&line->limiter, leaky_line_short_of_credit(line, now)),
			    report, now);
	if (line->shares_keys)
		leaky_keys_take_back(line->keys, credit->serial);

	report->instance = line->instance;
	report->flags = (line->closed ? LEAKY_REPORT_CLOSED : 0) |
			(line->shares_keys ? LEAKY_REPORT_KEYS : 0);
	report->waiting.requests = line->queue.depth;
	for (i = 0; i < LEAKY_PRIORITIES; i++)
		report->waiting.cost += line->queue.subqueues[i].load.cost;
	report->hold_ns = max(line->limiter.held_until, now) - now;
	memcpy(report->shared, line->config.extras.shared, sizeof(report->shared));
	memcpy(report->limits, line->config.settings.limits, sizeof(report->limits));
	leaky_pace_refills(line->limiter.pace, report->refills, now);
	leaky_pace_resets(line->limiter.pace, report->resets_ns, now);
	describe_work(&line->limiter, &credit->balance, credit->balance.answered_at,
		      &report->underway, now);
}

/* Takes the next step after a report, for a line that shares its keys, or returns false. */
bool leaky_line_credit_step(struct leaky_line *line, u64 now)
{
	struct leaky_key *key = leaky_keys_lapse(line->keys);

	if (key)
		leaky_keys_place(line->keys, key, now);
	return key;
}

static void answer_for_keys(struct leaky_line *line, bool all_keys, u64 now)
{
	struct leaky_shared_keys *shared = &line->keys->shared;

	/* The agent takes only so many keys for one call, and a hold may be among the rest. */
	line->credit.news |= shared->more_news;
	/* Without credit for the bucket, the try's need is still unmet, and the agent knows it. */
	if (leaky_credit_left(&line->credit, now))
		line->credit.news |= shared->missed_try;
	if (shared->all_keys != all_keys)
		leaky_line_recheck(line);
	shared->all_keys = all_keys;
}

int leaky_line_give_credit(struct leaky_line *line, const struct leaky_credit *credit, u64 now)
{
	int err = -ESTALE;

	if (line->shared)
		err = leaky_credit_give(&line->credit, credit, leaky_rules_of(&line->limiter), now);
	if (err)
		return err;

	if (line->shares_keys)
		answer_for_keys(line, credit->flags & LEAKY_CREDIT_ALL_KEYS, now);
	leaky_line_choose_path(line);
	leaky_line_unblock(line, NULL, now);
	return 0;
}

/* Returns the key that LEAKY_KEY_NEEDY, LEAKY_KEY_NEWS or LEAKY_KEY_NAMED asks for, up to date. */
static struct leaky_key *choose_key(struct leaky_line *line, u32 question,
				    struct leaky_key_name name, u64 now)
{
	struct leaky_shared_keys *shared = &line->keys->shared;
	const struct leaky_waiter *needy;
	struct leaky_key *key = NULL;

	if (!line->credit.answerable)
		return ERR_PTR(-ENOENT);
	if (!list_empty(&shared->lapsed) || !list_empty(&line->unchecked))
		return ERR_PTR(-EAGAIN);

	if (question == LEAKY_KEY_NAMED) {
		key = leaky_keys_find(line->keys, name);
	} else if (question == LEAKY_KEY_NEEDY) {
		needy = leaky_fair_head(&shared->needy, now);
		key = needy ? needy->key : NULL;
	} else if (!list_empty(&shared->news)) {
		key = list_first_entry(&shared->news, struct leaky_key_credit_state, link)->key;
		shared->more_news = !list_is_singular(&shared->news);
	} else {
		shared->more_news = false;
		shared->missed_try = false;
	}
	if (!key)
		return ERR_PTR(-ENOENT);

	leaky_keys_update(line->keys, key, now);
	return leaky_credit_of(key)->serial == shared->serial ? ERR_PTR(-ENOENT) : key;
}

/* Fills in what any report of a key has, with the allowances from @since on. */
static void describe_shared_key(const struct leaky_line *line, const struct leaky_key *key,
				u64 since, struct leaky_key_report *report, u64 now)
{
	const struct leaky_key_credit_state *credit = leaky_credit_of(key);

	report->len = key->len;
	memcpy(report->name, key->name, key->len);
	report->hold_ns = max(key->limiter.held_until, now) - now;
	leaky_line_key_settings(line, key, &report->settings);
	leaky_pace_refills(key->limiter.pace, report->refills, now);
	leaky_pace_resets(key->limiter.pace, report->resets_ns, now);
	describe_work(&key->limiter, &credit->balance, since, &report->underway, now);
}

static void describe_waiters(const struct leaky_key *key, bool needy,
			     struct leaky_key_report *report, u64 now)
{
	const struct leaky_waiter *head = leaky_key_head(key);

	report->waiting = (struct leaky_amount){ key->waiting_cost, leaky_key_depth(key) };
	report->waited_ns = head ? now - head->since : 0;
	if (needy) {
		report->need = head->cost;
		report->need_output = need_for(&key->limiter, head).output;
	}
}

/* Fills in @report for the key that it asks for. On -EAGAIN, take some steps and try again. */
int leaky_line_report_key(struct leaky_line *line, struct leaky_key_report *report, u64 now)
{
	const struct leaky_key_name name = { report->name, report->len };
	u32 question = report->flags;
	bool lists = !question || question == LEAKY_KEY_FIRST || question == LEAKY_KEY_NEXT;
	bool chooses = question == LEAKY_KEY_NEEDY || question == LEAKY_KEY_NEWS ||
		       question == LEAKY_KEY_NAMED;
	struct leaky_key *key;

	if (!line->keys || !(lists || chooses) || name.len > LEAKY_KEY_MAX || report->reserved)
		return -EINVAL;
	if (!line->shares_keys)
		return -ENOENT;

	key = lists ? leaky_keys_select(line->keys, question, name, now) :
		      choose_key(line, question, name, now);
	if (IS_ERR(key))
		return PTR_ERR(key);

	memset(report, 0, sizeof(*report));
	report->flags = lists ? LEAKY_KEY_NEXT : question;
	describe_shared_key(line, key, lists ? 0 : leaky_credit_of(key)->balance.answered_at,
			    report, now);
	/* The record counts the work in a listing too, so it must hear when that ends. */
	leaky_credit_of(key)->told_work = key->limiter.active;
	if (chooses) {
		leaky_key_report(line->keys, key, report, now);
		leaky_keys_place(line->keys, key, now);
		describe_waiters(key, question == LEAKY_KEY_NEEDY, report, now);
	}
	return 0;
}

/* The key in @given is not used. */
int leaky_line_give_key_credit(struct leaky_line *line, struct leaky_key_name name,
			       const struct leaky_key_credit *given, u64 now)
{
	const struct leaky_key_credit_state *credit;
	struct leaky_key *key;

	if (!line->keys || given->wait_ns > LEAKY_WINDOW_MAX)
		return -EINVAL;
	if (given->serial != line->credit.serial || !line->credit.answerable)
		return -ESTALE;

	key = leaky_keys_find(line->keys, name);
	credit = leaky_credit_of(key);
	if (!credit || !credit->unanswered || credit->serial != given->serial)
		return -ESTALE;

	/* A reset since the report must not clear this answer's wait later on. */
	leaky_keys_update(line->keys, key, now);
	leaky_key_answer(line->keys, key, given, line->credit.reported_at, now);
	leaky_keys_place(line->keys, key, now);
	return 0;
}
