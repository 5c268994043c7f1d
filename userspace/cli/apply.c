// SPDX-License-Identifier: MIT
/* Making the buckets agree with a configuration file. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "conf.h"

#define CONF_PATH	"/etc/leaky.conf"
#define CONF_SIZE_MAX	(1 << 20)

enum action { KEEP, CREATE, CREATED, UPDATE };

/* Silent; returns a negative errno. The entries last until the next call. */
static int load(const char *path, struct conf *conf)
{
	static char text[CONF_SIZE_MAX + 1];
	FILE *file = strcmp(path, "-") ? fopen(path, "re") : stdin;
	size_t len;
	int err;

	*conf = (struct conf){};
	if (!file)
		return -errno;
	len = fread(text, 1, sizeof(text), file);
	err = ferror(file) ? -errno : 0;
	fclose(file);
	if (err || len > CONF_SIZE_MAX)
		return err ?: -EFBIG;
	text[len] = '\0';
	return parse_conf(text, len, conf) ? 0 : -ENOMEM;
}

/* A line states the whole bucket, so what it leaves out goes back to the default. */
static struct leaky_create whole_bucket(const struct options *opts, gid_t default_gid)
{
	struct leaky_create wanted = opts->bucket;

	wanted.settings = with_defaults(wanted.settings);
	wanted.mode = wanted.mode ?: DEFAULT_MODE;
	wanted.gid = opts->group ? wanted.gid : default_gid;
	wanted.flags |= LEAKY_CREATE_GID;
	return wanted;
}

void warn_if_undone(const struct bucket *bucket)
{
	const struct conf_entry *entry;
	struct conf conf;

	entry = load(CONF_PATH, &conf) ? NULL : find_entry(&conf, bucket->name);
	if (entry && !(entry->opts.given & OPT(IF_MISSING))) {
		struct options opts = entry->opts;
		struct leaky_create wanted;

		set_place(CONF_PATH, entry->line);
		resolve_group(&opts);
		wanted = whole_bucket(&opts, 0);
		if (differences(bucket, &wanted, false))
			say("warning: this line undoes the change at the next %s",
			    "boot or 'leaky apply'; edit it too");
		set_place(NULL, 0);
	}
	free(conf.entries);
}

static int check_text(struct conf_entry *entry, enum action *action __always_unused)
{
	return entry->valid ? resolve_group(&entry->opts) : fail("%s", entry->opts.error.s);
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
	if (wanted->gid != bucket->gid && geteuid() && !in_group(wanted->gid))
		return fail("you are not in group %s; use sudo", group_text(wanted->gid).s);
	return 0;
}

/* Configuring nothing shows whether we have the authority. */
static int check_authority(const char *name)
{
	int fd = open_bucket(name), status;

	if (fd < 0)
		return EXIT_FAILURE;
	status = configure(fd, &(struct leaky_settings){});
	close(fd);
	return status;
}

static int plan(struct conf_entry *entry, enum action *action)
{
	struct leaky_create wanted = whole_bucket(&entry->opts, getegid());
	struct bucket bucket;
	int err = look_at(wanted.name, &bucket);

	if (err == -ENOENT || err == -ENODEV) {
		*action = CREATE;
		return 0;
	}
	if (err)
		return explain_open(wanted.name, err);
	if (entry->opts.given & OPT(IF_MISSING))
		return 0;
	if (check_update(&bucket, &wanted))
		return EXIT_FAILURE;
	if (!differences(&bucket, &wanted, false))
		return 0;
	*action = UPDATE;
	return check_authority(wanted.name);
}

static int create(struct conf_entry *entry, enum action *action)
{
	int status = *action == CREATE ? make_bucket(&entry->opts.bucket) : 0;

	if (status == -EEXIST)
		return explain_no_node(entry->opts.bucket.name);
	if (*action == CREATE && !status)
		*action = CREATED;
	return status;
}

static int undo_create(struct conf_entry *entry, enum action *action)
{
	int fd, err;

	if (*action != CREATED)
		return 0;
	fd = try_open(entry->opts.bucket.name, O_WRONLY);
	err = fd < 0 ? fd : leaky_remove(fd);
	if (fd >= 0)
		close(fd);
	return err ? fail("cannot take back '%s': %s", entry->opts.bucket.name, strerror(-err)) : 0;
}

static int update(struct conf_entry *entry, enum action *action)
{
	struct leaky_create wanted = whole_bucket(&entry->opts, getegid());
	int fd, status;

	if (*action != UPDATE)
		return 0;
	fd = open_bucket(wanted.name);
	if (fd < 0)
		return EXIT_FAILURE;
	status = change_bucket(fd, &wanted);
	close(fd);
	return status;
}

struct job {
	const char *path;
	struct conf conf;
	enum action *actions;	/* one for each entry */
};

/* Goes on after a failure, so that one run shows every bad line. */
static int each_line(struct job *job, int (*step)(struct conf_entry *, enum action *))
{
	int status = 0;

	for (size_t i = 0; i < job->conf.count; i++) {
		set_place(job->path, job->conf.entries[i].line);
		status |= step(&job->conf.entries[i], &job->actions[i]);
	}
	set_place(NULL, 0);
	return status;
}

/* Only the module knows whether a creation can succeed, so those go first, to be undone. */
static int carry_out(struct job *job)
{
	if (each_line(job, check_text) || each_line(job, plan))
		return fail("nothing was changed");
	if (each_line(job, create))
		return each_line(job, undo_create) ?: fail("nothing was changed");
	return each_line(job, update);
}

int verb_apply(struct options *opts)
{
	struct job job = { .path = opts->operands[0] ?: CONF_PATH };
	int status = load(job.path, &job.conf);

	job.actions = allocated(calloc(job.conf.count + 1, sizeof(*job.actions)));
	if (status)
		status = fail("cannot read %s: %s", job.path, strerror(-status));
	else if (opts->given & OPT(CHECK))
		status = each_line(&job, check_text);
	else
		status = carry_out(&job);
	free(job.actions);
	free(job.conf.entries);
	return status;
}
