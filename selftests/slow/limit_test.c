// SPDX-License-Identifier: GPL-2.0
/* The limits that take thousands of calls to reach, for an unprivileged user in a cgroup. */
#include "fixture.h"

#define PATIENCE 900

static void check_places(struct __test_metadata *_metadata, int fd, unsigned int places)
{
	hold(fd, HOUR);
	for (unsigned int tag = 0; tag < places; tag++)
		ASSERT_EQ(0, SUBMIT(fd, .tag = tag).result);
	for (int priority = 0; priority < LEAKY_PRIORITIES; priority++)
		EXPECT_EQ(-EBUSY, SUBMIT(fd, .priority = priority).result);

	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESUME, NULL));
	for (unsigned int tag = 0; tag < places; tag++)
		ASSERT_EQ(tag, reap(fd).tag);
	EXPECT_EQ(places, info(fd).counters.served);
}

TEST_F_TIMEOUT(leaky, default_and_largest_capacity, PATIENCE)
{
	confine(ALICE);
	check_places(_metadata, GATE(.limits = { EVERY(1) }), 1024);
	remove_buckets();
	check_places(_metadata, GATE(.capacity = 4096, .limits = { EVERY(1) }), 4096);
}

TEST_F_TIMEOUT(leaky, client_has_8192_leases_completions_and_waiters, PATIENCE)
{
	struct leaky_outcome out;
	long long before;
	__u64 lease = 0;
	int fd, other;

	confine(ALICE);
	fd = GATE(.limits = { QUOTA(8000, DAY) });
	other = client_of(NAME);
	before = charged_bytes();
	for (int i = 0; i < 4000; i++)
		lease = DO(fd, .flags = LEAKY_LEASE).id;
	ENQUEUE(fd, 4192);
	EXPECT_EQ(192, depth(fd));
	/* No request can be smaller than its outcome and its tag. */
	EXPECT_GE(charged_bytes(), before + 8192 * (long long)sizeof(struct leaky_completion));

	out = SUBMIT(fd);
	EXPECT_EQ(-EBUSY, out.result);
	EXPECT_EQ(LEAKY_OUTCOME_UNKNOWN, out.flags);
	EXPECT_EQ(-EBUSY, DO(fd, .flags = LEAKY_LEASE | LEAKY_TRY).result);
	EXPECT_EQ(-ETIMEDOUT, DO(fd, .deadline_ns = 1).result);
	EXPECT_EQ(2, info(fd).counters.full);
	EXPECT_EQ(192, depth(fd));
	EXPECT_EQ(0, SUBMIT(other).result);

	EXPECT_EQ(0, finish(fd, lease));
	reap(fd);
	ENQUEUE(fd, 2);
	EXPECT_EQ(-EBUSY, SUBMIT(fd).result);
	close(fd);
	EXPECT_EQ(1, depth(other));
	EXPECT_EQ(0, info(other).active);
}

TEST_F_TIMEOUT(leaky, full_client_gets_8192_more_answers_in_text, PATIENCE)
{
	int fd = GATE(.limits = { QUOTA(99999, DAY) });

	for (int id = 0; id < 2 * 8192; id++)
		ASSERT_LT(0, dprintf(fd, "ask %d\n", id));
	EXPECT_EQ(8192, info(fd).counters.served);
	EXPECT_EQ(8192, info(fd).counters.full);
	EXPECT_EQ(-ENOBUFS, put(fd, "ask 99999\n"));
	EXPECT_EQ(-EAGAIN, pass(fd, 1));
	EXPECT_EQ(-EBUSY, DO(fd).result);

	for (int id = 0; id < 8192; id++)
		next_answer(fd);
	EXPECT_STREQ("8192 full retry_ms=1", next_answer(fd));
	EXPECT_LT(0, put(fd, "ask 99999\n"));
	EXPECT_EQ(8193, info(fd).counters.served);
}

TEST_F_TIMEOUT(leaky, user_has_256_buckets, PATIENCE)
{
	as_user(BOB)
		EXPECT_EQ(0, create(plan("bob")));
	confine(ALICE);
	for (int i = 0; i < 256; i++)
		ASSERT_EQ(0, create(numbered_plan("b", i)));
	EXPECT_EQ(-EDQUOT, create(plan("more")));
	EXPECT_EQ(0, ctl(client_of("b7"), LEAKY_IOC_REMOVE, NULL));
	EXPECT_EQ(0, create(plan("more")));
}

static dev_t create_and_remove(const char *prefix, int n)
{
	struct leaky_create wish = numbered_plan(prefix, n);
	int fd = make_from(wish);
	dev_t number = node_of(wish.name).st_rdev;

	must(!ctl(fd, LEAKY_IOC_REMOVE, NULL) && !close(fd));
	return number;
}

TEST_F_TIMEOUT(leaky, users_last_512_names_keep_their_minors_and_none_passes_on, PATIENCE)
{
	dev_t numbers[600];

	must(!seteuid(ALICE));
	for (int i = 0; i < ARRAY_SIZE(numbers); i++)
		numbers[i] = create_and_remove("n", i);
	EXPECT_EQ(numbers[600 - 512], create_and_remove("n", 600 - 512));
	EXPECT_EQ(numbers[599], create_and_remove("n", 599));

	must(!seteuid(0) && !seteuid(BOB));
	for (int n = 0; n < 100; n++) {
		dev_t number = create_and_remove("n", n);

		for (int i = 0; i < ARRAY_SIZE(numbers); i++)
			ASSERT_NE(numbers[i], number);
	}
}

TEST_F_TIMEOUT(leaky, user_who_outgrows_the_cgroup_harms_only_itself, PATIENCE)
{
	static char data[LEAKY_DATA_MAX];
	int fd = HANDLED("echo", .capacity = 4096, .limits = { EVERY(HOUR) }), status;
	pid_t glutton;

	hold(fd, HOUR);
	ENQUEUE(fd, 1);
	glutton = spawn();
	if (!glutton) {
		int client = client_of(NAME), ret;

		enter_cgroup(0);
		must(!write_file(CGROUP "/memory.max", "8M"));
		become(ALICE);
		do
			ret = SUBMIT(client, PAYLOAD(data, sizeof(data))).result;
		while (!ret);
		_exit(-ret);
	}
	/* Whether it is told or killed is the memory controller's choice. */
	ASSERT_EQ(glutton, waitpid(glutton, &status, 0));
	EXPECT_TRUE(status == W_EXITCODE(ENOMEM, 0) || status == W_EXITCODE(0, SIGKILL));
	EXPECT_EQ(1, depth(fd));
	EXPECT_GT(info(fd).counters.cancelled, 0);
	EXPECT_LT(info(fd).counters.cancelled, (8 << 20) / sizeof(data));
}

TEST_HARNESS_MAIN
