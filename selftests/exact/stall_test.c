// SPDX-License-Identifier: GPL-2.0
/* What was spent is charged: true costs, charges and holds that are past max_stall. */
#include "fixture.h"

#define LEASE	.flags = LEAKY_LEASE
#define WEEKLY	.limits = { QUOTA(1000, 7 * DAY) }

static int charge(int fd, __u32 cost, struct leaky_key_ref key)
{
	return ctl(fd, LEAKY_IOC_CHARGE, &(struct leaky_charge){ .cost = cost, .key = key });
}

/* Whether a try is told to wait for @ns, less what the test has taken, or a hundredth more. */
static bool blocked_for(int fd, struct leaky_key_ref key, __u64 ns)
{
	__u64 hint = DO(fd, .flags = LEAKY_TRY, .key = key).retry_ns;

	return hint > ns - SEC && hint <= ns + ns / 100;
}

TEST_F(leaky, quota_takes_all_of_a_true_cost_once)
{
	int fd = GATE(WEEKLY);
	__u64 id = DO(fd, LEASE, .cost = 10).id;

	EXPECT_EQ(-ERANGE, finish_at_cost(fd, id, 1001));
	EXPECT_EQ(1001, info(fd).used[0]);
	EXPECT_EQ(1, info(fd).active);
	EXPECT_EQ(-ERANGE, finish_at_cost(fd, id, 1005));
	EXPECT_EQ(0, finish_at_cost(fd, id, 10));
	EXPECT_EQ(1005, info(fd).used[0]);
	EXPECT_EQ(1005, info(fd).counters.cost);
	EXPECT_TRUE(blocked_for(fd, NO_KEY, 7 * DAY));
}

TEST_F(leaky, lease_that_was_kept_is_not_given_back)
{
	int fd = GATE(WEEKLY);
	__u64 id = DO(fd, LEASE).id;

	EXPECT_EQ(-ERANGE, finish_at_cost(fd, id, 1001));
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_FINISH, &(struct leaky_finish){ id, LEAKY_FINISH_UNUSED }));
	EXPECT_EQ(1001, info(fd).used[0]);
}

TEST_F(leaky, quotas_of_the_bucket_and_the_key_take_all_of_a_charge)
{
	int fd = KEYED(SETTINGS(WEEKLY), .keys = { WEEKLY });

	EXPECT_EQ(-ERANGE, charge(fd, 1200, KEY("A")));
	EXPECT_EQ(1200, info(fd).used[0]);
	EXPECT_EQ(1200, key_info(fd, "A").used[0]);
	EXPECT_TRUE(blocked_for(fd, KEY("B"), 7 * DAY));
}

TEST_F(leaky, each_limit_is_charged_up_to_its_own_bound)
{
	int fd = GATE(.limits = { RATE(10, 60 * SEC), QUOTA(100000, DAY) });

	EXPECT_EQ(-ERANGE, finish_at_cost(fd, DO(fd, LEASE).id, 20000));
	EXPECT_EQ(20000, info(fd).used[1]);
	EXPECT_TRUE(blocked_for(fd, NO_KEY, DAY));
	EXPECT_EQ(-ERANGE, charge(fd, UINT32_MAX, NO_KEY));
	EXPECT_EQ(20000ULL + UINT32_MAX, info(fd).used[1]);
	EXPECT_TRUE(blocked_for(fd, NO_KEY, DAY));
}

TEST_F(leaky, long_hold_lasts_for_max_stall)
{
	int fd = KEYED(NO_SETTINGS);

	EXPECT_EQ(-ERANGE, ctl(fd, LEAKY_IOC_HOLD, &(struct leaky_hold){ 25 * HOUR, KEY("A") }));
	EXPECT_TRUE(blocked_for(fd, KEY("A"), DAY));
	EXPECT_EQ(0, DO(fd, .flags = LEAKY_TRY).result);
	EXPECT_EQ(-ERANGE, hold(fd, UINT64_MAX));
	EXPECT_TRUE(blocked_for(fd, NO_KEY, DAY));
	EXPECT_EQ(getpid(), info(fd).hold_pid);
}

TEST_F(leaky, numbers_in_text_that_are_too_large_take_effect_too)
{
	int fd = GATE(WEEKLY);

	EXPECT_EQ(-ERANGE, put(fd, "ask 1 cost=4294967296\n"));
	EXPECT_LT(0, put(fd, "ask 1 lease\n"));
	EXPECT_STREQ("1 ok", next_answer(fd));
	EXPECT_EQ(-ERANGE, put(fd, "hold ms=99999999999999999999999\n"));
	EXPECT_TRUE(blocked_for(fd, NO_KEY, DAY));
	EXPECT_EQ(-ERANGE, put(fd, "done 1 cost=99999999999999999999999\n"));
	EXPECT_EQ(UINT32_MAX, info(fd).used[0]);
}

/* The C library writes the rest again after a short write, and must then get the error. */
TEST_F(leaky, later_line_of_a_write_is_charged_once_and_its_error_kept)
{
	int fd = GATE(WEEKLY);

	EXPECT_EQ(12, put(fd, "ask 1 lease\ndone 1 cost=1001\n"));
	EXPECT_EQ(-ERANGE, put(fd, "done 1 cost=1001\n"));
	EXPECT_EQ(1001, info(fd).used[0]);
	EXPECT_EQ(7, put(fd, "done 1\n"));
	EXPECT_EQ(0, info(fd).active);
}

TEST_HARNESS_MAIN
