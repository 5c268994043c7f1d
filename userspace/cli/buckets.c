// SPDX-License-Identifier: MIT
/* Opening and listing buckets, and telling the user why a call on one failed. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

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

int check_has_keys(const struct leaky_info *info)
{
	return info->extras.key_by ? 0 : fail("%s: %s", info->name, explain_no_keys(info).s);
}

int check_takes_output(const struct leaky_info *info)
{
	if (predates_following(info))
		return fail("%s: cannot count output: %s", info->name, explain_ioctl(-E2BIG).s);
	return 0;
}

int open_and_look(const char *name, const struct key *key, struct bucket *bucket)
{
	int fd = open_bucket(name);

	if (fd < 0)
		return fd;
	if (snapshot(fd, bucket))
		fail_to_open(name, bucket->err);
	else if (!key->len || !check_has_keys(&bucket->info))
		return fd;
	close(fd);
	return -1;
}

struct text describe_keys_full(const struct leaky_info *info)
{
	return textf("no room for a new key, with all %u in use; raise --max-keys", info->keys);
}

int report_control(int fd, const char *action, int err)
{
	struct leaky_info info;

	if (!err)
		return 0;
	if (leaky_info(fd, &info))
		return fail("the bucket was removed meanwhile");
	if (err == -EBUSY && info.extras.key_by)
		return fail("%s: %s", info.name, describe_keys_full(&info).s);
	if (err != -EPERM)
		return fail("cannot %s '%s': %s", action, info.name, explain_ioctl(err).s);
	if (info.flags & LEAKY_INFO_ADMIN)
		return fail("only an administrator may %s '%s'; use sudo", action, info.name);
	return fail("only its creator, %s, or an administrator may %s '%s'; use sudo",
		    user_text(info.uid).s, action, info.name);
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

bool is_out_of_reach(int err)
{
	return err == -ENOENT || err == -ENODEV ||
	       (geteuid() && (err == -EACCES || err == -EPERM || err == -EBADF));
}

static int step_on(const char *name, bucket_step *step, void *context)
{
	scoped_fd fd = try_open(name, O_WRONLY);
	struct leaky_info info;
	int err;

	if (fd == -EACCES)
		fd = try_open(name, O_RDONLY);
	err = fd < 0 ? fd : leaky_info(fd, &info);
	if (err)
		return is_out_of_reach(err) ? 0 : fail_to_open(name, err);
	return step(fd, &info, context);
}

int each_bucket(bucket_step *step, void *context)
{
	struct bucket *buckets;
	size_t count = list_buckets(&buckets);
	int status = count ? 0 : fail_to_open(LEAKY_DEFAULT_NAME, -ENOENT);

	for (size_t i = 0; i < count; i++)
		status |= step_on(buckets[i].name, step, context);
	free(buckets);
	return status;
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
