// SPDX-License-Identifier: MIT
/* Reading and replacing the file of saved usage, so that no crash or damage loses any of it. */
#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "state_file.h"

static int lock_directory(struct state_file *file)
{
	char *copy = allocated(strdup(file->path));

	file->dir = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	free(copy);
	if (file->dir < 0 ? errno != ENOENT : flock(file->dir, LOCK_EX))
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

static int read_state(struct state_file *file, FILE *in)
{
	struct text why = textf("is larger than 1 GiB");
	struct state state = {};
	struct stat node;
	size_t len;

	if (fstat(fileno(in), &node) || !S_ISREG(node.st_mode))
		return fail("%s is not a regular file", file->path);
	/* Of a file that is too large, only the start is needed. */
	len = node.st_size > STATE_SIZE_MAX ? STATE_LINE_MAX : node.st_size;
	file->text = allocated(calloc(len + 1, 1));
	len = fread(file->text, 1, len, in);
	if (ferror(in))
		return fail("cannot read %s: %m", file->path);

	if (node.st_size <= STATE_SIZE_MAX && parse_state(file->text, len, &state, &why)) {
		file->state = state;
		return 0;
	}
	free(state.entries);
	/* A slip such as "leaky save /etc/leaky.conf" must not replace that file. */
	if (strcmp(file->path, STATE_PATH) != 0 &&
	    strncmp(file->text, STATE_MAGIC, strnlen(file->text, strlen(STATE_MAGIC))) != 0)
		return fail("%s is not a file of saved usage, and is left as it is", file->path);
	return set_aside(file, &node, why.s);
}

int open_state(struct state_file *file, const char *path)
{
	int fd, status;
	FILE *in;

	if (!path) {
		path = STATE_PATH;
		mkdir(STATE_DIR, 0700);
	}
	/* If the path is a symbolic link, it is its target that gets replaced. */
	*file = (struct state_file){ .path = realpath(path, NULL) ?: allocated(strdup(path)) };
	file->name = strrchr(file->path, '/') ? strrchr(file->path, '/') + 1 : file->path;
	file->state.lost = true;
	if (lock_directory(file))
		return EXIT_FAILURE;

	fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0) {
		file->state.lost = errno != ENOENT;
		return file->state.lost ? fail("cannot read %s: %m", file->path) : 0;
	}
	in = allocated(fdopen(fd, "r"));
	status = read_state(file, in);
	fclose(in);
	return status;
}

/* Returns 0 or a negative errno. */
static int write_new(int dir, const char *name, const struct state *state)
{
	int fd, err = 0;
	FILE *out;

	/* A save that was killed may have left it. */
	unlinkat(dir, name, 0);
	fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	out = allocated(fdopen(fd, "w"));
	print_state(out, state);
	if (fflush(out) || ferror(out) || fsync(fd))
		err = -errno;
	return fclose(out) && !err ? -errno : err;
}

int write_state(struct state_file *file, const struct state *state)
{
	struct text new = textf(".%s.new", file->name);
	int err;

	if (file->dir < 0)
		return fail("cannot write %s: its directory is missing%s", file->path,
			    geteuid() && !strcmp(file->path, STATE_PATH) ? "; use sudo" : "");
	if (file->text && !file->damaged && same_state(&file->state, state))
		return 0;

	err = write_new(file->dir, new.s, state);
	if (!err && renameat(file->dir, new.s, file->dir, file->name))
		err = -errno;
	if (err) {
		unlinkat(file->dir, new.s, 0);
		return fail("cannot write %s, which stays as it was: %s", file->path,
			    strerror(-err));
	}
	return fsync(file->dir) ? fail("cannot flush %s to the disk: %m", file->path) : 0;
}

void close_state(struct state_file *file)
{
	if (file->dir >= 0)
		close(file->dir);
	free(file->state.entries);
	free(file->text);
	free(file->path);
}
