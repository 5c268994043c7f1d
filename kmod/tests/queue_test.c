// SPDX-License-Identifier: GPL-2.0
/* Who waits, who is refused and who goes next, to the nanosecond. */
#include "sim.h"

static void ten_callers_meet_a_small_bucket(struct kunit *test)
{
	struct sim *sim = SERVER(test, PERIOD(100), .capacity = 5);
	struct sim_request *r = ASK(sim, 10, .timeout = MS(450));

	sim_run(sim, AT(1000));
	EXPECT_TURNS(sim, r, 0, 100, 200, 300, 400);
	EXPECT_END(sim, r + 5, 1, -ETIMEDOUT, 450);
	EXPECT_END(sim, r + 6, 4, -EBUSY, 0);
}

static void timeouts_free_their_places(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(100), .capacity = 5);
	struct sim_request *r = ASK(sim, 6, .timeout = MS(50));

	sim_run(sim, AT(60));
	ASK(sim, 1);
	sim_run(sim, AT(1000));
	EXPECT_END(sim, r + 1, 5, -ETIMEDOUT, 50);
	EXPECT_TURNS(sim, r + 6, 100);
}

static void a_turn_at_the_deadline_counts(struct kunit *test)
{
	int gate;

	for (gate = 0; gate < 2; gate++) {
		struct sim *sim = sim_open(test, (struct leaky_settings){ PERIOD(100) }, gate, 3);
		struct sim_request *r = ASK(sim, 3, .timeout = MS(100));

		sim_run(sim, AT(1000));
		EXPECT_TURNS(sim, r, 0, 100);
		EXPECT_END(sim, r + 2, 1, -ETIMEDOUT, 100);
	}
}

static void a_late_worker_starts_nothing_after_the_deadline(struct kunit *test)
{
	struct sim *sim = SERVER(test, PERIOD(100));
	struct sim_request *r;

	sim->late = MS(10);
	r = ASK(sim, 1, .timeout = MS(5));
	KUNIT_EXPECT_NULL(test, leaky_line_start(&sim->line, AT(5) + 1));
	sim_run(sim, AT(1000));
	EXPECT_END(sim, r, 1, -ETIMEDOUT, 10);
	KUNIT_EXPECT_EQ(test, sim->line.limiter.turns, 0);
}

static void a_cancelled_request_uses_no_turn(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(1000), .capacity = 3);
	struct sim_request *r = ASK(sim, 4);

	sim_run(sim, AT(200));
	sim_withdraw(sim, r + 1, -ECANCELED);
	sim_run(sim, AT(300));
	ASK(sim, 1);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r + 2, 1000, 2000, 3000);
}

static void a_closing_client_takes_no_turn(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(1000));
	struct leaky_line_client x = {};
	struct sim_request *r = ASK(sim, 10, .client = &x);

	ASK(sim, 1);
	sim_run(sim, AT(500));
	leaky_line_close(&x);
	sim_settle(sim);
	KUNIT_EXPECT_EQ(test, sim->line.queue.depth, 1);
	KUNIT_EXPECT_EQ(test, x.load.count + x.load.cost, 0);
	sim_run(sim, AT(9000));
	EXPECT_END(sim, r + 1, 9, -ECANCELED, 500);
	EXPECT_TURNS(sim, r + 10, 1000);
}

/* The kfifo fills with holes many times over, around requests that stay. */
static void churn_keeps_the_order_and_the_room(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(1000), .capacity = 4);
	struct sim_request *r = ASK(sim, 5), *churn = r + 3;
	unsigned int i;

	for (i = 0; i < 1001; i++) {
		sim_withdraw(sim, &churn[i % 2], -ECANCELED);
		KUNIT_ASSERT_EQ(test, sim_submit(sim, &churn[i % 2], (struct sim_terms){}), 0);
	}
	KUNIT_ASSERT_EQ(test, CHANGE(sim, .capacity = 100), 0);
	sim_withdraw(sim, r + 2, -ECANCELED);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 1000);
	EXPECT_TURNS(sim, churn, 3000, 2000);
}

/* All arrive at one moment, so nothing but the queue remembers their order. */
static void a_line_longer_than_the_kfifo_keeps_its_order(struct kunit *test)
{
	const unsigned int count = 3 * LEAKY_FIFO_PLACES;
	struct sim *sim = sim_open(test, (struct leaky_settings){ PERIOD(1) }, true, count);
	struct sim_request *r = ASK(sim, count);
	unsigned int i;

	for (i = 1; i < count; i += 2)
		sim_withdraw(sim, r + i, -ECANCELED);
	sim_run(sim, AT(count));
	for (i = 0; i < count; i += 2)
		KUNIT_ASSERT_EQ(test, r[i].w.turn_ns, AT(i / 2));
}

static void a_retry_on_the_hint_is_accepted_however_late_the_timer(struct kunit *test)
{
	int gate;

	for (gate = 0; gate < 2; gate++) {
		struct leaky_settings settings = { PERIOD(2000), .capacity = 1 };
		struct sim *sim = sim_open(test, settings, gate, 4);
		struct sim_request *r = ASK(sim, 1);

		sim_run(sim, AT(0));
		sim->late = MS(50);
		ASK(sim, 1);
		sim_run(sim, AT(300));
		r = ASK(sim, 1);
		EXPECT_END(sim, r, 1, -EBUSY, 300);
		KUNIT_EXPECT_EQ(test, r->w.retry_ns, MS(1700));

		sim_run(sim, AT(2000));
		KUNIT_EXPECT_EQ(test, ASK(sim, 1)->w.state, LEAKY_WAITING);
	}
}

static void fail_fast_refuses_only_what_cannot_be_in_time(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(1000));
	struct sim_request *r = ASK(sim, 5) + 5;

	ASK(sim, 1, .flags = LEAKY_FAIL_FAST, .timeout = MS(2000));
	ASK(sim, 1, .flags = LEAKY_FAIL_FAST, .timeout = MS(5000) - 1);
	KUNIT_EXPECT_EQ(test, sim->line.queue.depth, 4);
	ASK(sim, 1, .flags = LEAKY_FAIL_FAST, .timeout = MS(5000));
	sim_run(sim, AT(9000));

	EXPECT_END(sim, r, 2, -ETIME, 0);
	KUNIT_EXPECT_EQ(test, r->w.retry_ns, MS(3000));
	EXPECT_TURNS(sim, r + 2, 5000);
}

static void try_only_never_waits_for_more_than_the_worker(struct kunit *test)
{
	struct sim *sim = SERVER(test, PERIOD(100));
	struct sim_request *r = ASK(sim, 2, .flags = LEAKY_TRY);

	EXPECT_END(sim, r + 1, 1, -EAGAIN, 0);
	ASK(sim, 1, .priority = LEAKY_PRIORITY_HIGH);
	EXPECT_END(sim, r, 1, -EAGAIN, 0);
	KUNIT_EXPECT_EQ(test, r->w.retry_ns, MS(100));

	sim_run(sim, AT(100));
	r = ASK(sim, 1, .flags = LEAKY_TRY);
	sim_run(sim, AT(200));
	EXPECT_TURNS(sim, r, 100);
}

static void a_caller_that_was_away_keeps_its_seniority(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(100));
	struct sim_request *r = ASK(sim, 3), *d;

	sim_run(sim, AT(50));
	sim_withdraw(sim, r + 1, -EINTR);
	sim_run(sim, AT(4990));
	d = ASK(sim, 2);
	sim_run(sim, AT(5000));
	sim_submit(sim, r + 1, (struct sim_terms){ .since = r[1].w.since });
	sim_run(sim, AT(9000));

	EXPECT_TURNS(sim, r, 0, 5090, 100);
	EXPECT_TURNS(sim, d, 4990, 5190);
	KUNIT_EXPECT_EQ(test, r[1].w.turn_ns - r[1].w.since, MS(5090));
}

static void priorities_are_strict(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(100));
	struct sim_request *r = ASK(sim, 2, .priority = LEAKY_PRIORITY_LOW);

	ASK(sim, 3);
	sim_run(sim, AT(50));
	ASK(sim, 1, .priority = LEAKY_PRIORITY_HIGH);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 500, 200, 300, 400, 100);
}

static void one_client_cannot_take_every_place(struct kunit *test)
{
	struct sim *sim = GATE(test, PERIOD(100), .capacity = 50, .per_client = 10);
	struct leaky_line_client x = {}, y = {};
	struct sim_request *r;

	leaky_line_hold(&sim->line, NULL, MS(1000), sim->now);
	r = ASK(sim, 50, .client = &x);
	ASK(sim, 1, .client = &y);
	EXPECT_END(sim, r + 10, 40, -EBUSY, 0);
	KUNIT_EXPECT_EQ(test, x.load.count, 10);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r + 50, 2000);
}

static void a_change_evicts_only_those_that_can_never_fit(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { QUOTA(10, MS(1000)) });
	struct sim_request *r = ASK(sim, 1, .cost = 10);

	ASK(sim, 2, .cost = 5);
	ASK(sim, 1, .cost = 6);
	KUNIT_EXPECT_EQ(test, CHANGE(sim, .limits = { QUOTA(5, MS(1000)) }, .capacity = 1), 0);
	EXPECT_END(sim, r + 3, 1, -ERANGE, 0);
	EXPECT_END(sim, ASK(sim, 1), 1, -EBUSY, 0);
	sim_run(sim, AT(9000));
	EXPECT_TURNS(sim, r, 0, 1000, 2000);
}

static void leases_are_capped_and_revoked(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { RATE(1, 1, .burst = 9) }, .max_active = 2);
	struct sim_request *r = ASK(sim, 4, .flags = LEAKY_LEASE);

	KUNIT_EXPECT_EQ(test, ASK(sim, 1, .flags = LEAKY_LEASE | LEAKY_TRY)->w.refusal,
			LEAKY_OUTCOME_UNKNOWN);
	sim_run(sim, AT(10));
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r, 1), 0);
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r, 1), -ENOENT);
	sim_run(sim, AT(20));
	leaky_line_reset(&sim->line, sim->now);
	KUNIT_EXPECT_EQ(test, sim_finish(sim, r + 1, 1), -ECANCELED);

	EXPECT_TURNS(sim, r, 0, 0, 10, 20);
	KUNIT_EXPECT_EQ(test, sim->line.limiter.active, 1);
	KUNIT_EXPECT_EQ(test, sim->line.counters.revoked, 2);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(ten_callers_meet_a_small_bucket),
	KUNIT_CASE(timeouts_free_their_places),
	KUNIT_CASE(a_turn_at_the_deadline_counts),
	KUNIT_CASE(a_late_worker_starts_nothing_after_the_deadline),
	KUNIT_CASE(a_cancelled_request_uses_no_turn),
	KUNIT_CASE(a_closing_client_takes_no_turn),
	KUNIT_CASE(churn_keeps_the_order_and_the_room),
	KUNIT_CASE(a_line_longer_than_the_kfifo_keeps_its_order),
	KUNIT_CASE(a_retry_on_the_hint_is_accepted_however_late_the_timer),
	KUNIT_CASE(fail_fast_refuses_only_what_cannot_be_in_time),
	KUNIT_CASE(try_only_never_waits_for_more_than_the_worker),
	KUNIT_CASE(a_caller_that_was_away_keeps_its_seniority),
	KUNIT_CASE(priorities_are_strict),
	KUNIT_CASE(one_client_cannot_take_every_place),
	KUNIT_CASE(a_change_evicts_only_those_that_can_never_fit),
	KUNIT_CASE(leases_are_capped_and_revoked),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_queue",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
