// SPDX-License-Identifier: GPL-2.0
/* How late one user's buckets can make a real-time task. Each test prints its figure. */
#include <sched.h>

#include "fixture.h"

#define LIMIT	(300 * US)
#define STEP	(50 * US)
/* This is all that a user may have. */
#define BUCKETS	256
#define WAITERS	1000
/* They are done by then. */
#define SPAN	(1000 * MS)

static int gates[BUCKETS];

/* Each gate is held until @moment, and then as fast as can be. */
static void make_gates(__u64 moment, unsigned int waiters, __u64 deadline)
{
	for (int i = 0; i < BUCKETS; i++) {
		struct leaky_create wish = numbered_plan("b", i);

		wish.settings = SETTINGS(.limits = { RATE(SEC, SEC, .burst = SEC) });
		gates[i] = make_from(wish);
		must(!hold(gates[i], moment - now()));
		ENQUEUE(gates[i], waiters, .deadline_ns = deadline);
	}
}

/* Wakes at each step from just before @from until @span after it, as a real-time task. */
static __u64 worst_lateness(__u64 from, __u64 span)
{
	__u64 worst = 0;

	must(now() < from - MS);
	must(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }));
	for (__u64 due = from - MS; due < from + span; due = now() + STEP) {
		__u64 late;

		sleep_until(due);
		late = now() - due;
		worst = late > worst ? late : worst;
	}
	must(!sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){}));
	fprintf(stderr, "# the task was at most %.1f us late\n", (double)worst / US);
	return worst;
}

/* Reading takes no steps, as a snapshot would, so this counts what the timers and workers did. */
static int count_completions(int fd, int result)
{
	static struct leaky_completion done[WAITERS];
	int count = 0;
	ssize_t len;

	must(!fcntl(fd, F_SETFL, O_NONBLOCK));
	len = read(fd, done, sizeof(done));
	for (ssize_t i = 0; i < len / (ssize_t)sizeof(*done); i++)
		count += done[i].outcome.result == result;
	return count;
}

TEST_F_TIMEOUT(leaky, turns_of_all_buckets_fall_together, 200)
{
	__u64 moment = now() + 10 * SEC;

	make_gates(moment, WAITERS, 0);
	EXPECT_GT(LIMIT, worst_lateness(moment, SPAN));
	for (int i = 0; i < BUCKETS; i++)
		EXPECT_EQ(WAITERS, count_completions(gates[i], 0));
}

TEST_F_TIMEOUT(leaky, deadlines_of_all_buckets_fall_together, 200)
{
	__u64 moment = now() + 10 * SEC;

	make_gates(moment + SEC, WAITERS, moment);
	EXPECT_GT(LIMIT, worst_lateness(moment, SPAN));
	for (int i = 0; i < BUCKETS; i++)
		EXPECT_EQ(WAITERS, count_completions(gates[i], -ETIMEDOUT));
}

TEST_HARNESS_MAIN
