// SPDX-License-Identifier: GPL-2.0
/* Lines of text on a gate's node, and their answers. */
#include <poll.h>
#include <sys/uio.h>

#include "fixture.h"

#define SAY(fd, text) EXPECT_EQ(strlen(text), put(fd, text))
#define EXPECT_ANSWER(fd, text, ms) do { \
	EXPECT_STREQ(text, next_answer(fd)); \
	EXPECT_AT(ms, now()); \
} while (0)

static bool readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

TEST_F(leaky, one_write_asks_for_several_turns)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });

	start_clock();
	SAY(fd, "ask 1\nask 2\nask 3 timeout_ms=150\n");
	EXPECT_ANSWER(fd, "1 ok", 0);
	EXPECT_ANSWER(fd, "2 ok", 100);
	EXPECT_ANSWER(fd, "3 timed_out", 150);
	EXPECT_FALSE(readable(fd));
}

TEST_F(leaky, done_gives_a_true_cost)
{
	int fd = GATE(.limits = { QUOTA(1000, 60 * SEC) });

	start_clock();
	SAY(fd, "ask 1 cost=900 lease\nask 2 cost=500\n");
	EXPECT_ANSWER(fd, "1 ok", 0);
	sleep_to(2000);
	SAY(fd, "done 1 cost=300\n");
	EXPECT_ANSWER(fd, "2 ok", 2000);
	EXPECT_EQ(800, info(fd).used[0]);
}

TEST_F(leaky, bad_line_does_nothing)
{
	static const char *const lines[] = {
		"ask 1 cost=10", "ask 1 cots=10\n", "ask\n", "ask x\n", "ask -1\n", "ask +1\n",
		"ask 1x\n", "ask 1 2\n", "ask 1 cost\n", "ask 1 cost=\n", "ask 1 cost=0\n",
		"ask 1 cost=1.5\n", "ask 1 cost=1 cost=1\n", "ask 1 priority=HIGH\n",
		"ask 1 priority\n", "ask 1 lease=0\n", "ask 1 timeout_ms=-1\n", "ask 1 ms=1\n",
		"ask 1 =\n", "asks 1\n", "done\n", "done 1 lease\n", "cancel 1 cost=1\n", "hold\n",
		"hold 1\n", "hold ms=1 cost=1\n", "ask 1 timed=1\n", "ask 1 since_ns\n",
		"ask 1 unused\n", "done 1 unused=1\n", "done 1 unused cost=1\n", "done 1 timed\n",
		"cancel 1 unused\n",
	};
	int fd = GATE(.limits = { EVERY(MS) });
	char long_line[2000];

	watch(fd);
	for (int i = 0; i < ARRAY_SIZE(lines); i++) {
		EXPECT_EQ(-EINVAL, put(fd, lines[i]))
			TH_LOG("line %d", i);
	}
	snprintf(long_line, sizeof(long_line), "ask %1020d\n", 1);
	EXPECT_REFUSED(-EINVAL, put(fd, long_line));
	EXPECT_REFUSED(-EINVAL, or_errno(write(fd, "ask 1\0 x\n", 9)));
	EXPECT_REFUSED(-ERANGE, put(fd, "ask 1 cost=4294967296\n"));
	EXPECT_REFUSED(-ERANGE, put(fd, "ask 18446744073709551616\n"));
	EXPECT_REFUSED(-EBADF, put(open_bucket(NAME, O_WRONLY), "ask 1\n"));
	EXPECT_FALSE(readable(fd));
	/* The file has still not used text. */
	SAY(fd, "\n");
}

TEST_F(leaky, refused_line_leaves_the_file_free_for_other_uses)
{
	int fd = GATE(.limits = { EVERY(US) });

	EXPECT_EQ(-EINVAL, put(fd, "ask 1 key=k\n"));
	EXPECT_EQ(-EINVAL, put(fd, "hold ms=1 key=k\n"));
	EXPECT_EQ(-ENOENT, put(fd, "done 1 cost=1\n"));
	EXPECT_EQ(-EINVAL, put(fd, "ask 1 since_ns=9000000000000000000\n"));
	SAY(fd, "\n");
	EXPECT_EQ(0, SUBMIT(fd).result);
}

TEST_F(leaky, bad_line_ends_the_write_after_the_good_ones)
{
	int fd = GATE(.limits = { QUOTA(9, HOUR) });

	EXPECT_EQ(6, put(fd, "ask 1\nask 1\nask 2\n"));
	EXPECT_EQ(6, put(fd, "ask 3\nask 4"));
	EXPECT_EQ(2, info(fd).counters.submitted);
}

TEST_F(leaky, blanks_pieces_and_long_writes_are_fine)
{
	struct iovec pieces[] = { { "as", 2 }, { "k 7\nask ", 8 }, { "8\n", 2 } };
	int fd = GATE(.limits = { QUOTA(9999, HOUR) });
	static char many[2 * LEAKY_DATA_MAX];
	size_t len = 0;

	SAY(fd, "ask \t18446744073709551615  cost=2 \r\n");
	EXPECT_STREQ("18446744073709551615 ok", next_answer(fd));
	EXPECT_EQ(12, writev(fd, pieces, 3));
	for (int id = 100; id < 200; id++)
		len += sprintf(many + len, "ask %50d\n", id);
	SAY(fd, many);
	EXPECT_EQ(104, info(fd).counters.cost);
}

TEST_F(leaky, id_is_in_use_until_its_answer_is_read_and_its_lease_is_done)
{
	int fd = GATE(.limits = { QUOTA(9, HOUR) });

	SAY(fd, "ask 0 lease\n");
	EXPECT_STREQ("0 ok", next_answer(fd));
	EXPECT_EQ(-EINVAL, put(fd, "ask 0\n"));
	SAY(fd, "done 0\nask 0\n");
	EXPECT_EQ(-EINVAL, put(fd, "ask 0\n"));
	EXPECT_STREQ("0 ok", next_answer(fd));
	SAY(fd, "ask 0\n");
	SAY(client_of(NAME), "ask 0\n");
}

/* Reads an answer that begins with @start, and returns its hint. */
static unsigned long hint_of(int fd, const char *start)
{
	const char *answer = next_answer(fd);

	must(!strncmp(answer, start, strlen(start)));
	return strtoul(answer + strlen(start), NULL, 10);
}

TEST_F(leaky, each_refusal_is_an_answer)
{
	int fd = GATE(.capacity = 1, .limits = { QUOTA(1, 10 * SEC) });
	unsigned long ms;

	SAY(fd, "ask 1\nask 2 fail_fast timeout_ms=4000\nask 3\nask 4\nask 5 try\n");
	SAY(fd, "ask 6 timeout_ms=0 priority=high\nask 7 cost=2\n");
	EXPECT_STREQ("1 ok", next_answer(fd));
	ms = hint_of(fd, "2 too_late retry_ms=");
	EXPECT_TRUE(ms && ms <= 6000 && (instrumented() || ms == 6000));
	ms = hint_of(fd, "4 full retry_ms=");
	EXPECT_TRUE(ms && ms <= 10000 && (instrumented() || ms == 10000));
	EXPECT_LT(0, hint_of(fd, "5 not_free retry_ms="));
	EXPECT_LT(0, hint_of(fd, "6 not_free retry_ms="));
	EXPECT_STREQ("7 unfit", next_answer(fd));

	EXPECT_EQ(0, CONFIGURE(fd, .max_active = 1));
	EXPECT_STREQ("3 unfit", next_answer(fd));
	SAY(fd, "ask 8\nask 9 lease\n");
	EXPECT_STREQ("8 unfit", next_answer(fd));
	remove_buckets();
	SAY(fd, "ask 10\ncancel 9\n");
	EXPECT_STREQ("9 removed", next_answer(fd));
	EXPECT_STREQ("10 removed", next_answer(fd));
	EXPECT_EQ(-ENODEV, or_errno(read(fd, &ms, 1)));
}

TEST_F(leaky, cancel_gives_back_a_place_or_a_lease_and_refunds_nothing)
{
	int fd = GATE(.max_active = 1, .limits = { QUOTA(10, HOUR) });

	SAY(fd, "ask 1 lease cost=4\nask 2 lease\nask 3 lease priority=low\nask 4 lease\n");
	EXPECT_EQ(-ENOENT, put(fd, "done 2 cost=1\n"));
	SAY(fd, "cancel 2\ndone 4\ncancel 1\n");
	EXPECT_STREQ("1 ok", next_answer(fd));
	EXPECT_STREQ("2 cancelled", next_answer(fd));
	EXPECT_STREQ("4 cancelled", next_answer(fd));
	EXPECT_STREQ("3 ok", next_answer(fd));
	EXPECT_EQ(5, info(fd).used[0]);

	SAY(fd, "cancel 1\ndone 1\ndone 99\n");
	EXPECT_EQ(-ENOENT, put(fd, "done 1 cost=0\n"));
	EXPECT_EQ(0, CONFIGURE(fd, .max_stall_ns = SEC));
	EXPECT_EQ(-ERANGE, put(fd, "done 3 cost=11\n"));
	EXPECT_EQ(1, info(fd).active);
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESET, NULL));
	EXPECT_EQ(-ECANCELED, put(fd, "done 3 cost=2\n"));
	EXPECT_EQ(0, info(fd).used[0]);
	EXPECT_FALSE(readable(fd));
}

TEST_F(leaky, hold_and_priorities)
{
	int fd = GATE(.limits = { EVERY(100 * MS) }), writer = open_bucket(NAME, O_WRONLY);

	start_clock();
	SAY(writer, "hold ms=500\n");
	SAY(fd, "ask 1 priority=low\nask 2 priority=normal\nask 3 priority=high\n");
	EXPECT_EQ(getpid(), info(fd).hold_pid);
	EXPECT_ANSWER(fd, "3 ok", 500);
	EXPECT_ANSWER(fd, "2 ok", 600);
	EXPECT_ANSWER(fd, "1 ok", 700);
}

TEST_F(leaky, answers_are_a_stream_of_bytes)
{
	int fd = GATE(.limits = { QUOTA(9, HOUR) });
	char text[32] = {};

	fcntl(fd, F_SETFL, O_NONBLOCK);
	SAY(fd, "ask 1\nask 22\n");
	EXPECT_EQ(0, read(fd, text, 0));
	EXPECT_EQ(7, read(fd, text, 7));
	EXPECT_TRUE(readable(fd));
	EXPECT_EQ(-EFAULT, or_errno(read(fd, (void *)getpid, 9)));
	EXPECT_EQ(4, read(fd, text + 7, 9));
	EXPECT_STREQ("1 ok\n22 ok\n", text);
	EXPECT_EQ(-EAGAIN, or_errno(read(fd, text, 1)));
}

TEST_F(leaky, file_uses_text_or_ids_of_the_module)
{
	int fd = GATE(.limits = { QUOTA(9, HOUR) }), submitter = client_of(NAME);
	int leaser = client_of(NAME);

	SAY(fd, "2\n");
	SAY(fd, "ask 1\n");
	ENQUEUE(submitter, 1);
	EXPECT_EQ(0, DO(leaser, .flags = LEAKY_LEASE).result);
	watch(fd);
	EXPECT_REFUSED(-EINVAL, put(fd, "\n"));
	EXPECT_REFUSED(-EINVAL, put(fd, "2\n"));
	EXPECT_REFUSED(-EINVAL, SUBMIT(fd).result);
	EXPECT_REFUSED(-EINVAL, DO(fd, .flags = LEAKY_LEASE).result);
	EXPECT_REFUSED(-EINVAL, put(submitter, "ask 5\n"));
	EXPECT_REFUSED(-EINVAL, put(leaser, "ask 5\n"));
}

TEST_F(leaky, handler_takes_text_as_its_payload)
{
	int fd = HANDLED("echo", .limits = { EVERY(MS) });

	SAY(fd, "ask 1\n");
	EXPECT_EQ(1, info(fd).counters.served);
	EXPECT_FALSE(readable(fd));
}

TEST_HARNESS_MAIN
