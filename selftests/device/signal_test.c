// SPDX-License-Identifier: GPL-2.0
/* A caller that is interrupted or stopped holds nobody up, and loses nothing by it. */
#include <pthread.h>
#include <stdatomic.h>

#include "fixture.h"

/* The ioctl and write() keep a caller's seniority in different ways. */
static struct caller *either(bool by_write, __u64 ms)
{
	return by_write ? WRITER(client_of(NAME), ms, "\n") : CALLER(client_of(NAME), ms);
}

TEST_F(leaky, interrupted_caller_leaves_at_once_and_uses_no_turn)
{
	int fd = GATE(.limits = { EVERY(200 * MS) });

	for (int by_write = 0; by_write < 2; by_write++) {
		struct caller *b;

		start_clock_soon();
		b = either(by_write, 20);
		sleep_to(0);
		DO(fd);
		sleep_to(40);
		ENQUEUE(fd, 1, .tag = 'C');
		sleep_to(60);
		kill(b->pid, SIGUSR2);
		EXPECT_RETURN(b, -EINTR, 60);
		EXPECT_EQ(1, depth(fd));
		EXPECT_TURN(fd, 'C', 200);
	}
	EXPECT_EQ(2, info(fd).counters.interrupted);
}

TEST_F(leaky, stopped_caller_gets_no_turn_and_keeps_its_seniority)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });

	for (int by_write = 0; by_write < 2; by_write++) {
		struct caller *b;

		start_clock_soon();
		b = either(by_write, 10);
		sleep_to(0);
		DO(fd);
		sleep_to(30);
		ENQUEUE(fd, 1, .tag = 'C');
		sleep_to(50);
		kill(b->pid, SIGSTOP);
		EXPECT_TURN(fd, 'C', 100);
		sleep_to(4990);
		EXPECT_AT(4990, DO(fd).turn_ns);
		ENQUEUE(fd, 1, .tag = 'E');
		sleep_to(5000);
		kill(b->pid, SIGCONT);
		EXPECT_RETURN(b, 0, 5090);
		EXPECT_TURN(fd, 'E', 5190);
	}
}

/* The writer gives up, and after @away_ms writes again behind ten others. Returns its place. */
static __u64 place_of_second_write(int fd, __u64 away_ms)
{
	__u64 resumed = 200 + away_ms, turns = info(fd).counters.turns;
	pid_t writer;

	must(!hold(fd, DAY));
	start_clock_soon();
	writer = spawn();
	if (!writer) {
		must(write(fd, "\n", 1) < 0 && errno == EINTR);
		sleep_to(100 + away_ms);
		must(write(fd, "\n", 1) == 1);
		must(!hold(fd, DAY));
		_exit(0);
	}
	sleep_to(100);
	kill(writer, SIGUSR2);
	sleep_to(50 + away_ms);
	ENQUEUE(fd, 10);
	sleep_to(resumed);
	must(!ctl(fd, LEAKY_IOC_RESUME, NULL));
	join(writer);
	return info(fd).counters.turns - turns;
}

TEST_F_TIMEOUT(leaky, write_that_is_not_restarted_loses_its_seniority, 4000)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });

	EXPECT_EQ(11, place_of_second_write(fd, (instrumented() ? 10 * SEC : HOUR) / MS));
	EXPECT_GT(2 * SEC, info(fd).waits.max_ns);
	EXPECT_EQ(1, place_of_second_write(fd, 500));
}

TEST_F(leaky, restarts_do_not_extend_a_deadline)
{
	int fd = GATE(.limits = { EVERY(HOUR) });
	struct caller *signalled, *stopped;

	DO(fd);
	start_clock_soon();
	signalled = CALLER(fd, 0, .deadline_ns = at(500));
	stopped = CALLER(fd, 0, .deadline_ns = at(500));
	for (int ms = 50; ms < 500; ms += 50) {
		sleep_to(ms);
		kill(signalled->pid, SIGUSR1);
	}
	kill(stopped->pid, SIGSTOP);
	EXPECT_RETURN(signalled, -ETIMEDOUT, 500);
	EXPECT_EQ(0, signalled->call.since_ns);

	/* Its deadline passed while it was away, so even a free turn is too late. */
	ctl(fd, LEAKY_IOC_RESET, NULL);
	sleep_to(600);
	kill(stopped->pid, SIGCONT);
	EXPECT_RETURN(stopped, -ETIMEDOUT, 600);
}

TEST_F(leaky, restart_after_a_removal_leaves_nothing_of_the_interruption)
{
	int fd = GATE(.limits = { EVERY(HOUR) });
	struct caller *b;

	DO(fd);
	start_clock();
	b = CALLER(fd, 0);
	sleep_to(50);
	kill(b->pid, SIGSTOP);
	sleep_to(100);
	ASSERT_EQ(-EINTR, b->call.outcome.result);
	ASSERT_EQ(0, ctl(fd, LEAKY_IOC_REMOVE, NULL));
	kill(b->pid, SIGCONT);
	EXPECT_RETURN(b, -ENODEV, 100);
	EXPECT_EQ(0, b->call.since_ns);
}

TEST_F(leaky, same_struct_passed_again_keeps_its_seniority)
{
	int fd = HANDLED("echo", .limits = { EVERY(200 * MS) });
	struct caller *b;

	start_clock_soon();
	b = CALLER(fd, 20);
	sleep_to(0);
	DO(fd);
	sleep_to(40);
	ENQUEUE(fd, 1, .tag = 'C');
	kill(b->pid, SIGUSR2);
	EXPECT_EQ(-EINTR, result_of(b));
	EXPECT_AT(20, b->call.since_ns);

	EXPECT_AT(200, issue(fd, LEAKY_IOC_DO, &b->call).turn_ns);
	EXPECT_AT(20, b->call.outcome.turn_ns - b->call.outcome.waited_ns);
	EXPECT_EQ(0, b->call.since_ns);
	EXPECT_TURN(fd, 'C', 400);
	EXPECT_EQ(3, info(fd).counters.turns);
}

TEST_F(leaky, seniority_buys_no_place_no_priority_and_no_early_turn)
{
	int fd = GATE(.capacity = 2, .limits = { EVERY(100 * MS) });
	struct leaky_call call = { .since_ns = 1 };

	start_clock();
	DO(fd, .since_ns = 1);
	ENQUEUE(fd, 2, .priority = LEAKY_PRIORITY_HIGH);
	EXPECT_EQ(-EBUSY, issue(fd, LEAKY_IOC_DO, &call).result);
	EXPECT_EQ(0, call.since_ns);
	EXPECT_TURN(fd, 0, 100);
	EXPECT_AT(300, DO(fd, .since_ns = 1).turn_ns);
}

struct looper {
	pthread_t thread;
	bool by_write;
	atomic_uint turns;
};

static void *loop_until_removed(void *arg)
{
	struct looper *looper = arg;
	int fd = client_of(NAME);

	while (looper->by_write ? write(fd, "\n", 1) == 1 : !DO(fd).result)
		looper->turns++;
	must(errno == ENODEV);
	return NULL;
}

TEST_F(leaky, often_signalled_callers_get_their_share)
{
	int fd = GATE(.limits = { EVERY(10 * MS) });
	__u64 mean = instrumented() ? 24 * MS : 3 * MS;
	struct looper loopers[20] = {};
	unsigned int seed = 1;

	/* The first two are signalled, one in the ioctl and one in write(). */
	ASSERT_EQ(0, hold(fd, SEC));
	start_clock();
	for (int i = 0; i < ARRAY_SIZE(loopers); i++) {
		loopers[i].by_write = i % 2;
		must(!pthread_create(&loopers[i].thread, NULL, loop_until_removed, &loopers[i]));
	}
	for (sleep_to(990); now() < at(6000); sleep_for(rand_r(&seed) % (2 * mean))) {
		pthread_kill(loopers[0].thread, SIGUSR1);
		pthread_kill(loopers[1].thread, SIGUSR1);
	}
	EXPECT_GT(info(fd).counters.interrupted, 5 * SEC / mean);
	remove_buckets();

	for (int i = 0; i < ARRAY_SIZE(loopers); i++)
		pthread_join(loopers[i].thread, NULL);
	for (int i = 2; i < ARRAY_SIZE(loopers); i++) {
		EXPECT_GE(loopers[i].turns + 0, 24);
		EXPECT_GE(loopers[0].turns * 100, loopers[i].turns * 95);
		EXPECT_GE(loopers[1].turns * 100, loopers[i].turns * 95);
	}
}

TEST_F(leaky, frozen_callers_get_no_turn_and_keep_their_order)
{
	int fd = GATE(.limits = { EVERY(500 * MS) });
	struct caller *callers[3];

	/* They are started, and so thawed, in the reverse of their order in line. */
	start_clock_soon();
	callers[2] = CALLER(fd, 60, .deadline_ns = at(1000));
	callers[1] = either(true, 40);
	callers[0] = either(false, 20);
	for (int i = 0; i < 3; i++)
		enter_cgroup(callers[i]->pid);
	sleep_to(0);
	DO(fd);
	sleep_to(100);
	ASSERT_EQ(0, write_file(CGROUP "/cgroup.freeze", "1"));
	EXPECT_AT(500, DO(fd).turn_ns);
	EXPECT_EQ(1, read_number(CGROUP "/cgroup.events", "frozen"));

	sleep_to(2000);
	DO(fd);
	ENQUEUE(fd, 1, .tag = 'N');
	sleep_to(2100);
	ASSERT_EQ(0, write_file(CGROUP "/cgroup.freeze", "0"));
	EXPECT_RETURN(callers[2], -ETIMEDOUT, 2100);
	EXPECT_RETURN(callers[0], 0, 2500);
	EXPECT_RETURN(callers[1], 0, 3000);
	EXPECT_TURN(fd, 'N', 3500);
}

TEST_HARNESS_MAIN
