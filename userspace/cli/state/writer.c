// SPDX-License-Identifier: MIT
/*
 * Replacing a file of saved buckets, so that a crash leaves the old one or the new. What is
 * printed is compared with the old file as it comes. So nothing is kept in memory, and yet
 * a save that changes nothing does not touch the disk.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#include "state.h"

#define CHUNK 32768

static struct text new_name(const struct state_file *file)
{
	return textf(".%s.new", file->name);
}

static bool same_as_old(const struct writer *writer, const char *bytes, size_t len)
{
	const struct state_file *file = writer->file;
	char old[CHUNK];

	return writer->length + (off_t)len <= file->state.time_offset &&
	       pread(fileno(file->in), old, len, writer->length) == (ssize_t)len &&
	       !memcmp(old, bytes, len);
}

/* The new file starts with all that was the same. These two return 0 or a negative errno. */
static int make_new_file(struct writer *writer)
{
	const struct state_file *file = writer->file;

	/* A save that was killed may have left it. */
	unlinkat(file->dir, new_name(file).s, 0);
	writer->fd = openat(file->dir, new_name(file).s, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			    0600);
	if (writer->fd < 0)
		return -errno;

	for (off_t copied = 0; copied < writer->length;) {
		ssize_t len = sendfile(writer->fd, fileno(file->in), &copied,
				       MIN(writer->length - copied, INT32_MAX));

		if (len <= 0)
			return len ? -errno : -EIO;
	}
	return 0;
}

static int write_new(struct writer *writer, const char *bytes, size_t len)
{
	int err = writer->fd < 0 ? make_new_file(writer) : 0;

	for (ssize_t done; !err && len; bytes += done, len -= done) {
		done = write(writer->fd, bytes, len);
		if (done < 0)
			return -errno;
	}
	return err;
}

static ssize_t take_output(void *cookie, const char *bytes, size_t size)
{
	struct writer *writer = cookie;

	for (size_t done = 0; done < size && !writer->err; done += CHUNK) {
		size_t len = MIN(size - done, CHUNK);

		if (writer->fd >= 0 || !same_as_old(writer, bytes + done, len))
			writer->err = write_new(writer, bytes + done, len);
		writer->hash = hash_bytes(writer->hash, bytes + done, len);
		writer->length += (off_t)len;
	}
	return (ssize_t)size;
}

int start_writing(struct writer *writer, const struct state_file *file, const struct state *head)
{
	if (file->dir < 0)
		return fail("cannot write %s: its directory is missing%s", file->path,
			    geteuid() && !strcmp(file->path, STATE_PATH) ? "; use sudo" : "");

	*writer = (struct writer){ .file = file, .fd = -1, .hash = HASH_START };
	writer->out = allocated(fopencookie(writer, "w",
					    (cookie_io_functions_t){ .write = take_output }));
	print_head(writer->out, head);
	return 0;
}

static void remove_new_file(struct writer *writer)
{
	if (writer->fd < 0)
		return;
	close(writer->fd);
	unlinkat(writer->file->dir, new_name(writer->file).s, 0);
}

void abandon_writing(struct writer *writer)
{
	writer->err = -ECANCELED;
	fclose(writer->out);
	remove_new_file(writer);
}

int finish_writing(struct writer *writer, uint64_t time_ns)
{
	const struct state_file *file = writer->file;
	struct text end;
	int err;

	fclose(writer->out);
	if (!writer->err && writer->fd < 0 && writer->length == file->state.time_offset)
		return 0;

	end = end_of_file(time_ns, writer->hash);
	err = writer->err ?: write_new(writer, end.s, strlen(end.s));
	if (!err &&
	    (fsync(writer->fd) || renameat(file->dir, new_name(file).s, file->dir, file->name)))
		err = -errno;
	if (err) {
		remove_new_file(writer);
		return fail("cannot write %s, which stays as it was: %s", file->path,
			    strerror(-err));
	}
	close(writer->fd);
	return fsync(file->dir) ? fail("cannot flush %s to the disk: %m", file->path) : 0;
}
