// SPDX-License-Identifier: MIT
/* Making a bucket, or making sure that the one there is the one asked for. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

static int explain_create(const struct leaky_create *wanted, int err)
{
	bool foreign_group = wanted->flags & LEAKY_CREATE_GID && !in_group(wanted->gid);
	int control = try_open(LEAKY_DEFAULT_NAME, O_WRONLY);

	if (control < 0)
		return explain_open(LEAKY_DEFAULT_NAME, control);
	close(control);
	if (err == -ENOENT)
		return fail("no handler '%s'; load the module that provides it", wanted->handler);
	if (err == -EDQUOT)
		return fail("you have too many buckets; remove one, or raise max_buckets");
	if (err == -EPERM && foreign_group)
		return fail("you are not in group %s; choose one that 'id' lists, or use sudo",
			    group_text(wanted->gid).s);
	if (err == -EPERM && wanted->handler[0])
		return fail("handler '%s' is not public; use sudo", wanted->handler);
	return fail("cannot create '%s': %s", wanted->name, strerror(-err));
}

int make_bucket(const struct leaky_create *wanted)
{
	struct leaky_create create = *wanted;
	int err;

	create.mode = wanted->mode ?: DEFAULT_MODE;
	err = leaky_create(&create);
	return !err || err == -EEXIST ? err : explain_create(wanted, err);
}

static int check_existing(const struct bucket *bucket, const struct leaky_create *wanted)
{
	if (!made_by_us_or_root(&bucket->info))
		return fail("'%s' belongs to %s, who can change it; %s", wanted->name,
			    user_text(bucket->info.uid).s,
			    "choose another name, or accept it with --if-missing");
	if (!differences(bucket, wanted, false))
		return 0;
	say("'%s' exists with other settings; %s", wanted->name,
	    "change it with 'leaky set', or accept it with --if-missing");
	differences(bucket, wanted, true);
	return EXIT_FAILURE;
}

/* A node that is being made is root's for a moment. Creating it too waits that out. */
static bool worth_creating(int err)
{
	return err == -ENOENT || err == -ENODEV ||
	       (err == -EACCES && !eaccess(LEAKY_DEFAULT_PATH, W_OK));
}

/* It looks before it creates, as using a bucket needs no access to /dev/leaky. */
static int ensure_bucket(struct options *opts)
{
	const struct leaky_create *wanted = &opts->bucket;
	struct bucket bucket;
	int err;

	if (resolve_group(opts))
		return EXIT_FAILURE;
	err = look_at(wanted->name, &bucket);
	if (worth_creating(err)) {
		err = make_bucket(wanted);
		if (err != -EEXIST)
			return err;
		err = look_at(wanted->name, &bucket);
		if (err == -ENOENT)
			return explain_no_node(wanted->name);
	}
	if (err)
		return explain_open(wanted->name, err);
	return opts->given & OPT(IF_MISSING) ? 0 : check_existing(&bucket, wanted);
}

int create_as_asked(struct options *opts)
{
	const char *why = check_new_bucket(opts);

	return why ? misuse("%s", why) : ensure_bucket(opts);
}

int verb_create(struct options *opts)
{
	int status = create_as_asked(opts);

	if (!status)
		point_out_strays();
	return status;
}
