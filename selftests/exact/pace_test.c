// SPDX-License-Identifier: GPL-2.0
/* Rates, with a real timer. */
#include <time.h>

#include <sys/param.h>

#include "fixture.h"

TEST_F(leaky, period_counts_from_the_last_turn)
{
	int fd;

	start_clock();
	fd = GATE(.limits = { EVERY(SEC) });
	sleep_to(999);
	EXPECT_AT(999, DO(fd).turn_ns);
	sleep_to(1001);
	EXPECT_AT(1999, DO(fd).turn_ns);
}

TEST_F(leaky, rest_earns_no_credit)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });

	start_clock();
	DO(fd);
	sleep_to(2000);
	ENQUEUE(fd, 25);
	EXPECT_PACED(fd, 25, 2000, 100);
}

TEST_F(leaky, burst_is_all_that_rest_earns)
{
	int fd = GATE(.limits = { EVERY(100 * MS, .burst = 3) });

	for (int round = 0; round < 2; round++) {
		start_clock();
		ENQUEUE(fd, 5);
		EXPECT_PACED(fd, 3, 0, 0);
		EXPECT_PACED(fd, 2, 100, 100);
		sleep_for(10 * SEC);
	}
}

TEST_F(leaky, try_passes_at_the_rate_and_no_sooner)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });
	struct leaky_outcome out;
	__u64 due = 0, before;

	for (int i = 0; i < 10; i++) {
		sleep_until(due);
		out = DO(fd, .flags = LEAKY_TRY);
		ASSERT_EQ(0, out.result);
		EXPECT_EQ(0, out.waited_ns);
		due = out.turn_ns + 100 * MS;
	}

	sleep_until(due - MS);
	before = now();
	out = DO(fd, .flags = LEAKY_TRY);
	EXPECT_GE(now() + out.retry_ns, due);
	EXPECT_LE(before + out.retry_ns, due);
	EXPECT_EQ(-EAGAIN, out.result);
	sleep_for(out.retry_ns);
	EXPECT_EQ(0, DO(fd, .flags = LEAKY_TRY).result);
}

TEST_F(leaky, costly_request_pays_afterwards_and_is_not_starved)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });

	start_clock();
	DO(fd);
	sleep_to(10);
	ENQUEUE(fd, 1, .tag = 'H', .cost = 10);
	for (int ms = 20; ms < 200; ms += 30) {
		sleep_to(ms);
		ENQUEUE(fd, 1);
	}
	EXPECT_TURN(fd, 'H', 100);
	EXPECT_PACED(fd, 6, 1100, 100);
}

TEST_F(leaky, whole_cost_must_fit_the_burst)
{
	int fd = GATE(.limits = { EVERY(100 * MS, .burst = 10) });

	start_clock();
	ENQUEUE(fd, 2, .cost = 7);
	EXPECT_PACED(fd, 2, 0, 400);
}

TEST_F(leaky, turn_needs_every_rate)
{
	int fd = GATE(.limits = { RATE(1000, SEC), RATE(10, SEC, .flags = LEAKY_LIMIT_REQUESTS) });

	start_clock();
	DO(fd, .cost = 50);
	EXPECT_AT(100, DO(fd, .cost = 300).turn_ns);
	EXPECT_AT(400, DO(fd).turn_ns);
	EXPECT_AT(500, DO(fd).turn_ns);
}

/* A fixed backlog of 1,001 behind a hold, so that the timer gives every turn. */
static unsigned int fill_backlog(int fd)
{
	unsigned int count = instrumented() ? 101 : 1001;

	must(!hold(fd, SEC));
	ENQUEUE(fd, count);
	return count;
}

TEST_F(leaky, late_timers_cause_no_drift)
{
	int fd = GATE(.limits = { EVERY(10 * MS) });
	unsigned int count = fill_backlog(fd);
	struct leaky_info held = info(fd);
	__u64 due = held.now_ns + held.blocked_ns, total = 0, late = 0;

	for (unsigned int i = 0; i < count; i++, due += 10 * MS) {
		__u64 turn = reap(fd).outcome.turn_ns;

		ASSERT_GE(turn, due);
		late = turn - due;
		total += late;
	}
	/* Had lateness added up, the last turn's would be twice the mean. */
	EXPECT_GT(total, 0);
	EXPECT_LT(late, total / count * 3 / 2);
	EXPECT_LT(late, tolerance());
}

TEST_F(leaky, no_slack_means_no_short_gap)
{
	int fd = GATE(.mask = LEAKY_SET_SLACK, .limits = { EVERY(10 * MS) });
	__u64 last = 0;

	for (unsigned int count = fill_backlog(fd); count; count--) {
		__u64 turn = reap(fd).outcome.turn_ns;

		ASSERT_GE(turn, last + 10 * MS);
		ASSERT_TRUE(!last || turn < last + 10 * MS + tolerance());
		last = turn;
	}
}

/* Counts the turns in the first @ns of a backlog that never runs out. */
static unsigned int turns_in(__u64 ns, __u64 per_second, __u32 cost)
{
	int fd = GATE(.limits = { RATE(per_second, SEC) });
	unsigned int turns = 0;
	struct leaky_info held;

	must(!hold(fd, SEC));
	held = info(fd);
	ENQUEUE(fd, 32, .cost = cost);
	while (reap(fd).outcome.turn_ns < held.now_ns + held.blocked_ns + ns) {
		ENQUEUE(fd, 1, .cost = cost);
		turns++;
	}
	remove_buckets();
	return turns;
}

TEST_F_TIMEOUT(leaky, awkward_rates_are_exact, 60)
{
	__u64 tenths = instrumented() ? 2 : 100;

	EXPECT_EQ(16 * tenths, turns_in(tenths * 100 * MS, 160, 1));
	EXPECT_EQ(17 * tenths, turns_in(tenths * 100 * MS, 170, 1));
	EXPECT_EQ(100 * tenths, turns_in(tenths * 100 * MS, 300000000, 300000));
}

TEST_F(leaky, shortcut_shares_the_pace_and_the_counters)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });

	start_clock();
	EXPECT_EQ(0, pass(fd, 3));
	sleep_to(290);
	EXPECT_EQ(-EAGAIN, pass(fd, 1));
	EXPECT_AT(300, DO(fd).turn_ns);
	sleep_to(500);
	EXPECT_EQ(0, pass(fd, 0));
	EXPECT_AT(600, DO(fd).turn_ns);
	EXPECT_EQ(4, info(fd).counters.submitted);
	EXPECT_EQ(6, info(fd).counters.cost);
}

TEST_F(leaky, setting_the_date_changes_nothing)
{
	int fd = GATE(.limits = { EVERY(SEC) });
	struct timespec date;

	start_clock();
	ENQUEUE(fd, 3);
	EXPECT_TURN(fd, 0, 0);
	clock_gettime(CLOCK_REALTIME, &date);
	date.tv_sec += 3600;
	ASSERT_EQ(0, clock_settime(CLOCK_REALTIME, &date));
	EXPECT_TURN(fd, 0, 1000);
	date.tv_sec -= 3600 - 1;
	ASSERT_EQ(0, clock_settime(CLOCK_REALTIME, &date));
	EXPECT_TURN(fd, 0, 2000);
}

/* A server that refuses whatever its tokens do not cover. They are counted in nanoseconds. */
struct server {
	__u64 period, burst, tokens, last;
};

static bool server_accepts(struct server *server, __u32 cost, __u64 moment)
{
	server->tokens = MIN(server->tokens + moment - server->last,
			     server->burst * server->period);
	server->last = moment;
	if (server->tokens < cost * server->period)
		return false;
	server->tokens -= cost * server->period;
	return true;
}

TEST_F_TIMEOUT(leaky, servers_token_bucket_refuses_no_turn_and_is_kept_busy, 600)
{
	int fd = GATE(.mask = LEAKY_SET_SLACK, .limits = { EVERY(2 * MS, .burst = 1000) });
	struct server server = { 2 * MS, 1000, 2000 * MS, now() };
	__u64 start = now(), spent = 0;
	unsigned int seed = 1;

	for (int i = 0; i < 100; i++) {
		__u32 cost = 1 + rand_r(&seed) % 1000;

		ASSERT_TRUE(server_accepts(&server, cost, DO(fd, .cost = cost).turn_ns));
		spent += cost;
	}
	EXPECT_GE(spent * server.period, now() - start);
	/* The short path has the same rule. */
	sleep_for(server.burst * server.period);
	EXPECT_EQ(0, pass(fd, 502));
	EXPECT_EQ(-EAGAIN, pass(fd, 600));
	EXPECT_EQ(0, pass(fd, 498));
}

TEST_HARNESS_MAIN
