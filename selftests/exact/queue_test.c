// SPDX-License-Identifier: GPL-2.0
/* Places in the queue: who gets one, in what order they leave, and what a refusal says. */
#include "fixture.h"

TEST_F(leaky, default_bucket_serves_times_out_and_refuses)
{
	int fd = client_of("default"), served = 0, timed_out = 0, full = 0;
	struct caller *callers[10];
	unsigned int turns = 0;
	char reply[4];

	start_clock_soon();
	for (int i = 0; i < 10; i++)
		callers[i] = CALLER(fd, 0, .deadline_ns = at(450), PAYLOAD("ping", 4),
				    REPLY(reply, sizeof(reply)));

	for (int i = 0; i < 10; i++) {
		const struct caller *c = callers[i];
		int result = result_of(callers[i]);

		if (!result) {
			__u64 nth = (c->end_ns - at(0)) / (100 * MS);

			EXPECT_AT(nth * 100, c->end_ns);
			EXPECT_EQ(4, c->call.outcome.reply_len);
			turns |= 1U << nth;
		} else {
			EXPECT_AT(result == -EBUSY ? 0 : 450, c->end_ns);
		}
		served += !result;
		timed_out += result == -ETIMEDOUT;
		full += result == -EBUSY;
	}
	EXPECT_EQ(5, served);
	EXPECT_EQ(0x1f, turns);
	EXPECT_EQ(1, timed_out);
	EXPECT_EQ(4, full);
}

TEST_F(leaky, free_turn_takes_no_place)
{
	/* Three is not a power of two, to which a kfifo would round it. */
	int fd = HANDLED("echo", .capacity = 3, .limits = { EVERY(HOUR) });

	ENQUEUE(fd, 4);
	EXPECT_EQ(-EBUSY, SUBMIT(fd).result);
	EXPECT_EQ(-EBUSY, DO(fd).result);
	EXPECT_EQ(-EBUSY, or_errno(write(fd, "x", 1)));
}

TEST_F(leaky, timeouts_free_places_and_use_no_turn)
{
	int fd = GATE(.capacity = 5, .limits = { EVERY(100 * MS) });
	struct caller *blocked;

	start_clock_soon();
	blocked = CALLER(fd, 20, .deadline_ns = at(50));
	sleep_to(0);
	EXPECT_AT(0, DO(fd).turn_ns);
	ENQUEUE(fd, 4, .deadline_ns = at(50));
	for (int i = 0; i < 4; i++)
		EXPECT_END(fd, 0, -ETIMEDOUT, 50);
	sleep_to(60);
	EXPECT_EQ(0, depth(fd));
	EXPECT_AT(100, DO(fd).turn_ns);
	EXPECT_RETURN(blocked, -ETIMEDOUT, 50);
}

/* The kernel's timer wheel would be up to an eighth late with a wait this long. */
TEST_F(leaky, deadlines_pass_on_time_wherever_they_stand_in_line)
{
	int fd = GATE(.limits = { EVERY(HOUR) });

	start_clock();
	DO(fd);
	ENQUEUE(fd, 1, .tag = 'A');
	ENQUEUE(fd, 1, .tag = 'B', .deadline_ns = at(300));
	ENQUEUE(fd, 1, .tag = 'C', .deadline_ns = at(100), .priority = LEAKY_PRIORITY_LOW);
	EXPECT_END(fd, 'C', -ETIMEDOUT, 100);
	EXPECT_END(fd, 'B', -ETIMEDOUT, 300);
	EXPECT_EQ(-ETIMEDOUT, DO(fd, .deadline_ns = at(20011)).result);
	EXPECT_AT(20011, now());
	EXPECT_EQ(1, depth(fd));
}

TEST_F(leaky, deadline_already_past_takes_no_turn)
{
	int fd = GATE(.limits = { EVERY(HOUR) });

	EXPECT_EQ(-ETIMEDOUT, DO(fd, .deadline_ns = 1).result);
	EXPECT_EQ(-ETIMEDOUT, SUBMIT(fd, .deadline_ns = now() - 1).result);
	EXPECT_EQ(0, DO(fd, .flags = LEAKY_TRY).result);
}

TEST_F(leaky, furthest_deadlines_wait)
{
	static const __u64 deadlines[] = { UINT64_MAX, 1ULL << 63, INT64_MAX, INT64_MAX - 1 };
	int fd = GATE(.limits = { EVERY(100 * MS) });

	start_clock();
	DO(fd);
	for (int i = 0; i < ARRAY_SIZE(deadlines); i++)
		EXPECT_AT(100 + 100 * i, DO(fd, .deadline_ns = deadlines[i]).turn_ns);
	ENQUEUE(fd, 1, .deadline_ns = UINT64_MAX, .flags = LEAKY_FAIL_FAST);
	EXPECT_TURN(fd, 0, 500);
}

TEST_F(leaky, cancel_frees_a_place_anywhere_in_line)
{
	int fd = GATE(.capacity = 3, .limits = { EVERY(SEC) });

	for (int gone = 0; gone < 3; gone++) {
		__u64 ids[3], ms = 0;

		start_clock();
		DO(fd);
		for (int i = 0; i < 3; i++)
			ids[i] = SUBMIT(fd, .tag = 'B' + i).id;
		sleep_to(200);
		EXPECT_EQ(0, cancel(fd, ids[gone]));
		EXPECT_END(fd, 'B' + gone, -ECANCELED, 200);
		sleep_to(300);
		EXPECT_EQ(0, SUBMIT(fd, .tag = 'E').result);
		EXPECT_EQ(-EBUSY, SUBMIT(fd).result);
		for (int i = 0; i < 4; i++)
			if (i != gone)
				EXPECT_TURN(fd, 'B' + i, ms += 1000);
		sleep_to(4100);
	}
}

TEST_F(leaky, killed_process_gives_its_places_back)
{
	int fd = GATE(.limits = { EVERY(SEC) });
	pid_t x;

	start_clock();
	DO(fd);
	x = spawn();
	if (!x) {
		fd = client_of(NAME);
		ENQUEUE(fd, 8);
		_exit(DO(fd).result);
	}
	await_depth(fd, 9);
	ENQUEUE(fd, 1, .tag = 'Y');
	sleep_to(500);
	kill_and_join(x);
	EXPECT_EQ(1, depth(fd));
	EXPECT_TURN(fd, 'Y', 1000);
}

TEST_F(leaky, full_bucket_says_when_to_retry)
{
	int fd = GATE(.capacity = 1, .limits = { EVERY(2 * SEC) });
	struct leaky_outcome out;
	__u64 due, before, after;

	start_clock();
	due = DO(fd).turn_ns + 2 * SEC;
	ENQUEUE(fd, 1);
	sleep_to(300);
	before = now();
	out = DO(fd);
	after = now();
	EXPECT_EQ(-EBUSY, out.result);
	EXPECT_EQ(0, out.flags);
	EXPECT_LE(before + out.retry_ns, due);
	EXPECT_GE(after + out.retry_ns, due);

	sleep_until(after + out.retry_ns);
	EXPECT_AT(4000, DO(fd).turn_ns);
}

TEST_F(leaky, fail_fast_refuses_only_what_cannot_make_it)
{
	int fd = GATE(.limits = { EVERY(SEC) });
	struct leaky_outcome out;
	__u64 first;

	start_clock();
	first = DO(fd).turn_ns;
	ENQUEUE(fd, 4);
	out = DO(fd, .flags = LEAKY_FAIL_FAST, .deadline_ns = first + 2 * SEC);
	EXPECT_AT(0, now());
	EXPECT_EQ(-ETIME, out.result);
	EXPECT_EQ(3 * SEC, out.retry_ns);
	EXPECT_EQ(-ETIME, SUBMIT(fd, .flags = LEAKY_FAIL_FAST, .deadline_ns = at(4999)).result);
	EXPECT_EQ(4, depth(fd));

	/* Those behind it do not count against a request. */
	out = DO(fd, .flags = LEAKY_FAIL_FAST, .deadline_ns = at(1100),
		 .priority = LEAKY_PRIORITY_HIGH);
	EXPECT_AT(1000, out.turn_ns);
	EXPECT_AT(6000, DO(fd, .flags = LEAKY_FAIL_FAST, .deadline_ns = at(6100)).turn_ns);
}

TEST_F(leaky, priorities_are_strict_and_each_is_in_order)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });

	start_clock();
	DO(fd);
	ENQUEUE(fd, 1, .tag = 6, .priority = LEAKY_PRIORITY_LOW);
	for (int tag = 3; tag <= 5; tag++)
		ENQUEUE(fd, 1, .tag = tag);
	ENQUEUE(fd, 1, .tag = 7, .priority = LEAKY_PRIORITY_LOW);
	sleep_to(50);
	ENQUEUE(fd, 1, .tag = 1, .priority = LEAKY_PRIORITY_HIGH);
	ENQUEUE(fd, 1, .tag = 2, .priority = LEAKY_PRIORITY_HIGH);
	for (__u64 tag = 1; tag <= 7; tag++)
		EXPECT_TURN(fd, tag, 100 * tag);
}

TEST_F(leaky, one_client_cannot_take_every_place)
{
	int x = GATE(.capacity = 100, .per_client = 10, .limits = { EVERY(100 * MS) });
	int y = client_of(NAME), accepted = 0;

	start_clock();
	ASSERT_EQ(0, hold(x, SEC));
	for (int i = 0; i < 100; i++)
		accepted += !SUBMIT(x, .priority = i % LEAKY_PRIORITIES).result;
	EXPECT_EQ(10, accepted);
	EXPECT_EQ(90, info(x).counters.full);
	EXPECT_EQ(-EBUSY, DO(dup(x)).result);
	EXPECT_EQ(0, SUBMIT(y).result);

	EXPECT_TURN(x, 0, 1000);
	EXPECT_EQ(0, SUBMIT(x).result);
	EXPECT_EQ(-EBUSY, SUBMIT(x).result);
}

TEST_HARNESS_MAIN
