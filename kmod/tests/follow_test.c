// SPDX-License-Identifier: GPL-2.0
/* Allowances, refusals and slow start, to the nanosecond. Most cases run for a key as well. */
#include "sim.h"

#define LEASES(sim, count, ...) \
	ASK(sim, count, .flags = LEAKY_LEASE, .key = subject((sim)->test), __VA_ARGS__)
#define TURNS(sim, count, ...)	ASK(sim, count, .key = subject((sim)->test), __VA_ARGS__)
/* @r is the lease whose reply it is, or NULL. */
#define SAY(sim, r, ...)	say(sim, r, (struct leaky_allowance)__VA_ARGS__)
#define LEARNT(sim)		sim_following(sim, subject((sim)->test))
#define EXPECT(sim, seen, wanted)	KUNIT_EXPECT_EQ((sim)->test, seen, wanted)

static const bool for_key[] = { false, true };

static void describe(const bool *keyed, char *text)
{
	strscpy(text, *keyed ? "key" : "bucket", KUNIT_PARAM_DESC_SIZE);
}

KUNIT_ARRAY_PARAM(both, for_key, describe);

/* Returns the key that follows, or NULL if the bucket does. */
static const char *subject(struct kunit *test)
{
	return test->param_value && *(const bool *)test->param_value ? "A" : NULL;
}

static struct sim *open_with(struct kunit *test, struct leaky_extras extras)
{
	extras.key_by = subject(test) ? LEAKY_KEY_BY_REQUEST : 0;
	return OPEN(test, .settings.limits = { RATE(1000, 1000, .burst = 100000) },
		    .extras = extras);
}

/* Its own limit never matters, and it is not set to follow. */
static struct sim *roomy(struct kunit *test)
{
	return open_with(test, (struct leaky_extras){});
}

static struct sim *following(struct kunit *test)
{
	return open_with(test, (struct leaky_extras){ .follow = 1 });
}

static noinline void say(struct sim *sim, struct sim_request *r, struct leaky_allowance allowance)
{
	struct leaky_follow reply = { .count = 1, .allowances = { allowance } };

	EXPECT(sim, sim_follow(sim, r, subject(sim->test), &reply), 0);
}

static noinline int report(struct sim *sim, struct sim_request *r, u32 flags, u64 retry_ns)
{
	struct leaky_follow reply = { .flags = flags, .retry_ns = retry_ns };

	return sim_follow(sim, r, subject(sim->test), &reply);
}

static void accept(struct sim *sim, struct sim_request *r)
{
	EXPECT(sim, report(sim, r, 0, 0), 0);
}

static void refuse(struct sim *sim, struct sim_request *r)
{
	EXPECT(sim, report(sim, r, LEAKY_FOLLOW_REFUSED, 0), 0);
}

static void give_back(struct sim *sim, struct sim_request *r)
{
	EXPECT(sim, sim_finish_with(sim, r, (struct leaky_load){}), 0);
}

static u64 left(struct sim *sim)
{
	return LEARNT(sim)->allowances[0].left;
}

static struct leaky_key *real_key(struct sim *sim)
{
	return subject(sim->test) ? sim_key(sim, subject(sim->test)) : NULL;
}

static void an_allowance_adds_to_the_own_limits(struct kunit *test)
{
	struct sim *sim = roomy(test);
	struct sim_request *r;

	EXPECT(sim, CHANGE(sim, PERIOD(10)), 0);
	SAY(sim, NULL, LEFT(3, 10000));
	r = TURNS(sim, 5);
	sim_run(sim, AT(20000));
	EXPECT_TURNS(sim, r, 0, 10, 20, 10000, 10010);
	EXPECT(sim, LEARNT(sim)->count, 0);
}

static void turns_that_the_server_may_not_have_counted_come_off(struct kunit *test)
{
	struct sim *sim = roomy(test);
	struct sim_request *r = LEASES(sim, 5);

	SAY(sim, r + 2, LEFT(10, 9000));
	r = TURNS(sim, 7);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 0, 0, 0, 0, 0, 9000);
}

static void a_turn_that_was_two_seconds_old_has_been_counted(struct kunit *test)
{
	struct sim *sim = roomy(test);

	SAY(sim, NULL, LEFT(100, 9000));
	LEASES(sim, 1);
	sim_run(sim, AT(0) + 1);
	LEASES(sim, 2);
	accept(sim, LEASES(sim, 1));
	sim_run(sim, AT(2000));
	SAY(sim, LEASES(sim, 1), LEFT(10, 9000));
	EXPECT(sim, left(sim), 8);
}

static void the_later_turns_word_counts_in_either_order(struct kunit *test)
{
	struct sim_request *r;
	struct sim *sim;
	int first, i;

	for (first = 0; first < 2; first++) {
		sim = roomy(test);
		r = LEASES(sim, 2);
		for (i = first; i < first + 2; i++)
			SAY(sim, r + i % 2, LEFT(i % 2 ? 90 : 5, 9000));
		/* The earlier turn was out when the later one began. */
		EXPECT(sim, left(sim), 89);
	}
}

static void room_comes_back_steadily(struct kunit *test)
{
	struct sim *sim = roomy(test);
	struct sim_request *r;

	SAY(sim, NULL, LEFT(0, 60000, .of = 60, .steady_ns = MS(60000)));
	r = TURNS(sim, 2);
	sim_run(sim, AT(12000));
	EXPECT_TURNS(sim, r, 1000, 2000);
	EXPECT(sim, left(sim), 10);
}

static void allowances_with_other_names_stand_side_by_side(struct kunit *test)
{
	struct sim *sim = roomy(test);
	struct sim_request *r = LEASES(sim, 2);

	SAY(sim, r, LEFT(0, 5000, .of = 5000, .name = "core"));
	SAY(sim, r + 1, LEFT(4900, 9000, .of = 5000, .name = "graphql"));
	r = LEASES(sim, 2);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 5000, 5000);
}

static void one_turn_of_any_size_is_given_after_the_end(struct kunit *test)
{
	struct sim_request *r;
	struct sim *sim;
	u64 of;

	for (of = 0; of <= 5; of += 5) {
		sim = roomy(test);
		SAY(sim, NULL, { .of = of, .ends_ns = MS(1000) });
		r = LEASES(sim, 4, .cost = 9);
		sim_run(sim, AT(3000));
		accept(sim, r);
		sim_run(sim, AT(63000));
		/* With no whole known, a slow start goes on. */
		EXPECT_TURNS(sim, r, 1000, 3000, 3000, of ? 3000 : 63000);
	}
}

static void at_most_the_whole_is_out_until_a_later_turn_has_its_reply(struct kunit *test)
{
	struct sim *sim = roomy(test);
	struct sim_request *r;

	SAY(sim, NULL, LEFT(1, 1000, .of = 3));
	r = LEASES(sim, 6);
	sim_run(sim, AT(2000));
	accept(sim, r);
	sim_run(sim, AT(3000));
	accept(sim, r + 1);
	EXPECT_TURNS(sim, r, 0, 1000, 1000, 2000, 3000, 3000);
}

static void a_word_with_no_lease_only_lowers(struct kunit *test)
{
	struct sim *sim = roomy(test);
	struct sim_request *r;

	LEASES(sim, 2);
	SAY(sim, NULL, LEFT(10, 9000));
	SAY(sim, NULL, LEFT(50, 20000));
	EXPECT(sim, left(sim), 8);
	SAY(sim, NULL, LEFT(2, 1000));
	r = TURNS(sim, 1);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 9000);

	sim = roomy(test);
	SAY(sim, NULL, LEFT(0, 60000, .of = 60, .steady_ns = MS(60000)));
	SAY(sim, NULL, LEFT(0, 60, .of = 60, .steady_ns = MS(60)));
	r = TURNS(sim, 1);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 1000);
}

static void the_four_tightest_are_kept(struct kunit *test)
{
	static const u64 given[] = { 40, 10, 50, 20, 30, 60 }, kept[] = { 40, 10, 30, 20 };
	struct sim *sim = roomy(test);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(given); i++)
		SAY(sim, NULL, LEFT(given[i], 9000, .of = 100 + i));
	for (i = 0; i < ARRAY_SIZE(kept); i++)
		EXPECT(sim, LEARNT(sim)->allowances[i].left, kept[i]);
}

static void a_turn_that_is_given_back_returns_only_what_came_off(struct kunit *test)
{
	struct sim *sim = roomy(test);
	struct sim_request *r;

	SAY(sim, NULL, LEFT(100, 9000));
	r = LEASES(sim, 1);
	sim_run(sim, AT(2000));
	LEASES(sim, 3);
	SAY(sim, r + 2, LEFT(10, 9000));
	EXPECT(sim, left(sim), 8);
	give_back(sim, r);
	give_back(sim, r + 2);
	EXPECT(sim, left(sim), 8);
	give_back(sim, r + 1);
	give_back(sim, r + 3);
	EXPECT(sim, left(sim), 10);
}

static void true_costs_and_charges_count_against_an_allowance(struct kunit *test)
{
	const struct leaky_units charge = { .cost = 7 };
	struct sim *sim = roomy(test);
	struct sim_request *r;

	SAY(sim, NULL, { .left = 100, .ends_ns = MS(9000) });
	r = LEASES(sim, 2, .cost = 30);
	sim_finish(sim, r, 10);
	sim_finish(sim, r + 1, 35);
	leaky_line_charge(&sim->line, real_key(sim), charge, charge, sim->now);
	EXPECT(sim, left(sim), 48);
}

static void a_cost_that_was_only_guessed_is_not_refunded(struct kunit *test)
{
	struct sim *sim = roomy(test);
	struct sim_request *r = LEASES(sim, 2, .cost = 1000);

	LEASES(sim, 1);
	give_back(sim, r);
	SAY(sim, r + 2, { .left = 10, .ends_ns = MS(9000) });
	give_back(sim, r + 1);
	r = TURNS(sim, 2, .cost = 6);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 9000);
}

static void a_slow_start_grows_by_one_with_every_accepted_turn(struct kunit *test)
{
	struct sim *sim = following(test);
	struct sim_request *r = LEASES(sim, 9);

	sim_run(sim, AT(100));
	accept(sim, r);
	sim_finish(sim, r, 1);
	sim_run(sim, AT(200));
	give_back(sim, r + 1);
	sim_run(sim, AT(300));
	sim_finish(sim, r + 2, 1);
	sim_run(sim, AT(400));
	SAY(sim, r + 3, LEFT(100, 1000, .of = 100));
	EXPECT_TURNS(sim, r, 0, 100, 100, 200, 300, 300, 400, 400, 400);

	sim_run(sim, AT(600400) - 1);
	EXPECT(sim, LEARNT(sim)->slow_start, 0);
	sim_run(sim, AT(600400));
	r = LEASES(sim, 2);
	sim_run(sim, AT(700000));
	EXPECT_TURNS(sim, r, 600400, 660400);
}

static void refusals_of_turns_from_before_a_pause_count_once(struct kunit *test)
{
	struct sim *sim = roomy(test);
	struct sim_request *out = LEASES(sim, 20), *r;
	int i;

	refuse(sim, out);
	r = LEASES(sim, 5);
	sim_run(sim, AT(100));
	for (i = 1; i < 20; i++)
		refuse(sim, out + i);
	sim_run(sim, AT(300));
	refuse(sim, r);
	sim_run(sim, AT(900));
	accept(sim, r + 1);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 250, 800, 900);
	/* The least spacing is 1.4 ms, and one success has taken a sixty-fourth off. */
	EXPECT(sim, r[3].w.turn_ns, AT(900) + 1378125);
	EXPECT(sim, r[4].w.turn_ns, 0);
	EXPECT(sim, LEARNT(sim)->refusals, 21);
	EXPECT(sim, LEARNT(sim)->held_ns, MS(750));
}

static void a_refusal_with_a_hint_is_a_hold(struct kunit *test)
{
	struct sim *sim = roomy(test);
	struct sim_request *r = LEASES(sim, 2);

	EXPECT(sim, report(sim, r, LEAKY_FOLLOW_REFUSED, MS(100)), 0);
	EXPECT(sim, report(sim, r + 1, LEAKY_FOLLOW_REFUSED, MS(3000)), 0);
	r = LEASES(sim, 1);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 3000);
}

static void an_open_stream_blocks_nobody(struct kunit *test)
{
	struct sim_request *r;
	struct sim *sim;
	u32 follow;

	for (follow = 0; follow < 2; follow++) {
		sim = open_with(test, (struct leaky_extras){ .follow = follow });
		accept(sim, LEASES(sim, 1));
		refuse(sim, LEASES(sim, 1));
		r = LEASES(sim, 1);
		sim_run(sim, AT(90000));
		EXPECT_TURNS(sim, r, 250);
	}
}

static void a_spacing_is_gone_ten_minutes_after_the_last_refusal(struct kunit *test)
{
	struct leaky_follow reply = {
		.flags = LEAKY_FOLLOW_REFUSED, .count = 1, .allowances = { LEFT(0, 1000) },
	};
	struct sim *sim = roomy(test);

	refuse(sim, NULL);
	sim_run(sim, AT(600000) - 1);
	EXPECT(sim, LEARNT(sim)->spacing_ns, 1400000);
	sim_run(sim, AT(600000));
	EXPECT(sim, LEARNT(sim)->spacing_ns, 0);
	EXPECT(sim, sim_follow(sim, NULL, subject(test), &reply), 0);
	EXPECT(sim, LEARNT(sim)->spacing_ns, 0);
}

static void max_stall_bounds_whatever_a_server_says(struct kunit *test)
{
	struct leaky_follow reply = {
		.count = 1, .longest_ns = MS(300),
		.allowances = { { .of = 1, .ends_ns = U64_MAX, .steady_ns = U64_MAX } },
	};
	struct sim *sim = roomy(test);
	struct sim_request *r;

	EXPECT(sim, sim_follow(sim, NULL, subject(test), &reply), 0);
	r = TURNS(sim, 1);
	sim_run(sim, AT(1000));
	SAY(sim, NULL, { .ends_ns = U64_MAX });
	TURNS(sim, 1);
	EXPECT(sim, CHANGE(sim, .max_stall_ns = MS(5000)), 0);
	sim_run(sim, AT(10000));
	EXPECT(sim, report(sim, NULL, LEAKY_FOLLOW_REFUSED, U64_MAX), 0);
	TURNS(sim, 1);
	sim_run(sim, AT(90000));
	EXPECT_TURNS(sim, r, 300, 6000, 15000);
}

static void resuming_and_resetting_clear_what_was_learnt(struct kunit *test)
{
	struct sim *sim = roomy(test);
	struct sim_request *r = LEASES(sim, 1);

	refuse(sim, r);
	SAY(sim, r, LEFT(0, 9000));
	LEASES(sim, 2);
	sim_run(sim, AT(100));
	leaky_line_resume(&sim->line, real_key(sim), sim->now);
	SAY(sim, r + 2, LEFT(0, 9000));
	LEASES(sim, 2);
	sim_run(sim, AT(200));
	leaky_line_reset(&sim->line, sim->now);
	EXPECT(sim, report(sim, r + 1, LEAKY_FOLLOW_REFUSED, 0), -ECANCELED);
	EXPECT_TURNS(sim, r, 0, 100, 100, 200, 200);
	EXPECT(sim, LEARNT(sim)->out, 2);
}

static void a_lease_past_max_lease_is_out_no_more_but_may_still_report(struct kunit *test)
{
	struct sim *sim = open_with(test, (struct leaky_extras){ .follow = 1,
								 .max_lease_ns = MS(500) });
	struct sim_request *r = LEASES(sim, 4);

	sim_run(sim, AT(600));
	SAY(sim, r, LEFT(2, 5000));
	EXPECT(sim, sim_finish(sim, r, 1), -ECANCELED);
	EXPECT(sim, report(sim, r, 0, 0), -ENOENT);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 500, 500, 5600);
}

static void a_change_keeps_allowances_and_can_end_a_slow_start(struct kunit *test)
{
	struct sim *sim = following(test);
	struct sim_request *r = LEASES(sim, 3);

	sim_run(sim, AT(100));
	EXPECT(sim, CHANGE_ALL(sim, .extras.mask = LEAKY_EXTRA_FOLLOW), 0);
	EXPECT_TURNS(sim, r, 0, 100, 100);
	SAY(sim, r, LEFT(10, 9000));
	EXPECT(sim, CHANGE_ALL(sim, .settings = { PERIOD(1) }, .extras.follow = 1), 0);
	EXPECT(sim, left(sim), 8);
}

static void what_was_learnt_is_saved_and_restored(struct kunit *test)
{
	struct sim_saved *saved = kunit_kzalloc(test, sizeof(*saved), GFP_KERNEL);
	struct sim *sim = roomy(test);
	struct sim_request *r;

	KUNIT_ASSERT_NOT_NULL(test, saved);
	refuse(sim, NULL);
	sim_run(sim, AT(1000));
	EXPECT(sim, sim_save(sim, subject(test), saved), 0);
	sim = roomy(test);
	EXPECT(sim, sim_restore(sim, saved, 0), 0);
	EXPECT(sim, LEARNT(sim)->spacing_ns, 1400000);
	EXPECT(sim, LEARNT(sim)->spacing_ends_ns, MS(599000));

	SAY(sim, NULL, LEFT(3, 57000, .of = 60, .steady_ns = MS(57000)));
	TURNS(sim, 3);
	sim_run(sim, AT(1000));
	EXPECT(sim, sim_save(sim, subject(test), saved), 0);
	sim = roomy(test);
	EXPECT(sim, sim_restore(sim, saved, 0), 0);
	r = TURNS(sim, 3);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 1000, 2000);
}

static void a_key_that_has_learnt_something_is_kept_and_holds_no_other(struct kunit *test)
{
	struct leaky_follow reply = { .count = 1, .allowances = { LEFT(0, 5000) } };
	struct sim *sim = KEYED(test, .extras.max_keys = 2);
	struct sim_request *r;

	EXPECT(sim, sim_follow(sim, NULL, "A", &reply), 0);
	r = ASK(sim, 1, .key = "B");
	ASK(sim, 1, .key = "C");
	ASK(sim, 1, .key = "A");
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 0, 5000);
}

static void the_reply_to_a_request_with_no_key_is_for_the_bucket(struct kunit *test)
{
	struct sim *sim = KEYED(test, .extras.follow = 1);
	struct sim_request *r = ASK(sim, 1, .flags = LEAKY_LEASE);

	SAY(sim, r, LEFT(1, 5000, .of = 9));
	ASK(sim, 1, .key = "A");
	ASK(sim, 1, .key = "B");
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 0, 5000);
}

#define BOTH(name)	KUNIT_CASE_PARAM(name, both_gen_params)

static struct kunit_case cases[] = {
	BOTH(an_allowance_adds_to_the_own_limits),
	BOTH(turns_that_the_server_may_not_have_counted_come_off),
	BOTH(a_turn_that_was_two_seconds_old_has_been_counted),
	BOTH(the_later_turns_word_counts_in_either_order),
	BOTH(room_comes_back_steadily),
	BOTH(allowances_with_other_names_stand_side_by_side),
	BOTH(one_turn_of_any_size_is_given_after_the_end),
	BOTH(at_most_the_whole_is_out_until_a_later_turn_has_its_reply),
	BOTH(a_word_with_no_lease_only_lowers),
	BOTH(the_four_tightest_are_kept),
	BOTH(a_turn_that_is_given_back_returns_only_what_came_off),
	BOTH(true_costs_and_charges_count_against_an_allowance),
	BOTH(a_cost_that_was_only_guessed_is_not_refunded),
	BOTH(a_slow_start_grows_by_one_with_every_accepted_turn),
	BOTH(refusals_of_turns_from_before_a_pause_count_once),
	BOTH(a_refusal_with_a_hint_is_a_hold),
	BOTH(an_open_stream_blocks_nobody),
	BOTH(a_spacing_is_gone_ten_minutes_after_the_last_refusal),
	BOTH(max_stall_bounds_whatever_a_server_says),
	BOTH(resuming_and_resetting_clear_what_was_learnt),
	BOTH(a_lease_past_max_lease_is_out_no_more_but_may_still_report),
	BOTH(a_change_keeps_allowances_and_can_end_a_slow_start),
	BOTH(what_was_learnt_is_saved_and_restored),
	KUNIT_CASE(a_key_that_has_learnt_something_is_kept_and_holds_no_other),
	KUNIT_CASE(the_reply_to_a_request_with_no_key_is_for_the_bucket),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_follow",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
