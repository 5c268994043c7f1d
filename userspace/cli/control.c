// SPDX-License-Identifier: MIT
/* Changing a bucket that exists: set, rm, hold, resume and reset. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

static int explain_control(int fd, const char *action, int err)
{
	struct leaky_info info;

	if (!err)
		return 0;
	if (leaky_info(fd, &info))
		return fail("the bucket was removed meanwhile");
	if (err != -EPERM)
		return fail("cannot %s '%s': %s", action, info.name, strerror(-err));
	if (info.flags & LEAKY_INFO_ADMIN)
		return fail("only an administrator may %s '%s'; use sudo", action, info.name);
	return fail("only its creator, %s, or an administrator may %s '%s'; use sudo",
		    user_text(info.uid).s, action, info.name);
}

static int open_and_look(const char *name, struct bucket *bucket)
{
	int fd = open_bucket(name);

	if (fd < 0 || !snapshot(fd, bucket))
		return fd;
	explain_open(name, bucket->err);
	close(fd);
	return -1;
}

int check_configurable(const struct leaky_info *info)
{
	if (info->flags & LEAKY_INFO_DRIVER)
		return fail("'%s' belongs to a driver, which alone may change or remove it",
			    info->name);
	return 0;
}

int configure(int fd, const struct leaky_settings *settings)
{
	return explain_control(fd, "change", leaky_configure(fd, settings));
}

static int change_node(int fd, const struct leaky_create *wanted)
{
	if (wanted->flags & LEAKY_CREATE_GID && fchown(fd, -1, wanted->gid))
		return fail("cannot give '%s' to group %s; its owner may pick one that 'id' lists",
			    wanted->name, group_text(wanted->gid).s);
	if (wanted->mode && fchmod(fd, wanted->mode))
		return fail("cannot change the mode of '%s': %m; ask its owner, or use sudo",
			    wanted->name);
	return 0;
}

/* The node goes first, as the likelier to be refused. */
int change_bucket(int fd, const struct leaky_create *wanted)
{
	int status = change_node(fd, wanted);

	if (status || !wanted->settings.mask)
		return status;
	return configure(fd, &wanted->settings);
}

/* Adds to @change the limits that it leaves alone, so that the result can be checked. */
static const char *merge(struct leaky_settings *change, const struct leaky_settings *old,
			 uint32_t kinds, uint64_t burst)
{
	unsigned int count = count_limits(change);

	for (unsigned int i = 0; i < count_limits(old); i++) {
		if (!(kinds & kind_mask(old->limits[i].kind)))
			continue;
		if (count == LEAKY_LIMITS_MAX)
			return "that makes over four limits; drop a kind, as with --quota none";
		change->limits[count++] = old->limits[i];
	}
	change->mask |= kinds;
	return burst ? apply_burst(change, burst) : NULL;
}

/* Completes the change where it leans on the present settings, and checks the result. */
static const char *plan_change(struct options *opts, const struct leaky_info *info)
{
	struct leaky_settings *change = &opts->bucket.settings, result;
	const char *why = NULL;

	if (opts->burst)
		why = merge(change, &info->settings, LEAKY_SET_RATES, opts->burst);
	result = *change;
	why = why ?: merge(&result, &info->settings, ~change->mask, 0);
	if (!why && !count_limits(&result))
		return "that leaves no limit; give another, or use 'leaky rm'";
	if (!why && change->max_active && !(info->flags & LEAKY_INFO_GATE))
		return "--max-active counts leases, which a bucket with a handler does not give";
	return why;
}

int verb_set(struct options *opts)
{
	struct bucket bucket;
	const char *why;
	int fd;

	if (!opts->given)
		return misuse("nothing to set; see 'leaky set --help'");
	if (resolve_group(opts))
		return EXIT_FAILURE;
	fd = open_and_look(opts->bucket.name, &bucket);
	if (fd < 0 || (opts->given & OPTS(RATE, MAX_STALL) && check_configurable(&bucket.info)))
		return EXIT_FAILURE;
	why = plan_change(opts, &bucket.info);
	if (why)
		return fail("%s: %s", bucket.name, why);
	if (change_bucket(fd, &opts->bucket))
		return EXIT_FAILURE;
	if (!snapshot(fd, &bucket))
		warn_if_undone(&bucket);
	return 0;
}

int verb_rm(struct options *opts)
{
	struct bucket bucket;
	int fd;

	if (!strcmp(opts->bucket.name, LEAKY_DEFAULT_NAME))
		return fail("'default' is the module's own bucket, and goes only with the module");
	fd = open_and_look(opts->bucket.name, &bucket);
	if (fd < 0 || check_configurable(&bucket.info))
		return EXIT_FAILURE;
	return explain_control(fd, "remove", leaky_remove(fd));
}

int verb_hold(struct options *opts)
{
	struct bucket bucket;
	struct timespec now;
	const char *why;
	uint64_t ns;
	int fd, err;

	clock_gettime(CLOCK_REALTIME, &now);
	why = parse_delay(opts->operands[1], &now, &ns);
	if (why)
		return misuse("hold '%s': %s", opts->operands[1], why);
	fd = open_and_look(opts->bucket.name, &bucket);
	if (fd < 0)
		return EXIT_FAILURE;
	err = leaky_hold(fd, ns);
	if (err == -ERANGE)
		return fail("'%s' is not held: %s is past its max-stall of %s; %s", bucket.name,
			    rough_time(ns).s, time_text(bucket.info.settings.max_stall_ns).s,
			    "hold for less, or raise --max-stall");
	return explain_control(fd, "hold", err);
}

int verb_resume(struct options *opts)
{
	int fd = open_bucket(opts->bucket.name);

	return fd < 0 ? EXIT_FAILURE : explain_control(fd, "resume", leaky_resume(fd));
}

int verb_reset(struct options *opts)
{
	int fd = open_bucket(opts->bucket.name);

	return fd < 0 ? EXIT_FAILURE : explain_control(fd, "reset", leaky_reset(fd));
}
