// SPDX-License-Identifier: GPL-2.0
/*
 * cli_terminal KEYS COMMAND...
 *	Runs the command as a shell's foreground job on a new terminal. Once it has printed
 *	a line, this types each of KEYS with Ctrl, a second apart, and resumes a job that stops.
 *	Then it prints the job's output, its status and how long it took.
 *
 * cli_terminal --count same|own
 *	Stays in its process group or makes its own, and counts signals for ten seconds.
 */
#include <pty.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "system.h"

static atomic_int counts[NSIG];

static void count(int number)
{
	counts[number]++;
}

static int count_signals(const char *group)
{
	struct timespec left = { .tv_sec = 10 };

	if (!strcmp(group, "own"))
		must(!setpgid(0, 0));
	signal(SIGINT, count);
	signal(SIGQUIT, count);
	signal(SIGTSTP, count);
	signal(SIGCONT, count);
	puts("ready");
	while (nanosleep(&left, &left))
		;
	printf("INT %d, QUIT %d, TSTP %d, CONT %d\n", counts[SIGINT], counts[SIGQUIT],
	       counts[SIGTSTP], counts[SIGCONT]);
	return 0;
}

static pid_t start_job(char **argv)
{
	pid_t job = fork();

	must(job >= 0);
	if (job)
		return job;
	signal(SIGTTOU, SIG_IGN);
	must(!setpgid(0, 0) && !tcsetpgrp(STDIN_FILENO, getpid()));
	/* The test may itself have been started with these ignored. */
	for (int number = 1; number < SIGRTMIN; number++)
		signal(number, SIG_DFL);
	execvp(argv[0], argv);
	_exit(127);
}

static void act_as_shell(char **argv)
{
	time_t start = time(NULL);
	pid_t job = start_job(argv);
	int status;

	while (waitpid(job, &status, WUNTRACED) == job && WIFSTOPPED(status)) {
		sleep(1);
		kill(-job, SIGCONT);
	}
	printf("status %d after %d s", WIFEXITED(status) ? WEXITSTATUS(status) :
	       128 + WTERMSIG(status), (int)(time(NULL) - start));
}

int main(int argc, char **argv)
{
	int terminal;
	pid_t shell;
	char byte;

	must(argc > 2);
	if (!strcmp(argv[1], "--count"))
		return count_signals(argv[2]);
	shell = forkpty(&terminal, NULL, NULL, NULL);
	must(shell >= 0);
	if (!shell) {
		act_as_shell(argv + 2);
		return 0;
	}
	while (read(terminal, &byte, 1) == 1 && byte != '\n')
		putchar(byte);
	for (const char *key = argv[1]; *key; key++) {
		sleep(1);
		byte = CTRL(*key);
		must(write(terminal, &byte, 1) == 1);
	}
	while (read(terminal, &byte, 1) == 1)
		putchar(byte);
	return 0;
}
