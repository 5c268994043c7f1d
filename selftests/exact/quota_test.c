// SPDX-License-Identifier: GPL-2.0
/* Quotas. Room may come back late by 1% of the window, and never early. */
#include "fixture.h"

static bool room_returns(__u64 turn, __u64 charged, __u64 window)
{
	return turn >= charged + window && turn <= charged + window + window / 100 + tolerance();
}

TEST_F(leaky, no_window_holds_more_than_the_amount)
{
	int fd = GATE(.limits = { RATE(10, SEC), QUOTA(25, 10 * SEC) });
	__u64 turns[60];

	start_clock();
	ENQUEUE(fd, ARRAY_SIZE(turns));
	for (int i = 0; i < ARRAY_SIZE(turns); i++)
		turns[i] = reap(fd).outcome.turn_ns;
	for (__u64 i = 0; i < 25; i++)
		EXPECT_AT(100 * i, turns[i]);
	for (int i = 25; i < ARRAY_SIZE(turns); i++)
		EXPECT_TRUE(room_returns(turns[i], turns[i - 25], 10 * SEC));
}

TEST_F(leaky, window_slides)
{
	int fd = GATE(.limits = { QUOTA(4, SEC) });
	__u64 first, second;

	start_clock();
	first = DO(fd).turn_ns;
	sleep_to(900);
	second = DO(fd, .cost = 2).turn_ns;
	EXPECT_AT(900, DO(fd).turn_ns);
	EXPECT_TRUE(room_returns(DO(fd).turn_ns, first, SEC));
	EXPECT_TRUE(room_returns(DO(fd).turn_ns, second, SEC));
}

TEST_F(leaky, request_that_does_not_fit_blocks_all_but_higher_priorities)
{
	int fd = GATE(.limits = { QUOTA(10, SEC) });
	__u64 first, big;

	start_clock();
	first = DO(fd, .cost = 5).turn_ns;
	big = SUBMIT(fd, .cost = 8).id;
	EXPECT_EQ(-EAGAIN, DO(fd, .flags = LEAKY_TRY).result);
	ENQUEUE(fd, 1, .tag = 'L', .priority = LEAKY_PRIORITY_LOW);
	EXPECT_AT(0, DO(fd, .priority = LEAKY_PRIORITY_HIGH).turn_ns);

	sleep_to(300);
	EXPECT_EQ(0, cancel(fd, big));
	EXPECT_END(fd, 0, -ECANCELED, 300);
	EXPECT_TURN(fd, 'L', 300);
	EXPECT_TRUE(room_returns(DO(fd, .cost = 8).turn_ns, first, SEC));
}

TEST_F(leaky, quotas_count_cost_or_requests)
{
	int fd = GATE(.limits = { QUOTA(2, SEC, .flags = LEAKY_LIMIT_REQUESTS),
				  QUOTA(1000, 5 * SEC) });
	struct leaky_outcome out;
	__u64 first;

	watch(fd);
	EXPECT_REFUSED(-ERANGE, DO(fd, .cost = 1001).result);

	start_clock();
	first = DO(fd, .cost = 400).turn_ns;
	EXPECT_AT(0, DO(fd, .cost = 400).turn_ns);
	EXPECT_TRUE(room_returns(DO(fd, .cost = 200).turn_ns, first, SEC));
	out = DO(fd, .flags = LEAKY_TRY);
	EXPECT_EQ(-EAGAIN, out.result);
	EXPECT_TRUE(room_returns(now() + out.retry_ns, first, 5 * SEC));
	sleep_for(out.retry_ns);
	EXPECT_EQ(0, DO(fd, .flags = LEAKY_TRY).result);
}

TEST_HARNESS_MAIN
