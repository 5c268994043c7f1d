// SPDX-License-Identifier: GPL-2.0
/* Configure, hold, resume, reset and remove act at once on those already waiting. */
#include "fixture.h"

TEST_F(leaky, faster_rate_applies_to_waiters)
{
	int fd = GATE(.limits = { EVERY(60 * SEC) });

	start_clock();
	DO(fd);
	ENQUEUE(fd, 3);
	sleep_to(1000);
	EXPECT_EQ(0, CONFIGURE(fd, .limits = { EVERY(100 * MS) }));
	EXPECT_PACED(fd, 3, 1000, 100);
}

TEST_F(leaky, slower_rate_applies_to_what_is_owed)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });

	start_clock();
	DO(fd, .cost = 2);
	ENQUEUE(fd, 2);
	sleep_to(50);
	EXPECT_EQ(0, CONFIGURE(fd, .limits = { EVERY(SEC) }));
	EXPECT_PACED(fd, 2, 2000, 1000);
}

TEST_F(leaky, same_settings_change_nothing)
{
	int fd = GATE(.limits = { EVERY(SEC), QUOTA(5, HOUR) });

	start_clock();
	DO(fd);
	ENQUEUE(fd, 2);
	watch(fd);
	for (int ms = 100; ms < 1000; ms += 100) {
		sleep_to(ms);
		EXPECT_EQ(0, configure(fd, info(fd).settings));
		EXPECT_EQ(0, CONFIGURE(fd));
		EXPECT_TRUE(unchanged());
	}
	EXPECT_PACED(fd, 2, 1000, 1000);
}

TEST_F(leaky, limit_that_stays_keeps_its_record)
{
	int fd = GATE(.limits = { QUOTA(10, HOUR), QUOTA(50, DAY) });
	struct leaky_info in;

	start_clock();
	DO(fd, .cost = 10);
	ENQUEUE(fd, 1, .cost = 2);
	EXPECT_EQ(0, CONFIGURE(fd, .limits = { QUOTA(7, SEC), QUOTA(50, DAY), QUOTA(12, HOUR) }));
	/* The new quota takes the record of the daily one. */
	EXPECT_TURN(fd, 0, 1000);
	EXPECT_EQ(0, CONFIGURE(fd, .limits = { EVERY(HOUR) }));

	in = info(fd);
	EXPECT_EQ(LEAKY_RATE, in.settings.limits[0].kind);
	EXPECT_EQ(2, in.used[1]);
	EXPECT_EQ(12, in.used[2]);
	EXPECT_EQ(12, in.used[3]);
	EXPECT_EQ(-EAGAIN, DO(fd, .flags = LEAKY_TRY).result);

	EXPECT_EQ(0, CONFIGURE(fd, .mask = LEAKY_SET_QUOTAS));
	EXPECT_EQ(0, DO(fd, .flags = LEAKY_TRY).result);
}

TEST_F(leaky, quota_with_a_new_window_takes_the_longest_record)
{
	int fd = GATE(.limits = { QUOTA(100, 2 * SEC), QUOTA(10, DAY) });

	DO(fd, .cost = 10);
	sleep_for(5 * SEC);
	EXPECT_EQ(0, CONFIGURE(fd, .limits = { QUOTA(10, 7 * DAY), QUOTA(20, 30 * DAY) }));
	EXPECT_EQ(10, info(fd).used[0]);
	EXPECT_EQ(10, info(fd).used[1]);
	EXPECT_LT(6 * DAY, DO(fd, .flags = LEAKY_TRY).retry_ns);
}

TEST_F(leaky, limit_that_changes_only_its_unit_keeps_its_record)
{
	int fd = GATE(.limits = { QUOTA(10, DAY) });
	__u64 id = DO(fd, .flags = LEAKY_LEASE, .cost = 10).id;

	EXPECT_EQ(0, CONFIGURE(fd, .limits = { QUOTA(10, DAY, .flags = LEAKY_LIMIT_REQUESTS) }));
	EXPECT_EQ(-EAGAIN, DO(fd, .flags = LEAKY_TRY).result);
	EXPECT_EQ(0, CONFIGURE(fd, .limits = { QUOTA(10, DAY) }));
	EXPECT_EQ(0, finish_at_cost(fd, id, 0));
	EXPECT_EQ(10, info(fd).used[0]);
}

TEST_F(leaky, capacity_changes_evict_nobody_and_keep_the_order)
{
	int fd = GATE(.capacity = 4, .limits = { EVERY(100 * MS) });

	start_clock();
	DO(fd);
	for (int tag = 1; tag <= 4; tag++)
		ENQUEUE(fd, 1, .tag = tag);
	EXPECT_EQ(0, CONFIGURE(fd, .capacity = 1));
	EXPECT_EQ(4, depth(fd));
	EXPECT_TURN(fd, 1, 100);
	EXPECT_EQ(-EBUSY, SUBMIT(fd).result);

	EXPECT_EQ(0, CONFIGURE(fd, .capacity = 20));
	for (int tag = 5; tag <= 21; tag++)
		ENQUEUE(fd, 1, .tag = tag);
	EXPECT_EQ(-EBUSY, SUBMIT(fd).result);
	for (__u64 tag = 2; tag <= 21; tag++)
		EXPECT_TURN(fd, tag, 100 * tag);
}

TEST_F(leaky, waiter_that_can_no_longer_fit_is_told)
{
	int fd = GATE(.limits = { EVERY(SEC), QUOTA(100, HOUR) });

	start_clock();
	DO(fd);
	ENQUEUE(fd, 1, .tag = 'A');
	ENQUEUE(fd, 1, .tag = 'B', .cost = 50);
	ENQUEUE(fd, 1, .tag = 'C', .cost = 20);
	sleep_to(100);
	EXPECT_EQ(0, CONFIGURE(fd, .limits = { QUOTA(49, HOUR) }));
	EXPECT_END(fd, 'B', -ERANGE, 100);
	sleep_to(200);
	EXPECT_EQ(0, CONFIGURE(fd, .max_stall_ns = 19 * SEC));
	EXPECT_END(fd, 'C', -ERANGE, 200);
	EXPECT_TURN(fd, 'A', 1000);
	EXPECT_EQ(2, info(fd).counters.unfit);
}

TEST_F(leaky, more_leases_allowed_lets_waiters_in)
{
	int fd = GATE(.max_active = 1, .limits = { EVERY(US) });

	start_clock();
	DO(fd, .flags = LEAKY_LEASE);
	ENQUEUE(fd, 3, .flags = LEAKY_LEASE);
	sleep_to(100);
	EXPECT_EQ(0, CONFIGURE(fd, .max_active = 3));
	EXPECT_PACED(fd, 2, 100, 0);
	EXPECT_EQ(0, CONFIGURE(fd, .max_active = 1));
	EXPECT_EQ(3, info(fd).active);
	EXPECT_EQ(1, depth(fd));
}

TEST_F(leaky, longer_hold_stands_and_deadlines_keep_running)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });

	start_clock();
	DO(fd);
	ENQUEUE(fd, 4);
	ENQUEUE(fd, 1, .tag = 'D', .deadline_ns = at(700));
	sleep_to(50);
	EXPECT_EQ(0, hold(fd, 2 * SEC));
	sleep_to(60);
	EXPECT_EQ(0, hold(fd, 500 * MS));
	EXPECT_EQ(0, hold(fd, 0));
	EXPECT_END(fd, 'D', -ETIMEDOUT, 700);
	EXPECT_PACED(fd, 4, 2050, 100);
}

TEST_F(leaky, lower_max_stall_shortens_a_hold)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });

	start_clock();
	EXPECT_EQ(0, hold(fd, HOUR));
	ENQUEUE(fd, 2);
	EXPECT_EQ(0, CONFIGURE(fd, .max_stall_ns = SEC));
	EXPECT_PACED(fd, 2, 1000, 100);
}

TEST_F(leaky, resume_lifts_a_hold_but_forgives_nothing)
{
	int fd = GATE(.limits = { EVERY(SEC) });

	start_clock();
	EXPECT_EQ(0, hold(fd, HOUR));
	EXPECT_GT(DO(fd, .flags = LEAKY_TRY, .priority = LEAKY_PRIORITY_HIGH).retry_ns, HOUR - SEC);
	ENQUEUE(fd, 2);
	sleep_to(300);
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESUME, NULL));
	EXPECT_TURN(fd, 0, 300);
	EXPECT_EQ(0, hold(fd, HOUR));
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESUME, NULL));
	EXPECT_TURN(fd, 0, 1300);
}

TEST_F(leaky, reset_forgets_holds_and_debts_and_keeps_waiters)
{
	int fd = GATE(.limits = { EVERY(SEC), QUOTA(500, HOUR) });

	start_clock();
	DO(fd, .cost = 500);
	ENQUEUE(fd, 3);
	EXPECT_EQ(0, hold(fd, HOUR));
	sleep_to(300);
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESET, NULL));
	EXPECT_PACED(fd, 3, 300, 1000);
}

TEST_F(leaky, remove_ends_every_waiter_and_every_later_call)
{
	int fd = GATE(.limits = { EVERY(HOUR) });
	__u64 lease = DO(fd, .flags = LEAKY_LEASE).id;
	struct caller *caller, *writer;
	struct leaky_info in;

	start_clock();
	caller = CALLER(fd, 0);
	writer = WRITER(fd, 0, "\n");
	ENQUEUE(fd, 1, .priority = LEAKY_PRIORITY_LOW);
	await_depth(fd, 3);
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_REMOVE, NULL));
	EXPECT_EQ(-ENOENT, open_bucket(NAME, O_RDWR));
	EXPECT_EQ(-ENODEV, reap(fd).outcome.result);
	EXPECT_EQ(-ENODEV, result_of(caller));
	EXPECT_EQ(-ENODEV, result_of(writer));

	/* An open file does not pass to a new bucket of the same name. */
	watch(GATE(.limits = { EVERY(HOUR) }));
	EXPECT_REFUSED(-ENODEV, DO(fd).result);
	EXPECT_REFUSED(-ENODEV, SUBMIT(fd).result);
	EXPECT_REFUSED(-ENODEV, or_errno(write(fd, "\n", 1)));
	EXPECT_REFUSED(-ENODEV, finish(fd, lease));
	EXPECT_REFUSED(-ENODEV, hold(fd, SEC));
	EXPECT_REFUSED(-ENODEV, CONFIGURE(fd, .capacity = 1));
	EXPECT_REFUSED(-ENODEV, ctl(fd, LEAKY_IOC_INFO, &in));
	EXPECT_REFUSED(-ENODEV, ctl(fd, LEAKY_IOC_RESUME, NULL));
	EXPECT_REFUSED(-ENODEV, ctl(fd, LEAKY_IOC_RESET, NULL));
	EXPECT_REFUSED(-ENODEV, ctl(fd, LEAKY_IOC_REMOVE, NULL));
}

TEST_F(leaky, full_client_is_not_told_to_retry_a_removed_bucket)
{
	int fd = GATE(.limits = { RATE(SEC, SEC, .burst = SEC) });

	ENQUEUE(fd, LEAKY_CLIENT_MAX);
	ASSERT_EQ(-EBUSY, DO(fd).result);
	ASSERT_EQ(0, ctl(fd, LEAKY_IOC_REMOVE, NULL));
	EXPECT_EQ(-ENODEV, DO(fd).result);
	EXPECT_EQ(-ENODEV, SUBMIT(fd).result);
	EXPECT_EQ(-ENODEV, or_errno(write(fd, "\n", 1)));
}

TEST_HARNESS_MAIN
