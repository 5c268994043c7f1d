// SPDX-License-Identifier: MIT
/* How the keeper of "leaky run" ends the command before the module revokes its lease. */
#include <glob.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "turn.h"

/* SIGTERM comes a tenth of the limit before its end, or 5 s if that is less. SIGKILL follows. */
#define TERM_FRACTION	10
#define TERM_MOST_NS	(5 * LEAKY_SEC)
#define KILL_FRACTION	20
#define KILL_MOST_NS	LEAKY_SEC
/* Nothing tells the keeper that the limit was changed, or that the machine was suspended. */
#define RECHECK_NS	LEAKY_SEC
/* A process that was being forked, or adopted, may have escaped a round of SIGKILL. */
#define KILL_AGAIN_NS	(10 * LEAKY_MSEC)

struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){
		.tv_sec = (time_t)(ns / LEAKY_SEC), .tv_nsec = (long)(ns % LEAKY_SEC)
	};
}

/* A list of processes, in the order in which they were found. */
struct family {
	pid_t *pids;
	size_t count;
};

static void add_children(struct family *family, pid_t parent)
{
	char *word = NULL;
	size_t size = 0;
	glob_t lists;

	if (glob(textf("/proc/%d/task/*/children", parent).s, GLOB_NOSORT, NULL, &lists))
		return;
	for (size_t i = 0; i < lists.gl_pathc; i++) {
		FILE *list = fopen(lists.gl_pathv[i], "re");

		while (list && getdelim(&word, &size, ' ', list) > 0) {
			family->pids = grown(family->pids, family->count, sizeof(*family->pids));
			family->pids[family->count++] = (pid_t)strtol(word, NULL, 10);
		}
		if (list)
			fclose(list);
	}
	free(word);
	globfree(&lists);
}

/* The numbers in the /proc of another pid namespace would name the wrong processes. */
static bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

/*
 * The keeper adopts orphans, so its descendants are all that the command started, in
 * whatever group or session. They are found first, since a signal changes their parents.
 */
static void signal_descendants(pid_t command, int number)
{
	struct family family = {};

	if (proc_is_ours())
		add_children(&family, getpid());
	for (size_t i = 0; i < family.count; i++)
		add_children(&family, family.pids[i]);
	if (command)
		kill(command, number);
	for (size_t i = 0; i < family.count; i++)
		if (family.pids[i] > 0 && family.pids[i] != command)
			kill(family.pids[i], number);
	free(family.pids);
}

/*
 * Each answer from the store moves this limit on. If it passed between two looks, as in a
 * suspend, a later answer does not bring back the leases that were revoked.
 */
static void follow_fleet_limit(struct lease_limit *limit, const struct leaky_info *info,
			       uint64_t age_ns)
{
	bool passed = limit->fleet_ns && age_ns >= limit->fleet_ns;

	if (passed && (!info->lease_ns || info->expired != limit->expired))
		return;
	limit->fleet_ns = info->lease_ns ? age_ns + info->lease_ns : 0;
	limit->expired = info->expired;
}

uint64_t enforce_lease_limit(const struct run *run, struct lease_limit *limit, pid_t command)
{
	uint64_t max_ns, age_ns, term_ns, kill_ns;
	struct leaky_info info;

	/* A bucket that was removed limits nothing more. */
	if (leaky_info(run->fd, &info))
		return RECHECK_NS;
	age_ns = info.now_ns - run->turn_ns;
	follow_fleet_limit(limit, &info, age_ns);
	max_ns = MIN(info.extras.max_lease_ns ?: UINT64_MAX, limit->fleet_ns ?: UINT64_MAX);
	term_ns = max_ns - MIN(max_ns / TERM_FRACTION, TERM_MOST_NS);
	kill_ns = max_ns - MIN(max_ns / KILL_FRACTION, KILL_MOST_NS);
	if (age_ns < term_ns)
		return MIN(term_ns - age_ns, RECHECK_NS);

	if (!limit->reached_ns || age_ns >= kill_ns)
		signal_descendants(command, age_ns < kill_ns ? SIGTERM : SIGKILL);
	limit->reached_ns = max_ns;
	limit->by_fleet = max_ns != info.extras.max_lease_ns;
	return age_ns < kill_ns ? MIN(kill_ns - age_ns, RECHECK_NS) : KILL_AGAIN_NS;
}

void await_revocation(const struct run *run, uint64_t reached_ns)
{
	struct timespec end = timespec_of(run->turn_ns + reached_ns);

	clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &end, NULL);
}
