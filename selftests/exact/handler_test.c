// SPDX-License-Identifier: GPL-2.0
/* Handler calls: replies, statuses, and what happens around a slow one. */
#include "driver.h"
#include "fixture.h"

TEST_F(leaky, echo_returns_any_payload)
{
	static const unsigned int lengths[] = { 0, 1, 7, 255, LEAKY_DATA_MAX };
	static char payload[LEAKY_DATA_MAX], reply[LEAKY_DATA_MAX];
	int fd = HANDLED("echo", .limits = { EVERY(MS) });
	struct leaky_outcome out;

	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		for (int byte = 0; byte < lengths[i]; byte++)
			payload[byte] = (char)(byte * 7 + i);
		out = DO(fd, PAYLOAD(payload, lengths[i]), REPLY(reply, sizeof(reply)));
		EXPECT_EQ(0, out.result);
		EXPECT_EQ(0, out.status);
		EXPECT_EQ(0, out.flags);
		EXPECT_EQ(lengths[i], out.reply_len);
		EXPECT_EQ(0, memcmp(payload, reply, lengths[i]));
	}
}

TEST_F(leaky, long_reply_is_cut_and_marked)
{
	int fd = HANDLED("echo", .limits = { EVERY(MS) });
	char reply[] = "......";
	struct leaky_outcome out = DO(fd, PAYLOAD("abcdef", 6), REPLY(reply, 4));

	EXPECT_EQ(0, out.result);
	EXPECT_EQ(4, out.reply_len);
	EXPECT_EQ(LEAKY_OUTCOME_TRUNCATED, out.flags);
	EXPECT_STREQ("abcd..", reply);
	EXPECT_EQ(0, DO(fd, PAYLOAD("abcd", 4), REPLY(reply, 4)).flags);
}

TEST_F(leaky, status_is_never_mixed_with_the_result)
{
	static const int statuses[] = { -ETIMEDOUT, -EBUSY, -EINTR, -512, INT32_MIN, 7 };
	int fd = OBEDIENT(.limits = { EVERY(MS) });

	for (int i = 0; i < ARRAY_SIZE(statuses); i++) {
		struct order order = { .status = statuses[i] };
		struct leaky_outcome out = DO(fd, PAYLOAD(&order, sizeof(order)));

		EXPECT_EQ(0, out.result);
		EXPECT_EQ(order.status, out.status);
		ENQUEUE(fd, 1, PAYLOAD(&order, sizeof(order)));
		out = reap(fd).outcome;
		EXPECT_EQ(0, out.result);
		EXPECT_EQ(order.status, out.status);
		EXPECT_EQ(order.status < 0 ? -EIO : (long)sizeof(order),
			  or_errno(write(fd, &order, sizeof(order))));
	}
	EXPECT_EQ(3 * ARRAY_SIZE(statuses), calls_started());
	EXPECT_EQ(3 * ARRAY_SIZE(statuses), info(fd).counters.served);
}

TEST_F(leaky, timeout_bounds_a_blocking_call_but_not_its_handler)
{
	int fd = OBEDIENT(.limits = { EVERY(MS) });
	struct order reply = {};
	struct leaky_outcome out;

	start_clock();
	out = DO(fd, ORDER(.sleep_ms = 300), REPLY(&reply, sizeof(reply)), .deadline_ns = at(100));
	EXPECT_GE(now(), at(100));
	EXPECT_LT(now(), at(130));
	EXPECT_EQ(-EINPROGRESS, out.result);
	EXPECT_EQ(0, out.reply_len);
	EXPECT_AT(0, out.turn_ns);
	EXPECT_EQ(0, calls_ended());
	EXPECT_EQ(LEAKY_BLOCKED_HANDLER, info(fd).blocked_by);

	sleep_to(400);
	EXPECT_EQ(1, calls_started());
	EXPECT_EQ(1, calls_ended());
	EXPECT_EQ(0, reply.sleep_ms);
	EXPECT_EQ(1, info(fd).counters.abandoned);
}

TEST_F(leaky, submitted_request_runs_to_its_end_and_none_starts_late)
{
	int fd = OBEDIENT(.limits = { EVERY(MS) });
	__u64 id;

	start_clock();
	id = SUBMIT(fd, .tag = 'A', ORDER(.sleep_ms = 300), .deadline_ns = at(100)).id;
	ENQUEUE(fd, 1, .tag = 'B', ORDER(), .deadline_ns = at(200));
	sleep_to(50);
	EXPECT_EQ(-EALREADY, cancel(fd, id));
	EXPECT_EQ(-EAGAIN, DO(fd, ORDER(), .flags = LEAKY_TRY).result);
	EXPECT_END(fd, 'B', -ETIMEDOUT, 200);
	EXPECT_TURN(fd, 'A', 0);
	EXPECT_AT(300, now());
	EXPECT_EQ(0, DO(fd, ORDER(), .flags = LEAKY_TRY).result);
	EXPECT_EQ(2, calls_started());
}

TEST_F(leaky, slow_call_leaves_no_clump_behind_it)
{
	int fd = OBEDIENT(.limits = { EVERY(100 * MS) });

	start_clock_soon();
	ASSERT_EQ(0, hold(fd, at(0) - now()));
	for (int i = 0; i < 20; i++)
		ENQUEUE(fd, 1, ORDER(.sleep_ms = i == 2 ? 1100 : 0));
	EXPECT_PACED(fd, 3, 0, 100);
	EXPECT_PACED(fd, 17, 1300, 100);
	EXPECT_EQ(1, read_number(DRIVER_OVERLAP, ""));
}

TEST_F(leaky, gap_counts_from_the_end_of_a_call)
{
	int fd = OBEDIENT(.limits = { GAP(50 * MS) });

	start_clock();
	ENQUEUE(fd, 3, ORDER(.sleep_ms = 30));
	EXPECT_PACED(fd, 3, 0, 80);
}

TEST_F(leaky, slow_bucket_holds_up_no_other)
{
	int slow = OBEDIENT(.limits = { EVERY(MS) }), other = client_of(DRIVER_BUCKET);

	start_clock();
	ENQUEUE(slow, 1, ORDER(.sleep_ms = 1000));
	ENQUEUE(other, 3, ORDER());
	EXPECT_PACED(other, 3, 0, DRIVER_PERIOD_MS);
	EXPECT_EQ(2, read_number(DRIVER_OVERLAP, ""));
}

TEST_F(leaky, only_death_takes_a_caller_from_its_running_handler)
{
	int fd = OBEDIENT(.limits = { EVERY(MS) });
	struct caller *signalled, *killed;

	start_clock_soon();
	signalled = CALLER(fd, 0, ORDER(.sleep_ms = 300));
	killed = CALLER(fd, 50, ORDER(.sleep_ms = 300));
	sleep_to(100);
	kill(signalled->pid, SIGUSR1);
	kill(signalled->pid, SIGUSR2);
	EXPECT_RETURN(signalled, 0, 0);
	EXPECT_AT(300, signalled->end_ns);

	sleep_to(400);
	kill_and_join(killed->pid);
	EXPECT_EQ(1, calls_ended());
	sleep_to(700);
	EXPECT_EQ(2, calls_started());
	EXPECT_EQ(1, info(fd).counters.abandoned);
}

TEST_F(leaky, close_does_not_wait_for_a_running_handler)
{
	int fd = OBEDIENT(.limits = { EVERY(MS) }), gone = client_of(NAME);

	start_clock();
	ENQUEUE(gone, 3, ORDER(.sleep_ms = 300), .reply_size = sizeof(struct order));
	sleep_to(100);
	close(gone);
	EXPECT_AT(100, now());
	EXPECT_AT(300, DO(fd, ORDER()).turn_ns);
	EXPECT_EQ(1, info(fd).counters.abandoned);
	EXPECT_EQ(2, info(fd).counters.cancelled);
}

TEST_HARNESS_MAIN
