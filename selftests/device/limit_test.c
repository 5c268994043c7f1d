// SPDX-License-Identifier: GPL-2.0
/*
 * Each limit at its value and one past it, for an unprivileged user in a memory cgroup. The
 * values are spelled out, so that a change to the header shows. Those that take thousands of
 * calls to reach are in slow/.
 */
#include "fixture.h"

static int try_settings(struct leaky_settings settings)
{
	struct leaky_create wish = plan(NAME);
	int ret;

	wish.settings = settings;
	ret = create(wish);
	remove_buckets();
	return ret;
}

#define TRY(...) try_settings(SETTINGS(__VA_ARGS__))

TEST_F(leaky, length_of_a_name)
{
	confine(ALICE);
	EXPECT_EQ(0, create(plan("1234567890123456789012345678901")));
	EXPECT_EQ(-EINVAL, create(plan("12345678901234567890123456789012")));
	EXPECT_EQ(0, create(plan("1")));
	EXPECT_EQ(-EINVAL, create(plan("")));
}

TEST_F(leaky, range_of_each_setting)
{
	confine(ALICE);
	EXPECT_EQ(0, TRY(.capacity = 4096, .limits = { EVERY(SEC) }));
	EXPECT_EQ(-EINVAL, TRY(.capacity = 4097, .limits = { EVERY(SEC) }));
	EXPECT_EQ(0, TRY(.limits = { RATE(1ULL << 48, 1), QUOTA(1ULL << 48, 1), GAP(1) }));
	EXPECT_EQ(-EINVAL, TRY(.limits = { RATE((1ULL << 48) + 1, SEC) }));
	EXPECT_EQ(-EINVAL, TRY(.limits = { QUOTA((1ULL << 48) + 1, SEC) }));
	EXPECT_EQ(0, TRY(.limits = { EVERY(366 * DAY), QUOTA(1, 366 * DAY), GAP(366 * DAY) }));
	EXPECT_EQ(-EINVAL, TRY(.limits = { RATE(2, 366 * DAY + 1) }));
	EXPECT_EQ(-EINVAL, TRY(.limits = { QUOTA(1, 366 * DAY + 1) }));
	EXPECT_EQ(-EINVAL, TRY(.limits = { GAP(366 * DAY + 1) }));
	EXPECT_EQ(0, TRY(.limits = { RATE(7, DAY, .burst = 2562) }));
	EXPECT_EQ(-EINVAL, TRY(.limits = { RATE(7, DAY, .burst = 2563) }));
}

TEST_F(leaky, fastest_rate_serves_the_highest_cost)
{
	int fd;

	confine(ALICE);
	fd = GATE(.limits = { RATE(1ULL << 48, 1), QUOTA(UINT32_MAX, 1) });
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(0, DO(fd, .flags = LEAKY_TRY, .cost = UINT32_MAX).result);
	EXPECT_EQ(10, write(fd, "4294967295", 10));
	EXPECT_EQ(-ERANGE, or_errno(write(fd, "4294967296", 10)));
	EXPECT_EQ(4ULL * UINT32_MAX, info(fd).counters.cost);
}

TEST_F(leaky, slowest_rate_is_exact)
{
	struct leaky_info in;
	__u64 first;
	int fd;

	confine(ALICE);
	fd = GATE(.limits = { EVERY(366 * DAY) });
	first = DO(fd).turn_ns;
	ENQUEUE(fd, 3);
	in = info(fd);
	EXPECT_EQ(first + 366 * DAY, in.now_ns + in.blocked_ns);
	EXPECT_EQ(first + 4 * (366 * DAY), in.now_ns + in.expected_ns);
}

TEST_F(leaky, size_of_a_payload_and_a_reply)
{
	static char data[4097];
	int fd;

	confine(ALICE);
	fd = HANDLED("echo", .limits = { EVERY(MS) });
	EXPECT_EQ(4096, DO(fd, PAYLOAD(data, 4096), REPLY(data, 4096)).reply_len);
	EXPECT_EQ(-EMSGSIZE, DO(fd, PAYLOAD(data, 4097), REPLY(data, 4096)).result);
	EXPECT_EQ(-EMSGSIZE, DO(fd, PAYLOAD(data, 4096), REPLY(data, 4097)).result);
}

TEST_F(leaky, payloads_and_replies_are_charged_to_their_user)
{
	static char data[4096];
	const long long count = 256, size = sizeof(data);
	int fd = HANDLED("echo", .limits = { EVERY(US) }), client = client_of(NAME);
	long long before;

	hold(fd, HOUR);
	confine(ALICE);
	before = charged_bytes();
	ENQUEUE(client, count, PAYLOAD(data, size));
	EXPECT_GE(charged_bytes(), before + count * size - CHARGE_ERROR);
	ENQUEUE(client, count, .reply_size = size);
	EXPECT_GE(charged_bytes(), before + 2 * count * size - CHARGE_ERROR);
	close(client);
	EXPECT_LE(charged_bytes(), before + CHARGE_ERROR);
}

TEST_F(leaky, queues_are_charged_to_their_creator)
{
	/* A bucket has three kfifos of 128 slots, and takes over 4 KB besides. */
	const long long count = 250, size = 3UL * 128 * sizeof(void *) + 4096;
	long long before;

	confine(ALICE);
	before = charged_bytes();
	for (int i = 0; i < count; i++)
		EXPECT_EQ(0, create(numbered_plan("b", i)));
	EXPECT_GE(charged_bytes(), before + count * size - CHARGE_ERROR);
}

TEST_HARNESS_MAIN
