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

#include "state.h"

#define MODULE_DIR	"/sys/module/leaky/"
#define MODPROBE	"/sbin/modprobe"
#define RELOADER	"reloader"
#define USERS_SHOWN	20
/* A reload waits for commands to end, and for leaky's services to let go, in these steps. */
#define STEP_US		5000
#define STEPS		400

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

/* Names the process and returns true if this fdinfo is a bucket's, and of the kind wanted. */
static bool name_client(const char *path, bool services)
{
	static const char key[] = "\nleaky-bucket:\t";
	long pid = strtol(path + strlen("/proc/"), NULL, 10);
	struct stat process;
	struct text fdinfo;
	const char *name;

	read_text(path, fdinfo.s, sizeof(fdinfo.s));
	name = strstr(fdinfo.s, key);
	if (!name || !strstr(fdinfo.s, "\nleaky-service:\t1") == services ||
	    stat(textf("/proc/%ld", pid).s, &process))
		return false;
	name += strlen(key);
	say("process %ld (%s) of %s has '%.*s' open", pid,
	    line_in(textf("/proc/%ld/comm", pid).s).s, user_text(process.st_uid).s,
	    (int)strcspn(name, "\n"), name);
	return true;
}

/* An older module cannot tell the agent to let go, and an operator may not think of it. */
static void point_out_agent(void)
{
	struct bucket *buckets;
	size_t count = list_buckets(&buckets), served = 0;

	for (size_t i = 0; i < count; i++)
		served += !buckets[i].err && is_shared(&buckets[i].info);
	free(buckets);
	if (served && !module_has_watcher())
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
		shown += name_client(files.gl_pathv[i], false);
	/* An agent or the watcher lets go when it is asked to, so it is the last suspect. */
	for (size_t i = 0; i < files.gl_pathc && !shown; i++)
		shown += name_client(files.gl_pathv[i], true);
	globfree(&modules);
	globfree(&files);
	point_out_agent();
	return fail("the module is in use, so nothing was changed; %s and try again",
		    shown ? "stop its users" : "wait a moment");
}

/* Returns whether modprobe succeeded. If it did not, it has printed the reason. */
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

static size_t count_paths(const char *pattern)
{
	glob_t paths = {};
	size_t count;

	glob(pattern, GLOB_NOSORT, NULL, &paths);
	count = paths.gl_pathc;
	globfree(&paths);
	return count;
}

/* Returns 0 or a negative errno. */
static int set_parameter(struct text parameter)
{
	char *value = parameter.s, *name = strsep(&value, "=");
	int fd = open(textf(MODULE_DIR "parameters/%s", name).s, O_WRONLY | O_CLOEXEC);
	int err = fd < 0 || write(fd, value, strlen(value)) < 0 ? -errno : 0;

	if (fd >= 0)
		close(fd);
	return err;
}

bool module_has_watcher(void)
{
	return !access(MODULE_DIR "parameters/" RELOADER, F_OK);
}

/* Repeats @attempt for a short time while it gives -EBUSY, and returns its last result. */
static int patiently(int (*attempt)(void))
{
	int err, steps = 0;

	while ((err = attempt()) == -EBUSY && steps++ < STEPS)
		usleep(STEP_US);
	return err;
}

static struct text this_reloader(void)
{
	return textf(RELOADER "=%d", getpid());
}

static int become_reloader(void)
{
	return module_has_watcher() ? set_parameter(this_reloader()) : 0;
}

static int check_unused(void)
{
	return strcmp(line_in(MODULE_DIR "refcnt").s, "0") != 0 ? -EBUSY : 0;
}

int keep_others_out(void)
{
	int err = patiently(become_reloader) ?: patiently(check_unused);

	if (err == -EBUSY)
		return fail_in_use();
	return err ? fail("cannot begin the reload, so nothing was changed: %s",
			  strerror(-err)) : 0;
}

/* If this fails, the end of the process has the same effect. */
void let_others_in(void)
{
	set_parameter(textf(RELOADER "=0"));
}

int check_module_replaceable(void)
{
	if (access(MODULE_DIR, F_OK))
		return fail("the module is not loaded; run 'sudo systemctl restart leaky'");
	if (count_paths(MODULE_DIR "holders/*"))
		return fail_in_use();
	if (!run_modprobe((char *[]){ "modprobe", "--show-depends", "leaky", NULL }))
		return fail("no module is installed for this kernel, so nothing was changed");
	return 0;
}

size_t count_devices(void)
{
	return count_paths("/sys/class/leaky/*");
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

static int try_to_unload(void)
{
	if (!syscall(SYS_delete_module, "leaky", O_NONBLOCK))
		return 0;
	return errno == EWOULDBLOCK ? -EBUSY : -errno;
}

/*
 * An open() that is being refused keeps the module for an instant, and is waited out.
 * An older module refuses none, so whoever has it open may have changed it since the save.
 */
int unload_module(void)
{
	int err = module_has_watcher() ? patiently(try_to_unload) : try_to_unload();

	if (err == -EBUSY)
		return fail_in_use();
	if (err)
		return fail("cannot unload the module, so nothing was changed: %s", strerror(-err));
	return 0;
}

/* Whether it bounds an account. A bound may have been lowered below what a user already has. */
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
	struct text reloader = this_reloader();
	char *words[PARAMETERS_MAX + 4] = { "modprobe", "leaky" };
	struct parameters given = *parameters;

	for (size_t i = 0; i < given.count; i++) {
		const char *parameter = parameters->list[i].s;

		if (is_bound(parameter))
			given.list[i] = textf("%.*s=%u", name_len(parameter), parameter, UINT_MAX);
		words[2 + i] = given.list[i].s;
	}
	words[2 + given.count] = reloader.s;
	if (run_modprobe(words))
		return 0;
	return fail("the installed module did not load. Every bucket is saved: %s",
		    "once it loads, 'sudo leaky restore' or a reboot makes them again");
}

int set_bounds(const struct parameters *parameters)
{
	int status = 0;

	for (size_t i = 0; i < parameters->count; i++) {
		const struct text *parameter = &parameters->list[i];
		int err = is_bound(parameter->s) ? set_parameter(*parameter) : 0;

		if (err)
			status = fail("cannot set the module's %s: %s", parameter->s,
				      strerror(-err));
	}
	return status;
}
