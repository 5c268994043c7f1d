// SPDX-License-Identifier: GPL-2.0
/* When turns come, to the nanosecond. */
#include "sim.h"

#define LATE	(50 * NSEC_PER_USEC)

static void idle_time_is_not_saved_up(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(1000));
	struct sim_request *r = sim->requests;

	sim_run(sim, AT(999));
	ASK(sim, 1);
	sim_run(sim, AT(1001));
	ASK(sim, 1);
	sim_run(sim, AT(20000));
	ASK(sim, 25);
	sim_run(sim, AT(90000));
	EXPECT_TURNS(sim, r, 999, 1999, 20000, 21000, 22000);
	EXPECT_TURNS(sim, r + 26, 44000);
}

/* 1,001 requests at a period of 10 ms, with every timer late. */
static struct sim_request *run_late(struct kunit *test, u64 slack)
{
	struct leaky_settings settings = { PERIOD(10), .mask = LEAKY_SET_SLACK, .slack_ns = slack };
	struct sim *sim = sim_open(test, settings, true, 1001);

	sim->late = LATE;
	ASK(sim, 1001);
	sim_run(sim, AT(20000));
	return sim->requests;
}

static void late_timers_do_not_add_up(struct kunit *test)
{
	struct sim_request *r = run_late(test, LEAKY_SLACK_AUTO);

	KUNIT_EXPECT_EQ(test, r[1000].w.turn_ns, AT(10000) + LATE);
}

static void no_slack_means_no_short_gap(struct kunit *test)
{
	struct sim_request *r = run_late(test, 0);
	unsigned int i;

	for (i = 0; i < 1000; i++)
		KUNIT_ASSERT_EQ(test, r[i + 1].ended - r[i].ended, MS(10) + LATE);
}

static void a_stalled_timer_is_made_up_only_by_the_slack(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(100));
	struct sim_request *r;

	sim->late = MS(1000);
	r = ASK(sim, 4);
	sim->late = 0;
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 1100, 1199, 1299);
}

static void a_slow_handler_leaves_no_clump(struct kunit *test)
{
	struct sim *sim = SERVER(test, PERIOD(100));
	struct sim_request *r = ASK(sim, 20);

	r[2].work = MS(1100);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 100, 200, 1300, 1400, 1500);
}

static void a_burst_comes_back_with_rest(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { RATE(1, MS(100), .burst = 3) });
	struct sim_request *r = ASK(sim, 5);

	sim_run(sim, AT(10200));
	ASK(sim, 5);
	sim_run(sim, AT(20000));
	EXPECT_TURNS(sim, r, 0, 0, 0, 100, 200, 10200, 10200, 10200, 10300, 10400);
}

static void a_cost_must_fit_the_burst(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { RATE(50, MS(1000), .burst = 1000) });
	struct sim_request *r = ASK(sim, 3, .cost = 502);

	KUNIT_EXPECT_FALSE(test, leaky_line_pass(&sim->line, 502, sim->now));
	KUNIT_EXPECT_EQ(test, ASK(sim, 1, .cost = 502, .flags = LEAKY_TRY)->w.retry_ns, MS(20160));
	sim_run(sim, AT(90000));
	EXPECT_TURNS(sim, r, 0, 80, 10120);
}

static void a_cost_above_the_burst_waits_until_nothing_is_owed(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { RATE(50, MS(1000), .burst = 1000) });
	struct sim_request *r = ASK(sim, 1);

	ASK(sim, 1, .cost = 5000);
	ASK(sim, 1);
	sim_run(sim, AT(90000));
	EXPECT_TURNS(sim, r, 0, 20, 80040);
}

static void trying_on_the_beat_always_passes(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(100));
	struct sim_request *r;
	unsigned int ms;

	/* By turns through the fast path and the whole one. */
	for (ms = 0; ms < 1000; ms += 200) {
		sim_run(sim, AT(ms));
		KUNIT_EXPECT_TRUE(test, leaky_line_pass(&sim->line, 1, sim->now));
		sim_run(sim, AT(ms + 100));
		KUNIT_EXPECT_FALSE(test, leaky_line_pass(&sim->line, 1, sim->now - 1));
		EXPECT_TURNS(sim, ASK(sim, 1, .flags = LEAKY_TRY), ms + 100);
	}

	sim_run(sim, AT(999));
	r = ASK(sim, 1, .flags = LEAKY_TRY);
	EXPECT_END(sim, r, 1, -EAGAIN, 999);
	KUNIT_EXPECT_EQ(test, r->w.retry_ns, MS(1));
}

/* The turns in ten seconds of backlog, the end excluded. The next must be exactly at the end. */
static u64 turns_in_ten_seconds(struct kunit *test, u64 amount, u32 cost)
{
	struct sim *sim = GATE(test, .limits = { RATE(amount, NSEC_PER_SEC) });
	struct sim_request *r = sim->requests;

	do {
		sim_submit(sim, r, (struct sim_terms){ .cost = cost });
		if (!r->ended)
			sim_run(sim, sim->fires);
	} while (r->ended < AT(10000));

	KUNIT_EXPECT_EQ(test, r->ended, AT(10000));
	return sim->line.limiter.turns - 1;
}

static void awkward_rates_are_exact(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, turns_in_ten_seconds(test, 160, 1), 1600);
	KUNIT_EXPECT_EQ(test, turns_in_ten_seconds(test, 170, 1), 1700);
	KUNIT_EXPECT_EQ(test, turns_in_ten_seconds(test, 300000000, 300000), 10000);
}

static void bad_settings_change_nothing(struct kunit *test)
{
	static const struct leaky_settings bad[] = {
		{ .limits = { RATE(0, 1) } },
		{ .limits = { RATE(1, 0) } },
		{ .limits = { QUOTA(LEAKY_AMOUNT_MAX + 1, 1) } },
		{ .limits = { QUOTA(1, LEAKY_WINDOW_MAX + 1) } },
		{ .limits = { RATE(1, LEAKY_WINDOW_MAX, .burst = 2) } },
		{ .limits = { RATE(1, LEAKY_WINDOW_MAX, .burst = 585) } },
		{ .limits = { RATE(1, 2, .burst = BIT_ULL(63)) } },
		{ .limits = { QUOTA(1, 1, .burst = 1) } },
		{ .limits = { GAP(1), GAP(2) } },
		{ .limits = { QUOTA(1, 1), QUOTA(1, 2), QUOTA(1, 3), QUOTA(1, 4) } },
		{ .mask = LEAKY_SET_RATES },
		{ .mask = LEAKY_SET_CAPACITY },
		{ .capacity = LEAKY_CAPACITY_MAX + 1 },
	};
	struct sim *sim = GATE(test, PERIOD(100));
	const struct leaky_settings before = sim->line.config.settings;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(bad); i++)
		KUNIT_EXPECT_EQ_MSG(test, sim_change(sim, bad[i]), -EINVAL, "settings %u", i);
	KUNIT_EXPECT_EQ(test, memcmp(&before, &sim->line.config.settings, sizeof(before)), 0);
}

static void nothing_stalls_a_bucket_past_max_stall(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(100), .max_stall_ns = MS(1000));
	struct sim_request *r;

	EXPECT_END(sim, ASK(sim, 1, .cost = 11), 1, -ERANGE, 0);
	r = ASK(sim, 1, .cost = 10, .flags = LEAKY_LEASE);
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r, 11), -ERANGE);

	/* What was owed for the ten would now take five seconds. */
	KUNIT_EXPECT_EQ(test, CHANGE(sim, PERIOD(500)), 0);
	ASK(sim, 1);
	sim_run(sim, AT(9000));
	KUNIT_EXPECT_EQ(test, leaky_line_hold(&sim->line, NULL, MS(1000) + 1, sim->now), -ERANGE);
	ASK(sim, 1);
	sim_run(sim, AT(90000));
	EXPECT_TURNS(sim, r, 0, 1000, 10000);
}

static void true_costs_do_not_add_up_past_max_stall(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { RATE(1, MS(100), .burst = 2) },
			       .max_stall_ns = MS(1000));
	struct sim_request *r = ASK(sim, 2, .flags = LEAKY_LEASE);

	KUNIT_EXPECT_EQ(test, sim_finish(sim, r, 8), 0);
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r + 1, 4), -ERANGE);
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r + 1, 3), 0);

	sim = GATE(test, .limits = { QUOTA(10, MS(1001)) }, .max_stall_ns = MS(1000));
	r = ASK(sim, 1, .flags = LEAKY_LEASE);
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r, 11), -ERANGE);
	KUNIT_EXPECT_EQ(test, CHANGE(sim, .max_stall_ns = MS(1001)), 0);
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r, U32_MAX), 0);
}

static void a_change_applies_to_those_waiting(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(60000));
	struct sim_request *r = ASK(sim, 5);

	sim_run(sim, AT(1000));
	CHANGE(sim, PERIOD(100));
	sim_run(sim, AT(1250));
	CHANGE(sim, PERIOD(700));
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 1000, 1100, 1200, 1900);
}

static void limits_are_matched_by_window_before_order(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { QUOTA(9, MS(10)), QUOTA(2, MS(1000)) });
	struct sim_request *r = ASK(sim, 2);

	sim_run(sim, AT(500));
	CHANGE(sim, .limits = { QUOTA(3, MS(1000)), QUOTA(9, MS(20)) });
	ASK(sim, 2);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 0, 500, 1000);
}

static void the_longer_hold_stands(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(100));
	struct sim_request *r = ASK(sim, 5);

	sim_run(sim, AT(50));
	leaky_line_hold(&sim->line, NULL, MS(2000), sim->now);
	sim_run(sim, AT(60));
	leaky_line_hold(&sim->line, NULL, MS(500), sim->now);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 2050, 2150, 2250, 2350);
}

static void a_costly_request_pays_afterwards(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(100));
	struct sim_request *r = ASK(sim, 1);

	sim_run(sim, AT(10));
	ASK(sim, 1, .cost = 10);
	ASK(sim, 2);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 100, 1100, 1200);
}

static void a_quota_slides(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { RATE(10, MS(1000)), QUOTA(25, MS(10000)) });
	struct sim_request *r = ASK(sim, 40);
	unsigned int i;

	sim_run(sim, AT(90000));
	for (i = 0; i < 25; i++)
		EXPECT_TURNS(sim, r + i, 100 * i);
	for (i = 25; i < 40; i++) {
		KUNIT_EXPECT_GE(test, r[i].ended, r[i - 25].ended + MS(10000));
		KUNIT_EXPECT_LE(test, r[i].ended, r[i - 25].ended + MS(10100));
	}
}

static void a_true_cost_corrects_the_quota(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { RATE(100, MS(1000), .flags = LEAKY_LIMIT_REQUESTS),
						 QUOTA(1000, MS(60000)) });
	struct sim_request *r = ASK(sim, 1, .flags = LEAKY_LEASE, .cost = 900);

	ASK(sim, 1, .flags = LEAKY_LEASE, .cost = 500);
	sim_run(sim, AT(2000));
	sim_finish(sim, r, 300);
	sim_run(sim, AT(3000));
	sim_finish(sim, r + 1, 700);
	ASK(sim, 1);
	sim_run(sim, AT(90000));
	EXPECT_TURNS(sim, r, 0, 2000, 60000);
}

static void a_refund_makes_no_room_in_a_later_window(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { QUOTA(10, MS(1000)) });
	struct sim_request *r = ASK(sim, 1, .flags = LEAKY_LEASE, .cost = 10);

	ASK(sim, 2, .cost = 10);
	sim_run(sim, AT(1500));
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r, 0), 0);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 1000, 2000);
}

static void a_gap_counts_from_the_end(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { GAP(MS(50)) });
	struct sim_request *r = ASK(sim, 3, .flags = LEAKY_LEASE);
	unsigned int i;

	EXPECT_END(sim, ASK(sim, 1), 1, -EINVAL, 0);
	for (i = 0; i < 3; i++) {
		sim_run(sim, AT(80 * i + 30));
		KUNIT_EXPECT_EQ(test, sim_finish(sim, r + i, 1), 0);
	}
	EXPECT_TURNS(sim, r, 0, 80, 160);

	sim = SERVER(test, .limits = { GAP(MS(50)) });
	r = ASK(sim, 3, .work = MS(30));
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 80, 160);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(idle_time_is_not_saved_up),
	KUNIT_CASE(late_timers_do_not_add_up),
	KUNIT_CASE(no_slack_means_no_short_gap),
	KUNIT_CASE(a_stalled_timer_is_made_up_only_by_the_slack),
	KUNIT_CASE(a_slow_handler_leaves_no_clump),
	KUNIT_CASE(a_burst_comes_back_with_rest),
	KUNIT_CASE(a_cost_must_fit_the_burst),
	KUNIT_CASE(a_cost_above_the_burst_waits_until_nothing_is_owed),
	KUNIT_CASE(trying_on_the_beat_always_passes),
	KUNIT_CASE(awkward_rates_are_exact),
	KUNIT_CASE(bad_settings_change_nothing),
	KUNIT_CASE(nothing_stalls_a_bucket_past_max_stall),
	KUNIT_CASE(true_costs_do_not_add_up_past_max_stall),
	KUNIT_CASE(a_change_applies_to_those_waiting),
	KUNIT_CASE(limits_are_matched_by_window_before_order),
	KUNIT_CASE(the_longer_hold_stands),
	KUNIT_CASE(a_costly_request_pays_afterwards),
	KUNIT_CASE(a_quota_slides),
	KUNIT_CASE(a_true_cost_corrects_the_quota),
	KUNIT_CASE(a_refund_makes_no_room_in_a_later_window),
	KUNIT_CASE(a_gap_counts_from_the_end),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_pace",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
