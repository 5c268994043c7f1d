// SPDX-License-Identifier: GPL-2.0
/* Memory that ends part of the way through each copy, or goes away during the call. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "fixture.h"

#define TEXT	"long enough for several words"

/* The end of writable memory, after which comes a page with @protection. */
static char *edge(int protection)
{
	size_t page = getpagesize();
	char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	must(memory != MAP_FAILED && !mprotect(memory + page, page, protection));
	return memory + page;
}

/* Puts the first @mapped bytes of @data just before @end. */
static void *cut_off(char *end, const void *data, size_t mapped)
{
	return memcpy(end - mapped, data, mapped);
}

/* Tries every length of a short argument, and of a long one some 16, the longest among them. */
static bool refused_when_cut(int fd, unsigned long cmd, const void *arg, char *end)
{
	int size = _IOC_SIZE(cmd), step = size > sizeof(struct leaky_call) ? size / 16 | 1 : 1;
	bool refused = true;

	for (int mapped = size - 1; mapped >= 0; mapped -= step)
		refused &= ctl(fd, cmd, cut_off(end, arg, mapped)) == -EFAULT;
	return refused && unchanged();
}

/* The module writes nothing after a call's outcome, so what follows it may be read-only. */
static unsigned long up_to_outcome(unsigned long cmd)
{
	return _IOC(_IOC_DIR(cmd), _IOC_TYPE(cmd), _IOC_NR(cmd), LEAKY_CALL_SIZE_VER0);
}

TEST_F(leaky, argument_is_cut_anywhere)
{
	int fd = GATE(.limits = { QUOTA(10, HOUR) });
	const struct leaky_finish lease = { .id = DO(fd, .flags = LEAKY_LEASE).id };
	const struct leaky_cancel waiter = {
		SUBMIT(fd, .cost = 10, .priority = LEAKY_PRIORITY_LOW).id
	};
	const struct leaky_settings change = SETTINGS(.capacity = 1);
	const struct leaky_call call = { .flags = LEAKY_LEASE };
	const struct leaky_create wish = plan("new");
	char *end = edge(PROT_NONE), *read_only = edge(PROT_READ);
	const struct leaky_info in = {};

	watch(fd);
	EXPECT_TRUE(refused_when_cut(fd, LEAKY_IOC_DO, &call, end));
	EXPECT_TRUE(refused_when_cut(fd, up_to_outcome(LEAKY_IOC_DO), &call, read_only));
	EXPECT_TRUE(refused_when_cut(fd, LEAKY_IOC_SUBMIT, &call, end));
	EXPECT_TRUE(refused_when_cut(fd, up_to_outcome(LEAKY_IOC_SUBMIT), &call, read_only));
	EXPECT_TRUE(refused_when_cut(fd, LEAKY_IOC_FINISH, &lease, end));
	EXPECT_TRUE(refused_when_cut(fd, LEAKY_IOC_CANCEL, &waiter, end));
	EXPECT_TRUE(refused_when_cut(fd, LEAKY_IOC_HOLD,
				     &(struct leaky_hold){ .duration_ns = SEC }, end));
	EXPECT_TRUE(refused_when_cut(fd, LEAKY_IOC_INFO, &in, read_only));
	EXPECT_TRUE(refused_when_cut(fd, LEAKY_IOC_CONFIGURE, &change, end));
	EXPECT_TRUE(refused_when_cut(client_of("default"), LEAKY_IOC_CREATE, &wish, end));
	EXPECT_EQ(-ENOENT, open_bucket("new", O_RDWR));
}

TEST_F(leaky, payload_or_reply_is_cut_anywhere)
{
	int fd = HANDLED("echo", .limits = { EVERY(HOUR) });
	char *end = edge(PROT_NONE), *read_only = edge(PROT_READ);
	const size_t len = sizeof(TEXT);

	watch(fd);
	for (size_t mapped = 0; mapped < len; mapped++) {
		EXPECT_EQ(-EFAULT, DO(fd, PAYLOAD(end - mapped, len)).result);
		EXPECT_EQ(-EFAULT, SUBMIT(fd, PAYLOAD(end - mapped, len)).result);
		EXPECT_EQ(-EFAULT, or_errno(write(fd, end - mapped, len)));
		EXPECT_EQ(-EFAULT, DO(fd, REPLY(read_only - mapped, len)).result);
	}
	EXPECT_TRUE(unchanged());
}

TEST_F(leaky, cost_is_cut_anywhere)
{
	int fd = GATE(.limits = { EVERY(SEC) });
	char *end = edge(PROT_NONE);

	watch(fd);
	for (size_t mapped = 0; mapped < 4; mapped++)
		EXPECT_REFUSED(-EFAULT, or_errno(write(fd, cut_off(end, "123\n", mapped), 4)));
	EXPECT_REFUSED(-EFAULT, or_errno(write(fd, end, 1)));
}

TEST_F(leaky, read_that_is_cut_anywhere_keeps_the_rest)
{
	struct {
		struct leaky_completion done;
		char reply[roundup(sizeof(TEXT), 8)];
	} record;
	int fd = HANDLED("echo", .limits = { EVERY(1) });
	char *end = edge(PROT_NONE);

	for (size_t mapped = 0; mapped < 2 * sizeof(record); mapped++) {
		int whole = mapped >= sizeof(record);

		for (int tag = 0; tag < 2; tag++)
			ENQUEUE(fd, 1, PAYLOAD(TEXT, sizeof(TEXT)), .reply_size = 99, .tag = tag);
		sleep_for(10 * MS);

		ASSERT_EQ(whole ? (long)sizeof(record) : -EFAULT,
			  or_errno(read(fd, end - mapped, 2 * sizeof(record))));
		for (int tag = whole; tag < 2; tag++) {
			ASSERT_EQ(sizeof(record), read(fd, &record, sizeof(record)));
			EXPECT_TRUE(record.done.tag == tag && !strcmp(record.reply, TEXT));
		}
	}
}

static void *protect_soon(void *page)
{
	sleep_for(500 * MS);
	must(!mprotect(page, 1, PROT_NONE));
	return NULL;
}

/* Makes a call that waits for a second, in which time @page goes away. */
static int call_losing(int fd, struct leaky_call *call, void *page)
{
	pthread_t thread;
	int ret;

	must(!hold(fd, SEC) && !pthread_create(&thread, NULL, protect_soon, page));
	ret = ctl(fd, LEAKY_IOC_DO, call);
	must(!pthread_join(thread, NULL));
	return ret;
}

TEST_F(leaky, lease_that_cannot_be_reported_is_given_back)
{
	struct leaky_call *call = (void *)edge(PROT_READ | PROT_WRITE);
	int fd = GATE(.max_active = 1, .limits = { EVERY(1) });

	call->flags = LEAKY_LEASE;
	EXPECT_EQ(-EFAULT, call_losing(fd, call, call));
	EXPECT_EQ(1, info(fd).counters.served);
	EXPECT_EQ(0, DO(fd, .flags = LEAKY_LEASE | LEAKY_TRY).result);
}

TEST_F(leaky, reply_that_cannot_be_delivered_is_an_error)
{
	char *page = edge(PROT_READ | PROT_WRITE);
	struct leaky_call call = { PAYLOAD(TEXT, sizeof(TEXT)), REPLY(page - 4, sizeof(TEXT)) };
	int fd = HANDLED("echo", .limits = { EVERY(1) });

	EXPECT_EQ(-EFAULT, call_losing(fd, &call, page));
	EXPECT_EQ(1, info(fd).counters.served);
}

TEST_HARNESS_MAIN
