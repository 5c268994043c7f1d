// SPDX-License-Identifier: GPL-2.0
/* The credit of a shared line, to the nanosecond. */
#include "sim.h"

#define AMPLE		.limits = { QUOTA(1000, MS(1000000)) }
#define SHARED(test, ...)	OPEN(test, .extras.shared = "api", __VA_ARGS__)

static struct leaky_report report;
static struct leaky_key_report key_report;

static void grant(struct sim *sim, u64 cost, u64 requests, u64 life)
{
	sim_report(sim, &report);
	KUNIT_EXPECT_EQ(sim->test, sim_credit(sim, (struct leaky_credit){
		report.serial, { cost, requests }, life }), 0);
}

/* Answers each key that is needy in the last report, and returns their number. */
static unsigned int fund_needy_keys(struct sim *sim, u64 amount, u64 wait)
{
	const struct leaky_key_credit credit = { {}, report.serial, { amount, amount }, wait };
	static char names[256][8];
	unsigned int i, count = 0;

	while (count < ARRAY_SIZE(names) && !sim_report_key(sim, LEAKY_KEY_NEEDY, "", &key_report))
		strscpy(names[count++], key_report.name, sizeof(*names));
	for (i = 0; i < count; i++)
		KUNIT_EXPECT_EQ(sim->test, sim_key_credit(sim, names[i], credit), 0);
	return count;
}

static bool report_due(struct sim *sim)
{
	return leaky_credit_report_due(&sim->line.credit);
}

static void credit_ends_at_its_last_nanosecond(struct kunit *test)
{
	struct sim *sim = SHARED(test, .settings = { AMPLE });

	grant(sim, 9, 9, MS(400));
	sim_run(sim, AT(400) - 1);
	KUNIT_EXPECT_TRUE(test, leaky_line_pass(&sim->line, 1, sim->now));
	KUNIT_EXPECT_EQ(test, ASK(sim, 1, .flags = LEAKY_TRY)->w.result, 0);
	sim_run(sim, AT(400));
	KUNIT_EXPECT_FALSE(test, leaky_line_pass(&sim->line, 1, sim->now));
	KUNIT_EXPECT_EQ(test, ASK(sim, 1, .flags = LEAKY_TRY)->w.result, -EAGAIN);
}

static void a_late_timer_or_worker_spends_no_expired_credit(struct kunit *test)
{
	const struct leaky_change config = { { PERIOD(100) }, { .shared = "api" } };
	int gate;

	for (gate = 0; gate < 2; gate++) {
		struct sim *sim = sim_open_with(test, config, gate, 2);
		struct sim_request *r;

		sim->late = MS(30);
		grant(sim, 9, 9, MS(gate ? 120 : 20));
		r = ASK(sim, 2);
		sim_run(sim, AT(1000));
		KUNIT_EXPECT_EQ(test, r[gate].w.state, LEAKY_WAITING);
		KUNIT_EXPECT_TRUE(test, report_due(sim));
	}
}

static void a_report_takes_the_turn_of_a_try_that_waits_for_the_worker(struct kunit *test)
{
	const struct leaky_change config = { { AMPLE }, { .shared = "api" } };
	struct sim *sim = sim_open_with(test, config, false, 1);
	struct sim_request *r;

	sim->late = MS(30);
	grant(sim, 9, 9, MS(400));
	r = ASK(sim, 1, .flags = LEAKY_TRY, .cost = 3);
	sim_run(sim, AT(10));
	sim_report(sim, &report);
	EXPECT_END(sim, r, 1, -EAGAIN, 10);
	KUNIT_EXPECT_EQ(test, report.need, 3);
}

static void a_wait_for_credit_leaves_no_clump(struct kunit *test)
{
	struct sim *sim = SHARED(test, .settings = { PERIOD(100), .slack_ns = MS(50) });
	struct sim_request *r = ASK(sim, 3);

	sim_run(sim, AT(1000));
	grant(sim, 9, 9, MS(400));
	sim_run(sim, AT(2000));
	EXPECT_TURNS(sim, r, 1000, 1100, 1200);
}

static void a_key_that_becomes_first_spends_what_the_last_head_could_not(struct kunit *test)
{
	struct sim *sim = SHARED(test, .extras.key_by = LEAKY_KEY_BY_REQUEST,
				 .settings = { AMPLE }, .extras.keys = { PERIOD(100) });
	struct sim_request *r = ASK(sim, 2, .key = "cheap", .priority = LEAKY_PRIORITY_HIGH);

	ASK(sim, 1, .key = "dear", .cost = 5);
	sim_report(sim, &report);
	fund_needy_keys(sim, 9, 0);
	KUNIT_EXPECT_EQ(test, sim_credit(sim, (struct leaky_credit){
		report.serial, { 4, 9 }, MS(400) }), 0);
	sim_run(sim, AT(1000));
	EXPECT_TURNS(sim, r, 0, 100);
	sim_report(sim, &report);
	KUNIT_EXPECT_EQ(test, report.need, 5);
}

static void the_largest_amounts_do_not_wrap(struct kunit *test)
{
	struct sim *sim = SHARED(test, .settings.limits = { QUOTA(LEAKY_AMOUNT_MAX, MS(1000)) });

	grant(sim, U32_MAX - 1, U64_MAX, LEAKY_WINDOW_MAX);
	KUNIT_EXPECT_FALSE(test, leaky_line_pass(&sim->line, U32_MAX, sim->now));
	grant(sim, U64_MAX, U64_MAX, LEAKY_WINDOW_MAX);
	KUNIT_EXPECT_TRUE(test, leaky_line_pass(&sim->line, U32_MAX, sim->now));
	KUNIT_EXPECT_EQ(test, ASK(sim, 1, .flags = LEAKY_TRY, .cost = U32_MAX)->w.result, 0);
	sim_report(sim, &report);
	KUNIT_EXPECT_EQ(test, report.used.cost, 2ULL * U32_MAX);
}

#define SHARED_KEYS(test, ...)	SHARED(test, .extras.key_by = LEAKY_KEY_BY_REQUEST, __VA_ARGS__)

static void a_keys_wait_ends_at_its_last_nanosecond(struct kunit *test)
{
	struct sim *sim = SHARED_KEYS(test, .extras.keys = { AMPLE });

	ASK(sim, 1, .key = "a");
	sim_report(sim, &report);
	fund_needy_keys(sim, 0, MS(300));
	sim_credit(sim, (struct leaky_credit){ report.serial, { 9, 9 }, MS(400) });
	sim_run(sim, AT(300) - 1);
	KUNIT_EXPECT_FALSE(test, report_due(sim));
	sim_run(sim, AT(300));
	KUNIT_EXPECT_TRUE(test, report_due(sim));
}

static void a_report_leaves_the_keys_to_later_steps(struct kunit *test)
{
	struct sim *sim = SHARED_KEYS(test, .extras.keys = { AMPLE });
	struct leaky_waiter *moved;
	unsigned int i, steps = 0;
	char name[8];

	for (i = 0; i < 200; i++) {
		snprintf(name, sizeof(name), "%u", i);
		ASK(sim, 1, .key = name);
	}
	sim_report(sim, &report);
	KUNIT_EXPECT_EQ(test, fund_needy_keys(sim, 9, 0), 200);

	/* Credit may even come before those steps, and no key has a turn on what it had. */
	memset(&report, 0, sizeof(report));
	leaky_line_report(&sim->line, &report, sim->now);
	KUNIT_EXPECT_EQ(test, sim->line.keys->fair.count, 200);
	KUNIT_EXPECT_EQ(test, report.need, 1);
	key_report = (struct leaky_key_report){ LEAKY_KEY_NEEDY };
	KUNIT_EXPECT_EQ(test, leaky_line_report_key(&sim->line, &key_report, sim->now), -EAGAIN);
	KUNIT_EXPECT_EQ(test, leaky_line_give_credit(&sim->line, &(struct leaky_credit){
		report.serial, { 999, 999 }, MS(400) }, sim->now), 0);
	KUNIT_EXPECT_NULL(test, leaky_line_start(&sim->line, sim->now));
	while (leaky_line_step(&sim->line, sim->now, &moved))
		steps++;
	KUNIT_EXPECT_EQ(test, steps, 200);
	KUNIT_EXPECT_EQ(test, sim->line.limiter.turns, 0);
}

static void only_a_shared_key_has_memory_for_credit(struct kunit *test)
{
	struct sim *sim = KEYED(test, .settings = { AMPLE }, .extras.keys = { PERIOD(100) });

	KUNIT_EXPECT_EQ(test, sim->line.keys->rules->usage_size, sizeof(struct leaky_debt));
	KUNIT_EXPECT_NULL(test, leaky_credit_of(sim_key(sim, "a")));
	KUNIT_EXPECT_EQ(test, CHANGE_ALL(sim, .extras.shared = "api"), 0);
	KUNIT_EXPECT_NOT_NULL(test, leaky_credit_of(sim_key(sim, "a")));
	KUNIT_EXPECT_EQ(test, CHANGE_ALL(sim, .extras.mask = LEAKY_EXTRA_SHARED), 0);
	KUNIT_EXPECT_EQ(test, sim->line.keys->rules->usage_size, sizeof(struct leaky_debt));
}

static void a_late_answer_revokes_leases_only_as_it_comes(struct kunit *test)
{
	struct sim *sim = SHARED(test, .settings.limits = { RATE(1, 1), GAP(MS(100)) });
	struct sim_request *r;

	grant(sim, 9, 9, MS(400));
	r = ASK(sim, 2, .flags = LEAKY_LEASE);
	sim_report(sim, &report);
	sim_run(sim, AT(1000));
	sim_credit(sim,
		   (struct leaky_credit){ report.serial, { 9, 9 }, MS(5000), .lease_ns = MS(500) });
	KUNIT_EXPECT_EQ(test, r->w.state, LEAKY_EXPIRED);
	grant(sim, 9, 9, MS(400));
	sim_run(sim, AT(2000));
	EXPECT_TURNS(sim, r, 0, 1100);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(credit_ends_at_its_last_nanosecond),
	KUNIT_CASE(a_late_timer_or_worker_spends_no_expired_credit),
	KUNIT_CASE(a_report_takes_the_turn_of_a_try_that_waits_for_the_worker),
	KUNIT_CASE(a_wait_for_credit_leaves_no_clump),
	KUNIT_CASE(a_key_that_becomes_first_spends_what_the_last_head_could_not),
	KUNIT_CASE(the_largest_amounts_do_not_wrap),
	KUNIT_CASE(a_keys_wait_ends_at_its_last_nanosecond),
	KUNIT_CASE(a_report_leaves_the_keys_to_later_steps),
	KUNIT_CASE(only_a_shared_key_has_memory_for_credit),
	KUNIT_CASE(a_late_answer_revokes_leases_only_as_it_comes),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_credit",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
