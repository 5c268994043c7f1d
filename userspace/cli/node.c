// SPDX-License-Identifier: MIT
/* Finding and opening buckets, and saying why that failed. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

#define NAMES_SHOWN	8

size_t read_text(const char *path, char *text, size_t size)
{
	FILE *file = fopen(path, "re");
	size_t len = file ? fread(text, 1, size - 1, file) : 0;

	if (file)
		fclose(file);
	text[len] = '\0';
	return len;
}

static struct text path_of(const char *name)
{
	struct text path = {};

	leaky_path(name, path.s, sizeof(path.s));
	return path;
}

int try_open(const char *name, int flags)
{
	int fd = leaky_open(name, flags), moved;

	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	/* In the place of a closed stream, our own output would take turns. */
	moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (moved < 0)
		moved = -errno;
	close(fd);
	return moved;
}

int snapshot(int fd, struct bucket *bucket)
{
	struct stat node;

	bucket->err = fstat(fd, &node) ? -errno : 0;
	if (bucket->err)
		return bucket->err;
	bucket->mode = node.st_mode & ACCESSPERMS;
	bucket->gid = node.st_gid;
	bucket->err = leaky_info(fd, &bucket->info);
	if (!bucket->err)
		memcpy(bucket->name, bucket->info.name, sizeof(bucket->name));
	return bucket->err;
}

int look_at(const char *name, struct bucket *bucket)
{
	int fd = try_open(name, O_RDONLY);

	if (fd == -EACCES || fd == -EPERM)
		fd = try_open(name, O_WRONLY);
	*bucket = (struct bucket){ .err = fd };
	memcpy(bucket->name, name, strnlen(name, sizeof(bucket->name) - 1));
	if (fd >= 0) {
		snapshot(fd, bucket);
		close(fd);
	}
	return bucket->err;
}

static bool is_device(const char *name)
{
	struct stat node;

	return !stat(path_of(name).s, &node) && S_ISCHR(node.st_mode);
}

static int is_node(const struct dirent *entry)
{
	return is_device(entry->d_name) && strcmp(entry->d_name, LEAKY_DEFAULT_NAME) != 0;
}

static int is_stray(const struct dirent *entry)
{
	return !(!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") || is_node(entry));
}

static size_t scan_nodes(int (*filter)(const struct dirent *), struct dirent ***entries)
{
	int count = scandir(LEAKY_DIR, entries, filter, versionsort);

	if (count >= 0)
		return count;
	if (errno != ENOENT)
		exit(fail("cannot list " LEAKY_DIR ": %m"));
	*entries = NULL;
	return 0;
}

size_t list_buckets(struct bucket **buckets)
{
	struct dirent **entries;
	size_t nodes = scan_nodes(is_node, &entries), count = 0;

	*buckets = allocated(calloc(nodes + 1, sizeof(**buckets)));
	count += look_at(LEAKY_DEFAULT_NAME, *buckets) != -ENOENT;
	for (size_t i = 0; i < nodes; i++) {
		count += look_at(entries[i]->d_name, *buckets + count) != -ENOENT;
		free(entries[i]);
	}
	free(entries);
	return count;
}

void point_out_strays(void)
{
	struct dirent **entries;
	size_t count = scan_nodes(is_stray, &entries);

	for (size_t i = 0; i < count; i++) {
		say("warning: " LEAKY_DIR "/%s is not a bucket, and limits nothing; %s",
		    entries[i]->d_name, "remove it, and use 'leaky wait' in place of '>'");
		free(entries[i]);
	}
	free(entries);
}

static bool module_loaded(void)
{
	return !access("/sys/class/leaky", F_OK);
}

static struct text sysfs_dev(const char *name)
{
	return textf("/sys/class/leaky/leaky.d!%s/dev", name);
}

int explain_no_node(const char *name)
{
	struct text path = path_of(name), mknod = {};
	char number[32], *colon;

	read_text(sysfs_dev(name).s, number, sizeof(number));
	colon = strchr(number, ':');
	if (colon)
		mknod = textf(", or run 'sudo mknod -m 600 %s c %lu %lu'", path.s,
			      strtoul(number, NULL, 10), strtoul(colon + 1, NULL, 10));
	return fail("'%s' exists, but there is no %s here; pass it into this container%s", name,
		    path.s, mknod.s);
}

static int explain_missing(const char *name)
{
	struct text names = {};
	struct bucket *buckets;
	size_t count = list_buckets(&buckets);

	for (size_t i = 0; i < count && i < NAMES_SHOWN; i++)
		append(&names, "%s%s", i ? ", " : "", buckets[i].name);
	if (count > NAMES_SHOWN)
		append(&names, " and %zu more", count - NAMES_SHOWN);
	free(buckets);

	if (!count && !module_loaded())
		return fail("the module is not loaded; run 'sudo modprobe leaky'");
	if (!is_device(LEAKY_DEFAULT_NAME))
		return fail("there is no %s here; pass that device into this container",
			    path_of(name).s);
	return fail("no bucket '%s' (there %s %s); make it with 'leaky create %s --rate N/s'",
		    name, count == 1 ? "is only" : "are", names.s, name);
}

static int explain_denied(const char *path)
{
	struct text cure;
	struct stat node;

	if (stat(path, &node))
		return fail("cannot reach %s: %m", path);
	if (node.st_uid == geteuid())
		cure = textf("run 'chmod u+rw %s'", path);
	else if (node.st_mode & 0020 && !in_group(node.st_gid))
		cure = textf("you are not in group %s: 'sudo usermod -aG %s %s' and log in anew",
			     group_text(node.st_gid).s, group_text(node.st_gid).s,
			     user_text(geteuid()).s);
	else
		cure = textf("ask its owner to give a group of yours mode 660, or use sudo");
	return fail("no permission for %s (%s:%s, mode %03o); %s", path, user_text(node.st_uid).s,
		    group_text(node.st_gid).s, node.st_mode & ACCESSPERMS, cure.s);
}

int explain_open(const char *name, int err)
{
	struct text path = path_of(name);

	switch (-err) {
	case ENOENT:
		if (!access(sysfs_dev(name).s, F_OK))
			return explain_no_node(name);
		return explain_missing(name);
	case EACCES:
		return explain_denied(path.s);
	case EPERM:
		return fail("%s is barred by a device policy; allow it in this container or unit",
			    path.s);
	case ENOTTY:
		return fail("%s is not a bucket, and limits nothing; remove it and create one",
			    path.s);
	case ESTALE:
		return fail("%s is the node of another bucket; use that bucket's own name", path.s);
	case ENODEV:
		return fail("the bucket behind %s is gone; %s", path.s, module_loaded() ?
			    "create it again" : "run 'sudo modprobe leaky' and create it again");
	default:
		return fail("cannot open %s: %s", path.s, strerror(-err));
	}
}

int open_bucket(const char *name)
{
	int fd = try_open(name, O_WRONLY);

	if (fd >= 0)
		return fd;
	explain_open(name, fd);
	return -1;
}
