// SPDX-License-Identifier: GPL-2.0
/* write(): one blocking request a call, for programs with no library. */
#include <poll.h>
#include <sys/uio.h>

#include "fixture.h"
#include "ring.h"

TEST_F(leaky, gate_takes_a_newline_or_a_cost)
{
	static const struct {
		const char *text;
		__u64 cost;
	} forms[] = {
		{ "\n", 1 }, { "1", 1 }, { "3\n", 3 }, { "25", 25 }, { "010\n", 10 },
		{ "4294967295\n", UINT32_MAX },
	};
	int fd = GATE(.limits = { QUOTA(LEAKY_AMOUNT_MAX, HOUR) });

	for (int i = 0; i < ARRAY_SIZE(forms); i++) {
		__u64 before = info(fd).counters.cost;

		EXPECT_EQ(strlen(forms[i].text), put(fd, forms[i].text));
		EXPECT_EQ(forms[i].cost, info(fd).counters.cost - before);
	}
}

TEST_F(leaky, gate_refuses_any_other_text)
{
	static const char *const texts[] = {
		"", "0", "0\n", "-1", "+1", " 1", "1 ", "1.5", "1e3", "0x10", "x",
		"\n\n", "\n1", "1\n2\n",
	};
	int fd = GATE(.limits = { QUOTA(LEAKY_AMOUNT_MAX, HOUR) });

	watch(fd);
	for (int i = 0; i < ARRAY_SIZE(texts); i++) {
		EXPECT_EQ(-EINVAL, put(fd, texts[i]))
			TH_LOG("text %d", i);
	}
	EXPECT_REFUSED(-EINVAL, or_errno(write(fd, "1\0", 2)));
	EXPECT_REFUSED(-ERANGE, put(fd, "4294967296\n"));
	EXPECT_REFUSED(-ERANGE, put(fd, "18446744073709551617\n"));
}

TEST_F(leaky, write_waits_even_when_nonblocking)
{
	int fd;

	GATE(.limits = { EVERY(100 * MS) });
	fd = open_bucket(NAME, O_WRONLY | O_NONBLOCK | O_APPEND | O_TRUNC);
	start_clock();
	EXPECT_EQ(2, put(fd, "3\n"));
	EXPECT_AT(0, now());
	EXPECT_EQ(1, put(fd, "\n"));
	EXPECT_AT(300, now());
	EXPECT_AT(400, DO(fd).turn_ns);
}

TEST_F(leaky, writev_is_one_request)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });
	char text[] = "12\n";
	struct iovec parts[] = { { text, 1 }, { text + 1, 2 } };

	start_clock();
	EXPECT_EQ(3, writev(fd, parts, 2));
	EXPECT_AT(0, now());
	EXPECT_EQ(3, writev(fd, parts, 2));
	EXPECT_AT(1200, now());
}

TEST_F(leaky, handler_takes_the_bytes_as_payload_and_leaves_no_reply)
{
	static char payload[LEAKY_DATA_MAX];
	int fd = HANDLED("echo", .limits = { EVERY(100 * MS) });

	start_clock();
	EXPECT_EQ(3, put(fd, "50\n"));
	EXPECT_EQ(sizeof(payload), write(fd, payload, sizeof(payload)));
	EXPECT_AT(100, now());
	fcntl(fd, F_SETFL, O_NONBLOCK);
	EXPECT_EQ(-EAGAIN, or_errno(read(fd, payload, sizeof(payload))));
}

TEST_F(leaky, io_uring_write_waits_but_its_submitter_does_not)
{
	int fd = GATE(.limits = { EVERY(SEC) });
	struct ring ring = open_ring();

	start_clock();
	DO(fd);
	RING_WRITE(&ring, fd, "\n");
	EXPECT_LT(now(), at(500));
	EXPECT_EQ(1, ring_result(&ring));
	EXPECT_AT(1000, now());
	EXPECT_EQ(2, info(fd).counters.submitted);
}

TEST_F(leaky, write_that_may_not_block_takes_only_a_free_turn)
{
	int fd = GATE(.limits = { QUOTA(5, DAY) });
	const struct iovec three = { "3\n", 2 };

	EXPECT_EQ(2, pwritev2(fd, &three, 1, -1, RWF_NOWAIT));
	watch(fd);
	EXPECT_REFUSED(-EAGAIN, or_errno(pwritev2(fd, &three, 1, -1, RWF_NOWAIT)));
	fd = client_of("default");
	watch(fd);
	EXPECT_REFUSED(-EAGAIN, or_errno(pwritev2(fd, &three, 1, -1, RWF_NOWAIT)));
}

TEST_F(leaky, io_uring_read_waits_but_its_submitter_does_not)
{
	int fd = GATE(.limits = { EVERY(SEC) });
	struct ring ring = open_ring();
	char answer[8] = "";

	start_clock();
	DO(fd);
	RING_WRITE(&ring, fd, "ask 1\n");
	EXPECT_EQ(6, ring_result(&ring));
	RING_START(&ring, READ, .fd = fd, .addr = (uintptr_t)answer, .len = sizeof(answer));
	EXPECT_LT(now(), at(500));
	EXPECT_EQ(5, ring_result(&ring));
	/* io_uring tries a blocking read 128 times before its worker does, so this is its time. */
	EXPECT_GE(now(), at(1000));
	EXPECT_STREQ("1 ok\n", answer);
}

/* These are also the events that io_uring itself asks for before it tries a write again. */
TEST_F(leaky, io_uring_can_poll_for_writing)
{
	struct ring ring = open_ring();

	RING_START(&ring, POLL_ADD, .fd = GATE(.limits = { EVERY(SEC) }),
		   .poll_events = POLLOUT | POLLWRNORM | POLLERR);
	EXPECT_EQ(POLLOUT | POLLWRNORM, ring_result(&ring));
}

TEST_F(leaky, io_uring_can_poll_for_a_report_and_learns_of_a_removal)
{
	int fd = GATE(.limits = { EVERY(SEC) });
	struct ring ring = open_ring();

	RING_START(&ring, POLL_ADD, .fd = fd, .poll_events = POLLIN | POLLPRI);
	EXPECT_FALSE(ring_ready(&ring));
	ASSERT_EQ(0, ctl(fd, LEAKY_IOC_REMOVE, NULL));
	EXPECT_EQ(POLLHUP, ring_result(&ring));
}

TEST_HARNESS_MAIN
