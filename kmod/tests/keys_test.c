// SPDX-License-Identifier: GPL-2.0
/* Keys, their fair shares and the reserve, to the nanosecond. */
#include "sim.h"

#define PER_SECOND(n)	.limits = { RATE(n, MS(1000)) }
#define CHANGE_KEY(sim, name, ...) \
	sim_change_key(sim, name, (struct leaky_settings){ __VA_ARGS__ }, 0, NULL)

static bool pass_key(struct sim *sim, const char *key)
{
	struct leaky_key_name name = { key, strlen(key) };

	return leaky_line_pass_key(&sim->line, name, 1, sim->now);
}

static void a_turn_needs_the_key_and_the_bucket(struct kunit *test)
{
	struct sim *sim = KEYED(test, .settings = { PER_SECOND(10) },
				.extras.keys = { PER_SECOND(1) });
	struct sim_request *r = ASK(sim, 3, .key = "A");

	ASK(sim, 1, .key = "B");
	ASK(sim, 1, .key = "C");
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 1000, 2000, 100, 200);

	leaky_line_hold(&sim->line, NULL, MS(5000), sim->now);
	r = ASK(sim, 2, .key = "A");
	sim_run(sim, AT(90000));
	EXPECT_TURNS(sim, r, 14000, 15000);
}

static void a_held_key_holds_nobody_up(struct kunit *test)
{
	struct sim *sim = KEYED(test, .extras.keys = { PER_SECOND(10) });
	struct sim_request *r;

	leaky_line_hold(&sim->line, sim_key(sim, "A"), MS(2000), sim->now);
	r = ASK(sim, 1, .key = "A", .priority = LEAKY_PRIORITY_HIGH);
	ASK(sim, 1, .key = "B", .priority = LEAKY_PRIORITY_LOW);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 2000, 0);
}

static void one_call_does_not_wait_for_a_batch(struct kunit *test)
{
	struct sim *sim = KEYED(test, .settings = { PER_SECOND(10) });
	struct sim_request *r;

	ASK(sim, 60, .key = "A");
	sim_run(sim, AT(1050));
	r = ASK(sim, 1, .key = "B");
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 1200);
}

static void an_idle_key_saves_nothing_up(struct kunit *test)
{
	struct sim *sim = KEYED(test, .settings = { PER_SECOND(10) });
	struct sim_request *a, *b;
	unsigned int i;

	ASK(sim, 2, .key = "B");
	sim_run(sim, AT(3600000));
	a = ASK(sim, 60, .key = "A");
	sim_run(sim, AT(3601050));
	b = ASK(sim, 60, .key = "B");
	sim_run(sim, AT(3700000));
	for (i = 0; i < 49; i++) {
		EXPECT_TURNS(sim, a + 11 + i, 3601100 + 200 * i);
		EXPECT_TURNS(sim, b + i, 3601200 + 200 * i);
	}
}

/* Each key asks again as soon as it has had a turn, and keeps @depth requests in line. */
static void share_by_cost(struct kunit *test, u64 burst, unsigned int depth)
{
	struct sim *sim = KEYED(test, .settings.limits = { RATE(1000, MS(1000), .burst = burst) });
	const struct sim_terms terms[] = { { .key = "A", .cost = 10 }, { .key = "B", .cost = 1 } };
	unsigned int i;
	s64 a, b;

	leaky_line_hold(&sim->line, NULL, 1, sim->now);
	for (i = 0; i < 2 * depth; i++)
		sim_ask(sim, 1, terms[i % 2]);
	while (sim->now < AT(10000)) {
		sim_run(sim, sim->fires);
		for (i = 0; i < 2 * depth; i++)
			if (sim->requests[i].ended)
				sim_submit(sim, &sim->requests[i], terms[i % 2]);
	}

	a = sim_key(sim, "A")->limiter.cost;
	b = sim_key(sim, "B")->limiter.cost;
	KUNIT_EXPECT_GE(test, a + b, 10000);
	KUNIT_EXPECT_LE(test, abs(a - b), 20);
}

static void keys_share_equally_by_cost(struct kunit *test)
{
	share_by_cost(test, 1, 1);
	share_by_cost(test, 15, 20);
}

static void cheap_keys_do_not_starve_a_costly_one(struct kunit *test)
{
	struct sim *sim = KEYED(test, .settings.limits = { QUOTA(10, MS(1000)) });
	struct sim_request *r;
	unsigned int ms;

	ASK(sim, 1, .key = "B");
	r = ASK(sim, 1, .key = "A", .cost = 10);
	for (ms = 200; ms < 3000; ms += 200) {
		sim_run(sim, AT(ms));
		ASK(sim, 1, .key = "B");
	}
	EXPECT_TURNS(sim, r, 1000, 2000);
}

static void an_endless_supply_of_new_keys_starves_no_other(struct kunit *test)
{
	struct sim *sim = KEYED(test, .settings = { PER_SECOND(10) });
	struct sim_request *r = ASK(sim, 3, .key = "old", .cost = 2);
	char name[8];
	unsigned int i;

	for (i = 0; i < 40; i++) {
		snprintf(name, sizeof(name), "%u", i);
		ASK(sim, 1, .key = name);
		sim_run(sim, sim->now + MS(90));
	}
	KUNIT_EXPECT_NE(test, r[2].ended, 0);
}

static void debt_is_never_evicted_to_make_room(struct kunit *test)
{
	struct sim *sim = KEYED(test, .extras.max_keys = 100, .extras.keys = { PERIOD(60000) });
	struct sim_request *r;
	char name[8];
	unsigned int i;

	for (i = 0; i < 100; i++) {
		snprintf(name, sizeof(name), "%u", i);
		EXPECT_TURNS(sim, ASK(sim, 1, .key = name), 0);
	}
	sim_run(sim, AT(1000));
	r = ASK(sim, 1, .key = "new");
	EXPECT_END(sim, r, 1, -EBUSY, 1000);
	KUNIT_EXPECT_EQ(test, r->w.retry_ns, MS(59000));
	KUNIT_EXPECT_EQ(test, r->w.refusal, LEAKY_OUTCOME_KEY_FULL);
	KUNIT_EXPECT_EQ(test, sim->line.keys_full, 1);

	sim_run(sim, AT(2000));
	r = ASK(sim, 1, .key = "0");
	sim_run(sim, AT(60000));
	ASK(sim, 1, .key = "new");
	EXPECT_TURNS(sim, r, 60000, 60000);
}

static void a_debt_of_the_short_path_is_not_evicted_either(struct kunit *test)
{
	struct sim *sim = KEYED(test, .extras.max_keys = 1, .extras.keys = { PERIOD(1000) });

	ASK(sim, 1, .key = "A");
	sim_run(sim, AT(5000));
	KUNIT_EXPECT_TRUE(test, pass_key(sim, "A"));
	KUNIT_EXPECT_EQ(test, ASK(sim, 1, .key = "B")->w.retry_ns, MS(1000));
	leaky_line_reset(&sim->line, sim->now);
	EXPECT_TURNS(sim, ASK(sim, 1, .key = "B"), 5000);
}

static void a_keys_own_settings_replace_only_what_they_name(struct kunit *test)
{
	struct sim *sim = KEYED(test, .settings.limits = { QUOTA(20, MS(1000)) },
				.extras.keys.limits = { QUOTA(100, MS(10000)) });
	struct sim_request *match, *user;

	KUNIT_ASSERT_EQ(test, CHANGE_KEY(sim, "match", .limits = { QUOTA(5, MS(10000)) }), 0);
	match = ASK(sim, 20, .key = "match");
	user = ASK(sim, 10, .key = "user");
	sim_run(sim, AT(5000));
	EXPECT_END(sim, match, 5, 0, 0);
	EXPECT_END(sim, user, 10, 0, 0);

	/* The key keeps its quota, and takes on the rate that all keys now have. */
	KUNIT_ASSERT_EQ(test, CHANGE_ALL(sim, .extras.keys = { PERIOD(100) }), 0);
	sim_run(sim, AT(10400));
	EXPECT_TURNS(sim, match + 5, 10000, 10100, 10200, 10300, 10400);

	KUNIT_ASSERT_EQ(test, sim_change_key(sim, "match", (struct leaky_settings){},
					     LEAKY_KEY_REPLACE, NULL), 0);
	sim_run(sim, AT(90000));
	EXPECT_TURNS(sim, match + 10, 10500, 10600);
}

static void a_change_that_gives_a_key_five_limits_changes_nothing(struct kunit *test)
{
	struct sim *sim = KEYED(test, .extras.keys = { PERIOD(100) });
	struct sim_request *r;

	CHANGE_KEY(sim, "A", .limits = { QUOTA(9, 1), QUOTA(9, 2), QUOTA(9, 3) });
	CHANGE_KEY(sim, "B", .capacity = 1);
	KUNIT_EXPECT_EQ(test, CHANGE_ALL(sim, .extras.keys.limits = { RATE(1, 1), RATE(1, 2) }),
			-EINVAL);
	KUNIT_EXPECT_EQ(test, CHANGE_KEY(sim, "A", .limits = { GAP(1) }), -EINVAL);
	r = ASK(sim, 3, .key = "B");
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 100);
	EXPECT_END(sim, r + 2, 1, -EBUSY, 0);
	KUNIT_EXPECT_EQ(test, r[2].w.retry_ns, MS(100));
}

/* A change is committed, and callers come before it has been swept. */
static void a_key_follows_a_change_when_it_is_next_used(struct kunit *test)
{
	struct sim *sim = KEYED(test, .extras.keys = { PERIOD(100) });
	static const struct leaky_change change = {
		.extras.keys = { LEAKY_SET_RATES, PERIOD(1000) },
	};
	struct leaky_ready_change ready;
	struct sim_request *r;

	KUNIT_ASSERT_EQ(test, leaky_change_prepare(&ready, &sim->line, &change, NO_CALENDARS), 0);
	ASK(sim, 1, .key = "A");
	ASK(sim, 1, .key = "B");
	KUNIT_EXPECT_FALSE(test, leaky_change_commit(&ready, &sim->line, sim->now));
	KUNIT_ASSERT_EQ(test, leaky_change_add_blanks(&ready, &sim->line), 0);
	KUNIT_ASSERT_TRUE(test, leaky_change_commit(&ready, &sim->line, sim->now));

	sim_run(sim, AT(500));
	KUNIT_EXPECT_FALSE(test, pass_key(sim, "A"));
	r = ASK(sim, 1, .key = "A");
	KUNIT_EXPECT_TRUE(test, leaky_change_sweep(&ready, &sim->line, sim->now));
	KUNIT_EXPECT_FALSE(test, leaky_change_sweep(&ready, &sim->line, sim->now));
	leaky_change_free(&ready, &sim->line);
	ASK(sim, 1, .key = "B");
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 1000, 1000);
}

static void true_costs_go_to_the_key_and_the_bucket(struct kunit *test)
{
	struct sim *sim = KEYED(test, .settings.limits = { QUOTA(100, MS(1000)) },
				.extras.keys.limits = { QUOTA(10, MS(2000)) });
	struct sim_request *r = ASK(sim, 2, .key = "A", .cost = 10, .flags = LEAKY_LEASE);

	sim_run(sim, AT(100));
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r, 0), 0);
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r + 1, 95), 0);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 95);
	ASK(sim, 1, .key = "A");
	ASK(sim, 1, .key = "B", .cost = 10);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 100, 2100, 1100);
}

static void the_reserve_is_for_high_priority(struct kunit *test)
{
	struct sim *sim = OPEN(test, .settings.limits = { QUOTA(100, MS(60000)) },
			       .settings.capacity = 10, .extras.reserve = 20);
	struct sim_request *r = ASK(sim, 200, .priority = LEAKY_PRIORITY_LOW);

	EXPECT_END(sim, r, 80, 0, 0);
	KUNIT_EXPECT_EQ(test, sim->line.queue.depth, 8);
	EXPECT_END(sim, r + 88, 112, -EBUSY, 0);
	EXPECT_END(sim, ASK(sim, 1, .cost = 81), 1, -ERANGE, 0);
	sim_run(sim, AT(1000));
	EXPECT_TURNS(sim, ASK(sim, 1, .priority = LEAKY_PRIORITY_HIGH, .cost = 20), 1000);
	sim_run(sim, AT(90000));
	EXPECT_END(sim, r + 80, 8, 0, 60000);
}

static void the_reserve_covers_bursts(struct kunit *test)
{
	struct sim *sim = OPEN(test, .settings.limits = { RATE(1, MS(100), .burst = 4) },
			       .extras.reserve = 50);
	struct sim_request *r = ASK(sim, 3);

	ASK(sim, 2, .priority = LEAKY_PRIORITY_HIGH);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 0, 300, 0, 0);
}

static void the_reserve_covers_leases(struct kunit *test)
{
	struct sim *sim = OPEN(test, .settings.max_active = 3, .extras.reserve = 10);

	ASK(sim, 3, .flags = LEAKY_LEASE);
	KUNIT_EXPECT_EQ(test, sim->line.limiter.active, 2);
	ASK(sim, 2, .flags = LEAKY_LEASE, .priority = LEAKY_PRIORITY_HIGH);
	KUNIT_EXPECT_EQ(test, sim->line.limiter.active, 3);

	KUNIT_EXPECT_EQ(test, CHANGE(sim, .max_active = 1), -EINVAL);
	KUNIT_EXPECT_EQ(test, CHANGE(sim, .capacity = 1), -EINVAL);
	KUNIT_EXPECT_EQ(test, CHANGE(sim, .limits = { QUOTA(1, 1) }), -EINVAL);
	KUNIT_EXPECT_EQ(test, CHANGE_ALL(sim, .extras.reserve = 100), -EINVAL);
	KUNIT_EXPECT_EQ(test, CHANGE(sim, PERIOD(1)), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_turn_needs_the_key_and_the_bucket),
	KUNIT_CASE(a_held_key_holds_nobody_up),
	KUNIT_CASE(one_call_does_not_wait_for_a_batch),
	KUNIT_CASE(an_idle_key_saves_nothing_up),
	KUNIT_CASE(keys_share_equally_by_cost),
	KUNIT_CASE(cheap_keys_do_not_starve_a_costly_one),
	KUNIT_CASE(an_endless_supply_of_new_keys_starves_no_other),
	KUNIT_CASE(debt_is_never_evicted_to_make_room),
	KUNIT_CASE(a_debt_of_the_short_path_is_not_evicted_either),
	KUNIT_CASE(a_keys_own_settings_replace_only_what_they_name),
	KUNIT_CASE(a_change_that_gives_a_key_five_limits_changes_nothing),
	KUNIT_CASE(a_key_follows_a_change_when_it_is_next_used),
	KUNIT_CASE(true_costs_go_to_the_key_and_the_bucket),
	KUNIT_CASE(the_reserve_is_for_high_priority),
	KUNIT_CASE(the_reserve_covers_bursts),
	KUNIT_CASE(the_reserve_covers_leases),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_keys",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
