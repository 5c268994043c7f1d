// SPDX-License-Identifier: MIT
/* Finding and reading one file of saved buckets, so that no damage to it is passed over. */
#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "state.h"

int find_file(struct state_file *file, const char *path, const char *suffix)
{
	char *target;

	if (!path) {
		path = STATE_PATH;
		mkdir(STATE_DIR, 0700);
	}
	*file = (struct state_file){ .state.lost = true };
	/* If the path is a symbolic link, it is its target that gets replaced. */
	target = realpath(path, NULL) ?: allocated(strdup(path));
	if (asprintf(&file->path, "%s%s", target, suffix) < 0)
		allocated(NULL);
	file->name = strrchr(file->path, '/') ? strrchr(file->path, '/') + 1 : file->path;
	file->dir = open(dirname(target), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	free(target);
	if (file->dir < 0 && errno != ENOENT)
		return fail("cannot open the directory of %s: %m%s", file->path,
			    errno == EACCES ? "; use sudo" : "");
	return 0;
}

/* The file gets a second name, so that there is never a moment at which it seems not to exist. */
static int set_aside(struct state_file *file, const struct stat *node, const char *fault)
{
	struct text name;
	struct stat other;

	for (unsigned int n = 1;; n++) {
		name = textf("%s.damaged.%u", file->name, n);
		if (!linkat(file->dir, file->name, file->dir, name.s, 0))
			break;
		if (errno != EEXIST)
			return fail("%s %s, and cannot be set aside: %m", file->path, fault);
		if (!fstatat(file->dir, name.s, &other, 0) && other.st_ino == node->st_ino)
			break;
	}
	if (fsync(file->dir))
		return fail("%s %s, and cannot be set aside: %m", file->path, fault);
	say("%s %s, so none of it counts; it is kept as %s", file->path, fault, name.s);
	file->damaged = true;
	return 0;
}

/* This is also true of a file that was cut short within its first word. */
static bool begins_as_ours(FILE *in)
{
	char start[sizeof(STATE_MAGIC)] = {};

	return pread(fileno(in), start, strlen(STATE_MAGIC), 0) >= 0 &&
	       !strncmp(start, STATE_MAGIC, strlen(start));
}

static int parse_file(struct state_file *file, bool certainly_ours)
{
	struct state state = {};
	struct stat node;
	struct text why;

	if (fstat(fileno(file->in), &node) || !S_ISREG(node.st_mode))
		return fail("%s is not a regular file", file->path);
	if (parse_state(file->in, &state, &why)) {
		file->state = state;
		return 0;
	}

	free_state(&state);
	if (ferror(file->in))
		return fail("cannot read %s: %m", file->path);
	/* A slip such as "leaky save /etc/leaky.conf" must not replace that file. */
	if (!certainly_ours && !begins_as_ours(file->in))
		return fail("%s is not a file of saved usage, and is left as it is", file->path);
	return set_aside(file, &node, why.s);
}

void forget_contents(struct state_file *file)
{
	if (file->in)
		fclose(file->in);
	file->in = NULL;
	file->damaged = false;
	free_state(&file->state);
}

int read_file(struct state_file *file, bool certainly_ours)
{
	int fd;

	forget_contents(file);
	fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 && errno == ENOENT)
		return 0;

	file->state.lost = true;
	if (fd < 0)
		return fail("cannot read %s: %m", file->path);
	file->in = allocated(fdopen(fd, "r"));
	return parse_file(file, certainly_ours);
}

int remove_file(const struct state_file *file)
{
	if (unlinkat(file->dir, file->name, 0) ? errno != ENOENT : fsync(file->dir))
		return fail("cannot remove %s: %m", file->path);
	return 0;
}

void close_file(struct state_file *file)
{
	forget_contents(file);
	if (file->dir >= 0)
		close(file->dir);
	free(file->path);
}
