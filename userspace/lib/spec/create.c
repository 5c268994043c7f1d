// SPDX-License-Identifier: MIT
/* Making a bucket, or making sure that the one that exists is the one asked for. */
#include <errno.h>
#include <unistd.h>

#include "bucket.h"

bool made_by_us_or_root(const struct leaky_info *info)
{
	return info->flags & LEAKY_INFO_ADMIN || !info->uid || info->uid == geteuid();
}

bool add_calendars(const struct bucket_spec *spec, const struct leaky_info *now,
		   struct calendar_room rooms[LEVELS], struct leaky_extras *extras,
		   struct text *why)
{
	for (enum level level = 0; level < LEVELS; level++) {
		struct rules wanted = rules_of_spec(spec, level), has = rules_of_bucket(now, level);
		bool of_keys = level == OF_KEYS;

		if (!(wanted.settings.mask & LEAKY_SET_QUOTAS) || same_calendars(&wanted, &has))
			continue;
		extras->mask |= of_keys ? LEAKY_EXTRA_KEY_CALENDARS : LEAKY_EXTRA_CALENDARS;
		if (!work_out_calendars(&wanted, &rooms[level],
					of_keys ? &extras->key_calendars : &extras->calendars, why))
			return false;
	}
	return true;
}

static struct text explain_refusal(const struct leaky_create *wanted, int err)
{
	if (err == -EEXIST)
		return textf("'%s' exists", wanted->name);
	if (err == -ENOENT)
		return textf("no handler '%s'; load the module that provides it", wanted->handler);
	if (err == -EDQUOT && wanted->extras.key_by)
		return textf("you have too many buckets, or room for too many keys; %s, %s",
			     "remove one, lower --max-keys",
			     "or raise the module's max_buckets or max_keys");
	if (err == -EDQUOT)
		return textf("you have too many buckets; remove one, or raise max_buckets");
	if (err == -EPERM && wanted->flags & LEAKY_CREATE_GID && !in_group(wanted->gid))
		return textf("you are not in group %s; choose one that 'id' lists, or use sudo",
			     group_text(wanted->gid).s);
	if (err == -EPERM && wanted->handler[0])
		return textf("handler '%s' is not public; use sudo", wanted->handler);
	/* That module shares nothing but a rate or a quota. */
	if (err == -EINVAL && wanted->extras.shared[0] && module_is_older())
		err = -E2BIG;
	return textf("cannot create '%s': %s", wanted->name, explain_ioctl(err).s);
}

/* The fault lies either with /dev/leaky or with what was asked of it. */
static int explain_create(const struct leaky_create *wanted, int err, struct text *why)
{
	int control = try_open(LEAKY_DEFAULT_NAME, O_WRONLY);

	if (control < 0) {
		*why = explain_open(LEAKY_DEFAULT_NAME, control);
		return control;
	}
	close(control);
	*why = explain_refusal(wanted, err);
	return err;
}

static void add_minor_warning(struct text *message, const char *name)
{
	struct bucket bucket;

	if (!look_at(name, &bucket) && bucket.info.flags & LEAKY_INFO_OTHER_MINOR)
		append(message, "%sanother name has taken the device number of '%s', so %s; %s",
		       message->s[0] ? "; " : "", name,
		       "a container's copy of this node will not outlast a reload",
		       "choose another name");
}

int make_bucket(const struct bucket_spec *spec, struct text *message)
{
	const struct leaky_create *wanted = &spec->create;
	struct bucket_spec fitted = fit_for_creation(spec);
	struct calendar_room rooms[LEVELS] = {};
	struct leaky_create create = fitted.create;
	int err;

	if (!add_calendars(&fitted, &(struct leaky_info){}, rooms, &create.extras, message))
		return -EINVAL;
	create.mode = wanted->mode ?: DEFAULT_MODE;
	err = leaky_create(&create);
	if (err)
		return explain_create(wanted, err, message);
	*message = burst_warning(&wanted->settings, &wanted->extras);
	add_minor_warning(message, wanted->name);
	return BUCKET_MADE;
}

static bool check_existing(const struct bucket *bucket, const struct bucket_spec *spec,
			   struct text *why)
{
	const struct leaky_create *wanted = &spec->create;
	struct bucket_spec old = as_of_1_1(spec);
	struct text list;

	if (!made_by_us_or_root(&bucket->info))
		return refuse(why, "'%s' belongs to %s, who can change it; %s", wanted->name,
			      user_text(bucket->info.uid).s,
			      "choose another name, or accept it with --if-missing");
	list = differences(bucket, spec);
	return !list.s[0] || !differences(bucket, &old).s[0] ||
	       refuse(why, "'%s' exists with other settings (%s): %s", wanted->name,
		      "change it with 'leaky set', or accept it with --if-missing", list.s);
}

/*
 * While another process is making the bucket, its node belongs to root for a moment,
 * and gives EACCES. An attempt to create the bucket waits until that is over.
 */
static bool worth_creating(int err)
{
	return err == -ENOENT || err == -ENODEV ||
	       (err == -EACCES && !eaccess(LEAKY_DEFAULT_PATH, W_OK));
}

/* It looks before it creates, because using a bucket needs no access to /dev/leaky. */
int ensure_bucket(struct bucket_spec *spec, struct text *message)
{
	const struct leaky_create *wanted = &spec->create;
	struct bucket bucket;
	int err;

	if (!resolve_group(spec, message))
		return -EINVAL;
	err = look_at(wanted->name, &bucket);
	if (worth_creating(err)) {
		err = make_bucket(spec, message);
		if (err != -EEXIST)
			return err;
		err = look_at(wanted->name, &bucket);
	}
	if (err) {
		*message = err == -ENOENT ? explain_no_node(wanted->name) :
					    explain_open(wanted->name, err);
		return err;
	}
	message->s[0] = '\0';
	if (spec->if_missing || check_existing(&bucket, spec, message))
		return 0;
	return -EEXIST;
}
