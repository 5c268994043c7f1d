// SPDX-License-Identifier: GPL-2.0
/* When a turn is stale, giving it back, and asking again in the same order. */
#include "driver.h"
#include "fixture.h"

#define LEASE		.flags = LEAKY_LEASE
#define REQUESTS	.flags = LEAKY_LIMIT_REQUESTS
#define QUOTAS		.limits = { QUOTA(10, DAY), QUOTA(2, DAY, REQUESTS) }

static int give_back(int fd, __u64 id)
{
	return ctl(fd, LEAKY_IOC_FINISH, &(struct leaky_finish){ id, LEAKY_FINISH_UNUSED });
}

/* Removes the bucket afterwards. */
static __u64 fresh_ns(int fd, __u32 cost)
{
	struct leaky_call call = { LEASE, .cost = cost, .fresh_ns = 1 };

	must(!ctl(fd, LEAKY_IOC_DO, &call));
	remove_buckets();
	return call.fresh_ns;
}

TEST_F(leaky, turn_is_fresh_for_half_of_what_the_slowest_rate_takes)
{
	EXPECT_EQ(100 * MS, fresh_ns(GATE(.limits = { RATE(10, SEC) }), 1));
	EXPECT_EQ(250 * MS, fresh_ns(GATE(.limits = { RATE(10, SEC) }), 5));
	EXPECT_EQ(SEC, fresh_ns(GATE(.limits = { EVERY(MS), EVERY(2 * SEC, REQUESTS) }), 5));
	EXPECT_EQ(100 * MS, fresh_ns(GATE(.limits = { EVERY(MS), QUOTA(9, DAY) }), 1));
	EXPECT_EQ(2 * SEC, fresh_ns(KEYED(SETTINGS(.limits = { EVERY(SEC) }),
					  .keys.limits = { EVERY(4 * SEC) }), 1));
}

TEST_F(leaky, with_no_rate_the_shortest_quota_decides)
{
	EXPECT_EQ(36 * SEC, fresh_ns(GATE(.limits = { QUOTA(9, DAY), QUOTA(9, HOUR) }), 1));
	EXPECT_EQ(100 * MS, fresh_ns(GATE(.limits = { QUOTA(9, SEC) }), 1));
	EXPECT_EQ(0, fresh_ns(GATE(.max_active = 1), 1));
	EXPECT_EQ(0, fresh_ns(GATE(.limits = { GAP(SEC) }), 1));
}

TEST_F(leaky, completion_tells_it_only_of_a_lease)
{
	int fd = GATE(.limits = { EVERY(SEC) });

	ENQUEUE(fd, 1, LEASE);
	ENQUEUE(fd, 1);
	ENQUEUE(fd, 1, LEASE, .deadline_ns = now() + 1500 * MS);
	EXPECT_EQ(500 * MS, reap(fd).fresh_ns);
	EXPECT_EQ(0, reap(fd).fresh_ns);
	EXPECT_EQ(0, reap(fd).fresh_ns);
}

TEST_F(leaky, giving_back_refunds_every_quota_of_the_bucket_and_the_key)
{
	int fd = KEYED(SETTINGS(QUOTAS), .keys = { QUOTAS });
	__u64 id;

	EXPECT_EQ(0, finish_at_cost(fd, DO(fd, LEASE, .key = KEY("A")).id, 0));
	id = DO(fd, LEASE, .key = KEY("A"), .cost = 7).id;
	start_clock();
	ENQUEUE(fd, 1, .key = KEY("A"), .cost = 4);
	sleep_to(500);
	EXPECT_EQ(0, give_back(fd, id));
	EXPECT_TURN(fd, 0, 500);

	EXPECT_EQ(4, info(fd).used[0]);
	EXPECT_EQ(2, info(fd).used[1]);
	EXPECT_EQ(4, key_info(fd, "A").used[0]);
	EXPECT_EQ(2, key_info(fd, "A").used[1]);
	EXPECT_EQ(1, info(fd).counters.given_back);
	watch(fd);
	EXPECT_REFUSED(-ENOENT, give_back(fd, id));
}

TEST_F(leaky, giving_back_refunds_no_rate_and_no_revoked_lease)
{
	int fd = GATE(.limits = { EVERY(SEC), QUOTA(9, DAY) });
	struct leaky_outcome second;

	ASSERT_EQ(0, CHANGE_EXTRAS(fd, .max_lease_ns = SEC));
	start_clock();
	EXPECT_EQ(0, give_back(fd, DO(fd, LEASE).id));
	second = DO(fd, LEASE);
	EXPECT_AT(1000, second.turn_ns);
	sleep_to(3000);
	EXPECT_EQ(-ECANCELED, give_back(fd, second.id));
	EXPECT_EQ(1, info(fd).used[1]);
}

TEST_F(leaky, agent_hears_of_a_turn_that_was_given_back)
{
	int fd = GATE(QUOTAS);
	struct leaky_report report;

	ASSERT_EQ(0, share(fd, "api"));
	grant(fd, 9, 9, HOUR);
	EXPECT_EQ(0, give_back(fd, DO(fd, LEASE, .cost = 3).id));
	EXPECT_EQ(0, finish_at_cost(fd, DO(fd, LEASE, .cost = 2).id, 0));
	report = take_report(fd);
	EXPECT_EQ(5, report.refund);
	EXPECT_EQ(1, report.refund_requests);
	EXPECT_EQ(0, take_report(fd).refund_requests);
}

TEST_F(leaky, driver_gives_a_turn_back)
{
	int fd = GATE(QUOTAS);

	load_module("leaky_driver");
	EXPECT_EQ(0, write_file(DRIVER_GIVE_BACK, NAME));
	EXPECT_EQ(1, info(fd).counters.given_back);
	EXPECT_EQ(0, info(fd).used[0] + info(fd).used[1] + info(fd).active);
}

TEST_F(leaky, submission_returns_to_its_place)
{
	int fd = GATE(.limits = { EVERY(SEC) });
	struct leaky_outcome first;

	start_clock();
	ENQUEUE(fd, 1, LEASE);
	ENQUEUE(fd, 1, .tag = 2);
	first = reap(fd).outcome;
	EXPECT_EQ(0, give_back(fd, first.id));
	ENQUEUE(fd, 1, .tag = 1, .since_ns = first.turn_ns - first.waited_ns);
	EXPECT_TURN(fd, 1, 1000);
	EXPECT_TURN(fd, 2, 2000);
}

static __u64 value_of(const char *answer, const char *name)
{
	const char *start = strstr(answer, name);

	must(start);
	return strtoull(start + strlen(name), NULL, 10);
}

TEST_F(leaky, text_can_do_the_same)
{
	int fd = GATE(.limits = { EVERY(SEC), QUOTA(9, DAY, REQUESTS) });
	const char *answer;
	char line[64];

	start_clock();
	EXPECT_LT(0, put(fd, "ask 9\nask 1 lease timed\nask 2\nask 3 timed try\n"));
	EXPECT_STREQ("9 ok", next_answer(fd));
	EXPECT_EQ(NULL, strstr(next_answer(fd), "_ns="));
	answer = next_answer(fd);
	EXPECT_EQ(0, strncmp(answer, "1 ok ", 5));
	EXPECT_AT(1000, value_of(answer, " turn_ns="));
	EXPECT_EQ(500 * MS, value_of(answer, " fresh_ns="));

	snprintf(line, sizeof(line), "done 1 unused\nask 1 since_ns=%llu\n",
		 value_of(answer, " since_ns="));
	EXPECT_EQ(strlen(line), put(fd, line));
	EXPECT_EQ(1, info(fd).used[1]);
	EXPECT_STREQ("1 ok", next_answer(fd));
	EXPECT_STREQ("2 ok", next_answer(fd));
	EXPECT_EQ(-ENOENT, put(fd, "done 2 unused\n"));
}

TEST_HARNESS_MAIN
