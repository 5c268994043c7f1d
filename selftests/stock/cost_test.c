// SPDX-License-Identifier: GPL-2.0
/* What calls cost. Here a nanosecond is an instruction. Each test prints its figures. */
#include <leaky.h>
#include <sys/param.h>

#include "fixture.h"
#include "ring.h"
#include "watcher.h"

#define KEYS	16384
#define BATCH	100
/* No call that does a bounded piece of work takes this long, even if a tick falls into it. */
#define BOUNDED	(50 * US)

static __u64 shown(const char *what, __u64 ns)
{
	fprintf(stderr, "# %s: %llu\n", what, ns);
	return ns;
}

/* The least of many batches leaves out the ticks of the clock. */
static __u64 cost_of(const char *what, int (*turn)(int fd), int fd)
{
	__u64 least = UINT64_MAX;

	for (int batch = 0; batch < 20; batch++) {
		__u64 start = now(), took;
		int failed = 0;

		for (int i = 0; i < BATCH; i++)
			failed |= turn(fd);
		took = now() - start;
		least = MIN(least, took);
		must(!failed);
	}
	return shown(what, least / BATCH);
}

static int plain_turn(int fd)
{
	return leaky_wait(fd, 1, LEAKY_FOREVER);
}

static int turn_of_next_key(int fd)
{
	static unsigned long next;
	const __u64 name[2] = { next++ % KEYS };

	return leaky_wait_key(fd, name, sizeof(name), 1, LEAKY_FOREVER);
}

static void use_all_keys(int fd)
{
	for (int i = 0; i < KEYS; i++)
		must(!turn_of_next_key(fd));
}

static void check_watcher(struct __test_metadata *_metadata, int (*turn)(int fd), int fd)
{
	__u64 alone = cost_of("a free turn", turn, fd);

	write_margin(become_watcher(), fd, 1000000, 1000000);
	EXPECT_GE(alone + alone / 20, cost_of("with a watcher", turn, fd));
}

TEST_F(leaky, watcher_adds_a_twentieth_at_most_under_a_rate)
{
	check_watcher(_metadata, plain_turn, GATE(.limits = { EVERY(1) }));
}

TEST_F(leaky, watcher_adds_a_twentieth_at_most_under_a_daily_quota)
{
	check_watcher(_metadata, plain_turn, GATE(.limits = { QUOTA(10000000, DAY) }));
}

static int leased_turn(int fd)
{
	__u64 id = DO(fd, .flags = LEAKY_LEASE).id;

	return finish(fd, id);
}

static int followed_turn(int fd)
{
	__u64 id = DO(fd, .flags = LEAKY_LEASE).id;

	return FOLLOW(fd, id, .count = 1, .allowances = { LEFT(9, HOUR) }) ?: finish(fd, id);
}

TEST_F(leaky, following_each_reply_at_most_doubles_the_cost_of_a_lease)
{
	int fd = GATE(.limits = { EVERY(1) });
	__u64 alone = cost_of("a leased turn", leased_turn, fd);

	EXPECT_GE(2 * alone, cost_of("with its reply", followed_turn, fd));
}

static int table_of(__u32 max_keys, __u64 period)
{
	int fd = KEYED(SETTINGS(.limits = { EVERY(1) }), .max_keys = max_keys,
		       .keys.limits = { EVERY(period) });

	use_all_keys(fd);
	return fd;
}

TEST_F(leaky, turn_of_a_key_costs_little_more_in_a_full_table_or_with_a_watcher)
{
	int fd = table_of(2 * KEYS, 1);
	__u64 roomy;

	use_all_keys(fd);
	roomy = cost_of("in a table with room", turn_of_next_key, fd);
	ASSERT_EQ(0, CHANGE_EXTRAS(fd, .max_keys = KEYS));
	use_all_keys(fd);
	EXPECT_GE(roomy + roomy / 10, cost_of("in a full one", turn_of_next_key, fd));
	check_watcher(_metadata, turn_of_next_key, fd);
}

static __u64 time_for_new_key(int fd, int result)
{
	__u64 start = now();

	must(DO(fd, .key = KEY("new")).result == result);
	return shown("a request with a new key", now() - start);
}

TEST_F(leaky, full_table_has_no_room_after_turns_on_the_short_path)
{
	int fd = table_of(KEYS, 10 * SEC);

	sleep_for(10 * SEC);
	use_all_keys(fd);
	EXPECT_GT(BOUNDED, time_for_new_key(fd, -EBUSY));
}

TEST_F(leaky, full_table_finds_its_one_rested_key)
{
	int fd = table_of(KEYS, 10 * SEC);

	sleep_for(10 * SEC);
	for (int i = 1; i < KEYS; i++)
		ASSERT_EQ(0, turn_of_next_key(fd));
	EXPECT_GT(BOUNDED, time_for_new_key(fd, 0));
	EXPECT_EQ(-EBUSY, DO(fd, .key = KEY("newer")).result);
}

TEST_F(leaky, table_whose_max_keys_was_lowered_shrinks_a_key_at_a_time)
{
	int fd = table_of(2 * KEYS, 1);

	use_all_keys(fd);
	ASSERT_EQ(0, CHANGE_EXTRAS(fd, .max_keys = 1));
	EXPECT_GT(BOUNDED, time_for_new_key(fd, 0));
	EXPECT_EQ(KEYS - 1, info(fd).keys);
}

static __u64 longest_gap(int fd, int turns)
{
	struct leaky_completion done;
	__u64 longest = 0, last = 0;

	while (turns--) {
		must(read(fd, &done, sizeof(done)) > 0 && !done.outcome.result);
		longest = MAX(longest, done.outcome.turn_ns - (last ?: done.outcome.turn_ns));
		last = done.outcome.turn_ns;
	}
	return shown("the longest time between turns", longest);
}

TEST_F(leaky, change_of_one_key_pauses_no_other)
{
	const __u64 period = 200 * US;
	int fd = KEYED(SETTINGS(.capacity = 2 * LEAKY_CAPACITY_MAX),
		       .keys = { .capacity = LEAKY_CAPACITY_MAX, .limits = { EVERY(period) } });
	int other = client_of(NAME), turns = 200;

	ASSERT_EQ(0, leaky_hold_key(fd, "changed", 7, HOUR));
	ENQUEUE(fd, LEAKY_CAPACITY_MAX, .key = KEY("changed"), .cost = 2);
	ENQUEUE(other, turns, .key = KEY("other"));
	ASSERT_EQ(0, CHANGE_KEY(fd, KEY("changed"), .limits = { QUOTA(1, DAY) }));
	EXPECT_EQ(LEAKY_CAPACITY_MAX, info(fd).counters.unfit);
	EXPECT_GT(period + BOUNDED, longest_gap(other, turns));
}

static struct ring ring;

static int ring_turn(int fd)
{
	RING_WRITE(&ring, fd, "\n");
	return ring_result(&ring) != 1;
}

TEST_F(leaky, io_uring_needs_a_worker_only_for_a_write_that_waits)
{
	int fd = GATE(.limits = { EVERY(1) });
	__u64 start;

	ring = open_ring();
	EXPECT_GT(5 * US, cost_of("a free write", ring_turn, fd));

	/* The first of these starts the worker. */
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, hold(fd, SEC));
		start = now();
		RING_WRITE(&ring, fd, "\n");
		EXPECT_GT(MS, shown("to start one that waits", now() - start));
		EXPECT_EQ(1, ring_result(&ring));
	}
}

TEST_HARNESS_MAIN
