// SPDX-License-Identifier: MIT
/*
 * leaky-bench [--quick] PART...
 *
 * Measures, and prints a "FIGURE SUBJECT VALUE" line for each result. "run"
 * starts it in the right place, and "report" makes a table of the lines.
 */
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "bench.h"

static const struct part {
	const char *name;
	void (*run)(void);
	bool all_cpus;	/* The others get one, as the instruction clock has no more. */
} parts[] = {
	{ "free", part_free, false },
	{ "queued", part_queued, false },
	{ "buckets", part_buckets, false },
	{ "command", part_command, false },
	{ "node", part_node, false },
	{ "python", part_python, false },
	{ "go", part_go, false },
	{ "proxy", part_proxy, false },
	{ "pace", part_pace, false },
	{ "stall", part_stall, false },
	{ "kill", part_kill, false },
	{ "async", part_async, false },
	{ "depth", part_depth, false },
	{ "memory", part_memory, false },
	{ "idle", part_idle, false },
	{ "keys", part_keys, false },
	{ "fair", part_fair, false },
	{ "follow", part_follow, false },
	{ "contention", part_contention, true },
	{ "spacing", part_spacing, true },
	{ "wall-stall", part_wall_stall, true },
};

static const struct limiter *const alternatives[] = {
	&lock_file, &lock_file_tuned, &shared_memory, &redis, &go_rate, &go_ticker,
};

static char scratch[32] = "/dev/shm/leaky-bench.XXXXXX";
static pid_t owner;
bool quick;

void report(const char *figure, const char *subject, double value)
{
	dprintf(STDOUT_FILENO, "%s %s %.4f\n", figure, subject, value);
}

void compare_alternatives(void (*measure)(const struct limiter *limiter))
{
	for (size_t i = 0; !quick && i < ARRAY_SIZE(alternatives); i++)
		measure(alternatives[i]);
}

void compare_limiters(void (*measure)(const struct limiter *limiter))
{
	measure(&by_library);
	compare_alternatives(measure);
}

/* Buckets outlive their maker, so a run that fails or is interrupted removes them too. */
static void clean_up(void)
{
	if (getpid() != owner)
		return;
	crew_stop();
	buckets_remove();
	rmdir(scratch);
}

static void interrupted(int signal)
{
	clean_up();
	_exit(128 + signal);
}

static void prepare(void)
{
	struct sigaction action = { .sa_handler = interrupted };

	close((int)check(leaky_open(LEAKY_DEFAULT_NAME, O_WRONLY), LEAKY_DEFAULT_PATH));
	if (!mkdtemp(scratch) || chdir(scratch))
		err(1, "%s", scratch);
	owner = getpid();
	atexit(clean_up);
	sigfillset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGHUP, &action, NULL);

	/* Inherited. The default would let every alternative's sleep end 50 us late. */
	CHECK(prctl(PR_SET_TIMERSLACK, 1));
}

static void run(const struct part *part)
{
	cpu_set_t all, one;

	CHECK(sched_getaffinity(0, sizeof(all), &all));
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (!part->all_cpus)
		CHECK(sched_setaffinity(0, sizeof(one), &one));
	warnx("%s", part->name);
	part->run();
	CHECK(sched_setaffinity(0, sizeof(all), &all));
}

static const struct part *find_part(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (!strcmp(name, parts[i].name))
			return &parts[i];
	errx(2, "no part '%s'", name);
}

int main(int argc, char **argv)
{
	quick = argc > 1 && !strcmp(argv[1], "--quick");
	prepare();
	for (int i = 1 + quick; i < argc; i++)
		run(find_part(argv[i]));
	return 0;
}
