// SPDX-License-Identifier: GPL-2.0
/* write(): one blocking request a call, for programs with no library. */
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "fixture.h"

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

static void *map_ring(int ring, off_t part)
{
	void *start = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);

	must(start != MAP_FAILED);
	return start;
}

TEST_F(leaky, io_uring_write_waits_but_its_submitter_does_not)
{
	int fd = GATE(.limits = { EVERY(SEC) });
	struct io_uring_params layout = {};
	int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
	struct io_uring_sqe *entry = map_ring(ring, IORING_OFF_SQES);
	char *rings = map_ring(ring, IORING_OFF_SQ_RING);

	*entry = (struct io_uring_sqe){
		.opcode = IORING_OP_WRITE, .fd = fd, .addr = (uintptr_t)"\n", .len = 1,
	};
	*(__u32 *)(rings + layout.sq_off.tail) = 1;

	start_trace("io_uring_task_add");
	start_clock();
	DO(fd);
	ASSERT_EQ(1, syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0UL));
	EXPECT_LT(now(), at(500));
	ASSERT_EQ(0, syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0UL));
	EXPECT_AT(1000, now());
	EXPECT_EQ(1, ((struct io_uring_cqe *)(rings + layout.cq_off.cqes))->res);
	EXPECT_EQ(2, info(fd).counters.turns);
	/* This event marks each further attempt that comes before the worker's. */
	EXPECT_EQ(0, count_of(stop_trace(), "io_uring_task_add"));
}

TEST_F(leaky, io_uring_can_poll_for_a_report_and_learns_of_a_removal)
{
	int fd = GATE(.limits = { EVERY(SEC) });
	struct io_uring_params layout = {};
	int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
	struct io_uring_sqe *entry = map_ring(ring, IORING_OFF_SQES);
	char *rings = map_ring(ring, IORING_OFF_SQ_RING);

	*entry = (struct io_uring_sqe){
		.opcode = IORING_OP_POLL_ADD, .fd = fd, .poll_events = POLLIN | POLLPRI,
	};
	*(__u32 *)(rings + layout.sq_off.tail) = 1;

	ASSERT_EQ(1, syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0UL));
	EXPECT_EQ(0, *(__u32 *)(rings + layout.cq_off.tail));
	ASSERT_EQ(0, ctl(fd, LEAKY_IOC_REMOVE, NULL));
	ASSERT_EQ(0, syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0UL));
	EXPECT_EQ(POLLHUP, ((struct io_uring_cqe *)(rings + layout.cq_off.cqes))->res);
}

TEST_HARNESS_MAIN
