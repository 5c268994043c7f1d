// SPDX-License-Identifier: MIT
/* The verb who, which reads the fdinfo of every process that the user may see. */
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

#include "show.h"

#define FDINFO_SIZE	1024
#define COMMAND_SIZE	256

static unsigned long long number_in(const char *fdinfo, const char *name)
{
	struct text key = textf("\nleaky-%s:", name);
	const char *found = strstr(fdinfo, key.s);

	return found ? strtoull(found + strlen(key.s), NULL, 10) : 0;
}

/* Returns the start of a process's command line, with spaces between its words. */
static struct text command_of(long pid)
{
	struct text command;
	size_t len = read_text(textf("/proc/%ld/cmdline", pid).s, command.s, COMMAND_SIZE);

	for (size_t i = 0; i + 1 < len; i++)
		if (!command.s[i])
			command.s[i] = ' ';
	return command;
}

static void print_row(long pid, const char *fd, uid_t uid, const char *fdinfo)
{
	printf("%7ld %4s  %-8s  %7llu %5llu %5llu %7llu  %6llu  ", pid, fd, user_text(uid).s,
	       number_in(fdinfo, "waiting"), number_in(fdinfo, "waiting-high"),
	       number_in(fdinfo, "waiting-low"),
	       number_in(fdinfo, "waiting-cost"), number_in(fdinfo, "leases"));
	put_text(command_of(pid).s, stdout);
	putchar('\n');
}

static void print_object(long pid, const char *fd, uid_t uid, const char *fdinfo)
{
	const __u32 waiting[LEAKY_PRIORITIES] = {
		[LEAKY_PRIORITY_NORMAL] = number_in(fdinfo, "waiting-normal"),
		[LEAKY_PRIORITY_HIGH] = number_in(fdinfo, "waiting-high"),
		[LEAKY_PRIORITY_LOW] = number_in(fdinfo, "waiting-low"),
	};
	struct text command = command_of(pid);

	json_object(NULL);
	json_number("pid", pid);
	json_number("fd", strtoull(fd, NULL, 10));
	json_number("uid", uid);
	json_number("waiting", number_in(fdinfo, "waiting"));
	print_priorities_json(waiting);
	json_number("waiting_cost", number_in(fdinfo, "waiting-cost"));
	json_number("leases", number_in(fdinfo, "leases"));
	json_string("command", escape_bytes(command.s, strlen(command.s), true).s);
	json_end();
}

/* The keeper of a "leaky run" has the same lease as its wrapper, and that is listed only once. */
static bool is_keeper_with_wrapper(long pid, const char *fd, const char *fdinfo)
{
	static const char name[] = " (" KEEPER_NAME ") ";
	char stat[128], parents_fdinfo[FDINFO_SIZE];
	const char *state;
	long parent;

	read_text(textf("/proc/%ld/stat", pid).s, stat, sizeof(stat));
	state = strstr(stat, name);
	if (!state || !state[strlen(name)])
		return false;
	parent = strtol(state + strlen(name) + 1, NULL, 10);
	read_text(textf("/proc/%ld/fdinfo/%s", parent, fd).s, parents_fdinfo, FDINFO_SIZE);
	return !strcmp(fdinfo, parents_fdinfo);
}

/* Returns how many requests the descriptor has waiting or active. */
static unsigned long long print_client(const char *path, unsigned long long id, bool json,
				       bool first)
{
	long pid = strtol(path + strlen("/proc/"), NULL, 10);
	const char *fd = strrchr(path, '/') + 1;
	unsigned long long requests;
	struct stat process;
	char fdinfo[FDINFO_SIZE];

	read_text(path, fdinfo, sizeof(fdinfo));
	requests = number_in(fdinfo, "waiting") + number_in(fdinfo, "leases");
	if (!requests || number_in(fdinfo, "id") != id || stat(textf("/proc/%ld", pid).s, &process))
		return 0;
	if (is_keeper_with_wrapper(pid, fd, fdinfo))
		return 0;
	if (json)
		puts(first ? "" : ",");
	(json ? print_object : print_row)(pid, fd, process.st_uid, fdinfo);
	return requests;
}

static int by_number(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static unsigned long long print_clients(unsigned long long id, bool json)
{
	unsigned long long seen = 0;
	glob_t paths;

	if (glob("/proc/[0-9]*/fdinfo/*", GLOB_NOSORT, NULL, &paths))
		exit(fail("cannot list the processes; mount /proc"));
	qsort(paths.gl_pathv, paths.gl_pathc, sizeof(*paths.gl_pathv), by_number);
	fputs(json ? "[" : "    PID   FD  USER      WAITING  HIGH   LOW    COST  LEASES  COMMAND\n",
	      stdout);
	for (size_t i = 0; i < paths.gl_pathc; i++)
		seen += print_client(paths.gl_pathv[i], id, json, !seen);
	if (json)
		puts(seen ? "\n]" : "]");
	globfree(&paths);
	return seen;
}

int verb_who(struct options *opts)
{
	unsigned long long seen, all;
	struct bucket bucket;

	if (look_at(opts->bucket.create.name, &bucket))
		return fail_to_open(bucket.name, bucket.err);
	seen = print_clients(bucket.info.id, opts->given[OPT_JSON]);
	all = depth(&bucket.info) + (bucket.info.flags & LEAKY_INFO_GATE ? bucket.info.active : 0);
	if (all > seen)
		say("%llu more not shown: just ended, the kernel's, or hidden from you%s",
		    all - seen, geteuid() ? "; sudo shows more" : "");
	return 0;
}
