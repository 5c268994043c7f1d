// SPDX-License-Identifier: GPL-2.0
#include <linux/slab.h>

#include "sim.h"

int sim_init(struct kunit *test)
{
	test->priv = kunit_kzalloc(test, sizeof(struct sim), GFP_KERNEL);
	return test->priv ? 0 : -ENOMEM;
}

void sim_exit(struct kunit *test)
{
	struct sim *sim = test->priv;

	if (!sim->line.pace)
		return;

	sim->moved = NULL;
	leaky_line_remove(&sim->line);
	sim_settle(sim);
	sim_run(sim, LEAKY_NEVER - 1);
	sim_expect_balance(sim);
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
		   (e->reserve ? LEAKY_EXTRA_RESERVE : 0);
}

/* Replaces the test's line with a new one, which has room for so many calls of sim_ask(). */
struct sim *sim_open_with(struct kunit *test, struct leaky_change config, bool gate,
			  unsigned int requests)
{
	struct sim *sim = test->priv;

	sim_exit(test);
	complete_masks(&config);
	KUNIT_ASSERT_EQ(test, leaky_line_init(&sim->line, &config, gate), 0);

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

/* Returns the key, which it adds if need be, or NULL if there is no room. */
struct leaky_key *sim_key(struct sim *sim, const char *name)
{
	const struct leaky_key_name bytes = { name, strlen(name) };
	struct leaky_new_key new = {};
	struct leaky_key *key;

	while ((key = leaky_keys_get(sim->line.keys, bytes, &new, sim->now)) == ERR_PTR(-EAGAIN))
		KUNIT_ASSERT_EQ(sim->test, leaky_new_key_alloc(&new, bytes.len, GFP_KERNEL), 0);
	leaky_new_key_free(&new);
	return IS_ERR(key) ? NULL : key;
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

/* Takes the steps that are due, then sets the timer and the worker. */
void sim_settle(struct sim *sim)
{
	struct leaky_waiter *w;
	u64 next;

	while (leaky_line_step(&sim->line, sim->now, &w))
		if (w)
			note_move(sim, w);

	next = leaky_line_due(&sim->line, sim->now);
	if (next <= sim->now) {
		sim->worker = min(sim->worker, sim->now + lateness(sim));
		next = LEAKY_NEVER;
	}

	w = leaky_queue_first_deadline(&sim->line.queue);
	if (w)
		next = min(next, leaky_deadline(w));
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
	w->priority = terms.priority;
	w->client = terms.client;
	w->since.expires = terms.since;
	w->deadline.expires = terms.timeout ? sim->now + terms.timeout : LEAKY_NEVER;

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

int sim_finish(struct sim *sim, struct sim_request *r, u32 cost)
{
	int err;

	sim_settle(sim);
	err = leaky_line_finish(&sim->line, &r->w, cost, sim->now);
	if (!err)
		note_move(sim, &r->w);
	sim_settle(sim);
	return err;
}

int sim_change_all(struct sim *sim, struct leaky_change change)
{
	struct leaky_setup setup;
	int err;

	complete_masks(&change);
	err = leaky_setup_prepare(&setup, &sim->line, &change);
	if (!err) {
		leaky_setup_grow(&setup, &sim->line);
		KUNIT_EXPECT_TRUE(sim->test, leaky_setup_commit(&setup, &sim->line, sim->now));
		sim_settle(sim);
		while (leaky_setup_sweep(&setup, &sim->line, sim->now))
			;
	}
	leaky_setup_free(&setup, &sim->line);
	return err;
}

int sim_change(struct sim *sim, struct leaky_settings change)
{
	return sim_change_all(sim, (struct leaky_change){ change });
}

int sim_change_key(struct sim *sim, const char *name, struct leaky_settings change, bool replace)
{
	struct leaky_key *key = sim_key(sim, name);
	struct leaky_key_setup setup;
	int err;

	if (!key)
		return -EBUSY;

	complete_mask(&change);
	err = leaky_key_setup_prepare(&setup, &sim->line, replace ? NULL : key->pace->rules->own,
				      &change);
	if (!err)
		leaky_key_setup_commit(&setup, &sim->line, key, sim->now);
	leaky_key_setup_free(&setup);
	sim_settle(sim);
	return err;
}

void sim_expect_balance(struct sim *sim)
{
	const struct leaky_counters *c = &sim->line.counters;

	KUNIT_EXPECT_EQ(sim->test, c->submitted,
			sim->line.queue.depth + sim->line.active + c->served + c->full +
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
