// SPDX-License-Identifier: GPL-2.0
/* Much traffic leaves nothing behind, and wakes nobody in vain. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "fixture.h"

static char payload[1024];

static int rounds(void)
{
	return instrumented() ? 1000 : 100000;
}

TEST_F_TIMEOUT(leaky, refusals_take_no_memory, 300)
{
	int fd = HANDLED("echo", .capacity = 1, .limits = { EVERY(HOUR) });
	long long before;

	DO(fd);
	ENQUEUE(fd, 1);
	enter_cgroup(0);
	before = charged_bytes();
	for (int i = 0; i < rounds(); i += 2) {
		ASSERT_EQ(-EBUSY, DO(fd, PAYLOAD(payload, sizeof(payload))).result);
		ASSERT_EQ(-EBUSY, SUBMIT(fd, PAYLOAD(payload, sizeof(payload))).result);
	}
	EXPECT_LE(charged_bytes(), before + CHARGE_ERROR);
	EXPECT_EQ(rounds(), info(fd).counters.full);
}

TEST_F_TIMEOUT(leaky, cancelled_requests_leave_no_trace_behind_a_waiting_head, 300)
{
	int fd = HANDLED("echo", .capacity = 3, .limits = { EVERY(HOUR) });
	long long before;
	__u64 last;

	DO(fd);
	ENQUEUE(fd, 1, .tag = 'A');
	last = SUBMIT(fd).id;
	enter_cgroup(0);
	before = charged_bytes();
	for (int i = 0; i < rounds(); i++) {
		struct leaky_outcome out = SUBMIT(fd, PAYLOAD(payload, sizeof(payload)));

		ASSERT_EQ(0, out.result);
		ASSERT_EQ(0, cancel(fd, last));
		ASSERT_EQ(last, reap(fd).outcome.id);
		last = out.id;
	}
	EXPECT_LE(charged_bytes(), before + CHARGE_ERROR);

	start_clock();
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESET, NULL));
	EXPECT_TURN(fd, 'A', 0);
	EXPECT_EQ(1, depth(fd));
}

static atomic_long sleeps;

static void *wait_once(void *fd)
{
	struct rusage before, after;

	getrusage(RUSAGE_THREAD, &before);
	must(!DO(*(int *)fd).result);
	getrusage(RUSAGE_THREAD, &after);
	sleeps += after.ru_nvcsw - before.ru_nvcsw;
	return NULL;
}

TEST_F(leaky, one_turn_wakes_one_waiter_and_an_idle_bucket_nobody)
{
	int fd = GATE(.limits = { EVERY(10 * MS) }), count = instrumented() ? 100 : 1000;
	pthread_t threads[1000];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128UL << 10);
	hold(fd, HOUR);
	for (int i = 0; i < count; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], &small, wait_once, &fd));
	await_depth(fd, count);
	EXPECT_EQ(1, armed_timers());

	start_trace("hrtimer_expire_entry");
	ctl(fd, LEAKY_IOC_RESUME, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(0, armed_timers());
	sleep_for(SEC);
	/* The resume itself gave the first turn. */
	EXPECT_EQ(count - 1, count_of(stop_trace(), " [leaky]"));
	EXPECT_GE(sleeps + 0, count);
	EXPECT_LE(sleeps + 0, count + count / 20);
}

TEST_F(leaky, no_timer_is_armed_while_nobody_waits)
{
	int fd = GATE(.limits = { EVERY(HOUR), QUOTA(5, DAY) });
	__u64 id;

	DO(fd, .flags = LEAKY_LEASE, .deadline_ns = now() + HOUR);
	hold(fd, HOUR);
	EXPECT_EQ(0, armed_timers());
	id = SUBMIT(fd).id;
	EXPECT_EQ(1, armed_timers());
	cancel(fd, id);
	EXPECT_EQ(0, armed_timers());
	EXPECT_EQ(-ETIMEDOUT, DO(fd, .deadline_ns = now() + 100 * MS).result);
	EXPECT_EQ(0, armed_timers());
}

TEST_F(leaky, cancel_around_the_turn_ends_a_request_one_way_or_the_other)
{
	int fd = GATE(.mask = LEAKY_SET_SLACK, .limits = { EVERY(10 * MS) });
	__u64 served = 0, cancelled = 0, step = instrumented() ? 10 * US : US / 4;

	for (__u64 early = 0; early < 400 * step; early += step) {
		__u64 due = DO(fd).turn_ns + 10 * MS, id = SUBMIT(fd).id;
		int ret;

		sleep_until(due + 50 * US - early);
		ret = cancel(fd, id);
		ASSERT_TRUE(!ret || ret == -EALREADY);
		ASSERT_EQ(ret ? 0 : -ECANCELED, reap(fd).outcome.result);
		served += !!ret;
		cancelled += !ret;
	}
	EXPECT_GT(served, 0);
	EXPECT_GT(cancelled, 0);
	EXPECT_EQ(400 + served, info(fd).counters.served);
	EXPECT_EQ(cancelled, info(fd).counters.cancelled);
}

/* More than the module ends in one go with interrupts off. */
#define CROWD 150

static int count_results(int fd, int result)
{
	int count = 0;

	for (int i = 0; i < CROWD; i++)
		count += reap(fd).outcome.result == result;
	return count;
}

TEST_F(leaky, crowd_that_ends_together_leaves_nobody_behind)
{
	int fd = GATE(.limits = { QUOTA(2ULL * CROWD, DAY) });

	hold(fd, HOUR);
	start_clock();
	ENQUEUE(fd, CROWD, .deadline_ns = at(1000));
	EXPECT_EQ(CROWD, count_results(fd, -ETIMEDOUT));

	ENQUEUE(fd, CROWD, .cost = CROWD + 1);
	CONFIGURE(fd, .limits = { QUOTA(CROWD, DAY) });
	EXPECT_EQ(CROWD, count_results(fd, -ERANGE));

	ENQUEUE(fd, CROWD, .flags = LEAKY_LEASE);
	ctl(fd, LEAKY_IOC_RESUME, NULL);
	EXPECT_EQ(CROWD, count_results(fd, 0));
	ctl(fd, LEAKY_IOC_RESET, NULL);
	EXPECT_EQ(CROWD, info(fd).counters.revoked);

	hold(fd, HOUR);
	ENQUEUE(fd, CROWD);
	remove_buckets();
	EXPECT_EQ(CROWD, count_results(fd, -ENODEV));
}

TEST_HARNESS_MAIN
