// SPDX-License-Identifier: MIT
/* The verb who, which reads the fdinfo of every process that the user may see. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "run.h"

#define FDINFO_SIZE 1024

static unsigned long long field(const char *fdinfo, const char *name)
{
	struct text key = textf("\nleaky-%s:", name);
	const char *found = strstr(fdinfo, key.s);

	return found ? strtoull(found + strlen(key.s), NULL, 10) : 0;
}

static void print_command(long pid)
{
	char command[256];
	size_t len = read_text(textf("/proc/%ld/cmdline", pid).s, command, sizeof(command));

	for (size_t i = 0; i + 1 < len; i++)
		if (!command[i])
			command[i] = ' ';
	put_text(command, stdout);
	putchar('\n');
}

/* The keeper of a "leaky run" shares its wrapper's lease, which is listed only once. */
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
static unsigned long long print_client(const char *path, unsigned long long id)
{
	long pid = strtol(path + strlen("/proc/"), NULL, 10);
	const char *fd = strrchr(path, '/') + 1;
	unsigned long long requests;
	struct stat process;
	char fdinfo[FDINFO_SIZE];

	read_text(path, fdinfo, sizeof(fdinfo));
	requests = field(fdinfo, "waiting") + field(fdinfo, "leases");
	if (!requests || field(fdinfo, "id") != id || stat(textf("/proc/%ld", pid).s, &process))
		return 0;
	if (is_keeper_with_wrapper(pid, fd, fdinfo))
		return 0;
	printf("%7ld %4s  %-8s  %7llu %5llu %5llu %7llu  %6llu  ", pid, fd,
	       user_text(process.st_uid).s, field(fdinfo, "waiting"), field(fdinfo, "waiting-high"),
	       field(fdinfo, "waiting-low"), field(fdinfo, "waiting-cost"),
	       field(fdinfo, "leases"));
	print_command(pid);
	return requests;
}

static int by_number(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static unsigned long long print_clients(unsigned long long id)
{
	unsigned long long seen = 0;
	glob_t paths;

	if (glob("/proc/[0-9]*/fdinfo/*", GLOB_NOSORT, NULL, &paths))
		exit(fail("cannot list the processes; mount /proc"));
	qsort(paths.gl_pathv, paths.gl_pathc, sizeof(*paths.gl_pathv), by_number);
	puts("    PID   FD  USER      WAITING  HIGH   LOW    COST  LEASES  COMMAND");
	for (size_t i = 0; i < paths.gl_pathc; i++)
		seen += print_client(paths.gl_pathv[i], id);
	globfree(&paths);
	return seen;
}

int verb_who(struct options *opts)
{
	unsigned long long seen, all;
	struct bucket bucket;

	if (look_at(opts->bucket.create.name, &bucket))
		return fail_to_open(bucket.name, bucket.err);
	seen = print_clients(bucket.info.id);
	all = depth(&bucket.info) + (bucket.info.flags & LEAKY_INFO_GATE ? bucket.info.active : 0);
	if (all > seen)
		say("%llu more not shown: just ended, the kernel's, or hidden from you%s",
		    all - seen, geteuid() ? "; sudo shows more" : "");
	return 0;
}
