// SPDX-License-Identifier: GPL-2.0
/* Making a line, and changing its settings or those of one key. */
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "change.h"

/* One batch of steps can examine this many waiters, and still give a turn. */
#define RECHECKS	3

/* Returns a new pace for a key with @own settings, where other keys have the @common rules. */
static struct leaky_pace *own_pace_alloc(struct leaky_own *own, const struct leaky_change *config,
					 const struct leaky_rules *common, bool gate)
{
	bool own_quotas = own->settings.mask & LEAKY_SET_QUOTAS;
	struct leaky_calendar_set *calendars = own_quotas ? own->calendars : common->calendars;
	struct leaky_settings settings;
	struct leaky_pace *pace;

	if (leaky_settings_merge_key(&settings, &config->extras.keys, &own->settings, gate))
		return ERR_PTR(-EINVAL);

	pace = leaky_pace_alloc(leaky_rules_for_key(&settings, config, calendars));
	if (!pace)
		return ERR_PTR(-ENOMEM);
	pace->rules->own = own;
	return pace;
}

static bool same_record(const struct leaky_change *a, const struct leaky_change *b)
{
	return !strcmp(a->extras.shared, b->extras.shared);
}

static bool same_for_keys(const struct leaky_change *a, const struct leaky_change *b)
{
	return !memcmp(&a->extras.keys, &b->extras.keys, sizeof(a->extras.keys)) &&
	       a->settings.slack_ns == b->settings.slack_ns &&
	       a->extras.follow == b->extras.follow && same_record(a, b) &&
	       a->settings.max_stall_ns == b->settings.max_stall_ns;
}

static int prepare_keys(struct leaky_ready_change *ready, struct leaky_line *line,
			struct leaky_calendar_set *calendars)
{
	const struct leaky_rules *old = line->keys->rules;
	const struct leaky_change *config = &ready->config;
	struct leaky_own *own;

	if (old && !calendars) {
		if (same_for_keys(config, &line->config))
			return 0;
		calendars = old->calendars;
	}
	if (!leaky_calendars_fit(calendars, &config->extras.keys))
		return -EINVAL;

	ready->key_rules = leaky_rules_for_key(&config->extras.keys, config, calendars);
	if (!ready->key_rules)
		return -ENOMEM;

	list_for_each_entry(own, &line->keys->owns, link) {
		struct leaky_pace *pace = own_pace_alloc(own, config, ready->key_rules, line->gate);

		if (IS_ERR(pace))
			return PTR_ERR(pace);
		own->next = pace;
		cond_resched();
	}
	return leaky_change_add_blanks(ready, line);
}

/* Checks @change and allocates for it. Call leaky_change_free() even if this fails. */
int leaky_change_prepare(struct leaky_ready_change *ready, struct leaky_line *line,
			 const struct leaky_change *change, struct leaky_calendar_sets calendars)
{
	struct leaky_change *config = &ready->config;
	int err;

	memset(ready, 0, sizeof(*ready));
	err = leaky_settings_merge(config, &line->config, change, line->gate);
	if (err)
		return err;
	if (line->limiter.pace && !calendars.bucket) {
		if (!calendars.keys && !memcmp(config, &line->config, sizeof(*config)))
			return 0;
		calendars.bucket = leaky_rules_of(&line->limiter)->calendars;
	}
	if (!leaky_calendars_fit(calendars.bucket, &config->settings) ||
	    (!line->keys && !leaky_calendars_fit(calendars.keys, &config->extras.keys)))
		return -EINVAL;

	ready->pace = leaky_pace_alloc(leaky_rules_for_bucket(config, line->gate,
							      calendars.bucket));
	if (!ready->pace)
		return -ENOMEM;
	return line->keys ? prepare_keys(ready, line, calendars.keys) : 0;
}

/* Allocates until there is a blank pace for each key, and for a few that may come meanwhile. */
int leaky_change_add_blanks(struct leaky_ready_change *ready, const struct leaky_line *line)
{
	u32 count = READ_ONCE(line->keys->count);

	while (ready->blank_count < count + count / 16) {
		struct leaky_pace *pace;

		pace = leaky_pace_alloc_blank(ready->key_rules->usage_size, GFP_KERNEL);
		if (!pace)
			return -ENOMEM;
		pace->next_blank = ready->blanks;
		ready->blanks = pace;
		ready->blank_count++;
		cond_resched();
	}
	return 0;
}

static void commit_keys(struct leaky_ready_change *ready, struct leaky_keys *keys, bool new_record,
			u64 now)
{
	const struct leaky_calendar_set *old;

	keys->max = ready->config.extras.max_keys;
	if (!ready->key_rules)
		return;

	old = keys->rules ? keys->rules->calendars : NULL;
	if (leaky_calendars_overlap(old, ready->key_rules->calendars))
		keys->latest_time = max_t(s64, keys->latest_time, now + old->offset);
	else
		keys->latest_time = 0;

	leaky_rules_put(keys->rules);
	keys->rules = ready->key_rules;
	ready->key_rules = NULL;
	swap(keys->blanks, ready->blanks);
	keys->change_version = ++keys->version;
	keys->changed_at = now;
	keys->shared.new_record = new_record;
	keys->shared.all_keys &= !new_record;
}

/*
 * Applies the change, and leaves in @ready what it replaced. If keys have been
 * added meanwhile, it may return false and do nothing until it has more blanks.
 */
bool leaky_change_commit(struct leaky_ready_change *ready, struct leaky_line *line, u64 now)
{
	bool new_record = !same_record(&line->config, &ready->config);

	/* Even an empty change is news: that is how the watcher learns of a chmod or chown. */
	leaky_line_raise(line, &line->limiter, now);
	if (!ready->pace)
		return true;
	if (ready->key_rules && ready->blank_count < line->keys->count)
		return false;

	/* What the keys have used may be remembered for longer from now on. */
	if (ready->key_rules)
		leaky_margin_raise(&line->margin, LEAKY_NEWS_KEYS, now);
	ready->pace = leaky_limiter_change(&line->limiter, ready->pace, now);
	if (line->keys)
		commit_keys(ready, line->keys, new_record, now);

	if (new_record)
		leaky_credit_new_record(&line->credit, line->limiter.turns);
	if (memcmp(line->config.settings.limits, ready->config.settings.limits,
		   sizeof(ready->config.settings.limits)))
		leaky_margin_void(&line->margin, leaky_rules_of(&line->limiter), now);
	line->config = ready->config;
	line->changed_at = now;
	line->shared = line->config.extras.shared[0];
	line->shares_keys = leaky_shares_keys(&line->config.extras);
	line->follows |= line->config.extras.follow;
	if (leaky_rules_of(&line->limiter)->follow)
		leaky_line_start_following(line, now);
	leaky_credit_void(&line->credit);
	leaky_line_choose_path(line);
	leaky_line_unblock(line, NULL, now);
	leaky_line_recheck(line);
	return true;
}

/*
 * Once the steps after a commit have been taken, only idle keys have the old rules.
 * This moves one of them to the new, or returns false if the change is complete.
 */
bool leaky_change_sweep(struct leaky_ready_change *ready, struct leaky_line *line, u64 now)
{
	if (!line->keys)
		return false;
	if (leaky_keys_sweep(line->keys, now))
		return true;

	swap(line->keys->blanks, ready->blanks);
	return false;
}

void leaky_change_free(struct leaky_ready_change *ready, struct leaky_line *line)
{
	struct leaky_pace *blank;
	struct leaky_own *own;

	/* A commit takes the keys' rules, so they are still here only if there was none. */
	if (ready->key_rules) {
		list_for_each_entry(own, &line->keys->owns, link) {
			leaky_pace_free(own->next);
			own->next = NULL;
			cond_resched();
		}
	}
	while ((blank = ready->blanks)) {
		ready->blanks = blank->next_blank;
		kfree(blank);
		cond_resched();
	}
	leaky_rules_put(ready->key_rules);
	leaky_pace_free(ready->pace);
}

/*
 * Checks and allocates for a key that keeps its @old settings, if any, and gets
 * @change. @calendars is NULL if they stay. Free @ready even if this fails.
 */
int leaky_key_change_prepare(struct leaky_ready_key_change *ready, const struct leaky_line *line,
			     const struct leaky_own *old, const struct leaky_settings *change,
			     struct leaky_calendar_set *calendars)
{
	static const struct leaky_settings none;
	struct leaky_pace *pace;

	*ready = (struct leaky_ready_key_change){};
	ready->own = kzalloc(sizeof(*ready->own), GFP_KERNEL_ACCOUNT);
	if (!ready->own)
		return -ENOMEM;
	if (leaky_settings_merge_key(&ready->own->settings, old ? &old->settings : &none, change,
				     line->gate))
		return -EINVAL;
	ready->own->calendars = leaky_calendars_get(calendars ?: (old ? old->calendars : NULL));
	if (!leaky_calendars_fit(ready->own->calendars, &ready->own->settings))
		return -EINVAL;

	if (!ready->own->settings.mask) {
		leaky_own_free(ready->own);
		ready->own = NULL;
		ready->pace = leaky_pace_alloc_blank(line->keys->rules->usage_size, GFP_KERNEL);
		return ready->pace ? 0 : -ENOMEM;
	}

	pace = own_pace_alloc(ready->own, &line->config, line->keys->rules, line->gate);
	if (IS_ERR(pace))
		return PTR_ERR(pace);
	ready->pace = pace;
	return 0;
}

static bool same_own(const struct leaky_own *a, const struct leaky_own *b)
{
	if (!a || !b)
		return a == b;
	return a->calendars == b->calendars &&
	       !memcmp(&a->settings, &b->settings, sizeof(a->settings));
}

/* Applies the change to an up-to-date @key. Follow this with leaky_key_change_recheck(). */
void leaky_key_change_commit(struct leaky_ready_key_change *ready, struct leaky_line *line,
			     struct leaky_key *key, u64 now)
{
	struct leaky_own *old = leaky_own_of(key);

	if (same_own(ready->own, old))
		return;

	if (ready->own)
		list_add(&ready->own->link, &line->keys->owns);
	else
		leaky_pace_init(ready->pace, line->keys->rules);
	if (old)
		list_del(&old->link);
	leaky_own_free(old);

	/* Other keys may use the old rules, so their count of users needs the lock. */
	leaky_keys_replace_pace(line->keys, key, ready->pace, now);
	*ready = (struct leaky_ready_key_change){};

	/* The key's credit was for its old limits, and so is any that is on its way. */
	if (line->shares_keys)
		leaky_credit_void(&line->credit);
	leaky_line_unblock(line, key, now);
	leaky_line_raise(line, &key->limiter, now);
}

/*
 * Makes later steps examine a few more waiters of the key that was changed, so that other
 * keys need not wait until all have been. Returns false once there are no more.
 */
bool leaky_key_change_recheck(struct leaky_ready_key_change *ready, struct leaky_line *line,
			      const struct leaky_key *key)
{
	struct leaky_waiter *w = leaky_key_after(key, &ready->rechecked);
	int count;

	for (count = 0; w && count < RECHECKS; count++) {
		list_move_tail(&w->link, &line->unchecked);
		ready->rechecked = leaky_order_of(w);
		w = leaky_key_after(key, &ready->rechecked);
	}
	return w;
}

void leaky_key_change_free(struct leaky_ready_key_change *ready)
{
	if (ready->own)
		leaky_pace_free(ready->pace);
	else
		kfree(ready->pace);
	leaky_own_free(ready->own);
}

/* @line is zeroed. If this fails there is nothing to free. */
int leaky_line_init(struct leaky_line *line, const struct leaky_change *config,
		    struct leaky_calendar_sets calendars, bool gate)
{
	struct leaky_ready_change ready;
	int age, err;

	INIT_LIST_HEAD(&line->checked);
	INIT_LIST_HEAD(&line->tries);
	INIT_LIST_HEAD(&line->unchecked);
	for (age = 0; age < LEAKY_AGES; age++)
		INIT_LIST_HEAD(&line->leases[age]);
	leaky_queue_init(&line->queue);
	line->instance = get_random_u64() | 1;
	leaky_settings_init(&line->config, config->extras.key_by);
	line->gate = gate;
	line->key_by = config->extras.key_by;
	if (config->extras.key_by) {
		line->keys = leaky_keys_alloc();
		if (!line->keys)
			return -ENOMEM;
	}

	err = leaky_change_prepare(&ready, line, config, calendars);
	if (!err)
		leaky_change_commit(&ready, line, 0);
	leaky_change_free(&ready, line);
	if (err)
		leaky_keys_free(line->keys);
	return err;
}

/* Returns the keys of a line that is removed and empty, for the caller to free without the lock. */
struct leaky_keys *leaky_line_take_keys(struct leaky_line *line)
{
	struct leaky_keys *keys = line->keys;

	WARN_ON_ONCE(!line->removed || line->queue.depth || line->limiter.active);
	line->keys = NULL;
	line->shares_keys = false;
	return keys;
}

void leaky_line_free(struct leaky_line *line)
{
	leaky_keys_free(leaky_line_take_keys(line));
	leaky_pace_free(line->limiter.pace);
}
