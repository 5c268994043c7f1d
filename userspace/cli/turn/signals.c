// SPDX-License-Identifier: MIT
/* What the wrapper and the keeper of "leaky run" both do with signals. */
#include <sys/prctl.h>
#include <sys/wait.h>

#include "turn.h"

#define EXIT_SIGNALLED	128

void send_message(pid_t to, int message)
{
	sigqueue(to, MESSAGE_SIGNAL, (union sigval){ .sival_int = message });
}

void raise_unblocked(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

/* A shell leaves a loop on Ctrl-C only if its child really dies of the signal. */
int imitate(int status)
{
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	prctl(PR_SET_DUMPABLE, 0);
	signal(WTERMSIG(status), SIG_DFL);
	raise_unblocked(WTERMSIG(status));
	return EXIT_SIGNALLED + WTERMSIG(status);
}
