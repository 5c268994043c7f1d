// SPDX-License-Identifier: GPL-2.0
#include <linux/slab.h>

#include "sim.h"

int sim_init(struct kunit *test)
{
	test->priv = kunit_kzalloc(test, sizeof(struct sim), GFP_KERNEL);
	return test->priv ? 0 : -ENOMEM;
}

/* No lease is out, so each must have taken out of the sums all that it put in. */
static void expect_no_sums(struct sim *sim, const struct leaky_limiter *limiter)
{
	const struct leaky_key_credit_state *credit = leaky_credit_in(limiter->pace);
	const struct leaky_follow_state *f = limiter->follow;

	KUNIT_EXPECT_EQ(sim->test, (credit ? credit->balance : sim->line.credit.balance).reserved,
			0);
	KUNIT_EXPECT_EQ(sim->test, leaky_pace_reserved(limiter->pace), 0);
	if (f)
		KUNIT_EXPECT_EQ(sim->test, f->out.cost | f->out.requests | f->out.output |
				f->young.cost | f->young.count | f->unknown | f->reserved, 0);
}

void sim_exit(struct kunit *test)
{
	struct sim *sim = test->priv;
	struct leaky_keys *keys = sim->line.keys;
	struct leaky_key *key, *next;
	unsigned int i;

	if (!sim->line.limiter.pace)
		return;

	sim->moved = NULL;
	sim->told = NULL;
	leaky_line_remove(&sim->line);
	sim_settle(sim);
	sim_run(sim, LEAKY_NEVER - 1);
	sim_expect_balance(sim);
	expect_no_sums(sim, &sim->line.limiter);
	for (i = 0; keys && i < LEAKY_NAME_TREES; i++)
		rbtree_postorder_for_each_entry_safe(key, next, &keys->by_name[i], by_name)
			expect_no_sums(sim, &key->limiter);
	leaky_line_free(&sim->line);
	kvfree(sim->requests);
	memset(sim, 0, sizeof(*sim));
}

/* Spares tests the mask, except to set a field to zero. */
static void complete_mask(struct leaky_settings *s)
{
	static const u32 kind_bits[] = { 0, LEAKY_SET_RATES, LEAKY_SET_QUOTAS, LEAKY_SET_GAP };
	unsigned int i;

	for (i = 0; i < LEAKY_LIMITS_MAX; i++)
		s->mask |= kind_bits[s->limits[i].kind];
	s->mask |= (s->capacity ? LEAKY_SET_CAPACITY : 0) |
		   (s->per_client ? LEAKY_SET_PER_CLIENT : 0) |
		   (s->max_active ? LEAKY_SET_MAX_ACTIVE : 0) |
		   (s->slack_ns ? LEAKY_SET_SLACK : 0) |
		   (s->max_stall_ns ? LEAKY_SET_MAX_STALL : 0);
}

static void complete_masks(struct leaky_change *change)
{
	struct leaky_extras *e = &change->extras;

	complete_mask(&change->settings);
	complete_mask(&e->keys);
	e->mask |= (e->key_by ? LEAKY_EXTRA_KEY_BY : 0) | (e->max_keys ? LEAKY_EXTRA_MAX_KEYS : 0) |
		   (e->reserve ? LEAKY_EXTRA_RESERVE : 0) |
		   (e->max_lease_ns ? LEAKY_EXTRA_MAX_LEASE : 0) |
		   (e->shared[0] ? LEAKY_EXTRA_SHARED : 0) | (e->follow ? LEAKY_EXTRA_FOLLOW : 0) |
		   (e->shared_max_active ? LEAKY_EXTRA_SHARED_MAX_ACTIVE : 0);
}

/* Replaces the test's line with a new one, which has room for so many calls of sim_ask(). */
struct sim *sim_open_with(struct kunit *test, struct leaky_change config, bool gate,
			  unsigned int requests)
{
	struct sim *sim = test->priv;

	sim_exit(test);
	complete_masks(&config);
	KUNIT_ASSERT_EQ(test, leaky_line_init(&sim->line, &config, NO_CALENDARS, gate), 0);

	sim->test = test;
	sim->now = SIM_START;
	sim->armed = LEAKY_NEVER;
	sim->fires = LEAKY_NEVER;
	sim->worker = LEAKY_NEVER;
	sim->room = requests;
	sim->requests = kvcalloc(requests, sizeof(*sim->requests), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, sim->requests);
	prandom_seed_state(&sim->random, 1);
	return sim;
}

struct sim *sim_open(struct kunit *test, struct leaky_settings settings, bool gate,
		     unsigned int requests)
{
	return sim_open_with(test, (struct leaky_change){ settings }, gate, requests);
}

static struct leaky_key *get_key(struct sim *sim, const char *name, bool follows)
{
	const struct leaky_key_name bytes = { name, strlen(name) };
	struct leaky_new_key new = { .follows = follows };
	struct leaky_key *key;

	while ((key = leaky_keys_get(sim->line.keys, bytes, &new, sim->now)) == ERR_PTR(-EAGAIN))
		KUNIT_ASSERT_EQ(sim->test, leaky_new_key_alloc(&new, bytes.len, GFP_KERNEL), 0);
	leaky_new_key_free(&new);
	return IS_ERR(key) ? NULL : key;
}

/* Returns the key, which it adds if need be, or NULL if there is no room. */
struct leaky_key *sim_key(struct sim *sim, const char *name)
{
	return get_key(sim, name, false);
}

/* From zero to @bound - 1. */
u32 sim_random(struct sim *sim, u32 bound)
{
	return reciprocal_scale(prandom_u32_state(&sim->random), bound);
}

static u64 lateness(struct sim *sim)
{
	return sim->late + sim_random(sim, sim->jitter + 1);
}

static void note_move(struct sim *sim, struct leaky_waiter *w)
{
	struct sim_request *r = container_of(w, struct sim_request, w);

	if (w->state == LEAKY_IDLE || w->state == LEAKY_REVOKED) {
		if (r->ended)
			KUNIT_FAIL(sim->test, "request %llu ended twice", w->seq);
		r->ended = sim->now;
	}
	if (sim->moved)
		sim->moved(sim, r);
}

static void wake_watcher(struct sim *sim)
{
	u8 news;

	leaky_line_check_margin(&sim->line, sim->now);
	news = leaky_margin_tell(&sim->line.margin);
	if (news && sim->told)
		sim->told(sim, news);
}

/* Takes the steps that are due, then sets the timer and the worker. */
void sim_settle(struct sim *sim)
{
	struct leaky_waiter *w;
	u64 next;

	while (leaky_line_step(&sim->line, sim->now, &w))
		if (w)
			note_move(sim, w);

	if (sim->line.margin.watched)
		wake_watcher(sim);
	if (sim->line.shared)
		leaky_line_check_credit(&sim->line, sim->now);
	next = leaky_line_due(&sim->line, sim->now);
	if (next <= sim->now) {
		sim->worker = min(sim->worker, sim->now + lateness(sim));
		next = LEAKY_NEVER;
	}

	next = min(next, leaky_line_next_expiry(&sim->line));
	if (next != sim->armed)
		sim->fires = next + lateness(sim);
	sim->armed = next;
}

static void work(struct sim *sim)
{
	struct leaky_waiter *w;

	sim->worker = LEAKY_NEVER;
	if (sim->running) {
		w = &sim->running->w;
		sim->running = NULL;
		leaky_line_done(&sim->line, w, sim->now);
		note_move(sim, w);
		return;
	}

	w = leaky_line_start(&sim->line, sim->now);
	if (w) {
		sim->running = container_of(w, struct sim_request, w);
		sim->worker = sim->now + sim->running->work;
		note_move(sim, w);
	}
}

/* Lets time pass. A timer that is late at @until has not fired. */
void sim_run(struct sim *sim, u64 until)
{
	while (min(sim->fires, sim->worker) <= until) {
		sim->now = min(sim->fires, sim->worker);
		sim_settle(sim);
		if (sim->worker == sim->now) {
			work(sim);
			sim_settle(sim);
		}
	}
	sim->now = until;
}

int sim_submit(struct sim *sim, struct sim_request *r, struct sim_terms terms)
{
	struct leaky_waiter *w = &r->w;
	int err;

	memset(r, 0, sizeof(*r));
	r->work = terms.work;
	w->flags = terms.flags;
	w->cost = terms.cost ?: 1;
	w->output = terms.flags & LEAKY_OUTPUT ? terms.output : w->cost;
	w->priority = terms.priority;
	w->client = terms.client;
	w->since = terms.since;
	w->deadline = terms.timeout ? sim->now + terms.timeout : LEAKY_NEVER;

	sim_settle(sim);
	if (sim->line.keys)
		w->key = sim_key(sim, terms.key ?: "");
	err = leaky_line_check(&sim->line, w, sim->now);
	if (err)
		w->result = err;
	else
		err = leaky_line_arrive(&sim->line, w, sim->now);
	note_move(sim, w);
	sim_settle(sim);
	return err;
}

/* Makes @count requests, and returns the first. */
struct sim_request *sim_ask(struct sim *sim, unsigned int count, struct sim_terms terms)
{
	struct sim_request *first = &sim->requests[sim->count];

	KUNIT_ASSERT_LE(sim->test, sim->count + count, sim->room);
	while (count--)
		sim_submit(sim, &sim->requests[sim->count++], terms);
	return first;
}

/* Does nothing if @r is not waiting. */
void sim_withdraw(struct sim *sim, struct sim_request *r, int result)
{
	sim_settle(sim);
	if (r->w.state != LEAKY_WAITING)
		return;

	leaky_line_withdraw(&sim->line, &r->w, result, sim->now);
	note_move(sim, &r->w);
	sim_settle(sim);
}

int sim_finish_as(struct sim *sim, struct sim_request *r, struct leaky_finish how)
{
	int err;

	sim_settle(sim);
	err = leaky_line_finish(&sim->line, &r->w, &how, sim->now);
	if (!err)
		note_move(sim, &r->w);
	sim_settle(sim);
	return err;
}

/* A lease that @used no request is given back. */
int sim_finish_with(struct sim *sim, struct sim_request *r, struct leaky_load used)
{
	return sim_finish_as(sim, r, (struct leaky_finish){
		.flags = used.count ? LEAKY_FINISH_COST : LEAKY_FINISH_UNUSED, .cost = used.cost });
}

int sim_finish(struct sim *sim, struct sim_request *r, u32 cost)
{
	return sim_finish_with(sim, r, (struct leaky_load){ cost, 1 });
}

static int follow_lease(struct sim *sim, struct leaky_waiter *w, const struct leaky_follow *reply)
{
	struct leaky_follow_state *spare = NULL;
	int err = leaky_line_follow_lease(&sim->line, w, reply, &spare, sim->now);

	if (err != -EAGAIN)
		return err;

	spare = kzalloc(sizeof(*spare), GFP_KERNEL);
	err = leaky_line_follow_lease(&sim->line, w, reply, &spare, sim->now);
	kfree(spare);
	return err;
}

/* Reports the reply to the lease @r or, if that is NULL, one for @key or else for the bucket. */
int sim_follow(struct sim *sim, struct sim_request *r, const char *key,
	       const struct leaky_follow *reply)
{
	int err = 0;

	KUNIT_ASSERT_TRUE(sim->test, leaky_reply_valid(reply));
	sim_settle(sim);
	if (r)
		err = follow_lease(sim, &r->w, reply);
	else
		leaky_line_follow(&sim->line, NULL,
				  key ? get_key(sim, key, leaky_reply_teaches(reply)) : NULL, reply,
				  sim->now);
	sim_settle(sim);
	return err;
}

/* Returns what @key has learnt, or the bucket if that is NULL. It lasts until the next call. */
struct leaky_following *sim_following(struct sim *sim, const char *key)
{
	memset(&sim->following, 0, sizeof(sim->following));
	leaky_follow_info(leaky_limiter_of(&sim->line, key ? sim_key(sim, key) : NULL),
			  &sim->following, sim->now);
	return &sim->following;
}

int sim_change_with(struct sim *sim, struct leaky_change change, struct leaky_calendar_sets sets)
{
	struct leaky_ready_change ready;
	int err;

	complete_masks(&change);
	err = leaky_change_prepare(&ready, &sim->line, &change, sets);
	if (!err) {
		KUNIT_EXPECT_TRUE(sim->test, leaky_change_commit(&ready, &sim->line, sim->now));
		sim_settle(sim);
		while (leaky_change_sweep(&ready, &sim->line, sim->now))
			;
	}
	leaky_change_free(&ready, &sim->line);
	return err;
}

int sim_change_all(struct sim *sim, struct leaky_change change)
{
	return sim_change_with(sim, change, NO_CALENDARS);
}

int sim_change(struct sim *sim, struct leaky_settings change)
{
	return sim_change_all(sim, (struct leaky_change){ change });
}

/* A turn or a refusal may let the key be forgotten, so it is looked up for each step. */
static void recheck_key(struct sim *sim, const char *name, struct leaky_ready_key_change *ready)
{
	const struct leaky_key_name bytes = { name, strlen(name) };
	struct leaky_key *key;
	bool more;

	do {
		key = leaky_keys_find(sim->line.keys, bytes);
		more = key && leaky_key_change_recheck(ready, &sim->line, key);
		sim_settle(sim);
	} while (more);
}

int sim_change_key(struct sim *sim, const char *name, struct leaky_settings change, u32 flags,
		   struct leaky_calendar_set *calendars)
{
	struct leaky_key *key = sim_key(sim, name);
	struct leaky_ready_key_change ready;
	int err;

	if (!key)
		return -EBUSY;

	complete_mask(&change);
	err = leaky_key_change_prepare(&ready, &sim->line, flags ? NULL : leaky_own_of(key),
				       &change, calendars);
	if (!err) {
		leaky_key_change_commit(&ready, &sim->line, key, sim->now);
		sim_settle(sim);
		recheck_key(sim, name, &ready);
	}
	leaky_key_change_free(&ready);
	return err;
}

/* Returns an empty set, made while the wall clock says @unix_time. */
struct leaky_calendar_set *sim_calendars(struct sim *sim, u64 unix_time)
{
	struct leaky_calendar_set *set;

	set = leaky_calendars_alloc(LEAKY_LIMITS_MAX, unix_time - sim->now);
	KUNIT_ASSERT_NOT_NULL(sim->test, set);
	set->count = 0;
	return set;
}

/* Its moments are a window apart. */
void sim_add_calendar(struct leaky_calendar_set *set, const struct leaky_limit *quota, u64 first,
		      u32 count)
{
	struct leaky_calendar *calendar = &set->list[set->count++];

	calendar->window_ns = quota->window_ns;
	calendar->flags = quota->flags;
	calendar->text[0] = 'x';
	/* Two runs, so that the step from one to the next is used too. */
	calendar->count = 2;
	calendar->runs[0] = (struct leaky_run){ first, quota->window_ns, 2 };
	calendar->runs[1] = (struct leaky_run){ first + 2 * quota->window_ns, quota->window_ns,
						count - 2 };
	WARN_ON(!leaky_calendar_valid(calendar));
}

/* Returns what is used of the first limit. */
u64 sim_used(struct sim *sim)
{
	u64 used[LEAKY_LIMITS_MAX] = {};

	leaky_pace_usage(sim->line.limiter.pace, used, sim->now);
	return used[0];
}

/* Saves one @key, or the bucket if that is NULL. */
int sim_save(struct sim *sim, const char *key, struct sim_saved *saved)
{
	saved->usage = (struct leaky_usage){ .flags = key ? 0 : LEAKY_USAGE_BUCKET };
	if (key)
		saved->usage.len = strscpy(saved->usage.name, key, sizeof(saved->usage.name));
	return leaky_line_save(&sim->line, &saved->usage, saved->uses, sim->now);
}

/* Ages @saved by @elapsed, and restores it. */
int sim_restore(struct sim *sim, struct sim_saved *saved, u64 elapsed)
{
	struct leaky_usage *usage = &saved->usage;
	struct leaky_key *key = usage->flags == LEAKY_USAGE_BUCKET ? NULL :
				get_key(sim, usage->name, leaky_usage_follows(usage));
	struct leaky_restore restore;
	unsigned int i;
	int err;

	usage->hold_ns -= min(usage->hold_ns, elapsed);
	for (i = 0; i < usage->count; i++)
		saved->uses[i].age_ns += elapsed;

	err = leaky_restore_prepare(&restore, usage, saved->uses);
	if (!err) {
		do {
			err = leaky_restore_commit(&restore, &sim->line, key, sim->now);
		} while (err == -EAGAIN);
	}
	leaky_restore_free(&restore);
	sim_settle(sim);
	return err;
}

void sim_report(struct sim *sim, struct leaky_report *report)
{
	memset(report, 0, sizeof(*report));
	leaky_line_report(&sim->line, report, sim->now);
	sim_settle(sim);
}

int sim_credit(struct sim *sim, struct leaky_credit credit)
{
	int err = leaky_line_give_credit(&sim->line, &credit, sim->now);

	sim_settle(sim);
	return err;
}

int sim_report_key(struct sim *sim, u32 question, const char *name,
		   struct leaky_key_report *report)
{
	int err;

	memset(report, 0, sizeof(*report));
	report->flags = question;
	report->len = strscpy(report->name, name, sizeof(report->name));
	err = leaky_line_report_key(&sim->line, report, sim->now);
	KUNIT_EXPECT_TRUE(sim->test, !err || err == -ENOENT);
	sim_settle(sim);
	return err;
}

int sim_key_credit(struct sim *sim, const char *name, struct leaky_key_credit credit)
{
	const struct leaky_key_name bytes = { name, strlen(name) };
	int err = leaky_line_give_key_credit(&sim->line, bytes, &credit, sim->now);

	sim_settle(sim);
	return err;
}

void sim_expect_balance(struct sim *sim)
{
	const struct leaky_counters *c = &sim->line.counters;

	KUNIT_EXPECT_EQ(sim->test, c->submitted,
			sim->line.queue.depth + sim->line.limiter.active + c->served + c->full +
			c->not_free + c->too_late + c->timed_out + c->abandoned + c->cancelled +
			c->interrupted + c->unfit + c->removed + c->revoked);
}

void sim_expect_turns(struct sim *sim, const struct sim_request *r, const u32 *ms,
		      unsigned int count, int line)
{
	unsigned int i;

	for (i = 0; i < count; i++)
		KUNIT_EXPECT_EQ_MSG(sim->test, r[i].w.turn_ns, AT(ms[i]),
				    "line %d, turn %u", line, i);
}

void sim_expect_end(struct sim *sim, const struct sim_request *r, unsigned int count, int result,
		    u32 ms, int line)
{
	unsigned int i;

	for (i = 0; i < count; i++) {
		KUNIT_EXPECT_EQ_MSG(sim->test, r[i].w.result, result, "line %d, %u",
				    line, i);
		KUNIT_EXPECT_EQ_MSG(sim->test, r[i].ended, AT(ms), "line %d, %u", line, i);
	}
}
