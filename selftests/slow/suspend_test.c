// SPDX-License-Identifier: GPL-2.0
/*
 * Suspend to RAM with callers waiting. The kernel's "core" test mode freezes tasks, suspends
 * devices, stops the other CPUs and the clocks, and then waits five seconds where it would call
 * the firmware, whose wake-up would reset the devices that hold the guest's files.
 */
#include <sys/param.h>
#include <time.h>

#include "driver.h"
#include "fixture.h"

#define PATIENCE 300

static __u64 seconds_asleep(void)
{
	struct timespec awake;

	clock_gettime(CLOCK_MONOTONIC, &awake);
	return now() / SEC - awake.tv_sec;
}

static void suspend(void)
{
	__u64 before = seconds_asleep();
	int ret = try_module("../leaky_vm_awake", "");

	must(!ret || ret == -EEXIST);
	must(!write_file("/sys/power/pm_test", "core"));
	must(!write_file("/sys/power/mem_sleep", "deep"));
	must(!write_file("/sys/power/state", "mem"));
	must(seconds_asleep() >= before + 2);
}

TEST_F_TIMEOUT(leaky, blocked_callers_keep_their_order_and_deadlines_keep_running, PATIENCE)
{
	int fd = GATE(.limits = { EVERY(HOUR) });
	struct caller *first, *second, *hurried;

	DO(fd);
	first = CALLER(client_of(NAME), 0);
	await_depth(fd, 1);
	second = WRITER(client_of(NAME), 0, "\n");
	await_depth(fd, 2);
	ENQUEUE(fd, 1, .tag = 'C');
	hurried = CALLER(fd, 0, .deadline_ns = now() + 4 * SEC);
	suspend();
	EXPECT_EQ(-ETIMEDOUT, result_of(hurried));
	await_depth(fd, 3);
	EXPECT_GE(info(fd).counters.interrupted, 2);

	/* Each reset frees one turn. */
	ctl(fd, LEAKY_IOC_RESET, NULL);
	EXPECT_EQ(0, result_of(first));
	ctl(fd, LEAKY_IOC_RESET, NULL);
	EXPECT_EQ(0, result_of(second));
	ctl(fd, LEAKY_IOC_RESET, NULL);
	EXPECT_EQ('C', reap(fd).tag);
}

TEST_F_TIMEOUT(leaky, time_asleep_pays_what_is_owed, PATIENCE)
{
	int fd = GATE(.limits = { EVERY(HOUR) });
	__u64 due = DO(fd).turn_ns + HOUR, before, after;
	struct leaky_info in;

	suspend();
	before = now();
	in = info(fd);
	after = now();
	EXPECT_GE(after + in.blocked_ns, due);
	EXPECT_LE(before + in.blocked_ns, due);
}

TEST_F_TIMEOUT(leaky, backlog_leaves_no_clump_after_the_resume, PATIENCE)
{
	int fd = OBEDIENT(.mask = LEAKY_SET_SLACK, .limits = { EVERY(200 * MS) });

	ENQUEUE(fd, 30, ORDER(.sleep_ms = 100));
	suspend();
	EXPECT_TRUE(spaced(fd, 30, 200 * MS));
	EXPECT_EQ(30, calls_started());
}

/* This test mode waits its five seconds with the timers still running. */
TEST_F_TIMEOUT(leaky, no_handler_runs_while_the_system_is_frozen, PATIENCE)
{
	int fd = HANDLED("echo", .limits = { EVERY(200 * MS) });
	__u64 last = DO(fd).turn_ns, longest = 0, thawed;

	/* The wait is a delay loop, and on a busy host only the first CPU times those well. */
	pin_to_cpu(0);
	ENQUEUE(fd, 1000);
	ASSERT_EQ(0, write_file("/sys/power/pm_test", "freezer"));
	ASSERT_EQ(0, write_file("/sys/power/state", "mem"));
	for (thawed = now(); last < thawed;) {
		__u64 turn = reap(fd).outcome.turn_ns;

		longest = MAX(longest, turn - last);
		last = turn;
	}
	EXPECT_GT(longest, 2 * SEC);
}

/* Such a caller sleeps killably, which must not keep the machine awake. */
TEST_F_TIMEOUT(leaky, caller_of_a_running_handler_gets_its_reply, PATIENCE)
{
	int fd = OBEDIENT(.limits = { EVERY(MS) });
	struct caller *caller = CALLER(fd, 0, ORDER(.sleep_ms = 3000, .status = 7));

	while (!calls_started())
		sleep_for(10 * MS);
	suspend();
	EXPECT_EQ(0, result_of(caller));
	EXPECT_EQ(7, caller->call.outcome.status);
	EXPECT_EQ(1, calls_started());
}

TEST_HARNESS_MAIN
