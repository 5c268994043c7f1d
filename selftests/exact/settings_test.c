// SPDX-License-Identifier: GPL-2.0
/* What a bucket may be created with or changed to. */
#include "fixture.h"

#define RATES .mask = LEAKY_SET_RATES
#define VALID .limits = { EVERY(SEC) }
#define AND(bit) .mask = LEAKY_SET_RATES | LEAKY_SET_##bit, VALID

static const struct leaky_settings invalid[] = {
	/* Nothing means "unlimited". */
	{ RATES },
	{ RATES, .limits = { RATE(0, SEC) } },
	{ RATES, .limits = { RATE(1, 0) } },
	{ RATES, .limits = { RATE(0, 0) } },
	{ .mask = LEAKY_SET_QUOTAS, .limits = { QUOTA(0, SEC) } },
	{ .mask = LEAKY_SET_QUOTAS, .limits = { QUOTA(1, 0) } },
	{ .mask = LEAKY_SET_GAP, .limits = { GAP(0) } },
	{ AND(CAPACITY) },

	/* Too large, or large enough to wrap */
	{ RATES, .limits = { EVERY(LEAKY_WINDOW_MAX, .burst = 585) } },
	{ RATES, .limits = { EVERY(2, .burst = 1ULL << 63) } },
	{ RATES, .limits = { EVERY(SEC, .burst = UINT64_MAX) } },
	{ RATES, .limits = { RATE(UINT64_MAX, SEC) } },
	{ RATES, .limits = { EVERY(UINT64_MAX) } },
	{ AND(CAPACITY), .capacity = UINT32_MAX },
	{ AND(PER_CLIENT), .per_client = LEAKY_CAPACITY_MAX + 1 },
	{ AND(SLACK), .slack_ns = LEAKY_WINDOW_MAX + 1 },
	{ AND(MAX_STALL), .max_stall_ns = LEAKY_WINDOW_MAX + 1 },

	/* Fields that the mask does not name */
	{ RATES, VALID, .capacity = 1 },
	{ RATES, VALID, .per_client = 1 },
	{ RATES, VALID, .max_active = 1 },
	{ RATES, VALID, .slack_ns = 1 },
	{ RATES, VALID, .max_stall_ns = 1 },
	{ RATES, .limits = { EVERY(SEC), QUOTA(1, SEC) } },

	/* Unknown bits and padding */
	{ .mask = LEAKY_SET_RATES | LEAKY_SET_MAX_STALL << 1, VALID },
	{ RATES, VALID, .reserved[0] = 1 },
	{ RATES, VALID, .reserved[3] = 1 },
	{ RATES, .limits = { EVERY(SEC, .flags = LEAKY_LIMIT_OUTPUT << 1) } },
	{ RATES, .limits = { EVERY(SEC, .flags = LEAKY_LIMIT_OUTPUT | LEAKY_LIMIT_REQUESTS) } },
	{ RATES, .limits = { EVERY(SEC), { .amount = 1 } } },
	{ RATES, .limits = { EVERY(SEC), [3].burst = 1 } },
	{ .mask = 0xf, .capacity = 1, .limits = { { LEAKY_GAP + 1, 0, 1, SEC, 0 } } },
	{ RATES, .limits = { EVERY(SEC), { LEAKY_RATE + 32, 0, 1, SEC, 0 } } },

	/* What a kind of limit does not take */
	{ .mask = LEAKY_SET_QUOTAS, .limits = { QUOTA(5, SEC, .burst = 1) } },
	{ .mask = LEAKY_SET_GAP, .limits = { GAP(SEC, .burst = 1) } },
	{ .mask = LEAKY_SET_GAP, .limits = { GAP(SEC, .flags = LEAKY_LIMIT_REQUESTS) } },
	{ .mask = LEAKY_SET_GAP, .limits = { { LEAKY_GAP, 0, 2, SEC, 0 } } },
	{ .mask = LEAKY_SET_GAP, .limits = { GAP(SEC), GAP(MS) } },
};

static bool not_created(int error, struct leaky_create wish)
{
	return create(wish) == error && open_bucket("new", O_RDWR) == -ENOENT;
}

TEST_F(leaky, invalid_settings_make_nothing_and_change_nothing)
{
	int fd = GATE(.limits = { EVERY(HOUR) });
	struct leaky_create wish = plan("new");

	DO(fd);
	ENQUEUE(fd, 1);
	watch(fd);
	for (int i = 0; i < ARRAY_SIZE(invalid); i++) {
		wish.settings = invalid[i];
		EXPECT_TRUE(not_created(-EINVAL, wish))
			TH_LOG("settings %d", i);
		EXPECT_TRUE(configure(fd, invalid[i]) == -EINVAL && unchanged())
			TH_LOG("settings %d", i);
	}
}

TEST_F(leaky, change_may_not_leave_five_limits)
{
	int fd = GATE(.limits = { EVERY(SEC), EVERY(MS), QUOTA(9, HOUR), QUOTA(99, DAY) });

	watch(fd);
	EXPECT_REFUSED(-EINVAL, CONFIGURE(fd, .capacity = 7, .limits = { GAP(MS) }));
	EXPECT_REFUSED(-EINVAL, CONFIGURE(fd, .limits = { EVERY(1), EVERY(2), EVERY(3) }));
	EXPECT_EQ(0, CONFIGURE(fd, .limits = { EVERY(SEC), GAP(MS) }));
}

TEST_F(leaky, absent_settings_take_defaults_and_then_keep_their_values)
{
	int fd = GATE(.limits = { GAP(MS), QUOTA(9, HOUR), EVERY(SEC) });
	struct leaky_settings seen = info(fd).settings, wanted = {
		.mask = 0xff, .capacity = 1024, .slack_ns = LEAKY_SLACK_AUTO, .max_stall_ns = DAY,
		.limits = { EVERY(SEC, .burst = 1), QUOTA(9, HOUR), GAP(MS) },
	};

	EXPECT_EQ(0, memcmp(&wanted, &seen, sizeof(seen)));

	EXPECT_EQ(0, CONFIGURE(fd, .per_client = 3, .max_active = 2, .slack_ns = US));
	EXPECT_EQ(0, CONFIGURE(fd, .mask = LEAKY_SET_MAX_ACTIVE, .capacity = 7));
	wanted.per_client = 3;
	wanted.slack_ns = US;
	wanted.capacity = 7;
	seen = info(fd).settings;
	EXPECT_EQ(0, memcmp(&wanted, &seen, sizeof(seen)));
}

TEST_F(leaky, names)
{
	static const char *const bad[] = {
		"", "default", ".", "..", "../new", "a/b", ".a", "-a", "_a", "a b", "a\n",
		"a!b", "a%s", "caf\xc3\xa9", "\xe9",
	};
	static const char *const good[] = { "0", "Z", "z", "a_.-9", "Default", "leaky" };
	struct leaky_create padded = plan("new");

	for (int i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_EQ(-EINVAL, create(plan(bad[i])))
			TH_LOG("name %d", i);
	}
	padded.name[LEAKY_NAME_SIZE - 2] = 'x';
	EXPECT_TRUE(not_created(-EINVAL, padded));

	for (int i = 0; i < ARRAY_SIZE(good); i++) {
		struct leaky_info in = info(make_from(plan(good[i])));

		EXPECT_STREQ(good[i], in.name);
	}
}

TEST_F(leaky, taken_name_is_left_alone)
{
	watch(GATE(.limits = { EVERY(SEC) }));
	EXPECT_REFUSED(-EEXIST, create(plan(NAME)));
	as_user(BOB)
		EXPECT_REFUSED(-EEXIST, create(plan(NAME)));
	EXPECT_EQ(0, node_of(NAME).st_uid);
}

#define WISH(...) ((struct leaky_create){ .name = "new", .settings = SETTINGS(VALID), __VA_ARGS__ })

TEST_F(leaky, bad_wishes)
{
	struct leaky_create unterminated = WISH(.mode = 0600);

	EXPECT_TRUE(not_created(-EINVAL, WISH(.mode = 0)));
	EXPECT_TRUE(not_created(-EINVAL, WISH(.mode = 0700)));
	EXPECT_TRUE(not_created(-EINVAL, WISH(.mode = 04600)));
	EXPECT_TRUE(not_created(-EINVAL, WISH(.mode = 0600 | 1 << 16)));
	EXPECT_TRUE(not_created(-EINVAL, WISH(.mode = 0600, .flags = LEAKY_CREATE_ACCOUNT << 1)));
	EXPECT_TRUE(not_created(-EINVAL, WISH(.mode = 0600, .account = 1)));
	EXPECT_TRUE(not_created(-EINVAL, WISH(.mode = 0600, .gid = STAFF)));
	EXPECT_TRUE(not_created(-EINVAL, WISH(.mode = 0600, .flags = LEAKY_CREATE_GID,
					      .gid = UINT32_MAX)));
	EXPECT_TRUE(not_created(-EINVAL, WISH(.mode = 0600, .handler = "echo\0x")));
	EXPECT_TRUE(not_created(-EINVAL, WISH(.mode = 0600, .handler = "\0echo")));
	EXPECT_TRUE(not_created(-ENOENT, WISH(.mode = 0600, .handler = "ech")));
	memset(unterminated.handler, 'e', sizeof(unterminated.handler));
	EXPECT_TRUE(not_created(-EINVAL, unterminated));
	EXPECT_EQ(0, create(WISH(.mode = 0600)));
}

TEST_HARNESS_MAIN
