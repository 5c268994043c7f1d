// SPDX-License-Identifier: MIT
/* Unloading and loading the module, and naming whoever keeps it loaded. */
#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "module.h"

#define MODULE_DIR	"/sys/module/leaky/"
#define MODPROBE	"/sbin/modprobe"
#define USERS_SHOWN	20

/* Reads the first line of a file. */
static struct text line_in(const char *path)
{
	struct text text;

	read_text(path, text.s, sizeof(text.s));
	text.s[strcspn(text.s, "\n")] = '\0';
	return text;
}

static const char *last_part(const char *path)
{
	return strrchr(path, '/') + 1;
}

/* Returns whether the descriptor with this fdinfo is a bucket's. */
static bool name_client(const char *path)
{
	static const char key[] = "\nleaky-bucket:\t";
	long pid = strtol(path + strlen("/proc/"), NULL, 10);
	struct stat process;
	struct text fdinfo;
	const char *name;

	read_text(path, fdinfo.s, sizeof(fdinfo.s));
	name = strstr(fdinfo.s, key);
	if (!name || stat(textf("/proc/%ld", pid).s, &process))
		return false;
	name += strlen(key);
	say("process %ld (%s) of %s has '%.*s' open", pid,
	    line_in(textf("/proc/%ld/comm", pid).s).s, user_text(process.st_uid).s,
	    (int)strcspn(name, "\n"), name);
	return true;
}

/* An operator may not think of the agent as one of the module's users. */
static void point_out_agent(void)
{
	struct bucket *buckets;
	size_t count = list_buckets(&buckets), served = 0;

	for (size_t i = 0; i < count; i++)
		served += !buckets[i].err && is_shared(&buckets[i].info);
	free(buckets);
	if (served)
		say("leaky-share keeps shared buckets open: stop it for the reload, %s",
		    "as with 'systemctl stop leaky-share', and start it afterwards");
}

static int fail_in_use(void)
{
	glob_t modules = {}, files = {};
	size_t shown = 0;

	glob(MODULE_DIR "holders/*", 0, NULL, &modules);
	for (; shown < modules.gl_pathc; shown++)
		say("the module %s uses leaky", last_part(modules.gl_pathv[shown]));
	glob("/proc/[0-9]*/fdinfo/*", 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc && shown < USERS_SHOWN; i++)
		shown += name_client(files.gl_pathv[i]);
	globfree(&modules);
	globfree(&files);
	point_out_agent();
	return fail("the module is in use, so nothing was changed; %s and try again",
		    shown ? "stop its users" : "wait a moment");
}

/* Returns whether it succeeded. It says itself why not. */
static bool run_modprobe(char *const *words)
{
	posix_spawn_file_actions_t actions;
	int err, status;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	err = posix_spawn(&pid, MODPROBE, &actions, NULL, words, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (err)
		say("cannot run " MODPROBE ": %s", strerror(err));
	return !err && waitpid(pid, &status, 0) == pid && !status;
}

int check_module_replaceable(void)
{
	struct text users = line_in(MODULE_DIR "refcnt");

	if (!users.s[0])
		return fail("the module is not loaded; run 'sudo systemctl restart leaky'");
	if (strcmp(users.s, "0") != 0)
		return fail_in_use();
	if (!run_modprobe((char *[]){ "modprobe", "--show-depends", "leaky", NULL }))
		return fail("no module is installed for this kernel, so nothing was changed");
	return 0;
}

size_t count_devices(void)
{
	glob_t devices = {};
	size_t count;

	glob("/sys/class/leaky/*", GLOB_NOSORT, NULL, &devices);
	count = devices.gl_pathc;
	globfree(&devices);
	return count;
}

int read_parameters(struct parameters *parameters)
{
	glob_t paths = {};
	int err = glob(MODULE_DIR "parameters/*", 0, NULL, &paths) ||
		  paths.gl_pathc > PARAMETERS_MAX;

	parameters->count = err ? 0 : paths.gl_pathc;
	for (size_t i = 0; i < parameters->count; i++)
		parameters->list[i] = textf("%s=%s", last_part(paths.gl_pathv[i]),
					    line_in(paths.gl_pathv[i]).s);
	globfree(&paths);
	return err ? fail("cannot read the module's parameters, so nothing was changed") : 0;
}

int unload_module(void)
{
	if (!syscall(SYS_delete_module, "leaky", O_NONBLOCK))
		return 0;
	if (errno == EWOULDBLOCK)
		return fail_in_use();
	return fail("cannot unload the module, so nothing was changed: %m");
}

/* Such a parameter may have been lowered to less than a user already has. */
static bool is_bound(const char *parameter)
{
	return !strncmp(parameter, "max_", strlen("max_"));
}

static int name_len(const char *parameter)
{
	return (int)strcspn(parameter, "=");
}

int load_module(const struct parameters *parameters)
{
	char *words[PARAMETERS_MAX + 3] = { "modprobe", "leaky" };
	struct parameters given = *parameters;

	for (size_t i = 0; i < given.count; i++) {
		const char *parameter = parameters->list[i].s;

		if (is_bound(parameter))
			given.list[i] = textf("%.*s=%u", name_len(parameter), parameter, UINT_MAX);
		words[2 + i] = given.list[i].s;
	}
	if (run_modprobe(words))
		return 0;
	return fail("the installed module did not load, so the buckets are gone; %s %s",
		    "their usage is saved. Once it loads, run 'sudo systemctl restart leaky';",
		    "make any other bucket again, and run 'sudo leaky restore'");
}

int set_bounds(const struct parameters *parameters)
{
	int status = 0;

	for (size_t i = 0; i < parameters->count; i++) {
		const char *parameter = parameters->list[i].s;
		int len = name_len(parameter), fd;

		if (!is_bound(parameter))
			continue;
		fd = open(textf(MODULE_DIR "parameters/%.*s", len, parameter).s,
			  O_WRONLY | O_CLOEXEC);
		if (fd < 0 || dprintf(fd, "%s", parameter + len + 1) < 0)
			status = fail("cannot set the module's %s: %m", parameter);
		if (fd >= 0)
			close(fd);
	}
	return status;
}
