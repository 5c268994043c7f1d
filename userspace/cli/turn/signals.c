// SPDX-License-Identifier: MIT
/* What the verbs that run a command do with signals. */
#include <sys/prctl.h>
#include <sys/wait.h>

#include "turn.h"

#define EXIT_SIGNALLED	128

/* Terminals and job control signal a whole process group. */
static bool sent_to_group(const siginfo_t *info)
{
	int number = info->si_signo;

	if (number == SIGINT || number == SIGQUIT || number == SIGWINCH)
		return info->si_code == SI_KERNEL;
	return number == SIGTSTP || number == SIGCONT;
}

int message_for(const siginfo_t *info)
{
	return info->si_signo | (sent_to_group(info) ? SENT_TO_GROUP : 0);
}

/* A group's signal has reached the command already, unless it made a group of its own. */
void signal_command(pid_t command, int message)
{
	if (!(message & SENT_TO_GROUP))
		kill(command, message);
	else if (getpgid(command) == command)
		kill(-command, message & ~SENT_TO_GROUP);
}

void take_signals(sigset_t *signals)
{
	sigfillset(signals);
	/* These two must stop the wrapper when the command uses the terminal in the background. */
	sigdelset(signals, SIGTTIN);
	sigdelset(signals, SIGTTOU);
	sigprocmask(SIG_SETMASK, signals, NULL);
}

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
