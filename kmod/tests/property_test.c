// SPDX-License-Identifier: GPL-2.0
/*
 * Seeded random histories, each checked against every promise as it unfolds.
 * Times are a few nanoseconds, so that periods are fractions and ties are common.
 */
#include <linux/moduleparam.h>

#include "oracle.h"
#include "sim.h"

#define EVENTS	400

static unsigned int seed = 1, histories = 150;
module_param(seed, uint, 0444);
MODULE_PARM_DESC(seed, "of the first random history");
module_param(histories, uint, 0444);
MODULE_PARM_DESC(histories, "how many each property test runs");

/* What the test knows of a request, without asking the line. */
struct record {
	enum leaky_state state;
	bool returned;
	u32 true_cost;
	u64 since;
	u64 forecast;		/* its turn is no earlier, unless the line is disturbed */
};

struct model {
	unsigned int seed;
	bool rates_only;
	struct leaky_settings settings;
	unsigned int limits;
	u64 slack;		/* the most that lateness could justify */
	u64 held_until;
	u32 waiting, active;
	unsigned int oldest;	/* earlier requests have all ended */
	struct leaky_line_client clients[2];
	struct record records[EVENTS];
	struct oracle oracles[LEAKY_LIMITS_MAX];
};

#define for_each_oracle(oracle, model) \
	for ((oracle) = (model)->oracles; (oracle) < (model)->oracles + (model)->limits; (oracle)++)

static void check(struct sim *sim, bool holds, const char *promise)
{
	const struct model *model = sim->context;

	if (!holds)
		KUNIT_ASSERT_TRUE_MSG(sim->test, holds, "seed %u, at %llu: %s", model->seed,
				      sim->now - SIM_START, promise);
}

static int rank(const struct leaky_waiter *w)
{
	return w->priority == LEAKY_PRIORITY_HIGH ? -1 : w->priority;
}

static bool goes_before(struct sim *sim, unsigned int i, unsigned int j)
{
	const struct model *model = sim->context;
	const struct record *a = &model->records[i], *b = &model->records[j];
	int order = rank(&sim->requests[i].w) - rank(&sim->requests[j].w);

	if (order || a->since != b->since)
		return order ? order < 0 : a->since < b->since;
	return i < j && !a->returned && !b->returned;
}

static u32 max_active(struct sim *sim)
{
	const struct model *model = sim->context;

	if (!sim->line.gate || model->settings.limits[model->limits - 1].kind == LEAKY_GAP)
		return 1;
	return model->settings.max_active ?: U32_MAX;
}

static void check_turn(struct sim *sim, u32 cost, const void *lease)
{
	struct model *model = sim->context;
	struct oracle *oracle;

	check(sim, sim->now >= model->held_until, "no turn during a hold");
	check(sim, model->active < max_active(sim), "no more active than the cap");
	for_each_oracle(oracle, model) {
		check(sim, !oracle_forbids(oracle, cost, model->slack, sim->now),
		      "no window over its quota, and no gap too short");
		oracle_turn(oracle, cost, lease, sim->now);
	}
}

static void check_order(struct sim *sim, unsigned int i)
{
	const struct model *model = sim->context;
	unsigned int j;

	check(sim, sim->now <= leaky_deadline(&sim->requests[i].w), "no turn after the deadline");
	check(sim, sim->now >= model->records[i].forecast, "a forecast is a lower bound");
	for (j = model->oldest; j < sim->count; j++)
		if (j != i && model->records[j].state == LEAKY_WAITING)
			check(sim, !goes_before(sim, j, i), "by priority, then by arrival");
}

static void void_forecasts(struct model *model)
{
	unsigned int i;

	for (i = model->oldest; i < EVENTS; i++)
		model->records[i].forecast = 0;
}

static bool is_active(enum leaky_state state)
{
	return state == LEAKY_RUNNING || state == LEAKY_LEASED;
}

static void moved(struct sim *sim, struct sim_request *r)
{
	struct model *model = sim->context;
	struct record *record = &model->records[r - sim->requests];
	const struct leaky_waiter *w = &r->w;
	struct oracle *oracle;

	if (is_active(record->state)) {
		if (w->state == LEAKY_IDLE)
			for_each_oracle(oracle, model)
				oracle_end(oracle, r, w->cost, record->true_cost, sim->now);
	} else if (w->turn_ns) {
		check_order(sim, r - sim->requests);
		check_turn(sim, w->cost, r);
	} else if (record->state == LEAKY_WAITING) {
		void_forecasts(model);
	}
	if (w->result == -ETIMEDOUT)
		check(sim, sim->now >= leaky_deadline(w), "no timeout is early");

	model->waiting += (w->state == LEAKY_WAITING) - (record->state == LEAKY_WAITING);
	model->active += is_active(w->state) - is_active(record->state);
	record->state = w->state;
}

/* Nobody waits, or will wait, for even a nanosecond that no limit asks for. */
static void check_progress(struct sim *sim)
{
	const struct leaky_waiter *head = sim->line.queue.head;
	const struct model *model = sim->context;
	u64 due = leaky_line_due(&sim->line);
	const struct oracle *oracle;

	check(sim, sim->line.queue.depth == model->waiting && sim->line.active == model->active,
	      "the line counts as the model does");
	if (!model->waiting || model->active >= max_active(sim))
		return;

	check(sim, due > sim->now || !sim->line.gate, "a gate gives a turn that is due");
	if (due <= max(sim->now, model->held_until))
		return;

	for_each_oracle(oracle, model)
		if (!oracle_allows(oracle, head->cost, min(due, sim->now + NSEC_PER_SEC) - 1))
			return;
	check(sim, false, "no request waits when every limit allows it");
}

/* Each position has its own range of windows, so a changed limit is matched by order. */
static struct leaky_limit random_limit(struct sim *sim, u32 kind, u32 flags, unsigned int position)
{
	u32 window = (position + 1) * 100 + sim_random(sim, 100);
	struct leaky_limit limit = { .kind = kind, .amount = 1, .window_ns = window / 8 };

	if (kind == LEAKY_GAP)
		return limit;

	limit.flags = flags;
	limit.amount = 1 + sim_random(sim, kind == LEAKY_RATE ? 30 : 200);
	limit.window_ns = kind == LEAKY_RATE ? window : 8 * window;
	if (kind == LEAKY_RATE)
		limit.burst = 1 + sim_random(sim, 2) * sim_random(sim, 6);
	return limit;
}

static void submit(struct sim *sim, struct sim_terms terms)
{
	struct model *model = sim->context;
	struct record *record = &model->records[sim->count];
	struct leaky_load ahead = leaky_queue_ahead(&sim->line.queue, terms.priority, terms.since);
	u32 capacity = model->settings.capacity, per_client = model->settings.per_client ?: U32_MAX;
	bool full = model->waiting >= capacity || terms.client->load.count >= per_client;
	struct sim_request *r;

	record->returned = terms.since;
	record->since = terms.since ?: sim->now;
	record->true_cost = terms.cost;
	if (terms.cost <= sim->line.pace->max_cost)
		record->forecast = leaky_line_forecast(&sim->line, ahead, terms.cost, sim->now).turn;

	r = sim_ask(sim, 1, terms);
	check(sim, r->w.result != -EBUSY || full, "no false EBUSY");
	check(sim, r->w.state != LEAKY_WAITING || !full || !sim->line.gate, "no place too many");
}

static void arrive(struct sim *sim)
{
	struct model *model = sim->context;
	struct sim_terms terms = {
		.cost = 1 + sim_random(sim, 2) * sim_random(sim, 8),
		.timeout = sim_random(sim, 2) * sim_random(sim, 400),
		.work = sim_random(sim, 2) * sim_random(sim, 60),
		.flags = sim_random(sim, 4) ? 0 : sim_random(sim, 4),
		.priority = model->rates_only ? 0 : sim_random(sim, LEAKY_PRIORITIES),
		.client = &model->clients[sim_random(sim, 2)],
	};

	if (sim->line.gate && !model->rates_only &&
	    (max_active(sim) != U32_MAX || sim_random(sim, 2)))
		terms.flags |= LEAKY_LEASE;

	if (!terms.flags && leaky_line_pass(&sim->line, terms.cost, sim->now)) {
		check(sim, !model->waiting, "the fast path overtakes nobody");
		check_turn(sim, terms.cost, NULL);
	} else {
		submit(sim, terms);
	}
}

/* Some request in @state, or NULL. */
static struct sim_request *pick(struct sim *sim, enum leaky_state state)
{
	struct model *model = sim->context;
	struct sim_request *choice = NULL;
	unsigned int i, seen = 0;

	while (model->oldest < sim->count && sim->requests[model->oldest].ended)
		model->oldest++;
	for (i = model->oldest; i < sim->count; i++)
		if (model->records[i].state == state && !sim_random(sim, ++seen))
			choice = &sim->requests[i];
	return choice;
}

/* Cancels a waiter, or interrupts it and has it return. */
static void leave(struct sim *sim)
{
	struct sim_request *r = pick(sim, LEAKY_WAITING);

	if (!r)
		return;

	sim_withdraw(sim, r, sim_random(sim, 2) ? -EINTR : -ECANCELED);
	if (r->w.result == -EINTR)
		submit(sim, (struct sim_terms){
			.flags = r->w.flags, .cost = r->w.cost, .priority = r->w.priority,
			.since = leaky_since(&r->w), .client = r->w.client });
}

static void finish(struct sim *sim)
{
	struct sim_request *r = pick(sim, LEAKY_LEASED);
	struct model *model = sim->context;
	u32 *cost;

	if (!r)
		return;

	cost = &model->records[r - sim->requests].true_cost;
	if (sim_random(sim, 2))
		*cost = sim_random(sim, 10);
	check(sim, !sim_finish(sim, r, *cost), "a lease can be finished");
}

static void change(struct sim *sim)
{
	struct model *model = sim->context;
	unsigned int i = sim_random(sim, model->limits);
	struct leaky_limit *limit = &model->settings.limits[i];

	if (sim_random(sim, 2)) {
		*limit = random_limit(sim, limit->kind, limit->flags, i);
		oracle_change(&model->oracles[i], limit, model->slack, sim->now);
	} else {
		model->settings.capacity = 1 + sim_random(sim, 20);
		model->settings.per_client = sim_random(sim, 2) * sim_random(sim, 10);
		if (sim->line.gate)
			model->settings.max_active = sim_random(sim, 2) * sim_random(sim, 5);
	}
	void_forecasts(model);
	check(sim, !sim_change(sim, model->settings), "valid settings are accepted");
}

static void control(struct sim *sim)
{
	struct model *model = sim->context;
	u64 duration = sim_random(sim, 300);
	unsigned int what = sim_random(sim, 8);
	struct oracle *oracle;

	if (what < 5) {
		leaky_line_hold(&sim->line, duration, sim->now);
		model->held_until = max(model->held_until, sim->now + duration);
		return;
	}

	model->held_until = 0;
	void_forecasts(model);
	if (what < 7) {
		leaky_line_resume(&sim->line, sim->now);
		return;
	}

	leaky_line_reset(&sim->line, sim->now);
	for_each_oracle(oracle, model)
		oracle_reset(oracle);
}

static void random_event(struct sim *sim)
{
	const struct model *model = sim->context;
	unsigned int what = sim_random(sim, model->rates_only ? 60 : 100);

	if (what < 50)
		arrive(sim);
	else if (what < 60)
		leave(sim);
	else if (what < 94)
		finish(sim);
	else if (what < 97)
		change(sim);
	else
		control(sim);
}

static void choose_settings(struct sim *sim, struct model *model)
{
	struct leaky_settings *s = &model->settings;
	unsigned int i, kind = LEAKY_RATE;

	*s = sim->line.settings;
	s->capacity = 1 + sim_random(sim, 20);
	s->slack_ns = sim_random(sim, 2) * sim_random(sim, 50);
	do {
		if (!model->rates_only && !sim_random(sim, 3))
			kind += sim_random(sim, 8) || kind == LEAKY_QUOTA ? 1 : 2;
		i = model->limits++;
		s->limits[i] = random_limit(sim, kind, !sim_random(sim, 3), i);
		oracle_init(&model->oracles[i], &s->limits[i]);
	} while (model->limits < LEAKY_LIMITS_MAX && kind != LEAKY_GAP && sim_random(sim, 3));
	KUNIT_ASSERT_EQ(sim->test, sim_change(sim, *s), 0);
}

/* Returns the number of turns. */
static u64 run_history(struct kunit *test, struct model *model)
{
	struct leaky_settings first = { .limits = { RATE(1, 1) } };
	struct sim *sim = sim_open(test, first, model->seed % 4, EVENTS);
	unsigned int i, pause;

	prandom_seed_state(&sim->random, model->seed * 0x9e3779b97f4a7c15ULL);
	choose_settings(sim, model);
	sim->context = model;
	sim->moved = moved;
	sim->jitter = sim_random(sim, 2) * sim_random(sim, 60);

	/* Slack repays only lateness and rounding. A worker's lateness can add up. */
	model->slack = model->settings.slack_ns;
	if (sim->line.gate || !sim->jitter)
		model->slack = min_t(u64, model->slack, sim->jitter + 1);

	pause = 2 + sim_random(sim, 40);
	for (i = 0; i < EVENTS; i++) {
		sim_run(sim, sim->now + sim_random(sim, sim_random(sim, 50) ? pause : 3000));
		sim_settle(sim);
		check_progress(sim);
		random_event(sim);
		sim_settle(sim);
		check_progress(sim);
	}
	sim_expect_balance(sim);
	return sim->line.counters.turns;
}

static void run_histories(struct kunit *test, bool rates_only)
{
	struct model *model = kunit_kmalloc(test, sizeof(*model), GFP_KERNEL);
	unsigned int i;
	u64 turns = 0;

	KUNIT_ASSERT_NOT_NULL(test, model);
	for (i = 0; i < histories; i++) {
		memset(model, 0, offsetof(struct model, oracles));
		model->seed = seed + i;
		model->rates_only = rates_only;
		turns += run_history(test, model);
		sim_exit(test);
		cond_resched();
	}

	kunit_info(test, "%llu turns in %u histories\n", turns, histories);
	KUNIT_EXPECT_GT(test, turns, 20ULL * histories);
}

static void rates_keep_their_promise(struct kunit *test)
{
	run_histories(test, true);
}

static void all_features_together_keep_theirs(struct kunit *test)
{
	run_histories(test, false);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(rates_keep_their_promise),
	KUNIT_CASE(all_features_together_keep_theirs),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_property",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
