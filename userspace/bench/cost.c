// SPDX-License-Identifier: MIT
/* What a turn costs, in nanoseconds of one CPU: on the instruction clock, instructions. */
#include <err.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

#define QUEUED_TURNS	512
/* Longer than a reading of the clock, shorter than any interrupt. */
#define INTERRUPTED_NS	300

/* The time from one free turn to the next, over about @span. */
double crew_turn_ns(uint64_t span)
{
	uint64_t start, turns;

	crew_await(100);
	turns = crew_turns();
	start = now();
	sleep_for(span);
	turns = crew_turns() - turns;
	span = now() - start;
	return (double)span / (double)turns;
}

double free_turn_ns(const struct limiter *limiter, int callers, uint64_t span)
{
	double ns;

	crew_start(limiter, callers, FREE);
	ns = crew_turn_ns(span);
	crew_stop();
	return ns;
}

static void measure_free(const struct limiter *limiter)
{
	report("free", limiter->name, free_turn_ns(limiter, 1, 40 * LEAKY_MSEC));
}

void part_free(void)
{
	measure_free(&empty_call);
	measure_free(&null_write);
	measure_free(&by_write);
	measure_free(&by_text);
	measure_free(&by_credit);
	compare_limiters(measure_free);
}

/* Runs when nothing else will, and adds up the time that it is kept from running. */
static void count_busy_time(atomic_ullong *busy)
{
	struct sched_param none = {};

	CHECK(sched_setscheduler(0, SCHED_IDLE, &none));
	for (uint64_t last = now(), moment;; last = moment) {
		moment = now();
		if (moment - last > INTERRUPTED_NS)
			*busy += moment - last;
	}
}

/* The share of this CPU that is in use, interrupts, workers and servers included. */
static double load(uint64_t span)
{
	atomic_ullong *busy = share(sizeof(*busy), -1);
	pid_t idler = fork_child();
	uint64_t start, used;

	if (!idler)
		count_busy_time(busy);
	sleep_for(20 * LEAKY_MSEC);
	used = *busy;
	start = now();
	sleep_for(span);
	used = *busy - used;
	span = now() - start;
	kill_child(&idler);
	munmap(busy, sizeof(*busy));
	return (double)used / (double)span;
}

/* All that the CPU does for a turn that was waited for, less what it does anyway. */
double queued_turn_ns(const struct limiter *limiter, int callers, uint64_t period)
{
	uint64_t span = QUEUED_TURNS * QUEUED_PERIOD, start, turns;
	static double background;
	double used;

	if (!background)
		background = load(span);

	crew_start(limiter, callers, period);
	sleep_for(2 * QUEUED_PERIOD * callers + period);
	turns = crew_turns();
	start = now();
	used = (load(span) - background) * (double)(now() - start);
	turns = crew_turns() - turns;
	crew_stop();
	return used / (double)turns;
}

static void measure_queued(const struct limiter *limiter)
{
	report("queued", limiter->name, queued_turn_ns(limiter, CALLERS, QUEUED_PERIOD));
}

void part_queued(void)
{
	report("queued", timer.name, queued_turn_ns(&timer, 1, QUEUED_PERIOD));
	measure_queued(&by_echo);
	measure_queued(&by_text);
	compare_limiters(measure_queued);
}

/* The same callers and turns a second, at one bucket and at one each. */
void part_buckets(void)
{
	uint64_t slow = BUCKETS_MAX * QUEUED_PERIOD;

	report("one-bucket", timer.name, queued_turn_ns(&timer, 1, QUEUED_PERIOD));
	report("one-bucket", "leaky", queued_turn_ns(&by_library, BUCKETS_MAX, QUEUED_PERIOD));
	report("many-buckets", timer.name, queued_turn_ns(&timer, BUCKETS_MAX, slow));
	report("many-buckets", "leaky", queued_turn_ns(&by_own_bucket, BUCKETS_MAX, slow));
}

static void run_program(char *const *argv, char *const *environment)
{
	int status;
	pid_t pid;

	check(-posix_spawn(&pid, argv[0], NULL, NULL, argv, environment), argv[0]);
	CHECK(waitpid(pid, &status, 0));
	if (status)
		errx(1, "%s failed", argv[0]);
}

/* The median from spawn to exit. A bare environment keeps library searches out of it. */
static double command_ns(char *const *argv)
{
	char *const environment[] = { "LANG=C.UTF-8", NULL };
	uint64_t times[31];

	for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
		uint64_t start = now();

		run_program(argv, environment);
		times[i] = now() - start;
	}
	return quantile(times, ARRAY_SIZE(times), 0.5);
}

void part_command(void)
{
	char *name = (char *)bucket_name(0);

	bucket_create(FREE, LEAKY_CAPACITY_DEFAULT, "");
	report("command", "floor", command_ns((char *[]){ "/bin/true", NULL }));
	report("command", "leaky", command_ns((char *[]){ LEAKY_COMMAND, "wait", name, NULL }));
	buckets_remove();
}

/* The proxy takes half of the places, and 1,000 of its requests are to wait in the line. */
static void run_go_part(char *part)
{
	char *name = (char *)bucket_name(0), *option = quick ? "--quick" : NULL;

	bucket_create(FREE, LEAKY_CAPACITY_MAX, "");
	run_program((char *[]){ GO_PARTS, part, name, LEAKY_COMMAND, option, NULL }, environ);
	buckets_remove();
}

void part_go(void)
{
	measure_free(&by_text);
	run_go_part("go");
}

void part_proxy(void)
{
	run_go_part("proxy");
}

void part_python(void)
{
	char *name = (char *)bucket_name(0), *option = quick ? "--quick" : NULL;

	bucket_create(FREE, LEAKY_CAPACITY_DEFAULT, "");
	run_program((char *[]){ "/usr/bin/python3", PYTHON_CALLERS, name, option, NULL }, environ);
	buckets_remove();
}

void part_node(void)
{
	char *name = (char *)bucket_name(0);

	measure_free(&by_text);
	bucket_create(FREE, LEAKY_CAPACITY_DEFAULT, "");
	run_program((char *[]){ "/usr/bin/env", "node", NODE_CALLERS, name, NULL }, environ);
	buckets_remove();
}

/* The alternatives need no module, so "run" measures them outside the guest. */
void part_follow(void)
{
	run_program((char *[]){ "/usr/bin/python3", "-B", PYTHON_FOLLOW, "leaky", NULL }, environ);
}
