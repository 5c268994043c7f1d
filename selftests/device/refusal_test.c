// SPDX-License-Identifier: GPL-2.0
/*
 * A call with one thing wrong gets its errno and leaves no trace. The buckets have a free turn,
 * so a request that slipped through would take it.
 */
#include <limits.h>
#include <sys/ioctl.h>

#include "fixture.h"

/* Returns the end of @prot memory that is followed by a hole. */
static char *edge_of(int prot)
{
	size_t page = getpagesize();
	char *start = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(start != MAP_FAILED && !mprotect(start, page, prot));
	return start + page;
}

static int watched_bucket(const char *handler)
{
	int fd = make(handler, SETTINGS(.limits = { EVERY(HOUR) }));

	watch(fd);
	return fd;
}

#define BOTH_REFUSE(error, ...) do { \
	const int wanted = (error); \
\
	EXPECT_REFUSED(wanted, DO(fd, __VA_ARGS__).result); \
	EXPECT_REFUSED(wanted, SUBMIT(fd, __VA_ARGS__).result); \
} while (0)

TEST_F(leaky, unknown_flags_priorities_and_padding)
{
	int fd = watched_bucket("");

	for (__u32 flag = LEAKY_OUTPUT << 1; flag; flag <<= 1)
		BOTH_REFUSE(-EINVAL, .flags = flag);
	BOTH_REFUSE(-EINVAL, .priority = LEAKY_PRIORITIES);
	BOTH_REFUSE(-EINVAL, .priority = 256);
	BOTH_REFUSE(-EINVAL, .priority = UINT32_MAX);
	BOTH_REFUSE(-EINVAL, .output = 1);
	BOTH_REFUSE(-EINVAL, .since_ns = now() + HOUR);
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_RESUME, &fd));
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_RESET, &fd));
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_REMOVE, &fd));
	EXPECT_EQ(0, DO(fd, .flags = LEAKY_TRY, .outcome = { ~0ULL, .flags = ~0U }).flags);
	EXPECT_EQ(1, info(fd).counters.turns);
}

TEST_F(leaky, payload_for_a_gate)
{
	int fd = watched_bucket("");

	BOTH_REFUSE(-EINVAL, PAYLOAD("x", 1));
}

TEST_F(leaky, what_a_handler_cannot_take)
{
	static char data[LEAKY_DATA_MAX + 1];
	int fd = watched_bucket("echo");

	BOTH_REFUSE(-EINVAL, .flags = LEAKY_LEASE);
	BOTH_REFUSE(-EMSGSIZE, PAYLOAD(data, sizeof(data)));
	BOTH_REFUSE(-EMSGSIZE, PAYLOAD(data, UINT32_MAX));
	EXPECT_REFUSED(-EMSGSIZE, DO(fd, REPLY(data, sizeof(data))).result);
	EXPECT_REFUSED(-EMSGSIZE, SUBMIT(fd, .reply_size = UINT32_MAX).result);
	EXPECT_REFUSED(-EINVAL, SUBMIT(fd, REPLY(data, 1)).result);
	EXPECT_REFUSED(-EMSGSIZE, or_errno(write(fd, data, sizeof(data))));
}

TEST_F(leaky, stalls_that_are_too_long)
{
	int fd = GATE(.limits = { RATE(10, SEC) });

	watch(fd);
	BOTH_REFUSE(-ERANGE, .cost = 1000000000);
	BOTH_REFUSE(-ERANGE, .cost = UINT32_MAX);
	BOTH_REFUSE(-ERANGE, .cost = 864001);
	EXPECT_REFUSED(-ERANGE, or_errno(write(fd, "864001", 6)));
	EXPECT_EQ(0, DO(fd, .cost = 864000).result);
	EXPECT_EQ(0, hold(fd, DAY));
}

TEST_F(leaky, no_stall_allowed_leaves_only_a_cost_of_one)
{
	int fd = GATE(.mask = LEAKY_SET_MAX_STALL, .limits = { EVERY(LEAKY_WINDOW_MAX) });

	watch(fd);
	EXPECT_REFUSED(-ERANGE, hold(fd, 1));
	BOTH_REFUSE(-ERANGE, .cost = 2);
	/* This many periods wrap 64 bits. */
	BOTH_REFUSE(-ERANGE, .cost = 584);
	EXPECT_EQ(0, DO(fd, .cost = 1).result);
}

TEST_F(leaky, shortcut_passes_nobody_who_should_wait)
{
	int fd = GATE(.limits = { QUOTA(10, DAY) });
	__u64 id;

	watch(client_of("default"));
	EXPECT_REFUSED(-EAGAIN, pass(client_of("default"), 1));
	watch(fd);
	EXPECT_REFUSED(-EAGAIN, pass(fd, 11));
	EXPECT_REFUSED(sizeof(long) > 4 ? -ERANGE : -EAGAIN, pass(fd, ULONG_MAX << 16 << 16 | 11));

	EXPECT_EQ(0, pass(fd, 5));
	id = SUBMIT(fd, .cost = 6).id;
	EXPECT_EQ(-EAGAIN, pass(fd, 1));
	cancel(fd, id);
	hold(fd, HOUR);
	EXPECT_EQ(-EAGAIN, pass(fd, 1));
	ctl(fd, LEAKY_IOC_RESUME, NULL);
	CONFIGURE(fd, .max_active = 1);
	EXPECT_EQ(-EAGAIN, pass(fd, 1));
	CONFIGURE(fd, .mask = LEAKY_SET_MAX_ACTIVE);
	EXPECT_EQ(0, pass(fd, 1));
	EXPECT_EQ(3, info(fd).counters.submitted);

	remove_buckets();
	EXPECT_TRUE(pass(fd, 1) == -EAGAIN || errno == ENODEV);
}

TEST_F(leaky, struct_out_of_reach)
{
	static const unsigned long commands[] = {
		LEAKY_IOC_DO, LEAKY_IOC_FINISH, LEAKY_IOC_HOLD, LEAKY_IOC_SUBMIT, LEAKY_IOC_CANCEL,
		LEAKY_IOC_INFO, LEAKY_IOC_CONFIGURE, LEAKY_IOC_CREATE, LEAKY_IOC_REPORT,
		LEAKY_IOC_CREDIT, LEAKY_IOC_WATCH, LEAKY_IOC_MARGIN, LEAKY_IOC_KEY_REPORT,
		LEAKY_IOC_KEY_CREDIT,
	};
	char *writable = edge_of(PROT_READ | PROT_WRITE), *readable = edge_of(PROT_READ);
	int fd = client_of("default");

	watch(fd);
	for (int i = 0; i < ARRAY_SIZE(commands); i++) {
		size_t size = _IOC_SIZE(commands[i]);

		EXPECT_REFUSED(-EFAULT, ctl(fd, commands[i], NULL));
		EXPECT_REFUSED(-EFAULT, ctl(fd, commands[i], MAP_FAILED));
		EXPECT_REFUSED(-EFAULT, ctl(fd, commands[i], writable - size + 1));
		if (_IOC_DIR(commands[i]) & _IOC_READ)
			EXPECT_REFUSED(-EFAULT, ctl(fd, commands[i], readable - size));
		memset(writable - size, 0, size);
	}
}

TEST_F(leaky, payload_or_reply_out_of_reach)
{
	char *writable = edge_of(PROT_READ | PROT_WRITE), *readable = edge_of(PROT_READ);
	int fd = watched_bucket("echo");

	BOTH_REFUSE(-EFAULT, PAYLOAD(NULL, 1));
	BOTH_REFUSE(-EFAULT, PAYLOAD(readable - 7, 8));
	BOTH_REFUSE(-EFAULT, .payload = UINT64_MAX, .payload_len = 8);
	EXPECT_REFUSED(-EFAULT, DO(fd, PAYLOAD("abcd", 4), REPLY(NULL, 4)).result);
	EXPECT_REFUSED(-EFAULT, DO(fd, PAYLOAD("abcd", 4), REPLY(writable - 3, 4)).result);
	EXPECT_REFUSED(-EFAULT, DO(fd, PAYLOAD("abcd", 4), REPLY(readable - 4, 4)).result);
	EXPECT_REFUSED(-EFAULT, or_errno(write(fd, readable - 7, 8)));
	EXPECT_EQ(4, DO(fd, PAYLOAD(readable - 4, 4), REPLY(writable - 4, 4)).reply_len);
}

TEST_F(leaky, cost_or_completion_out_of_reach)
{
	char *writable = edge_of(PROT_READ | PROT_WRITE);
	int fd = watched_bucket("");

	writable[-1] = '1';
	EXPECT_REFUSED(-EFAULT, or_errno(write(fd, writable - 1, 2)));
	ENQUEUE(fd, 1, .tag = 'A');
	EXPECT_EQ(-EFAULT, or_errno(read(fd, writable - 8, LEAKY_COMPLETION_MAX)));
	EXPECT_EQ('A', reap(fd).tag);
}

/* Passes @arg as a struct @extra bytes longer than this header's, whose last byte is @last. */
static int resized(int fd, unsigned long cmd, const void *arg, int extra, char last)
{
	char bytes[4096] = {};
	size_t size = _IOC_SIZE(cmd) + extra;

	memcpy(bytes, arg, _IOC_SIZE(cmd));
	if (extra > 0)
		bytes[size - 1] = last;
	return ctl(fd, _IOC(_IOC_DIR(cmd), _IOC_TYPE(cmd), _IOC_NR(cmd), size), bytes);
}

TEST_F(leaky, structs_may_grow_but_not_shrink)
{
	int fd = GATE(.limits = { EVERY(HOUR, .burst = 2) }), control = client_of("default");
	__u64 lease = DO(fd, .flags = LEAKY_LEASE).id;
	struct leaky_create wish = plan("other");
	const struct {
		int fd;
		unsigned int cmd;
		const void *arg;
		int first_size;
	} calls[] = {
		{ fd, LEAKY_IOC_FINISH, &(struct leaky_finish){ .id = lease }, 16 },
		{ fd, LEAKY_IOC_DO, &(struct leaky_call){}, 112 },
		{ fd, LEAKY_IOC_SUBMIT, &(struct leaky_call){}, 112 },
		{ fd, LEAKY_IOC_HOLD, &(struct leaky_hold){ HOUR }, 8 },
		{ fd, LEAKY_IOC_CHANGE, &(struct leaky_change){ wish.settings }, 192 },
		{ control, LEAKY_IOC_CREATE, &wish, 272 },
	};

	for (int i = 0; i < ARRAY_SIZE(calls); i++) {
		int shrink = calls[i].first_size - 1 - (int)_IOC_SIZE(calls[i].cmd);

		watch(fd);
		EXPECT_REFUSED(-EINVAL,
			       resized(calls[i].fd, calls[i].cmd, calls[i].arg, shrink, 0));
		EXPECT_REFUSED(-E2BIG, resized(calls[i].fd, calls[i].cmd, calls[i].arg, 24, 1));
		EXPECT_EQ(0, resized(calls[i].fd, calls[i].cmd, calls[i].arg, 24, 0));
	}
	EXPECT_EQ(1, info(fd).settings.limits[0].burst);
	EXPECT_EQ(-EINVAL, resized(fd, LEAKY_IOC_CANCEL, &(struct leaky_cancel){}, -1, 0));
	EXPECT_EQ(-E2BIG, resized(fd, LEAKY_IOC_CANCEL, &(struct leaky_cancel){}, 8, 1));
	EXPECT_EQ(-EINVAL, resized(fd, LEAKY_IOC_REPORT, &(struct leaky_report){},
				   567 - (int)sizeof(struct leaky_report), 0));
	EXPECT_EQ(0, resized(fd, LEAKY_IOC_REPORT, &(struct leaky_report){},
			     568 - (int)sizeof(struct leaky_report), 0));
	EXPECT_EQ(0, resized(fd, LEAKY_IOC_REPORT, &(struct leaky_report){}, 8, 1));
	EXPECT_EQ(-EINVAL, resized(fd, LEAKY_IOC_CREDIT, &(struct leaky_credit){},
				   39 - (int)sizeof(struct leaky_credit), 0));
	EXPECT_EQ(-E2BIG, resized(fd, LEAKY_IOC_CREDIT, &(struct leaky_credit){}, 8, 1));
	EXPECT_EQ(-E2BIG, resized(fd, LEAKY_IOC_KEY_REPORT, &(struct leaky_key_report){}, 8, 1));
	EXPECT_EQ(-E2BIG, resized(fd, LEAKY_IOC_KEY_CREDIT, &(struct leaky_key_credit){}, 8, 1));
	EXPECT_EQ(-EINVAL, resized(fd, LEAKY_IOC_MARGIN, &(struct leaky_margin){}, -1, 0));
	EXPECT_EQ(-E2BIG, resized(fd, LEAKY_IOC_MARGIN, &(struct leaky_margin){}, 8, 1));
	EXPECT_EQ(-EINVAL, resized(control, LEAKY_IOC_WATCH, &(struct leaky_watch){}, -1, 0));
	EXPECT_EQ(-E2BIG, resized(control, LEAKY_IOC_WATCH, &(struct leaky_watch){}, 8, 1));
	EXPECT_EQ(-EINVAL, resized(fd, LEAKY_IOC_INFO, &(struct leaky_info){},
				   1783 - (int)sizeof(struct leaky_info), 0));
}

TEST_F(leaky, excess_of_a_longer_snapshot_is_zeroed)
{
	struct {
		struct leaky_info known;
		__u64 excess;
	} longer = { .excess = ~0ULL };
	unsigned long cmd = _IOR(LEAKY_IOC_TYPE, _IOC_NR(LEAKY_IOC_INFO), longer);

	EXPECT_EQ(0, ctl(client_of("default"), cmd, &longer));
	EXPECT_STREQ("default", longer.known.name);
	EXPECT_EQ(0, longer.excess);
}

TEST_F(leaky, unknown_operations)
{
	struct leaky_create wish = plan("other");
	int fd = watched_bucket("");
	struct leaky_call call = {};

	EXPECT_REFUSED(-ENOTTY, ctl(fd, _IO(LEAKY_IOC_TYPE, 64), NULL));
	EXPECT_REFUSED(-ENOTTY, ctl(fd, _IOWR(LEAKY_IOC_TYPE, 255, call), &call));
	EXPECT_REFUSED(-ENOTTY, ctl(fd, _IOWR(LEAKY_IOC_TYPE - 1, 0, call), &call));
	EXPECT_REFUSED(-ENOTTY, ctl(fd, TCGETS, &call));
	EXPECT_REFUSED(-ENOTTY, ctl(fd, LEAKY_IOC_CREATE, &wish));
	EXPECT_EQ(-ENOENT, open_bucket("other", O_RDWR));
}

TEST_F(leaky, file_not_open_for_writing)
{
	int fd = watched_bucket(""), reader = open_bucket(NAME, O_RDONLY);
	struct leaky_create wish = plan("other");

	EXPECT_REFUSED(-EBADF, DO(reader).result);
	EXPECT_REFUSED(-EBADF, pass(reader, 1));
	EXPECT_REFUSED(-EBADF, SUBMIT(reader).result);
	EXPECT_REFUSED(-EBADF, cancel(reader, 1));
	EXPECT_REFUSED(-EBADF, finish(reader, 1));
	EXPECT_REFUSED(-EBADF, hold(reader, SEC));
	EXPECT_REFUSED(-EBADF, CONFIGURE(reader, .capacity = 1));
	EXPECT_REFUSED(-EBADF, ctl(reader, LEAKY_IOC_RESUME, NULL));
	EXPECT_REFUSED(-EBADF, ctl(reader, LEAKY_IOC_RESET, NULL));
	EXPECT_REFUSED(-EBADF, ctl(reader, LEAKY_IOC_REMOVE, NULL));
	EXPECT_REFUSED(-EBADF, ctl(reader, LEAKY_IOC_REPORT, &(struct leaky_report){}));
	EXPECT_REFUSED(-EBADF, give_credit(reader, (struct leaky_credit){}));
	EXPECT_REFUSED(-EBADF, ctl(reader, LEAKY_IOC_KEY_REPORT, &(struct leaky_key_report){}));
	EXPECT_REFUSED(-EBADF, give_key_credit(reader, (struct leaky_key_credit){}));
	EXPECT_REFUSED(-EBADF, or_errno(read(reader, &wish, sizeof(wish))));
	EXPECT_EQ(-EBADF, ctl(open_bucket("default", O_RDONLY), LEAKY_IOC_CREATE, &wish));
	EXPECT_EQ(info(fd).id, info(reader).id);
}

TEST_F(leaky, file_not_open_for_reading)
{
	int fd = watched_bucket(""), writer = open_bucket(NAME, O_WRONLY);
	int neither = open_bucket(NAME, O_ACCMODE);
	struct leaky_info in;

	EXPECT_REFUSED(-EBADF, SUBMIT(writer).result);
	EXPECT_REFUSED(-EBADF, cancel(writer, 1));
	ASSERT_GE(neither, 0);
	EXPECT_REFUSED(-EBADF, DO(neither).result);
	EXPECT_REFUSED(-EBADF, ctl(neither, LEAKY_IOC_INFO, &in));
	EXPECT_EQ(info(fd).id, info(writer).id);
	EXPECT_EQ(0, finish(writer, DO(writer, .flags = LEAKY_LEASE).id));
}

TEST_HARNESS_MAIN
