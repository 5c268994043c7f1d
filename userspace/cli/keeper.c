// SPDX-License-Identifier: MIT
/*
 * The keeper of "leaky run". See run.h.
 *
 * A command that ends by itself has finished its work, and whatever it leaves
 * behind is a daemon, so the lease ends at once. A command that is stopped short
 * may leave children that are still doing that work, so the lease lasts until
 * they have ended. The keeper adopts them in order to know when that is.
 */
#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run.h"

#define EXIT_CANNOT_RUN	126
#define EXIT_NOT_FOUND	127
#define NO_MESSAGE	0

struct keeper {
	const struct run *run;
	pid_t command;
	int status;		/* This is the command's wait status, once it has ended. */
};

static void become_command(const struct run *run, pid_t keeper)
{
	int status;

	/* If the keeper itself is killed, the command must not outlive its lease. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != keeper)
		_exit(EXIT_FAILURE);
	signal(SIGCHLD, run->on_child);
	sigprocmask(SIG_SETMASK, &run->mask, NULL);
	execvp(run->argv[0], run->argv);
	status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	say("cannot run '%s': %m", run->argv[0]);
	_exit(status);
}

/*
 * The command stays in the wrapper's process group. The keeper leaves it, so as to
 * survive "kill -9 %1". A session leader's group has no shell to resume it, and the
 * kernel ignores Ctrl-Z there only while no parent is in another group of the session.
 */
static void leave_process_group(void)
{
	if (getpgrp() == getsid(0))
		setsid();
	else
		setpgid(0, 0);
}

static bool start_command(struct keeper *keeper)
{
	pid_t self = getpid();

	keeper->command = fork();
	if (keeper->command < 0) {
		say("cannot start '%s': %m", keeper->run->argv[0]);
		return false;
	}
	if (!keeper->command)
		become_command(keeper->run, self);
	leave_process_group();
	return true;
}

static bool wrapper_lives(const struct run *run)
{
	return getppid() == run->wrapper;
}

/*
 * Waits until a child ends, the wrapper dies or a message comes, and returns the
 * message or NO_MESSAGE. Other signals stay blocked, and so have no effect here.
 */
static int await_event(const struct run *run)
{
	sigset_t signals;
	siginfo_t info;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, MESSAGE_SIGNAL);
	if (sigwaitinfo(&signals, &info) != MESSAGE_SIGNAL || info.si_pid != run->wrapper)
		return NO_MESSAGE;
	return info.si_value.sival_int;
}

/* A group's signal has reached the command already, unless it made a group of its own. */
static void signal_command(const struct keeper *keeper, int message)
{
	if (!(message & SENT_TO_GROUP))
		kill(keeper->command, message);
	else if (getpgid(keeper->command) == keeper->command)
		kill(-keeper->command, message & ~SENT_TO_GROUP);
}

/* Collects every child that has ended, and returns whether the command was among them. */
static bool reap(struct keeper *keeper)
{
	bool ended = false;
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid == keeper->command) {
			keeper->status = status;
			ended = true;
		}
	}
	return ended;
}

static void await_command(struct keeper *keeper)
{
	do {
		int message = await_event(keeper->run);

		if (message != NO_MESSAGE)
			signal_command(keeper, message);
		/* The wrapper cannot pass on the SIGKILL that ends it. */
		if (!wrapper_lives(keeper->run))
			signal_command(keeper, SIGKILL);
	} while (!reap(keeper));
}

/* Only the wrapper knows whether the command was told to end. It answers, or else it exits. */
static bool was_stopped_short(const struct keeper *keeper)
{
	const struct run *run = keeper->run;

	if (wrapper_lives(run))
		send_message(run->wrapper, keeper->status);
	while (wrapper_lives(run))
		if (await_event(run) == END_THE_LEASE)
			return false;
	return true;
}

static bool has_children(void)
{
	return !waitid(P_ALL, 0, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT);
}

/* The wrapper's pipes and locks must close with the wrapper, so only the bucket stays open. */
static void await_children(const struct run *run)
{
	syscall(SYS_close_range, 0, run->fd - 1, 0);
	syscall(SYS_close_range, run->fd + 1, ~0U, 0);
	while (wait(NULL) > 0)
		;
}

/* A lease that was revoked, or whose bucket was removed, has nothing left to charge. */
static void end_lease(const struct run *run, struct cost_file *cost_file)
{
	uint32_t cost;

	if (collect_cost(cost_file, &cost)) {
		if (leaky_finish_cost(run->fd, run->lease, cost) != -ERANGE)
			return;
		say("%s: a true cost of %u would stall it past its max-stall, so %s", run->name,
		    cost, "the cost asked for stands; raise --max-stall");
	}
	leaky_finish(run->fd, run->lease);
}

void keep_lease(const struct run *run)
{
	struct keeper keeper = { .run = run };
	struct cost_file cost_file;

	prctl(PR_SET_NAME, KEEPER_NAME);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_PDEATHSIG, SIGCHLD);
	offer_cost_file(&cost_file);
	if (!wrapper_lives(run) || !start_command(&keeper)) {
		end_lease(run, &cost_file);
		_exit(EXIT_FAILURE);
	}
	await_command(&keeper);
	if (has_children() && was_stopped_short(&keeper))
		await_children(run);
	end_lease(run, &cost_file);
	_exit(imitate(keeper.status));
}
