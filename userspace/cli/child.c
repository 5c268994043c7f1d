// SPDX-License-Identifier: MIT
/*
 * The command of "leaky run". It is a child, and does not inherit the bucket,
 * so that the lease neither ends when it closes descriptors nor lives on in a
 * daemon that it starts.
 */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"

#define EXIT_CANNOT_RUN	126
#define EXIT_NOT_FOUND	127
#define EXIT_SIGNALLED	128

static void become_command(char **argv, pid_t parent)
{
	int status;

	/* SIGKILL cannot be passed on, and the command must not outlive its lease. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	execvp(argv[0], argv);
	status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	say("cannot run '%s': %m", argv[0]);
	_exit(status);
}

/* All but those of job control, which must stop us as well. */
static void fill_relayed(sigset_t *set)
{
	sigfillset(set);
	sigdelset(set, SIGTSTP);
	sigdelset(set, SIGTTIN);
	sigdelset(set, SIGTTOU);
	sigdelset(set, SIGCONT);
}

/* The terminal sends these to the command too. */
static bool from_terminal(const siginfo_t *info)
{
	int number = info->si_signo;

	return info->si_code == SI_KERNEL &&
	       (number == SIGINT || number == SIGQUIT || number == SIGWINCH);
}

static int relay_signals(pid_t child, const sigset_t *relayed)
{
	siginfo_t info;
	int status;

	for (;;) {
		if (sigwaitinfo(relayed, &info) < 0 || from_terminal(&info))
			continue;
		if (info.si_signo != SIGCHLD)
			kill(child, info.si_signo);
		else if (waitpid(child, &status, WNOHANG) == child)
			return status;
	}
}

/* A shell leaves a loop on Ctrl-C only if its child really dies of the signal. */
static int die_of(int number)
{
	sigset_t set;

	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	return EXIT_SIGNALLED + number;
}

int run_command(char **argv)
{
	/* If SIGCHLD were ignored, the status would be lost. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	pid_t parent = getpid(), child;
	sigset_t relayed, before;
	int status;

	fill_relayed(&relayed);
	sigprocmask(SIG_BLOCK, &relayed, &before);
	child = fork();
	if (child < 0)
		return fail("cannot start '%s': %m", argv[0]);
	if (!child) {
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &before, NULL);
		become_command(argv, parent);
	}
	status = relay_signals(child, &relayed);
	return WIFEXITED(status) ? WEXITSTATUS(status) : die_of(WTERMSIG(status));
}
