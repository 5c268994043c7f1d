// SPDX-License-Identifier: MIT
/*
 * "leaky proxy". The server is the program leaky-proxy, which is given the options as plain
 * numbers. Without a command the verb becomes that program. With one, the verb is the parent
 * of both: it takes the command's variables from the server, and ends the server afterwards.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>

#include "turn.h"

#define SERVER "leaky-proxy"

struct server {
	char **argv;		/* This list ends with NULL. */
	size_t argc;
	pid_t pid;		/* It is zero once the server has ended. */
	int status;		/* This is its wait status then. */
	int lifeline;		/* The server ends when this is closed, also by our own death. */
};

__attribute__((format(printf, 2, 3)))
static void add_word(struct server *server, const char *format, ...)
{
	va_list args;
	char *word;

	va_start(args, format);
	word = allocated(vasprintf(&word, format, args) < 0 ? NULL : word);
	va_end(args);
	server->argv = allocated(reallocarray(server->argv, server->argc + 2, sizeof(word)));
	server->argv[server->argc++] = word;
	server->argv[server->argc] = NULL;
}

/* The server is installed beside the command, and only that one is sure to be of its release. */
static int find_server(struct server *server)
{
	char own[PATH_MAX];

	if (!realpath("/proc/self/exe", own))
		return fail("cannot find " SERVER ": /proc/self/exe: %m");
	add_word(server, "%.*s/" SERVER, (int)(strrchr(own, '/') - own), own);
	if (access(server->argv[0], X_OK))
		return fail("%s: %m; install the package " SERVER ", or build leaky with Go",
			    server->argv[0]);
	return 0;
}

static void add_options(struct server *server, const struct options *opts)
{
	static const enum option_id plain[] = {
		OPT_NONBLOCK, OPT_FAIL_FAST, OPT_QUIET, OPT_LLM, OPT_ANYONE,
	};

	for (size_t i = 0; i < ARRAY_SIZE(plain); i++)
		if (opts->given[plain[i]])
			add_word(server, "--%s", command_options[plain[i]].usage.name);
	if (!opts->timeout_ns)
		add_word(server, "--nonblock");
	else if (opts->timeout_ns <= INT64_MAX)
		add_word(server, "--timeout=%lldns", (long long)opts->timeout_ns);

	add_word(server, "--cost=%u", opts->call.cost);
	add_word(server, "--priority=%u", opts->call.priority);
	if (opts->call.flags & LEAKY_OUTPUT)
		add_word(server, "--output=%u", opts->call.output);
	if (opts->key.len)
		add_word(server, "--key=%s", key_text(&opts->key).s);

	for (unsigned int i = 0; i < opts->host_count; i++)
		add_word(server, "--host=%s", opts->hosts[i]);
	if (opts->listen)
		add_word(server, "--listen=%s", opts->listen);
	if (opts->to)
		add_word(server, "--to=%s", opts->to);
	if (opts->operands[1])
		add_word(server, "--for-command");
	add_word(server, "%s", opts->bucket.create.name);
}

static int become_server(const struct server *server)
{
	execv(server->argv[0], server->argv);
	return fail("cannot run %s: %m", server->argv[0]);
}

/* Each variable ends with a zero byte, and an empty one follows the last. */
static bool take_variables(int fd)
{
	FILE *from = allocated(fdopen(fd, "r"));
	char *variable = NULL;
	size_t size = 0;
	ssize_t len;

	while ((len = getdelim(&variable, &size, '\0', from)) > 1)
		if (putenv(allocated(strdup(variable))))
			break;
	free(variable);
	fclose(from);
	return len == 1;
}

static void stop_server(struct server *server)
{
	close(server->lifeline);
	if (server->pid)
		waitpid(server->pid, &server->status, 0);
}

/* Returns zero once the server listens, and its variables are in the environment. */
static int start_server(struct server *server)
{
	int input[2], output[2];

	if (pipe2(input, O_CLOEXEC) || pipe2(output, O_CLOEXEC))
		return fail("cannot start " SERVER ": %m");
	server->pid = fork();
	if (server->pid < 0)
		return fail("cannot start " SERVER ": %m");
	if (!server->pid) {
		/* If standard input was closed, dup2() does nothing and leaves the flag. */
		dup2(input[0], STDIN_FILENO);
		fcntl(STDIN_FILENO, F_SETFD, 0);
		dup2(output[1], STDOUT_FILENO);
		_exit(become_server(server));
	}
	close(input[0]);
	close(output[1]);
	server->lifeline = input[1];
	if (take_variables(output[0]))
		return 0;

	/* The server has said why. */
	stop_server(server);
	return imitate(server->status) ?: EXIT_FAILURE;
}

/* Another user could take the port of a server that has died, so the command must not go on. */
static void check_server(struct server *server, pid_t command)
{
	if (!server->pid || waitpid(server->pid, &server->status, WNOHANG) != server->pid)
		return;
	server->pid = 0;
	kill(command, SIGTERM);
	say(SERVER " has died, so the command is told to end");
}

/* Passes signals on to the command, and returns its wait status. */
static int await_command(struct server *server, pid_t command)
{
	sigset_t signals;
	siginfo_t info;
	int status;

	take_signals(&signals);
	/* If the server died before the signals were blocked, its SIGCHLD was lost. */
	check_server(server, command);
	for (;;) {
		if (sigwaitinfo(&signals, &info) < 0)
			continue;
		if (info.si_signo == SIGCHLD) {
			if (waitpid(command, &status, WNOHANG) == command)
				return status;
			check_server(server, command);
		} else {
			signal_command(command, message_for(&info));
		}
		if (info.si_signo == SIGTSTP)
			raise_unblocked(SIGTSTP);
	}
}

static int run_behind(struct server *server, char **argv)
{
	struct run run = { .argv = argv, .wrapper = getpid() };
	sigset_t signals;
	pid_t command;
	int status;

	/* If SIGCHLD were ignored, the status would be lost. */
	run.on_child = signal(SIGCHLD, SIG_DFL);
	status = start_server(server);
	if (status)
		return status;

	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, &run.mask);
	command = fork();
	if (command < 0)
		return fail("cannot start '%s': %m", argv[0]);
	if (!command)
		become_command(&run, run.wrapper);
	status = await_command(server, command);
	stop_server(server);
	return imitate(status);
}

int verb_proxy(struct options *opts)
{
	struct server server = {};
	int status, fd;

	if (!opts->operands[0])
		return misuse("missing NAME; see 'leaky proxy --help'");
	if (opts->to && opts->host_count)
		return misuse("--to reaches only one host; leave out --host");
	status = find_server(&server) ?: open_for_request(opts, &fd);
	if (!status) {
		close(fd);
		add_options(&server, opts);
		status = opts->operands[1] ? run_behind(&server, opts->operands + 1) :
					     become_server(&server);
	}
	while (server.argc)
		free(server.argv[--server.argc]);
	free(server.argv);
	return status;
}
