// SPDX-License-Identifier: MIT
/* Opening and listing buckets, and telling the user when that fails. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

int fail_to_open(const char *name, int err)
{
	return fail("%s", explain_open(name, err).s);
}

int open_bucket(const char *name)
{
	int fd = try_open(name, O_WRONLY);

	if (fd >= 0)
		return fd;
	fail_to_open(name, fd);
	return -1;
}

int open_and_look(const char *name, struct bucket *bucket)
{
	int fd = open_bucket(name);

	if (fd < 0 || !snapshot(fd, bucket))
		return fd;
	fail_to_open(name, bucket->err);
	close(fd);
	return -1;
}

/* Returns @count, or exits if it is an error. */
static int listed(int count)
{
	if (count < 0)
		exit(fail("cannot list " LEAKY_DIR ": %s", strerror(-count)));
	return count;
}

size_t list_buckets(struct bucket **buckets)
{
	struct dirent **entries;
	int nodes = listed(list_nodes(&entries));
	size_t count = 0;

	*buckets = allocated(calloc(nodes + 1, sizeof(**buckets)));
	count += look_at(LEAKY_DEFAULT_NAME, *buckets) != -ENOENT;
	for (int i = 0; i < nodes; i++)
		count += look_at(entries[i]->d_name, *buckets + count) != -ENOENT;
	free_entries(entries, nodes);
	return count;
}

void point_out_strays(void)
{
	struct dirent **entries;
	int count = listed(list_strays(&entries));

	for (int i = 0; i < count; i++)
		say("warning: " LEAKY_DIR "/%s is not a bucket, and limits nothing; %s",
		    entries[i]->d_name, "remove it, and use 'leaky wait' in place of '>'");
	free_entries(entries, count);
}

void remove_stray(const char *name)
{
	struct text path = path_of(name);
	struct stat file;

	if (!lstat(path.s, &file) && S_ISREG(file.st_mode) && !unlink(path.s))
		say("warning: removed the plain file %s, which limited nothing; %s", path.s,
		    "use 'leaky wait' in place of '>'");
}
