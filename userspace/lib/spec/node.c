// SPDX-License-Identifier: MIT
/* Finding buckets and looking at them. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bucket.h"

size_t read_text(const char *path, char *text, size_t size)
{
	FILE *file = fopen(path, "re");
	size_t len = file ? fread(text, 1, size - 1, file) : 0;

	if (file)
		fclose(file);
	text[len] = '\0';
	return len;
}

struct text path_of(const char *name)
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
	/* If the bucket took the place of a closed stream, what we print would take turns. */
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
	bucket->mode = node.st_mode & PERMISSION_BITS;
	bucket->gid = node.st_gid;
	bucket->err = leaky_info(fd, &bucket->info);
	if (!bucket->err)
		memcpy(bucket->name, bucket->info.name, sizeof(bucket->name));
	return bucket->err;
}

int open_to_look(const char *name)
{
	int fd = try_open(name, O_RDONLY);

	return fd == -EACCES || fd == -EPERM ? try_open(name, O_WRONLY) : fd;
}

int look_at(const char *name, struct bucket *bucket)
{
	int fd = open_to_look(name);

	*bucket = (struct bucket){ .err = fd };
	memcpy(bucket->name, name, strnlen(name, sizeof(bucket->name) - 1));
	if (fd >= 0) {
		snapshot(fd, bucket);
		close(fd);
	}
	return bucket->err;
}

bool is_device(const char *name)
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

static int list_entries(int (*filter)(const struct dirent *), struct dirent ***entries)
{
	int count = scandir(LEAKY_DIR, entries, filter, versionsort);

	if (count >= 0)
		return count;
	*entries = NULL;
	return errno == ENOENT ? 0 : -errno;
}

int list_nodes(struct dirent ***entries)
{
	return list_entries(is_node, entries);
}

int list_strays(struct dirent ***entries)
{
	return list_entries(is_stray, entries);
}

void free_entries(struct dirent **entries, int count)
{
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
}
