// SPDX-License-Identifier: GPL-2.0
/* Leases that end by themselves, calendars, closed buckets and saved usage, to the nanosecond. */
#include "sim.h"

#define DAY		SECONDS(86400)
/* In Unix time. */
#define MIDNIGHT	(20000 * DAY)
#define DAILY(n)	.limits = { QUOTA(n, DAY) }

static void expect_turn_at(struct sim *sim, const struct sim_request *r, u64 after_start)
{
	KUNIT_EXPECT_EQ(sim->test, r->w.turn_ns, SIM_START + after_start);
}

static void a_lease_that_lasts_too_long_is_revoked(struct kunit *test)
{
	struct sim *sim = OPEN(test, .settings = { .max_active = 1, DAILY(100) },
			       .extras.max_lease_ns = MS(2000));
	struct sim_request *r = ASK(sim, 3, .flags = LEAKY_LEASE, .cost = 10);

	sim_run(sim, AT(3999));
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r + 1, 10), 0);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 2000, 3999);
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r, 15), -ECANCELED);
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r, 15), -ENOENT);
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r + 2, 0), -ECANCELED);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 35);
	KUNIT_EXPECT_EQ(test, sim->line.expired, 2);
	KUNIT_EXPECT_EQ(test, sim->line.counters.revoked, 2);
}

static void an_overdue_lease_is_revoked_even_if_its_step_is_still_to_come(struct kunit *test)
{
	struct sim *sim = OPEN(test, .settings = { DAILY(100) }, .extras.max_lease_ns = MS(2000));
	struct sim_request *r = ASK(sim, 2, .flags = LEAKY_LEASE, .cost = 10);
	const struct leaky_finish free = { .flags = LEAKY_FINISH_COST };

	sim->now = AT(2000);
	KUNIT_EXPECT_EQ(test, leaky_line_finish(&sim->line, &r[1].w, &free, sim->now), -ECANCELED);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 20);
	KUNIT_EXPECT_EQ(test, sim->line.expired, 1);
}

static void overdue_leases_that_end_out_of_order_shorten_no_gap(struct kunit *test)
{
	struct sim *sim = OPEN(test, .settings = { DAILY(100) }, .extras.max_lease_ns = MS(2000));
	struct sim_request *r = ASK(sim, 1, .flags = LEAKY_LEASE);

	sim_run(sim, AT(1000));
	ASK(sim, 1, .flags = LEAKY_LEASE);
	KUNIT_EXPECT_EQ(test, CHANGE(sim, .limits = { GAP(MS(5000)) }), 0);
	sim->now = AT(2500);
	KUNIT_EXPECT_EQ(test, leaky_line_finish(&sim->line, &r[1].w, &(struct leaky_finish){},
						sim->now), 0);
	ASK(sim, 1, .flags = LEAKY_LEASE);
	sim_run(sim, AT(8000));
	EXPECT_TURNS(sim, r + 2, 7500);
}

static void a_revoked_lease_keeps_its_key(struct kunit *test)
{
	struct sim *sim = KEYED(test, .extras.max_keys = 1, .extras.max_lease_ns = MS(100),
				.extras.keys = { PERIOD(100) });
	struct sim_request *r = ASK(sim, 1, .key = "A", .flags = LEAKY_LEASE);

	sim_run(sim, AT(1000));
	KUNIT_EXPECT_EQ(test, ASK(sim, 1, .key = "B")->w.result, -EBUSY);
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r, 6), -ECANCELED);
	KUNIT_EXPECT_EQ(test, ASK(sim, 1, .key = "B")->w.retry_ns, MS(500));
}

static void a_new_lease_limit_applies_to_leases_that_are_out(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { GAP(MS(50)) });
	struct sim_request *r = ASK(sim, 2, .flags = LEAKY_LEASE);

	sim_run(sim, AT(5000));
	KUNIT_EXPECT_EQ(test, CHANGE_ALL(sim, .extras.max_lease_ns = MS(1000)), 0);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 5050);
}

/* Gives the daily quota a calendar of @days midnights, while the wall clock says @unix_time. */
static void set_clock(struct sim *sim, u64 unix_time, u32 days)
{
	struct leaky_calendar_set *set = sim_calendars(sim, unix_time);
	struct leaky_calendar_sets sets = {};

	*(sim->line.keys ? &sets.keys : &sets.bucket) = set;
	sim_add_calendar(set, &(struct leaky_limit)QUOTA(1, DAY), MIDNIGHT - DAY, days + 1);
	KUNIT_EXPECT_EQ(sim->test, sim_change_with(sim, (struct leaky_change){}, sets), 0);
	leaky_calendars_put(set);
}

static void a_calendar_brings_all_room_back_at_its_moments(struct kunit *test)
{
	struct sim *sim = GATE(test, DAILY(3));
	struct sim_request *r;

	set_clock(sim, MIDNIGHT - SECONDS(10), 2);
	r = ASK(sim, 7);
	KUNIT_EXPECT_EQ(test, ASK(sim, 1, .flags = LEAKY_TRY)->w.retry_ns, SECONDS(10) + DAY);
	sim_run(sim, SIM_START + 2 * DAY);
	EXPECT_TURNS(sim, r, 0, 0, 0, 10000, 10000, 10000);
	expect_turn_at(sim, r + 6, SECONDS(10) + DAY);

	/* Past the last moment nothing comes back, until there are more. */
	r = ASK(sim, 3);
	sim_run(sim, SIM_START + 9 * DAY);
	KUNIT_EXPECT_EQ(test, r[2].w.state, LEAKY_WAITING);
	set_clock(sim, MIDNIGHT - SECONDS(10) + 9 * DAY, 99);
	expect_turn_at(sim, r + 2, 9 * DAY);
}

static void a_clock_that_is_set_back_resets_nothing_twice(struct kunit *test)
{
	int used_before;

	for (used_before = 0; used_before < 2; used_before++) {
		struct sim *sim = GATE(test, DAILY(3));
		struct sim_request *r;

		set_clock(sim, MIDNIGHT + SECONDS(600), 99);
		ASK(sim, 3 * used_before);
		set_clock(sim, MIDNIGHT - SECONDS(600), 99);
		ASK(sim, 3 * !used_before);
		r = ASK(sim, 1);
		sim_run(sim, SIM_START + 2 * DAY);
		expect_turn_at(sim, r, SECONDS(600) + DAY);
	}
}

static void a_clock_that_is_set_back_resets_no_key_twice(struct kunit *test)
{
	struct sim *sim = KEYED(test, .extras.keys = { DAILY(3) });
	struct sim_request *r;

	set_clock(sim, MIDNIGHT + SECONDS(600), 99);
	ASK(sim, 1, .key = "old");
	leaky_line_reset(&sim->line, sim->now);
	set_clock(sim, MIDNIGHT - SECONDS(600), 99);
	r = ASK(sim, 4, .key = "old");
	ASK(sim, 4, .key = "new");
	sim_run(sim, SIM_START + 2 * DAY);
	expect_turn_at(sim, r + 3, SECONDS(600) + DAY);
	expect_turn_at(sim, r + 7, SECONDS(600) + DAY);
}

static void a_wrong_clock_is_forgotten_with_its_calendar(struct kunit *test)
{
	struct sim *sim = KEYED(test, .extras.keys = { DAILY(3) });
	struct leaky_calendar_sets none = { .keys = sim_calendars(sim, MIDNIGHT) };
	struct sim_request *r;

	set_clock(sim, MIDNIGHT + 50 * DAY, 99);
	KUNIT_EXPECT_EQ(test, sim_change_with(sim, (struct leaky_change){}, none), 0);
	leaky_calendars_put(none.keys);
	set_clock(sim, MIDNIGHT - SECONDS(600), 99);
	r = ASK(sim, 4, .key = "A");
	sim_run(sim, SIM_START + DAY);
	expect_turn_at(sim, r + 3, SECONDS(600));
}

/* It may have been wrong until now, and then the use was really after that midnight. */
static void a_clock_that_is_set_forward_frees_only_what_came_before_a_moment(struct kunit *test)
{
	struct sim *sim = GATE(test, DAILY(3));
	struct sim_request *r;

	set_clock(sim, MIDNIGHT - SECONDS(7200), 99);
	r = ASK(sim, 7);
	sim_run(sim, AT(60000));
	set_clock(sim, MIDNIGHT + SECONDS(30), 99);
	set_clock(sim, MIDNIGHT + DAY + SECONDS(600), 99);
	sim_run(sim, SIM_START + 2 * DAY);
	EXPECT_TURNS(sim, r + 3, 60000, 60000, 60000);
	expect_turn_at(sim, r + 6, SECONDS(60) + DAY - SECONDS(600));
}

static void a_calendar_stays_with_its_quota(struct kunit *test)
{
	struct sim *sim = GATE(test, DAILY(3));
	struct sim_request *r = ASK(sim, 5);

	set_clock(sim, MIDNIGHT - SECONDS(10), 99);
	KUNIT_EXPECT_EQ(test, CHANGE(sim, .limits = { QUOTA(3, DAY - 1) }), -EINVAL);
	KUNIT_EXPECT_EQ(test, CHANGE(sim, .mask = LEAKY_SET_QUOTAS, PERIOD(1)), -EINVAL);
	KUNIT_EXPECT_EQ(test, CHANGE(sim, .limits = { QUOTA(99, 1), QUOTA(4, DAY) }), 0);
	sim_run(sim, AT(90000));
	EXPECT_TURNS(sim, r, 0, 0, 0, 0, 10000);
}

static void a_closed_bucket_gives_no_turn(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(100));
	struct sim_request *r;

	leaky_line_set_closed(&sim->line, true, sim->now);
	KUNIT_EXPECT_FALSE(test, leaky_line_pass(&sim->line, 1, sim->now));
	KUNIT_EXPECT_EQ(test, ASK(sim, 1, .flags = LEAKY_TRY)->w.refusal, LEAKY_OUTCOME_UNKNOWN);
	r = ASK(sim, 2);
	sim_run(sim, SIM_START + 999 * DAY);
	leaky_line_hold(&sim->line, NULL, MS(5), sim->now);
	leaky_line_set_closed(&sim->line, false, sim->now);
	sim_settle(sim);
	sim_run(sim, SIM_START + 1000 * DAY);
	expect_turn_at(sim, r, 999 * DAY + MS(5));
	expect_turn_at(sim, r + 1, 999 * DAY + MS(105));
}

static struct sim_saved *save(struct sim *sim)
{
	struct sim_saved *saved = kunit_kzalloc(sim->test, sizeof(*saved), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(sim->test, saved);
	KUNIT_ASSERT_EQ(sim->test, sim_save(sim, NULL, saved), 0);
	return saved;
}

/* The new line's clock starts again, so the uses are from before it began. */
static void usage_and_a_hold_outlast_the_line(struct kunit *test)
{
	struct sim *sim = GATE(test, DAILY(500));
	struct sim_saved *saved;
	struct sim_request *r;

	ASK(sim, 1, .cost = 498);
	sim_run(sim, SIM_START + SECONDS(7200));
	leaky_line_hold(&sim->line, NULL, SECONDS(3600), sim->now);
	saved = save(sim);
	KUNIT_EXPECT_EQ(test, sim_restore(sim, saved, 0), -EALREADY);

	sim = GATE(test, DAILY(500));
	KUNIT_EXPECT_EQ(test, sim_restore(sim, saved, SECONDS(600)), 0);
	r = ASK(sim, 3);
	sim_run(sim, SIM_START + DAY);
	EXPECT_TURNS(sim, r, 3000000, 3000000);
	expect_turn_at(sim, r + 2, DAY - SECONDS(7800));

	/* A shorter window forgets such a use, although its end is before the clock began. */
	sim = GATE(test, DAILY(500));
	KUNIT_EXPECT_EQ(test, sim_restore(sim, saved, 0), 0);
	KUNIT_EXPECT_EQ(test, CHANGE(sim, .limits = { QUOTA(500, MS(1000)) }), 0);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 0);
}

static void restoring_adds_once_to_what_was_used_since(struct kunit *test)
{
	struct sim *sim = GATE(test, DAILY(1000));
	struct sim_saved *saved;
	struct sim_request *r;

	ASK(sim, 1, .cost = 400);
	saved = save(sim);

	sim = GATE(test, .limits = { QUOTA(900, 2 * DAY) });
	r = ASK(sim, 1, .cost = 300, .flags = LEAKY_LEASE);
	sim_run(sim, SIM_START + SECONDS(7200));
	KUNIT_EXPECT_EQ(test, sim_restore(sim, saved, 0), 0);
	KUNIT_EXPECT_EQ(test, sim_restore(sim, saved, 0), -EALREADY);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 700);

	/* The refund goes to the lease's own slot, although the saved use is newer. */
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r, 0), 0);
	sim_run(sim, SIM_START + 2 * DAY);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 400);
}

static void a_restored_debt_is_paid_at_the_new_rate(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(100));
	struct sim_saved *saved;
	struct sim_request *r;

	ASK(sim, 1, .cost = 10);
	saved = save(sim);

	sim = GATE(test, PERIOD(200));
	r = ASK(sim, 1);
	KUNIT_EXPECT_EQ(test, sim_restore(sim, saved, MS(500)), 0);
	ASK(sim, 1);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 1700);
}

static void a_restored_calendar_keeps_its_moment(struct kunit *test)
{
	struct sim *sim = GATE(test, DAILY(3));
	struct sim_saved *saved;
	struct sim_request *r;

	set_clock(sim, MIDNIGHT + SECONDS(600), 99);
	ASK(sim, 3);
	saved = save(sim);
	KUNIT_EXPECT_EQ(test, saved->uses[0].until_ns, MIDNIGHT + DAY);

	sim = GATE(test, DAILY(3));
	set_clock(sim, MIDNIGHT - SECONDS(600), 99);
	KUNIT_EXPECT_EQ(test, sim_restore(sim, saved, 0), 0);
	r = ASK(sim, 1);
	sim_run(sim, SIM_START + 2 * DAY);
	expect_turn_at(sim, r, SECONDS(600) + DAY);
}

static void a_restore_lets_no_moment_come_twice(struct kunit *test)
{
	int used_before;

	for (used_before = 0; used_before < 2; used_before++) {
		struct sim *sim = GATE(test, DAILY(4));
		struct sim_saved *saved;
		struct sim_request *r;

		ASK(sim, 1);
		saved = save(sim);

		sim = GATE(test, DAILY(4));
		set_clock(sim, MIDNIGHT + SECONDS(600), 99);
		set_clock(sim, MIDNIGHT - SECONDS(600), 99);
		ASK(sim, 3 * used_before);
		sim_run(sim, SIM_START + used_before * SECONDS(900));
		KUNIT_EXPECT_EQ(test, sim_restore(sim, saved, 0), 0);
		ASK(sim, 3 * !used_before);
		r = ASK(sim, 1);
		sim_run(sim, SIM_START + 2 * DAY);
		expect_turn_at(sim, r, SECONDS(600) + DAY);
	}
}

static void no_amount_of_use_wraps(struct kunit *test)
{
	struct sim *sim = GATE(test, DAILY(1000));
	struct sim_saved *saved;
	int i;

	ASK(sim, 1);
	saved = save(sim);
	saved->uses[0].amount = LEAKY_USE_MAX / 2;
	sim = GATE(test, DAILY(1000));
	/* These add up to exactly two to the power of 64. */
	for (i = 0; i < 2048; i++) {
		saved->usage.instance = 1 + i;
		KUNIT_ASSERT_EQ(test, sim_restore(sim, saved, 0), 0);
	}
	KUNIT_EXPECT_EQ(test, ASK(sim, 1, .flags = LEAKY_TRY)->w.result, -EAGAIN);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_lease_that_lasts_too_long_is_revoked),
	KUNIT_CASE(an_overdue_lease_is_revoked_even_if_its_step_is_still_to_come),
	KUNIT_CASE(overdue_leases_that_end_out_of_order_shorten_no_gap),
	KUNIT_CASE(a_revoked_lease_keeps_its_key),
	KUNIT_CASE(a_new_lease_limit_applies_to_leases_that_are_out),
	KUNIT_CASE(a_calendar_brings_all_room_back_at_its_moments),
	KUNIT_CASE(a_clock_that_is_set_back_resets_nothing_twice),
	KUNIT_CASE(a_clock_that_is_set_back_resets_no_key_twice),
	KUNIT_CASE(a_wrong_clock_is_forgotten_with_its_calendar),
	KUNIT_CASE(a_clock_that_is_set_forward_frees_only_what_came_before_a_moment),
	KUNIT_CASE(a_calendar_stays_with_its_quota),
	KUNIT_CASE(a_closed_bucket_gives_no_turn),
	KUNIT_CASE(usage_and_a_hold_outlast_the_line),
	KUNIT_CASE(restoring_adds_once_to_what_was_used_since),
	KUNIT_CASE(a_restored_debt_is_paid_at_the_new_rate),
	KUNIT_CASE(a_restored_calendar_keeps_its_moment),
	KUNIT_CASE(a_restore_lets_no_moment_come_twice),
	KUNIT_CASE(no_amount_of_use_wraps),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_time",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
