// SPDX-License-Identifier: GPL-2.0
/*
 * A program of release 1.0, which sees none of today's headers. Each struct that it passes ends
 * at the end of a page. The next page is either unmapped, so that touching it is an error, or
 * filled with a pattern, which shows a write whose error would have been ignored.
 */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "frozen.h"
#include "system.h"

#ifdef LEAKY_IOC_TYPE
#error "This test must not see <linux/leaky.h>."
#endif

#define NODE	"/dev/leaky.d/frozen"
#define PATTERN	0xa5

/* Each test runs in a process of its own, which sets these first. */
static bool through_library, next_page_mapped;
static unsigned char *page_end;
static int control;

static void *at_page_end(const void *arg, size_t size)
{
	return memcpy(page_end - size, arg, size);
}

static bool next_page_untouched(void)
{
	for (int i = 0; next_page_mapped && i < getpagesize(); i++)
		if (page_end[i] != PATTERN)
			return false;
	return true;
}

static int deliver(int fd, unsigned long cmd, void *arg, size_t size)
{
	if (through_library) {
		switch (cmd) {
		case IOC_DO:
			return leaky_do_sized(fd, arg, size);
		case IOC_SUBMIT:
			return leaky_submit_sized(fd, arg, size);
		case IOC_INFO:
			return leaky_info_sized(fd, arg, size);
		case IOC_CREATE:
			return leaky_create_sized(arg, size);
		case IOC_CONFIGURE:
			return leaky_configure_sized(fd, arg, size);
		}
	}
	return (int)or_errno(ioctl(fd, cmd, arg));
}

static int send_sized(int fd, unsigned long cmd, void *arg, size_t size)
{
	void *copy = at_page_end(arg, size);
	int ret;

	must(size == _IOC_SIZE(cmd));
	ret = deliver(fd, cmd, copy, size);
	must(next_page_untouched());
	memcpy(arg, copy, size);
	return ret;
}

#define SEND(fd, cmd, arg) send_sized(fd, cmd, arg, sizeof(*(arg)))

/* Makes a bucket that gives one turn a second, and 100 a day. */
static int make(const char *handler)
{
	struct create create = {
		.name = "frozen", .flags = CREATE_GID, .mode = 0640, .gid = STAFF,
		.settings.mask = SET_RATES | SET_QUOTAS,
		.settings.limits = { { KIND_RATE, 0, 1, SEC }, { KIND_QUOTA, 0, 100, DAY } },
	};
	int fd;

	snprintf(create.handler, sizeof(create.handler), "%s", handler);
	must(!SEND(control, IOC_CREATE, &create));
	fd = open(NODE, O_RDWR);
	must(fd >= 0);
	return fd;
}

static struct info info(int fd)
{
	struct info in;

	memset(&in, PATTERN, sizeof(in));
	must(!SEND(fd, IOC_INFO, &in));
	return in;
}

/* The record lasts until the next call. */
static const struct completion *next_completion(int fd)
{
	static __aligned_u64 buffer[COMPLETION_MAX / 8];
	const struct completion *done = (void *)buffer;

	must(read(fd, buffer, sizeof(buffer)) == done->size);
	return done;
}

static void remove_bucket(void)
{
	int fd = open(NODE, O_WRONLY);

	must(fd < 0 || (!ioctl(fd, IOC_REMOVE, 0) && !close(fd)));
}

FIXTURE(frozen) {
};

FIXTURE_VARIANT(frozen) {
	bool library, mapped;
};

FIXTURE_VARIANT_ADD(frozen, ioctl_unmapped) { false, false };
FIXTURE_VARIANT_ADD(frozen, ioctl_pattern) { false, true };
FIXTURE_VARIANT_ADD(frozen, library_unmapped) { true, false };
FIXTURE_VARIANT_ADD(frozen, library_pattern) { true, true };

FIXTURE_SETUP(frozen)
{
	size_t page = getpagesize();
	unsigned char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_NE(MAP_FAILED, pages);
	through_library = variant->library;
	next_page_mapped = variant->mapped;
	page_end = memset(pages + page, PATTERN, page);
	/* Unlike a hole, this cannot be filled by a later mmap(). */
	if (!next_page_mapped)
		ASSERT_EQ(0, mprotect(page_end, page, PROT_NONE));
	control = open("/dev/leaky", O_WRONLY);
	ASSERT_LE(0, control);
}

FIXTURE_TEARDOWN_PARENT(frozen)
{
	remove_bucket();
}

TEST_F(frozen, create_configure_info_and_remove)
{
	struct settings change = {
		.mask = SET_RATES | SET_CAPACITY, .capacity = 7,
		.limits = { { KIND_RATE, 0, 5, HOUR, 3 } },
	};
	int fd = make("");
	struct stat node;
	struct info in;

	ASSERT_EQ(0, fstat(fd, &node));
	EXPECT_EQ(S_IFCHR | 0640, node.st_mode);
	EXPECT_EQ(STAFF, node.st_gid);

	EXPECT_EQ(0, SEND(fd, IOC_CONFIGURE, &change));
	in = info(fd);
	EXPECT_STREQ("frozen", in.name);
	EXPECT_EQ(7, in.settings.capacity);
	EXPECT_EQ(0, memcmp(change.limits, in.settings.limits, sizeof(struct limit)));
	EXPECT_EQ(100, in.settings.limits[1].amount);
	EXPECT_EQ(0, in.waits.bins[159]);
	/* Programs pass the settings that they were told back to configure. */
	EXPECT_EQ(0, SEND(fd, IOC_CONFIGURE, &in.settings));

	EXPECT_EQ(0, ioctl(fd, IOC_REMOVE, 0));
	EXPECT_EQ(-ENODEV, SEND(fd, IOC_INFO, &in));
	EXPECT_EQ(-ENOENT, or_errno(access(NODE, F_OK)));
}

TEST_F(frozen, pass_do_and_finish)
{
	struct call refused = { .flags = CALL_TRY }, lease = { .flags = CALL_LEASE };
	struct finish finish = { .flags = FINISH_COST, .cost = 5 };
	int fd = make("");
	__u64 start = now();

	EXPECT_EQ(0, ioctl(fd, IOC_PASS, 2));
	EXPECT_EQ(-EAGAIN, SEND(fd, IOC_DO, &refused));
	EXPECT_EQ(-EAGAIN, refused.outcome.result);
	EXPECT_GT(refused.outcome.retry_ns, SEC);
	EXPECT_LE(refused.outcome.retry_ns, 2 * SEC);

	EXPECT_EQ(0, SEND(fd, IOC_DO, &lease));
	EXPECT_GE(lease.outcome.turn_ns, start + 2 * SEC);
	EXPECT_EQ(lease.outcome.waited_ns, info(fd).waits.max_ns);
	EXPECT_EQ(1, info(fd).active);

	finish.id = lease.outcome.id;
	EXPECT_EQ(0, SEND(fd, IOC_FINISH, &finish));
	EXPECT_EQ(0, info(fd).active);
	EXPECT_EQ(2 + 5, info(fd).counters.cost);
}

TEST_F(frozen, hold_submit_cancel_and_resume)
{
	struct call first = { .priority = PRIORITY_LOW, .tag = 1 };
	struct call second = { .tag = 2, .payload = (uintptr_t)"ping", .payload_len = 4,
			       .reply_size = 4 };
	const struct completion *done;
	int fd = make("echo");

	EXPECT_EQ(0, SEND(fd, IOC_HOLD, &(struct hold){ HOUR }));
	EXPECT_EQ(BLOCKED_HOLD, info(fd).blocked_by);
	ASSERT_EQ(0, SEND(fd, IOC_SUBMIT, &first));
	ASSERT_EQ(0, SEND(fd, IOC_SUBMIT, &second));
	EXPECT_EQ(1, info(fd).waiting[PRIORITY_LOW]);

	ASSERT_EQ(0, SEND(fd, IOC_CANCEL, &(struct cancel){ first.outcome.id }));
	done = next_completion(fd);
	EXPECT_EQ(1, done->tag);
	EXPECT_EQ(-ECANCELED, done->outcome.result);

	ASSERT_EQ(0, ioctl(fd, IOC_RESUME, 0));
	done = next_completion(fd);
	EXPECT_EQ(2, done->tag);
	EXPECT_EQ(second.outcome.id, done->outcome.id);
	EXPECT_EQ(4, done->outcome.reply_len);
	EXPECT_EQ(0, memcmp("ping", (const char *)done + done->reply_offset, 4));
}

/* leaky_set_timeout() is told no size, so it may only ever touch the fields of 1.0. */
TEST_F(frozen, reply_timeout_and_reset)
{
	char reply[8] = "";
	struct call call = { .payload = (uintptr_t)"ping", .payload_len = 4,
			     .reply = (uintptr_t)reply, .reply_size = sizeof(reply) };
	int fd = make("echo");
	struct call *placed;

	EXPECT_EQ(0, SEND(fd, IOC_DO, &call));
	EXPECT_STREQ("ping", reply);

	placed = at_page_end(&call, sizeof(call));
	leaky_set_timeout(placed, 100 * MS);
	call = *placed;
	EXPECT_EQ(-ETIMEDOUT, SEND(fd, IOC_DO, &call));
	EXPECT_EQ(BLOCKED_LIMIT, info(fd).blocked_by);

	EXPECT_EQ(0, ioctl(fd, IOC_RESET, 0));
	EXPECT_EQ(BLOCKED_NONE, info(fd).blocked_by);
}

TEST_HARNESS_MAIN
