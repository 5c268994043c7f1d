// SPDX-License-Identifier: GPL-2.0
/* Output, which is reserved while a lease is out and charged at its end, to the nanosecond. */
#include "sim.h"

#define OUTPUT		.flags = LEAKY_LIMIT_OUTPUT
/* One unit a millisecond. */
#define OUTPUT_RATE	.limits = { RATE(1000, MS(1000), OUTPUT, .burst = 1000) }
#define OUTPUT_QUOTA	.limits = { QUOTA(1000, MS(60000), OUTPUT) }
#define RESERVE(sim, count, n, ...) \
	ASK(sim, count, .flags = LEAKY_LEASE | LEAKY_OUTPUT, .output = n, __VA_ARGS__)

static int finish(struct sim *sim, struct sim_request *r, u32 output)
{
	return sim_finish_as(sim, r, (struct leaky_finish){ .flags = LEAKY_FINISH_OUTPUT,
							    .output = output });
}

static u64 reserved(struct sim *sim)
{
	return leaky_pace_reserved(sim->line.limiter.pace);
}

static void what_is_owed_and_reserved_must_fit_the_burst(struct kunit *test)
{
	struct sim_request *r;
	struct sim *sim;
	int keyed;

	for (keyed = 0; keyed < 2; keyed++) {
		sim = keyed ? KEYED(test, .extras.keys = { OUTPUT_RATE }) : GATE(test, OUTPUT_RATE);
		r = RESERVE(sim, 4, 500, .key = "A");
		sim_run(sim, AT(5000));
		finish(sim, r, 0);
		sim_run(sim, AT(6000));
		finish(sim, r + 1, 100);
		sim_run(sim, AT(9000));
		EXPECT_TURNS(sim, r, 0, 0, 5000, 6100);
	}
}

static void a_quota_records_the_true_output_at_the_end(struct kunit *test)
{
	struct sim *sim = GATE(test, OUTPUT_QUOTA);
	struct sim_request *r = RESERVE(sim, 3, 600, .cost = 5000);

	sim_run(sim, AT(2000));
	finish(sim, r, 400);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 400);
	sim_run(sim, AT(3000));
	finish(sim, r + 1, 700);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 1100);
	sim_run(sim, AT(90000));
	EXPECT_TURNS(sim, r, 0, 2000, 63000);
	KUNIT_EXPECT_EQ(test, RESERVE(sim, 1, 1001)->w.result, -ERANGE);
}

static void with_no_true_output_the_estimate_is_charged(struct kunit *test)
{
	struct sim *sim = OPEN(test, .settings = { OUTPUT_QUOTA }, .extras.max_lease_ns = MS(100));
	struct sim_request *r = RESERVE(sim, 3, 100);

	sim_finish(sim, r, 7);
	sim_finish_with(sim, r + 1, (struct leaky_load){});
	KUNIT_EXPECT_EQ(test, sim_used(sim), 100);
	sim_run(sim, AT(100));
	KUNIT_EXPECT_EQ(test, sim_used(sim), 200);
	KUNIT_EXPECT_EQ(test, reserved(sim), 0);
	KUNIT_EXPECT_EQ(test, finish(sim, r + 2, 130), -ECANCELED);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 230);
}

static void with_no_output_stated_the_cost_counts(struct kunit *test)
{
	struct sim *sim = GATE(test, OUTPUT_QUOTA);
	struct sim_request *r = ASK(sim, 1, .flags = LEAKY_LEASE, .cost = 300);

	KUNIT_EXPECT_EQ(test, sim_used(sim), 300);
	sim_finish(sim, r, 200);
	ASK(sim, 1, .flags = LEAKY_OUTPUT, .cost = 300);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 200);
	ASK(sim, 1, .flags = LEAKY_OUTPUT, .output = 50);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 250);
}

static void an_output_above_the_burst_waits_for_rest_and_is_charged_at_once(struct kunit *test)
{
	struct sim *sim = GATE(test, OUTPUT_RATE);
	struct sim_request *r = RESERVE(sim, 1, 100);

	RESERVE(sim, 1, 3000);
	RESERVE(sim, 1, 1000);
	sim_run(sim, AT(1000));
	finish(sim, r, 100);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 1100, 4100);
}

static void a_true_output_past_max_stall_is_charged_once(struct kunit *test)
{
	struct sim *sim = GATE(test, OUTPUT_QUOTA, .max_stall_ns = MS(1000));
	struct sim_request *r = RESERVE(sim, 1, 100);

	KUNIT_EXPECT_EQ(test, finish(sim, r, 2000), -ERANGE);
	KUNIT_EXPECT_EQ(test, finish(sim, r, 2000), 0);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 2000);
}

static void a_reservation_lasts_through_a_change_but_not_a_reset(struct kunit *test)
{
	struct sim *sim = GATE(test, OUTPUT_QUOTA);
	struct sim_request *r = RESERVE(sim, 2, 300);

	KUNIT_EXPECT_EQ(test, CHANGE(sim, .limits = { QUOTA(900, MS(60000), OUTPUT) }), 0);
	KUNIT_EXPECT_EQ(test, reserved(sim), 600);
	KUNIT_EXPECT_EQ(test, CHANGE(sim, .limits = { QUOTA(9, MS(1)) }), 0);
	KUNIT_EXPECT_EQ(test, CHANGE(sim, OUTPUT_QUOTA), 0);
	RESERVE(sim, 1, 50);
	finish(sim, r, 10);
	KUNIT_EXPECT_EQ(test, reserved(sim), 50);

	leaky_line_reset(&sim->line, sim->now);
	RESERVE(sim, 1, 1000);
	KUNIT_EXPECT_EQ(test, finish(sim, r + 1, 10), -ECANCELED);
	KUNIT_EXPECT_EQ(test, reserved(sim), 1000);
	KUNIT_EXPECT_EQ(test, sim_used(sim), 0);
}

static void a_save_counts_what_is_reserved_as_used(struct kunit *test)
{
	struct sim_saved *saved = kunit_kzalloc(test, sizeof(*saved), GFP_KERNEL);
	const struct leaky_settings both[] = { { OUTPUT_RATE }, { OUTPUT_QUOTA } };
	struct sim *sim;
	int i;

	KUNIT_ASSERT_NOT_NULL(test, saved);
	for (i = 0; i < ARRAY_SIZE(both); i++) {
		sim = sim_open(test, both[i], true, 2);
		finish(sim, RESERVE(sim, 2, 300), 100);
		KUNIT_EXPECT_EQ(test, sim_save(sim, NULL, saved), 0);
		sim = sim_open(test, both[i], true, 2);
		KUNIT_EXPECT_EQ(test, sim_restore(sim, saved, 0), 0);
		KUNIT_EXPECT_EQ(test, sim_used(sim), 400);
	}
}

static void an_allowance_of_output_counts_what_is_reserved(struct kunit *test)
{
	const struct leaky_follow reply = {
		.count = 1,
		.allowances = { { .left = 1000, .ends_ns = MS(9000), .unit = LEAKY_LIMIT_OUTPUT } },
	};
	struct sim *sim = OPEN(test, .extras.follow = 1);
	struct sim_request *r;

	sim_follow(sim, NULL, NULL, &reply);
	r = RESERVE(sim, 3, 600);
	sim_run(sim, AT(1000));
	finish(sim, r, 400);
	sim_run(sim, AT(2000));
	finish(sim, r + 1, 1);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 1000, 9000);

	sim = GATE(test, OUTPUT_QUOTA);
	sim_follow(sim, RESERVE(sim, 2, 300), NULL, &reply);
	KUNIT_EXPECT_EQ(test, sim_following(sim, NULL)->allowances[0].left, 400);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(what_is_owed_and_reserved_must_fit_the_burst),
	KUNIT_CASE(a_quota_records_the_true_output_at_the_end),
	KUNIT_CASE(with_no_true_output_the_estimate_is_charged),
	KUNIT_CASE(with_no_output_stated_the_cost_counts),
	KUNIT_CASE(an_output_above_the_burst_waits_for_rest_and_is_charged_at_once),
	KUNIT_CASE(a_true_output_past_max_stall_is_charged_once),
	KUNIT_CASE(a_reservation_lasts_through_a_change_but_not_a_reset),
	KUNIT_CASE(a_save_counts_what_is_reserved_as_used),
	KUNIT_CASE(an_allowance_of_output_counts_what_is_reserved),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_output",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
