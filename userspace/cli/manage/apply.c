// SPDX-License-Identifier: MIT
/* The verb apply, which makes the buckets agree with a configuration file. */
#include <errno.h>
#include <search.h>
#include <string.h>

#include "manage.h"

enum action { KEEP, CREATE, CREATED, UPDATE, UPDATE_KEY, FAILED };

/* A line of the file, and what is to be done about it. */
struct line {
	struct conf_entry entry;
	enum action action;
	const struct line *of_bucket;	/* For a key, this is its bucket's line, if there is one. */
};

struct file {
	const char *path;
	bool closed;	/* The buckets that it creates are made closed. */
	struct line *lines;
	size_t count;
};

static void add_line(struct file *file, const struct conf_entry *entry, enum action action)
{
	file->lines = grown(file->lines, file->count, sizeof(*file->lines));
	file->lines[file->count] = (struct line){ .entry = *entry, .action = action };
	if (file->closed)
		file->lines[file->count].entry.spec.create.flags |= LEAKY_CREATE_CLOSED;
	file->count++;
}

/* This and each_line() go on after a failure, so that one run shows many bad lines. */
static int read_lines(struct file *file, struct conf_reader *reader)
{
	struct conf_entry entry;
	struct text why;
	int status = 0;

	while (next_entry(reader, &entry, &why)) {
		set_place(file->path, entry.line);
		if (entry.valid && resolve_group(&entry.spec, &why)) {
			add_line(file, &entry, KEEP);
			continue;
		}
		status = fail("%s", why.s);
		/* A bad line for a key is kept, so that --closed can put a hold on that key. */
		if (entry.key.len && entry.spec.create.name[0])
			add_line(file, &entry, FAILED);
	}
	clear_place();
	return status;
}

/* Runs @step on each line that has not failed an earlier step. */
static int each_line(struct file *file, int (*step)(struct line *line))
{
	int status = 0;

	for (size_t i = 0; i < file->count; i++) {
		struct line *line = &file->lines[i];

		set_place(file->path, line->entry.line);
		if (line->action != FAILED && step(line)) {
			line->action = FAILED;
			status = EXIT_FAILURE;
		}
	}
	clear_place();
	return status;
}

static int compare_names(const void *first, const void *second)
{
	const struct line *a = first, *b = second;

	return strcmp(a->entry.spec.create.name, b->entry.spec.create.name);
}

/* Finds the line of each key's bucket, which may come later in the file. */
static void link_keys(struct file *file)
{
	void *buckets = NULL;

	for (size_t i = 0; i < file->count; i++)
		if (!file->lines[i].entry.key.len)
			allocated(tsearch(&file->lines[i], &buckets, compare_names));
	for (size_t i = 0; i < file->count; i++) {
		struct line **found = tfind(&file->lines[i], &buckets, compare_names);

		if (found && file->lines[i].entry.key.len)
			file->lines[i].of_bucket = *found;
	}
	for (size_t i = 0; i < file->count; i++)
		tdelete(&file->lines[i], &buckets, compare_names);
}

static int check_key_against_file(struct line *line)
{
	const struct conf_entry *bucket;
	struct rules common;
	struct text why;

	if (!line->of_bucket)
		return 0;
	bucket = &line->of_bucket->entry;
	if (!bucket->spec.create.extras.key_by)
		return fail("'%s' has no keys; add --fair or a limit such as --key-rate to line %u",
			    bucket->spec.create.name, bucket->line);
	common = rules_of_spec(&bucket->spec, OF_KEYS);
	if (!check_key_result(&line->entry.spec, &common, !bucket->spec.create.handler[0], &why))
		return fail("%s", why.s);
	return 0;
}

static int check_spelling(struct line *line)
{
	warn_of_spelling(&line->entry.key);
	return 0;
}

/* Warnings have a step of their own, so that many of them cannot crowd out an error. */
static int check_file(struct file *file, struct conf_reader *reader)
{
	int status = read_lines(file, reader);

	link_keys(file);
	each_line(file, check_spelling);
	return each_line(file, check_key_against_file) ?: status;
}

/* Says what making the line's bucket would say. */
static int advise(struct line *line)
{
	const struct leaky_create *wanted = &line->entry.spec.create;
	struct text warning = burst_warning(&wanted->settings, &wanted->extras);

	return report_creation(wanted, BUCKET_MADE, &warning);
}

static int check_owner(const struct leaky_info *info)
{
	if (check_configurable(info))
		return EXIT_FAILURE;
	if (!made_by_us_or_root(info))
		return fail("'%s' belongs to %s, who could change it back; %s", info->name,
			    user_text(info->uid).s, geteuid() ?
			    "choose another name, as only root can take over its usage" :
			    explain_remaking(info->name).s);
	return 0;
}

static int check_update(const struct bucket *bucket, const struct leaky_create *wanted)
{
	const struct leaky_info *info = &bucket->info;

	if (check_owner(info))
		return EXIT_FAILURE;
	if (strcmp(info->handler, wanted->handler) != 0)
		return fail("the handler of '%s' cannot change; %s", wanted->name,
			    explain_remaking(wanted->name).s);
	if (info->extras.key_by != wanted->extras.key_by)
		return fail("'%s' has %s, which cannot change to %s; %s", wanted->name,
			    keys_text(info->extras.key_by).s, keys_text(wanted->extras.key_by).s,
			    explain_remaking(wanted->name).s);
	if (wanted->gid != bucket->gid && geteuid() && !in_group(wanted->gid))
		return fail("you are not in group %s; use sudo", group_text(wanted->gid).s);
	return 0;
}

static int check_authority_over(const char *name)
{
	scoped_fd fd = open_bucket(name);

	return fd < 0 ? EXIT_FAILURE : check_authority(fd);
}

static int plan(struct line *line)
{
	const struct bucket_spec *spec = &line->entry.spec;
	struct bucket_spec wanted = whole_bucket(spec, getegid());
	const char *name = spec->create.name;
	struct bucket bucket;
	int err;

	if (line->entry.key.len)
		return 0;
	err = look_at(name, &bucket);
	if (err == -ENOENT || err == -ENODEV) {
		line->action = CREATE;
		return 0;
	}
	if (err)
		return fail_to_open(name, err);
	if (spec->if_missing)
		return 0;
	if (check_update(&bucket, &wanted.create))
		return EXIT_FAILURE;
	if (!differences(&bucket, &wanted).s[0])
		return 0;
	line->action = UPDATE;
	return check_authority_over(name);
}

/* Checks a key against a bucket whose settings the file does not change. */
static int check_key_against_bucket(const struct line *line, const struct leaky_info *info)
{
	struct rules common = rules_of_bucket(info, OF_KEYS);
	struct text why;

	if (check_owner(info))
		return EXIT_FAILURE;
	if (!check_key_result(&line->entry.spec, &common, info->flags & LEAKY_INFO_GATE, &why))
		return fail("%s", why.s);
	return 0;
}

/* This comes after every bucket has been planned. */
static int plan_key(struct line *line)
{
	enum action of_bucket = line->of_bucket ? line->of_bucket->action : KEEP;
	const struct conf_entry *entry = &line->entry;
	struct bucket bucket;
	scoped_fd fd = -1;
	int status = 0;

	if (!entry->key.len)
		return 0;
	line->action = UPDATE_KEY;
	if (of_bucket == CREATE)
		return 0;
	fd = open_and_look(entry->spec.create.name, &entry->key, &bucket);
	if (fd < 0)
		return EXIT_FAILURE;
	if (of_bucket == KEEP || of_bucket == FAILED)
		status = check_key_against_bucket(line, &bucket.info);
	if (key_has_only(fd, &entry->key, &entry->spec))
		line->action = KEEP;
	else if (!status)
		status = check_authority(fd);
	return status;
}

static int create(struct line *line)
{
	const struct bucket_spec *spec = &line->entry.spec;
	struct text message;
	int result;

	if (line->action != CREATE)
		return 0;
	result = make_bucket(spec, &message);
	if (result == -EEXIST)
		message = explain_no_node(spec->create.name);
	if (result == BUCKET_MADE)
		line->action = CREATED;
	return report_creation(&spec->create, result, &message);
}

static int undo_create(struct line *line)
{
	const char *name = line->entry.spec.create.name;
	scoped_fd fd = -1;
	int err;

	if (line->action != CREATED)
		return 0;
	fd = try_open(name, O_WRONLY);
	err = fd < 0 ? fd : leaky_remove(fd);
	return err ? fail("cannot take back '%s': %s", name, strerror(-err)) : 0;
}

static int carry_out_update(const struct conf_entry *entry)
{
	struct bucket_spec wanted = whole_bucket(&entry->spec, getegid());
	scoped_fd fd = open_bucket(entry->spec.create.name);

	if (fd < 0)
		return EXIT_FAILURE;
	if (entry->key.len)
		return change_key(fd, &entry->key, &entry->spec, LEAKY_KEY_REPLACE);
	return change_bucket(fd, &wanted);
}

static int update(struct line *line)
{
	return line->action == UPDATE ? carry_out_update(&line->entry) : 0;
}

static int update_key(struct line *line)
{
	return line->action == UPDATE_KEY ? carry_out_update(&line->entry) : 0;
}

/*
 * Only the module knows whether a bucket can be created. So creations come before
 * updates, because they can be undone if one of them fails.
 */
static int carry_out(struct file *file, struct conf_reader *reader)
{
	int status;

	if (check_file(file, reader) || each_line(file, plan) || each_line(file, plan_key))
		return fail("nothing was changed");
	if (each_line(file, create))
		return each_line(file, undo_create) ?: fail("nothing was changed");
	status = each_line(file, update);
	return each_line(file, update_key) ?: status;
}

static int clear_way(struct line *line)
{
	if (!line->entry.key.len)
		remove_stray(line->entry.spec.create.name);
	return 0;
}

/* A key whose line is bad would get the common limits, which may be looser, so it is held. */
static void hold_key(const struct conf_entry *entry)
{
	const char *name = entry->spec.create.name;
	scoped_fd fd = try_open(name, O_WRONLY);
	struct leaky_info info;

	if (fd < 0)
		return;
	if (!leaky_info(fd, &info) && info.extras.key_by && made_by_us_or_root(&info) &&
	    !report_control(fd, "hold a key of", leaky_hold_key(fd, entry->key.name, entry->key.len,
								info.settings.max_stall_ns)))
		say("its key is held for %s; mend the line, then run %s %s --key %s'",
		    time_text(info.settings.max_stall_ns).s, "'leaky apply' and 'leaky resume",
		    name, key_text(&entry->key).s);
}

/*
 * At boot nobody is there to mend the file, so a bad line fails only itself. Keys are
 * planned last, against the buckets as they have turned out.
 */
static int carry_out_at_boot(struct file *file, struct conf_reader *reader)
{
	static int (*const steps[])(struct line *line) = {
		clear_way, plan, create, update, plan_key, update_key
	};
	int status = check_file(file, reader);

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		status |= each_line(file, steps[i]);
	for (size_t i = 0; i < file->count; i++) {
		const struct line *line = &file->lines[i];

		set_place(file->path, line->entry.line);
		if (line->action == FAILED && line->entry.key.len)
			hold_key(&line->entry);
	}
	clear_place();
	return status ? fail("the other lines have taken effect") : 0;
}

int verb_apply(struct options *opts)
{
	struct file file = { .path = opts->operands[0] ?: CONF_PATH };
	struct conf_reader reader;
	int err = open_conf(&reader, file.path), status;

	if (err)
		return fail("cannot read %s: %s", file.path, strerror(-err));
	file.closed = opts->given[OPT_CLOSED];
	if (opts->given[OPT_CHECK])
		status = check_file(&file, &reader) ?: each_line(&file, advise);
	else if (file.closed)
		status = carry_out_at_boot(&file, &reader);
	else
		status = carry_out(&file, &reader);
	free(file.lines);
	close_conf(&reader);
	return status;
}
