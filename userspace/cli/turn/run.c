// SPDX-License-Identifier: MIT
/* The wrapper of "leaky run". See turn.h. */
#include <sys/wait.h>

#include "turn.h"

static void pass_on(pid_t keeper, const siginfo_t *info)
{
	send_message(keeper, message_for(info));
	if (info->si_signo == SIGTSTP)
		raise_unblocked(SIGTSTP);
}

static bool asks_to_end(int number)
{
	return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

/*
 * Returns the command's wait status. Lower signals are delivered first, so a Ctrl-C
 * that made the command exit is always seen before the keeper's message.
 */
static int await_status(pid_t keeper, const sigset_t *signals)
{
	bool told_to_end = false;
	siginfo_t info;
	int status;

	for (;;) {
		if (sigwaitinfo(signals, &info) < 0)
			continue;
		if (info.si_signo == SIGCHLD) {
			if (waitpid(keeper, &status, WNOHANG) == keeper)
				return status;
		} else if (info.si_signo == MESSAGE_SIGNAL && info.si_pid == keeper) {
			status = info.si_value.sival_int;
			if (told_to_end || WIFSIGNALED(status))
				return status;
			send_message(keeper, END_THE_LEASE);
		} else {
			told_to_end |= asks_to_end(info.si_signo);
			pass_on(keeper, &info);
		}
	}
}

int run_command(const struct options *opts, int fd)
{
	struct run run = {
		.argv = opts->operands + 1,
		.name = opts->bucket.create.name,
		.key = &opts->key,
		.fd = fd,
		.lease = opts->call.outcome.id,
		.call = &opts->call,
		.turn_ns = opts->call.outcome.turn_ns,
		.wrapper = getpid(),
	};
	sigset_t signals;
	pid_t keeper;

	/* If SIGCHLD were ignored, the status would be lost. */
	run.on_child = signal(SIGCHLD, SIG_DFL);
	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, &run.mask);
	keeper = fork();
	if (keeper < 0)
		return fail("cannot start '%s': %m", run.argv[0]);
	if (!keeper)
		keep_lease(&run);

	take_signals(&signals);
	return imitate(await_status(keeper, &signals));
}
