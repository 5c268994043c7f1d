// SPDX-License-Identifier: GPL-2.0
/* The credit of a shared line, to the nanosecond. */
#include "sim.h"

#define AMPLE		.limits = { QUOTA(1000, MS(1000000)) }
#define SHARED(test, ...)	OPEN(test, .extras.shared = "api", __VA_ARGS__)

static struct leaky_report report;

static void grant(struct sim *sim, u64 cost, u64 requests, u64 life)
{
	sim_report(sim, &report);
	KUNIT_EXPECT_EQ(sim->test, sim_credit(sim, (struct leaky_credit){
		report.serial, { cost, requests }, life }), 0);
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
	struct sim_request *r;

	grant(sim, 4, 9, MS(400));
	r = ASK(sim, 2, .key = "cheap", .priority = LEAKY_PRIORITY_HIGH);
	ASK(sim, 1, .key = "dear", .cost = 5);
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

static struct kunit_case cases[] = {
	KUNIT_CASE(credit_ends_at_its_last_nanosecond),
	KUNIT_CASE(a_late_timer_or_worker_spends_no_expired_credit),
	KUNIT_CASE(a_report_takes_the_turn_of_a_try_that_waits_for_the_worker),
	KUNIT_CASE(a_wait_for_credit_leaves_no_clump),
	KUNIT_CASE(a_key_that_becomes_first_spends_what_the_last_head_could_not),
	KUNIT_CASE(the_largest_amounts_do_not_wrap),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_credit",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
