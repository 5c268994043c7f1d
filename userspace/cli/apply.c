// SPDX-License-Identifier: MIT
/* The verb apply, which makes the buckets agree with a configuration file. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "conf.h"
#include "state_file.h"

enum action { KEEP, CREATE, CREATED, UPDATE };

/* A valid line of the file, and what is to be done about it. */
struct line {
	struct conf_entry entry;
	enum action action;
};

struct file {
	const char *path;
	bool closed;	/* The buckets that it creates are made closed. */
	struct line *lines;
	size_t count;
	size_t room;
};

static void add_line(struct file *file, const struct conf_entry *entry)
{
	if (file->count == file->room) {
		file->room = 2 * file->room + 16;
		file->lines = allocated(reallocarray(file->lines, file->room, sizeof(struct line)));
	}
	file->lines[file->count] = (struct line){ *entry, KEEP };
	file->lines[file->count++].entry.spec.create.flags |= file->closed ? LEAKY_CREATE_CLOSED : 0;
}

/* This and each_line() go on after a failure, so that one run shows many bad lines. */
static int read_lines(struct file *file, struct conf_reader *reader)
{
	struct conf_entry entry;
	struct text why;
	int status = 0;

	while (next_entry(reader, &entry, &why)) {
		set_place(file->path, entry.line);
		if (entry.valid && resolve_group(&entry.spec, &why))
			add_line(file, &entry);
		else
			status = fail("%s", why.s);
	}
	clear_place();
	return status;
}

static int each_line(struct file *file, int (*step)(const struct bucket_spec *, enum action *))
{
	int status = 0;

	for (size_t i = 0; i < file->count; i++) {
		set_place(file->path, file->lines[i].entry.line);
		status |= step(&file->lines[i].entry.spec, &file->lines[i].action);
	}
	clear_place();
	return status;
}

static int check_update(const struct bucket *bucket, const struct leaky_create *wanted)
{
	const struct leaky_info *info = &bucket->info;

	if (check_configurable(info))
		return EXIT_FAILURE;
	if (!made_by_us_or_root(info))
		return fail("'%s' belongs to %s, who could change it back; 'leaky rm' it first",
			    wanted->name, user_text(info->uid).s);
	if (strcmp(info->handler, wanted->handler) != 0)
		return fail("the handler of '%s' cannot change; 'leaky rm' it first", wanted->name);
	if (info->extras.key_by != wanted->extras.key_by)
		return fail("'%s' has %s, which cannot change to %s; 'leaky rm' it first",
			    wanted->name, keys_text(info->extras.key_by).s,
			    keys_text(wanted->extras.key_by).s);
	if (wanted->gid != bucket->gid && geteuid() && !in_group(wanted->gid))
		return fail("you are not in group %s; use sudo", group_text(wanted->gid).s);
	return 0;
}

static int check_authority_over(const char *name)
{
	int fd = open_bucket(name), status;

	if (fd < 0)
		return EXIT_FAILURE;
	status = check_authority(fd);
	close(fd);
	return status;
}

static int plan(const struct bucket_spec *spec, enum action *action)
{
	struct bucket_spec wanted = whole_bucket(spec, getegid());
	const char *name = spec->create.name;
	struct bucket bucket;
	int err = look_at(name, &bucket);

	if (err == -ENOENT || err == -ENODEV) {
		*action = CREATE;
		return 0;
	}
	if (err)
		return fail_to_open(name, err);
	if (spec->given[BUCKET_IF_MISSING])
		return 0;
	if (check_update(&bucket, &wanted.create))
		return EXIT_FAILURE;
	if (!differences(&bucket, &wanted).s[0])
		return 0;
	*action = UPDATE;
	return check_authority_over(name);
}

static int create(const struct bucket_spec *spec, enum action *action)
{
	struct text message;
	int err;

	if (*action != CREATE)
		return 0;
	err = make_bucket(spec, &message);
	if (err == -EEXIST)
		message = explain_no_node(spec->create.name);
	if (!err)
		*action = CREATED;
	return report_creation(err, &message);
}

static int undo_create(const struct bucket_spec *spec, enum action *action)
{
	int fd, err;

	if (*action != CREATED)
		return 0;
	fd = try_open(spec->create.name, O_WRONLY);
	err = fd < 0 ? fd : leaky_remove(fd);
	if (fd >= 0)
		close(fd);
	return err ? fail("cannot take back '%s': %s", spec->create.name, strerror(-err)) : 0;
}

static int update(const struct bucket_spec *spec, enum action *action)
{
	struct bucket_spec wanted = whole_bucket(spec, getegid());
	int fd, status;

	if (*action != UPDATE)
		return 0;
	fd = open_bucket(spec->create.name);
	if (fd < 0)
		return EXIT_FAILURE;
	status = change_bucket(fd, &wanted);
	close(fd);
	return status;
}

/*
 * Only the module knows whether a bucket can be created. So creations come before
 * updates, because they can be undone if one of them fails.
 */
static int carry_out(struct file *file, struct conf_reader *reader)
{
	if (read_lines(file, reader) || each_line(file, plan))
		return fail("nothing was changed");
	if (each_line(file, create))
		return each_line(file, undo_create) ?: fail("nothing was changed");
	return each_line(file, update);
}

/* The boot must still make its buckets if the module is that of release 1.0. */
static bool module_can_close(void)
{
	struct bucket control;

	if (look_at(LEAKY_DEFAULT_NAME, &control) || !is_release_1_0(&control.info))
		return true;
	say("warning: new buckets will be open: %s", explain_ioctl(-ENOTTY).s);
	return false;
}

int verb_apply(struct options *opts)
{
	struct file file = { .path = opts->operands[0] ?: CONF_PATH };
	struct conf_reader reader;
	int err = open_conf(&reader, file.path), status;

	if (err)
		return fail("cannot read %s: %s", file.path, strerror(-err));
	file.closed = opts->given[OPT_CLOSED] && !opts->given[OPT_CHECK] && module_can_close();
	status = opts->given[OPT_CHECK] ? read_lines(&file, &reader) : carry_out(&file, &reader);
	free(file.lines);
	close_conf(&reader);
	return status;
}
