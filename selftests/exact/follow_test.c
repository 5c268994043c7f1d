// SPDX-License-Identifier: GPL-2.0
/* Following a server and counting output, through ioctls and text. KUnit has the finer rules. */
#include "fixture.h"

#define FREE		.limits = { RATE(SEC, SEC, .burst = SEC) }
#define ONE(...)	.count = 1, .allowances = { __VA_ARGS__ }
#define OUTPUT_QUOTA	.limits = { QUOTA(1000, HOUR, .flags = LEAKY_LIMIT_OUTPUT) }
#define SAY(fd, text)	EXPECT_EQ(strlen(text), put(fd, text))

static __u64 lease(int fd)
{
	return DO(fd, .flags = LEAKY_LEASE).id;
}

TEST_F(leaky, allowance_holds_turns_until_it_ends)
{
	int fd = GATE(.limits = { EVERY(10 * MS) });

	start_clock();
	ASSERT_EQ(0, FOLLOW(fd, ONE(LEFT(3, 10 * SEC))));
	ENQUEUE(fd, 5);
	EXPECT_PACED(fd, 3, 0, 10);
	EXPECT_EQ(LEAKY_BLOCKED_ALLOWANCE, info(fd).blocker);
	EXPECT_PACED(fd, 2, 10000, 10);
}

TEST_F(leaky, short_path_gives_no_turn_past_an_allowance)
{
	int fd = KEYED(SETTINGS(FREE));

	DO(fd, .key = KEY("a"));
	DO(fd, .key = KEY("b"));
	ASSERT_EQ(0, pass_key(fd, KEY("a"), 1));
	ASSERT_EQ(0, FOLLOW(fd, .key = KEY("a"), ONE(LEFT(0, HOUR))));
	EXPECT_EQ(-EAGAIN, pass_key(fd, KEY("a"), 1));
	EXPECT_EQ(LEAKY_BLOCKED_ALLOWANCE, key_info(fd, "a").blocked_by);
	EXPECT_EQ(0, pass_key(fd, KEY("b"), 1));
	ASSERT_EQ(0, FOLLOW(fd, ONE(LEFT(0, HOUR))));
	EXPECT_EQ(-EAGAIN, pass_key(fd, KEY("b"), 1));
}

TEST_F(leaky, later_turns_word_stands)
{
	int fd = GATE(FREE);
	__u64 first = lease(fd), second = lease(fd);

	ASSERT_EQ(0, FOLLOW(fd, second, ONE(LEFT(90, HOUR))));
	ASSERT_EQ(0, FOLLOW(fd, first, ONE(LEFT(5, HOUR))));
	EXPECT_EQ(89, info(fd).following.allowances[0].left);
}

TEST_F(leaky, bucket_that_follows_needs_no_limit_and_starts_slowly)
{
	struct leaky_create wish = plan(NAME);
	__u64 id;
	int fd;

	wish.settings = NO_SETTINGS;
	wish.extras = with_extra_masks((struct leaky_extras){ .follow = 1 });
	fd = make_from(wish);
	start_clock();
	id = lease(fd);
	ENQUEUE(fd, 3, .flags = LEAKY_LEASE);
	EXPECT_EQ(LEAKY_BLOCKED_REPLIES, info(fd).blocker);
	sleep_to(100);
	ASSERT_EQ(0, FOLLOW(fd, id));
	EXPECT_PACED(fd, 2, 100, 0);
	EXPECT_EQ(1, depth(fd));
	EXPECT_EQ(-EINVAL, CHANGE_EXTRAS(fd, LEAKY_EXTRA_FOLLOW));
	EXPECT_EQ(-EINVAL, CHANGE_EXTRAS(fd, .follow = 2));
}

TEST_F(leaky, refusals_in_a_row_pause_for_longer)
{
	int fd = GATE(FREE);
	struct leaky_outcome out;

	start_clock();
	ASSERT_EQ(0, FOLLOW(fd, lease(fd), .flags = LEAKY_FOLLOW_REFUSED));
	out = DO(fd, .flags = LEAKY_LEASE);
	EXPECT_AT(250, out.turn_ns);
	ASSERT_EQ(0, FOLLOW(fd, out.id, .flags = LEAKY_FOLLOW_REFUSED));
	EXPECT_EQ(750 * MS, info(fd).following.held_ns);
	EXPECT_EQ(2, info(fd).following.refusals);
	EXPECT_NE(0, info(fd).following.spacing_ns);
	ASSERT_EQ(0, ctl(fd, LEAKY_IOC_RESUME, NULL));
	EXPECT_EQ(0, DO(fd, .flags = LEAKY_TRY).result);
	EXPECT_EQ(0, info(fd).following.spacing_ns);
}

TEST_F(leaky, reply_is_for_the_key_of_its_lease)
{
	int fd = KEYED(SETTINGS(FREE), .max_keys = 1);
	__u64 id = DO(fd, .flags = LEAKY_LEASE, .key = KEY("a")).id;

	ASSERT_EQ(0, FOLLOW(fd, id, .flags = LEAKY_FOLLOW_REFUSED, .retry_ns = HOUR));
	EXPECT_EQ(LEAKY_BLOCKED_HOLD, key_info(fd, "a").blocked_by);
	EXPECT_EQ(0, info(fd).following.refusals);
	EXPECT_EQ(-EINVAL, FOLLOW(fd, id, KEY("a")));
	EXPECT_EQ(-EBUSY, FOLLOW(fd, 0, KEY("b"), LEAKY_FOLLOW_REFUSED));
}

TEST_F(leaky, allowance_goes_to_another_bucket_with_the_usage)
{
	static struct saved saved;
	int fd = KEYED(SETTINGS(FREE));

	ASSERT_EQ(0, FOLLOW(fd, .key = KEY("a"), ONE(LEFT(7, HOUR, .name = "core"))));
	ASSERT_EQ(0, save(fd, LEAKY_KEY_FIRST, &saved));
	remove_buckets();
	fd = KEYED(SETTINGS(FREE));
	saved.usage.following.count = LEAKY_ALLOWANCES_MAX + 1;
	EXPECT_EQ(-EINVAL, restore(fd, &saved));
	saved.usage.following.count = 1;
	ASSERT_EQ(0, restore(fd, &saved));
	EXPECT_EQ(7, key_info(fd, "a").following.allowances[0].left);
	EXPECT_EQ(0, strcmp("core", key_info(fd, "a").following.allowances[0].name));
}

TEST_F(leaky, bad_reply_does_nothing)
{
	static const struct leaky_follow replies[] = {
		{ .flags = 2 },
		{ .retry_ns = 1 },
		{ .count = LEAKY_ALLOWANCES_MAX + 1 },
		{ ONE({ .unit = 3 }) },
		{ ONE({ .name = "a\n" }) },
		{ ONE({ .name = "a\0b" }) },
		{ ONE({ .name = "exactly twenty bytes" }) },
	};
	int fd = GATE(FREE);
	__u64 id = lease(fd);

	watch(fd);
	for (int i = 0; i < ARRAY_SIZE(replies); i++) {
		struct leaky_follow reply = replies[i];

		EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_FOLLOW, &reply));
		reply.id = id;
		EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_FOLLOW, &reply));
	}
	EXPECT_REFUSED(-EINVAL, FOLLOW(fd, .key = KEY("a")));
	EXPECT_REFUSED(-ENOENT, FOLLOW(fd, id + 1));
	EXPECT_REFUSED(-ENOENT, FOLLOW(client_of(NAME), id));
	EXPECT_REFUSED(-EBADF, FOLLOW(open_bucket(NAME, O_RDONLY), ONE(LEFT(0, HOUR))));
	ASSERT_EQ(0, ctl(fd, LEAKY_IOC_RESET, NULL));
	EXPECT_EQ(-ECANCELED, FOLLOW(fd, id));
	ASSERT_EQ(0, ctl(fd, LEAKY_IOC_REMOVE, NULL));
	EXPECT_EQ(-ENODEV, FOLLOW(fd, id));
	EXPECT_EQ(-ENODEV, FOLLOW(fd));
}

TEST_F(leaky, text_reports_a_reply)
{
	int fd = KEYED(SETTINGS(FREE));
	struct leaky_following seen;

	SAY(fd, "ask 1 lease key=a\n");
	EXPECT_STREQ("1 ok", next_answer(fd));
	SAY(fd,
	    "follow id=1 left=5 of=9 for_ms=6000 steady left=7 for_ms=9 unit=output name=%20\n");
	seen = key_info(fd, "a").following;
	ASSERT_EQ(2, seen.count);
	EXPECT_EQ(5, seen.allowances[0].left);
	EXPECT_EQ(9, seen.allowances[0].of);
	EXPECT_EQ(6 * SEC, seen.allowances[0].steady_ns);
	EXPECT_EQ(LEAKY_LIMIT_REQUESTS, seen.allowances[0].unit);
	EXPECT_EQ(0, seen.allowances[1].steady_ns);
	EXPECT_EQ(LEAKY_LIMIT_OUTPUT, seen.allowances[1].unit);
	EXPECT_STREQ(" ", seen.allowances[1].name);

	SAY(fd, "follow key=b refused ms=9000 longest_ms=400\nfollow refused\n");
	EXPECT_EQ(400 * MS, key_info(fd, "b").following.held_ns);
	EXPECT_EQ(250 * MS, info(fd).following.held_ns);
	EXPECT_EQ(-ENOENT, put(fd, "follow id=2\n"));
}

TEST_F(leaky, bad_line_does_nothing)
{
	static const char *const lines[] = {
		"follow 1\n", "follow left=1\n", "follow for_ms=1\n", "follow left for_ms=1\n",
		"follow left=1 left=2 for_ms=1\n", "follow left=1 for_ms=1 for_ms=1\n",
		"follow left=-1 for_ms=1\n", "follow left=1 for_ms=1 unit=x\n",
		"follow left=1 for_ms=1 steady=1\n", "follow left=1 for_ms=1 name=%0a\n",
		"follow left=1 for_ms=1 name=exactly-twenty-bytes\n", "follow ms=1\n",
		"follow refused=1\n", "follow refused refused\n", "follow cost=1\n",
		"follow key=a\n", "follow id=1 key=a\n", "ask 1 left=1\n", "ask 1 output\n",
		"hold ms=1 longest_ms=1\n", "done 1 unused output=1\n",
	};
	int fd = GATE(FREE);

	watch(fd);
	for (int i = 0; i < ARRAY_SIZE(lines); i++) {
		EXPECT_EQ(-EINVAL, put(fd, lines[i]))
			TH_LOG("line %d", i);
	}
#define WORDS " left=1 for_ms=1"
	EXPECT_REFUSED(-EINVAL, put(fd, "follow" WORDS WORDS WORDS WORDS WORDS "\n"));
	EXPECT_REFUSED(-ERANGE, put(fd, "ask 1 output=4294967296\n"));
}

TEST_F(leaky, output_is_reserved_and_then_charged)
{
	const struct leaky_charge charge = { .cost = 9, .flags = LEAKY_OUTPUT, .output = 5 };
	int fd = GATE(OUTPUT_QUOTA);
	__u64 id = DO(fd, .flags = LEAKY_LEASE | LEAKY_OUTPUT, .output = 900).id;

	EXPECT_EQ(-EAGAIN, DO(fd, .flags = LEAKY_TRY | LEAKY_OUTPUT, .output = 101).result);
	ASSERT_EQ(0, FINISH(fd, id, LEAKY_FINISH_OUTPUT, .output = 30));
	EXPECT_EQ(0, DO(fd, .flags = LEAKY_TRY | LEAKY_OUTPUT, .output = 101).result);
	EXPECT_EQ(0, DO(fd, .cost = 4).result);
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_CHARGE, &charge));
	EXPECT_EQ(140, info(fd).used[0]);
}

TEST_F(leaky, text_states_output_and_closing_charges_the_estimate)
{
	int fd = GATE(OUTPUT_QUOTA), other = client_of(NAME);

	SAY(other, "ask 1 lease cost=7 output=900\nask 2 lease output=500\n");
	EXPECT_STREQ("1 ok", next_answer(other));
	EXPECT_EQ(1, depth(fd));
	SAY(other, "done 1 output=30\n");
	EXPECT_STREQ("2 ok", next_answer(other));
	close(other);
	EXPECT_EQ(530, info(fd).used[0]);
}

TEST_F(leaky, bad_output_does_nothing)
{
	int fd = GATE(OUTPUT_QUOTA);
	__u64 id = lease(fd);

	watch(fd);
	EXPECT_REFUSED(-EINVAL, DO(fd, .output = 1).result);
	EXPECT_REFUSED(-ERANGE, DO(fd, .flags = LEAKY_OUTPUT, .output = 1001).result);
	EXPECT_REFUSED(-EINVAL, FINISH(fd, id, .output = 1));
	EXPECT_REFUSED(-EINVAL, FINISH(fd, id, LEAKY_FINISH_OUTPUT | LEAKY_FINISH_UNUSED));
	EXPECT_REFUSED(-EINVAL, FINISH(fd, id, .reserved = 1));
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_CHARGE, &(struct leaky_charge){ .output = 1 }));
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_CHARGE, &(struct leaky_charge){ .flags = 1 }));
	EXPECT_REFUSED(-EINVAL, CONFIGURE(fd, .limits = { QUOTA(9, HOUR, .flags = 3) }));
}

TEST_HARNESS_MAIN
