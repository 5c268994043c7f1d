// SPDX-License-Identifier: GPL-2.0
/* Seeing what happens: the snapshot, fdinfo and tracepoints. */
#include "fixture.h"

TEST_F(leaky, snapshot_says_which_bucket_it_is)
{
	struct leaky_info first = info(client_of("default")), second, third;

	EXPECT_STREQ("default", first.name);
	EXPECT_STREQ("echo", first.handler);
	EXPECT_EQ(LEAKY_INFO_ADMIN, first.flags);

	second = info(GATE(.limits = { EVERY(SEC) }));
	EXPECT_STREQ(NAME, second.name);
	EXPECT_STREQ("", second.handler);
	EXPECT_EQ(LEAKY_INFO_ADMIN | LEAKY_INFO_GATE, second.flags);
	EXPECT_NE(first.id, second.id);

	remove_buckets();
	third = info(GATE(.limits = { EVERY(SEC) }));
	EXPECT_NE(second.id, third.id);
}

TEST_F(leaky, snapshot_names_what_blocks_the_head)
{
	int fd = GATE(.max_active = 1, .limits = { EVERY(SEC), EVERY(5 * SEC), EVERY(2 * SEC) });
	struct leaky_info in = info(fd);
	struct leaky_outcome lease;

	EXPECT_EQ(LEAKY_BLOCKED_NONE, in.blocked_by);
	EXPECT_EQ(0, in.expected_ns);

	start_clock();
	lease = DO(fd, .flags = LEAKY_LEASE);
	hold(fd, SEC);
	in = info(fd);
	EXPECT_EQ(LEAKY_BLOCKED_HOLD, in.blocked_by);
	EXPECT_EQ(getpid(), in.hold_pid);
	EXPECT_AT(0, in.now_ns);
	EXPECT_AT(1000, in.now_ns + in.blocked_ns);

	sleep_to(1100);
	in = info(fd);
	EXPECT_EQ(LEAKY_BLOCKED_LEASES, in.blocked_by);
	EXPECT_EQ(0, in.hold_pid);
	EXPECT_EQ(0, in.blocked_ns);

	finish(fd, lease.id);
	in = info(fd);
	EXPECT_EQ(LEAKY_BLOCKED_LIMIT, in.blocked_by);
	EXPECT_EQ(1, in.blocked_limit);
	EXPECT_EQ(lease.turn_ns + 5 * SEC, in.now_ns + in.blocked_ns);
}

TEST_F(leaky, hold_is_credited_to_the_process_whose_hold_stands)
{
	int fd = GATE(.limits = { EVERY(SEC) });

	hold(fd, HOUR);
	in_child() {
		hold(fd, SEC);
		EXPECT_EQ(getppid(), info(fd).hold_pid);
		hold(fd, 2 * HOUR);
		EXPECT_EQ(getpid(), info(fd).hold_pid);
	}
}

TEST_F(leaky, expected_wait_counts_those_ahead)
{
	int fd = GATE(.limits = { EVERY(SEC) });
	__u64 first = DO(fd, .cost = 2).turn_ns;
	struct leaky_info in;

	ENQUEUE(fd, 1, .cost = 3, .priority = LEAKY_PRIORITY_HIGH);
	ENQUEUE(fd, 2, .cost = 2);
	ENQUEUE(fd, 3, .priority = LEAKY_PRIORITY_LOW);
	in = info(fd);
	EXPECT_EQ(1, in.waiting[LEAKY_PRIORITY_HIGH]);
	EXPECT_EQ(2, in.waiting[LEAKY_PRIORITY_NORMAL]);
	EXPECT_EQ(3, in.waiting[LEAKY_PRIORITY_LOW]);
	EXPECT_EQ(2, in.used[0]);
	EXPECT_EQ(first + 9 * SEC, in.now_ns + in.expected_ns);
	EXPECT_GE(DO(fd).turn_ns, in.now_ns + in.expected_ns);
}

TEST_F(leaky, each_ending_has_its_counter)
{
	const struct leaky_counters wanted = {
		.submitted = 21, .served = 1, .not_free = 2, .too_late = 3, .timed_out = 4,
		.cancelled = 5, .full = 6, .turns = 1, .cost = 7,
	};
	int fd = GATE(.capacity = 5, .limits = { EVERY(HOUR) }), other = client_of(NAME);
	struct leaky_counters seen;

	DO(fd, .cost = 7);
	for (int i = 0; i < wanted.not_free; i++)
		DO(fd, .flags = LEAKY_TRY);
	for (int i = 0; i < wanted.too_late; i++)
		DO(fd, .flags = LEAKY_FAIL_FAST, .deadline_ns = now() + SEC);
	for (int i = 0; i < wanted.timed_out; i++)
		DO(fd, .deadline_ns = now() + 10 * MS);
	ENQUEUE(other, wanted.cancelled);
	for (int i = 0; i < wanted.full; i++)
		DO(fd);
	close(other);
	seen = info(fd).counters;
	EXPECT_EQ(0, memcmp(&wanted, &seen, sizeof(seen)));
}

TEST_F(leaky, waits_are_binned)
{
	int fd = GATE(.limits = { EVERY(3 * MS) });
	struct leaky_waits wanted = {}, seen;

	for (__u32 cost = 1; cost < 5000; cost *= 3) {
		__u64 before = now();
		struct leaky_outcome out = DO(fd, .cost = cost);
		int bin = LEAKY_WAIT_BINS - 1;

		EXPECT_GE(out.turn_ns - out.waited_ns, before);
		EXPECT_LE(out.turn_ns - out.waited_ns, before + tolerance());
		while (LEAKY_WAIT_BIN_NS(bin) > out.waited_ns)
			bin--;
		wanted.bins[bin]++;
		wanted.total_ns += out.waited_ns;
		wanted.max_ns = out.waited_ns;
	}
	seen = info(fd).waits;
	EXPECT_EQ(0, memcmp(&wanted, &seen, sizeof(seen)));
}

static char *describe(int fd)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	return read_file(path);
}

/* Whether @text has, exactly once, what the format makes. */
#define EXPECT_LINE(text, ...) do { \
	char line[200]; \
\
	snprintf(line, sizeof(line), __VA_ARGS__); \
	EXPECT_EQ(1, count_of(text, line)) \
		TH_LOG("wanted: %s", line); \
} while (0)

TEST_F(leaky, fdinfo_shows_what_is_this_clients)
{
	int fd = GATE(.limits = { QUOTA(4, HOUR) }), other = client_of(NAME);
	const char *text;

	DO(fd, .flags = LEAKY_LEASE);
	ENQUEUE(fd, 3);
	ENQUEUE(fd, 1, .cost = 4, .priority = LEAKY_PRIORITY_HIGH);
	ENQUEUE(fd, 3, .cost = 2, .priority = LEAKY_PRIORITY_LOW);
	ENQUEUE(fd, 1);
	CALLER(fd, 0);
	ENQUEUE(other, 1);
	await_depth(fd, 7);

	text = describe(fd);
	EXPECT_LINE(text, "\nleaky-bucket:\t%s\n", NAME);
	EXPECT_LINE(text, "\nleaky-id:\t%llu\n", info(fd).id);
	EXPECT_LINE(text, "\nleaky-waiting:\t6\n");
	EXPECT_LINE(text, "\nleaky-waiting-high:\t1\n");
	EXPECT_LINE(text, "\nleaky-waiting-normal:\t2\n");
	EXPECT_LINE(text, "\nleaky-waiting-low:\t3\n");
	EXPECT_LINE(text, "\nleaky-waiting-cost:\t12\n");
	EXPECT_LINE(text, "\nleaky-leases:\t1\n");
	EXPECT_LINE(text, "\nleaky-unread:\t3\n");
	EXPECT_LINE(describe(other), "\nleaky-waiting:\t1\n");

	remove_buckets();
	EXPECT_LINE(describe(other), "\nleaky-waiting:\t0\n");
}

TEST_F(leaky, tracepoints_follow_a_request_from_arrival_to_end)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });
	struct leaky_outcome inline_turn, queued;
	const char *trace;
	__u64 seq;

	start_trace("leaky");
	inline_turn = DO(fd, .cost = 3);
	DO(fd, .flags = LEAKY_TRY);
	queued = DO(fd, .cost = 2, .priority = LEAKY_PRIORITY_HIGH);
	trace = stop_trace();
	ASSERT_EQ(8, count_of(trace, ": leaky_"));
	seq = strtoull(strstr(trace, "seq=") + strlen("seq="), NULL, 10);

	EXPECT_LINE(trace, "leaky_arrive: bucket=b seq=%llu cost=3 priority=normal flags=", seq);
	EXPECT_LINE(trace, "leaky_turn: bucket=b seq=%llu cost=3 turn_ns=%llu waited_ns=0\n",
		    seq, inline_turn.turn_ns);
	EXPECT_LINE(trace, "leaky_end: bucket=b seq=%llu result=0 status=0\n", seq++);
	EXPECT_LINE(trace, "leaky_arrive: bucket=b seq=%llu cost=1 priority=normal flags=try", seq);
	EXPECT_LINE(trace, "leaky_end: bucket=b seq=%llu result=%d status=0\n", seq++, -EAGAIN);
	EXPECT_LINE(trace, "leaky_arrive: bucket=b seq=%llu cost=2 priority=high flags=", seq);
	EXPECT_LINE(trace, "leaky_turn: bucket=b seq=%llu cost=2 turn_ns=%llu waited_ns=%llu\n",
		    seq, queued.turn_ns, queued.waited_ns);
	EXPECT_LINE(trace, "leaky_end: bucket=b seq=%llu result=0 status=0\n", seq);
}

TEST_HARNESS_MAIN
