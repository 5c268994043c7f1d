// SPDX-License-Identifier: MIT
/*
 * The keeper of "leaky run". See turn.h.
 *
 * A command that ends by itself has finished its work, and whatever it leaves
 * behind is a daemon, so the lease ends at once. A command that is stopped short
 * may leave children that are still doing that work, so the lease lasts until
 * they have ended. The keeper adopts them in order to know when that is.
 * That also goes for a command that the keeper stops before its lease is revoked.
 */
#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "turn.h"

#define EXIT_TIMED_OUT	124
#define EXIT_CANNOT_RUN	126
#define EXIT_NOT_FOUND	127
#define NO_MESSAGE	0

struct keeper {
	const struct run *run;
	pid_t command;		/* It is zero unless the command runs. */
	int status;		/* This is the command's wait status, once it has ended. */
	struct lease_limit limit;
};

void become_command(const struct run *run, pid_t parent)
{
	int status;

	/* If its parent is killed, the command must not outlive its lease or its proxy. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	signal(SIGCHLD, run->on_child);
	sigprocmask(SIG_SETMASK, &run->mask, NULL);
	execvp(run->argv[0], run->argv);
	status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	say("cannot run '%s': %m", run->argv[0]);
	_exit(status);
}

/*
 * The command stays in the wrapper's process group. The keeper leaves it, so as to survive
 * "kill -9 %1". If that group leads its session, no shell could resume it after Ctrl-Z. The
 * kernel ignores Ctrl-Z in such a group, but only while no parent of a member is in another
 * group of the same session. So in that case the keeper leaves the session too.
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
 * Waits until a child ends, the wrapper dies, a message comes or the lease's limit needs
 * another look. Returns the message or NO_MESSAGE. Other signals stay blocked, and so
 * have no effect here.
 */
static int await_event(struct keeper *keeper)
{
	const struct run *run = keeper->run;
	struct timespec timeout = timespec_of(enforce_lease_limit(run, &keeper->limit,
								  keeper->command));
	sigset_t signals;
	siginfo_t info;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, MESSAGE_SIGNAL);
	if (sigtimedwait(&signals, &info, &timeout) != MESSAGE_SIGNAL ||
	    info.si_pid != run->wrapper)
		return NO_MESSAGE;
	return info.si_value.sival_int;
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
			keeper->command = 0;
			ended = true;
		}
	}
	return ended;
}

static void await_command(struct keeper *keeper)
{
	do {
		int message = await_event(keeper);

		if (message != NO_MESSAGE)
			signal_command(keeper->command, message);
		/* The wrapper cannot pass on the SIGKILL that ends it. */
		if (!wrapper_lives(keeper->run))
			signal_command(keeper->command, SIGKILL);
	} while (!reap(keeper));
}

/* Only the wrapper knows whether the command was told to end. It answers, or else it exits. */
static bool was_stopped_short(struct keeper *keeper)
{
	const struct run *run = keeper->run;

	if (wrapper_lives(run))
		send_message(run->wrapper, keeper->status);
	while (wrapper_lives(run))
		if (await_event(keeper) == END_THE_LEASE)
			return false;
	return true;
}

static bool has_children(void)
{
	return !waitid(P_ALL, 0, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT);
}

/* The wrapper's pipes and locks must close with the wrapper, so only the bucket stays open. */
static void close_all_but(int fd)
{
	syscall(SYS_close_range, 0, fd - 1, 0);
	syscall(SYS_close_range, fd + 1, ~0U, 0);
}

static void await_children(struct keeper *keeper)
{
	for (reap(keeper); has_children(); reap(keeper))
		await_event(keeper);
}

/* The message comes last, since writing it could block. */
__attribute__((noreturn)) static void end_for_time(struct keeper *keeper)
{
	const struct run *run = keeper->run;

	await_children(keeper);
	await_revocation(run, keeper->limit.reached_ns);
	end_lease(run);
	if (keeper->limit.by_fleet)
		say("%s: '%s' was stopped, as this host lost touch with the store, %s", run->name,
		    run->argv[0], "and another may take its lease; check leaky-share");
	else
		say("%s: '%s' was stopped for the max-lease of %s; raise that, or split the work",
		    run->name, run->argv[0], time_text(keeper->limit.reached_ns).s);
	_exit(EXIT_TIMED_OUT);
}

void keep_lease(const struct run *run)
{
	struct keeper keeper = { .run = run };

	prctl(PR_SET_NAME, KEEPER_NAME);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_PDEATHSIG, SIGCHLD);
	offer_report_files();
	/* A wrapper that was stopped after its turn may have lost the lease already. */
	enforce_lease_limit(run, &keeper.limit, 0);
	if (keeper.limit.reached_ns)
		end_for_time(&keeper);
	if (!wrapper_lives(run) || !start_command(&keeper)) {
		end_lease(run);
		_exit(EXIT_FAILURE);
	}
	await_command(&keeper);
	if (keeper.limit.reached_ns)
		end_for_time(&keeper);
	if (has_children() && was_stopped_short(&keeper)) {
		close_all_but(run->fd);
		await_children(&keeper);
	}
	end_lease(run);
	_exit(imitate(keeper.status));
}
