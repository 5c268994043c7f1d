// SPDX-License-Identifier: GPL-2.0
/* Submit, cancel, poll() and read(), for event loops. */
#include <poll.h>
#include <sys/epoll.h>

#include "fixture.h"

static union {
	struct leaky_completion records[1];
	char bytes[4 * LEAKY_COMPLETION_MAX];
} buffer;

static long fetch(int fd, size_t size)
{
	return or_errno(read(fd, buffer.bytes, size));
}

static int events(int fd)
{
	struct pollfd watched = { .fd = fd, .events = POLLIN | POLLOUT };

	must(poll(&watched, 1, 0) >= 0);
	return watched.revents & ~POLLERR;
}

TEST_F(leaky, one_read_returns_a_batch_with_its_replies)
{
	static const char text[] = "0123456789abcdefg";
	int fd = HANDLED("echo", .limits = { EVERY(MS) });
	long offset = 0, size;
	__u64 ids[sizeof(text)];

	for (unsigned int i = 0; i < sizeof(text); i++)
		ids[i] = SUBMIT(fd, .tag = ~0ULL - i, PAYLOAD(text, i), .reply_size = 16).id;
	sleep_for(100 * MS);
	memset(&buffer, 0xff, sizeof(buffer));
	size = fetch(fd, sizeof(buffer));

	for (unsigned int i = 0; i < sizeof(text); i++) {
		const struct leaky_completion *done = (void *)(buffer.bytes + offset);
		const char *reply = buffer.bytes + offset + done->reply_offset;

		ASSERT_LT(offset, size);
		ASSERT_EQ(0, done->size % 8);
		ASSERT_EQ(i < 16 ? i : 16, done->outcome.reply_len);
		ASSERT_LE(done->reply_offset + done->outcome.reply_len, done->size);
		EXPECT_EQ(~0ULL - i, done->tag);
		EXPECT_EQ(ids[i], done->outcome.id);
		EXPECT_EQ(i > 16 ? LEAKY_OUTCOME_TRUNCATED : 0, done->outcome.flags);
		EXPECT_EQ(0, memcmp(text, reply, done->outcome.reply_len));
		/* Padding is zeroed or left alone, and so holds nothing of the kernel's. */
		for (int n = (int)done->outcome.reply_len; done->reply_offset + n < done->size; n++)
			EXPECT_TRUE(reply[n] == 0 || reply[n] == (char)0xff);
		offset += done->size;
	}
	EXPECT_EQ(size, offset);
}

TEST_F(leaky, small_buffer_gets_whole_records_and_loses_none)
{
	static char payload[LEAKY_DATA_MAX];
	const long plain = sizeof(struct leaky_completion);
	int fd = HANDLED("echo", .limits = { EVERY(MS) });

	ENQUEUE(fd, 3, .tag = 1);
	ENQUEUE(fd, 1, .tag = 2, PAYLOAD(payload, sizeof(payload)), .reply_size = sizeof(payload));
	ENQUEUE(fd, 1, .tag = 3);
	sleep_for(100 * MS);
	EXPECT_EQ(-EMSGSIZE, fetch(fd, plain - 1));
	EXPECT_EQ(plain, fetch(fd, 2 * plain - 1));
	EXPECT_EQ(2 * plain, fetch(fd, LEAKY_DATA_MAX));
	EXPECT_EQ(-EMSGSIZE, fetch(fd, LEAKY_DATA_MAX));
	EXPECT_EQ(2 * plain + LEAKY_DATA_MAX, fetch(fd, LEAKY_COMPLETION_MAX));
	EXPECT_EQ(2, buffer.records->tag);
}

TEST_F(leaky, payload_is_copied_at_submission)
{
	int fd = HANDLED("echo", .limits = { EVERY(100 * MS) });
	char payload[] = "old";

	DO(fd);
	ENQUEUE(fd, 1, PAYLOAD(payload, 4), .reply_size = 4);
	memcpy(payload, "new", 4);
	ASSERT_GT(fetch(fd, sizeof(buffer)), 0);
	EXPECT_STREQ("old", buffer.bytes + buffer.records->reply_offset);
}

TEST_F(leaky, poll_follows_completions_and_removal)
{
	int fd = GATE(.limits = { EVERY(HOUR) }), other = client_of(NAME);

	fcntl(fd, F_SETFL, O_NONBLOCK);
	EXPECT_EQ(POLLOUT, events(fd));
	EXPECT_EQ(-EAGAIN, fetch(fd, sizeof(buffer)));
	ENQUEUE(fd, 2);
	EXPECT_EQ(POLLIN | POLLOUT, events(fd));
	EXPECT_EQ(POLLOUT, events(other));
	EXPECT_EQ(0, reap(fd).outcome.result);
	EXPECT_EQ(POLLOUT, events(fd));

	remove_buckets();
	EXPECT_TRUE(events(fd) & POLLIN);
	EXPECT_EQ(-ENODEV, reap(fd).outcome.result);
	EXPECT_EQ(POLLHUP, events(fd));
	EXPECT_EQ(POLLHUP, events(other));
	EXPECT_EQ(-ENODEV, fetch(fd, sizeof(buffer)));
}

TEST_F(leaky, epoll_wakes_at_each_turn)
{
	int fd = GATE(.limits = { EVERY(100 * MS) }), epoll = epoll_create1(0);
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	start_clock();
	ENQUEUE(fd, 4);
	for (__u64 ms = 0; ms < 300; ms += 100) {
		EXPECT_EQ(1, epoll_wait(epoll, &event, 1, -1));
		EXPECT_AT(ms, now());
		EXPECT_TURN(fd, 0, ms);
	}
	close(fd);
	EXPECT_EQ(0, epoll_wait(epoll, &event, 1, 200));
}

TEST_F(leaky, signal_or_removal_wakes_a_reader)
{
	int fd = GATE(.limits = { EVERY(HOUR) });
	pid_t reader = spawn();

	if (!reader) {
		EXPECT_EQ(-EINTR, fetch(fd, sizeof(buffer)));
		EXPECT_EQ(-ENODEV, fetch(fd, sizeof(buffer)));
		_exit(0);
	}
	sleep_for(100 * MS);
	kill(reader, SIGUSR2);
	sleep_for(100 * MS);
	kill(reader, SIGUSR1);
	sleep_for(100 * MS);
	remove_buckets();
	join(reader);
}

TEST_F(leaky, cancel_says_how_far_a_request_got)
{
	int fd = GATE(.limits = { EVERY(HOUR) });
	__u64 served = SUBMIT(fd).id, waiting = SUBMIT(fd).id;
	struct leaky_outcome out;

	watch(fd);
	EXPECT_REFUSED(-EALREADY, cancel(fd, served));
	EXPECT_REFUSED(-ENOENT, cancel(fd, 0));
	EXPECT_REFUSED(-ENOENT, cancel(fd, waiting + (1ULL << 32)));
	EXPECT_REFUSED(-ENOENT, cancel(client_of(NAME), waiting));
	EXPECT_EQ(0, cancel(fd, waiting));
	EXPECT_EQ(-EALREADY, cancel(fd, waiting));

	EXPECT_EQ(served, reap(fd).outcome.id);
	out = reap(fd).outcome;
	EXPECT_EQ(waiting, out.id);
	EXPECT_EQ(-ECANCELED, out.result);
	EXPECT_EQ(0, out.turn_ns);

	/* An id is never reused, so a late cancel cannot hit a newer request. */
	ENQUEUE(fd, 2);
	EXPECT_EQ(-ENOENT, cancel(fd, served));
	EXPECT_EQ(-ENOENT, cancel(fd, waiting));
}

TEST_F(leaky, only_an_accepted_submission_completes)
{
	int fd = GATE(.capacity = 1, .limits = { EVERY(HOUR) });
	struct leaky_outcome out;

	EXPECT_EQ(0, DO(fd).id);
	out = SUBMIT(fd, .flags = LEAKY_TRY);
	EXPECT_EQ(-EAGAIN, out.result);
	EXPECT_GT(out.retry_ns, HOUR - SEC);
	EXPECT_EQ(-ETIME, SUBMIT(fd, .flags = LEAKY_FAIL_FAST, .deadline_ns = now() + SEC).result);
	ENQUEUE(fd, 1);
	out = SUBMIT(fd);
	EXPECT_EQ(-EBUSY, out.result);
	EXPECT_GT(out.retry_ns, HOUR - SEC);
	EXPECT_EQ(POLLOUT, events(fd));
}

TEST_F(leaky, requests_last_until_the_last_descriptor_closes)
{
	int fd = GATE(.limits = { EVERY(HOUR) }), client = client_of(NAME), copy = dup(client);

	ENQUEUE(client, 4);
	close(client);
	EXPECT_EQ(3, depth(fd));
	close(copy);
	EXPECT_EQ(0, depth(fd));
	EXPECT_EQ(3, info(fd).counters.cancelled);
}

TEST_HARNESS_MAIN
