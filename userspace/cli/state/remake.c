// SPDX-License-Identifier: MIT
/* Making a saved bucket again, just as it was and for the same owner. */
#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "state.h"

/* The module takes a bucket's owner from its maker's effective uid and CAP_SYS_ADMIN. */
static int create_as_owner(const struct leaky_create *create, const struct entry *entry)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct ours[_LINUX_CAPABILITY_U32S_3], theirs[ARRAY_SIZE(ours)];
	uid_t uid = geteuid();
	int err;

	if (syscall(SYS_capget, &header, ours))
		return -errno;
	memcpy(theirs, ours, sizeof(ours));
	if (!entry->admin)
		theirs[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);

	err = seteuid(entry->uid) || syscall(SYS_capset, &header, theirs) ? -errno :
	      leaky_create(create);
	if (seteuid(uid) || syscall(SYS_capset, &header, ours))
		exit(fail("cannot become %s again: %m", user_text(uid).s));
	return err;
}

/* Fills in all the settings that @entry's definition has, with its calendars. */
static int define(const struct entry *entry, struct leaky_create *create)
{
	struct bucket_spec spec = entry->definition->spec;

	mask_all_settings(&spec);
	spec = fit_for_creation(&spec);
	*create = spec.create;
	return time_bucket(entry->name, &spec, &create->extras);
}

static int remake_node(int fd, const struct entry *entry)
{
	const struct definition *def = entry->definition;

	if (fchown(fd, def->uid, def->gid) ||
	    (def->acl ? fsetxattr(fd, ACL_NAME, def->acl, def->acl_len, 0) :
			fchmod(fd, def->mode & PERMISSION_BITS)))
		return fail("cannot give '%s' its permissions: %m", entry->name);
	return 0;
}

/* Tells the new bucket whose usage the old one was given, so that none is added twice. */
static int note_restored(int fd, const struct definition *def)
{
	struct leaky_usage none = { .flags = LEAKY_USAGE_BUCKET };
	int err = 0;

	for (int i = LEAKY_RESTORED_MAX - 1; i >= 0 && (!err || err == -EALREADY); i--) {
		none.instance = def->restored[i];
		err = none.instance ? leaky_restore(fd, &none) : 0;
	}
	return report_control(fd, "restore", err == -EALREADY ? 0 : err);
}

static int create_closed(const struct entry *entry, struct leaky_create *create)
{
	const struct definition *def = entry->definition;

	memcpy(create->name, entry->name, sizeof(create->name));
	create->flags = LEAKY_CREATE_CLOSED;
	/* The node is as good as right at once, in case this restore is cut short. */
	create->mode = def->acl ? DEFAULT_MODE : def->mode & 0666 ?: DEFAULT_MODE;
	if (!geteuid()) {
		create->flags |= LEAKY_CREATE_GID;
		create->gid = def->gid;
	}
	create->extras.max_keys = MAX(create->extras.max_keys, def->keys);
	if (def->account != entry->uid && !geteuid()) {
		create->flags |= LEAKY_CREATE_ACCOUNT;
		create->account = def->account;
	}
	remove_stray(entry->name);
	return create_as_owner(create, entry);
}

int remake_bucket(struct entry *entry)
{
	struct leaky_create create;
	scoped_fd fd = -1;
	int err;

	if (define(entry, &create))
		return EXIT_FAILURE;
	err = create_closed(entry, &create);
	if (err == -ENOENT) {
		say("warning: '%s' stays saved until its handler '%s' is loaded; %s", entry->name,
		    create.handler, "then run 'leaky restore'");
		return 0;
	}
	/* If somebody else has just made it, the usage goes to that one. */
	if (err == -EEXIST)
		return 0;
	if (err)
		return fail("cannot make '%s' again, so it stays saved until 'leaky rm': %s",
			    entry->name,
			    err == -EDQUOT ? "its owner has too many buckets or keys" :
					     explain_ioctl(err).s);

	entry->remade = true;
	fd = open_bucket(entry->name);
	if (fd < 0)
		return EXIT_FAILURE;
	return remake_node(fd, entry) | note_restored(fd, entry->definition);
}

int redefine_bucket(int fd, const struct entry *entry)
{
	struct leaky_create create;
	struct leaky_change change;

	if (define(entry, &create))
		return EXIT_FAILURE;
	change = (struct leaky_change){ create.settings, create.extras };
	return report_control(fd, "set up", leaky_change(fd, &change)) ?: remake_node(fd, entry) ?:
	       note_restored(fd, entry->definition);
}

static int remake_key(int fd, const char *name, const struct own_settings *own)
{
	struct leaky_key_info key = { .len = own->len };
	struct leaky_key_change change;

	memcpy(key.name, own->name, sizeof(key.name));
	if (!leaky_key_info(fd, &key) && key.own)
		return 0;
	if (time_key(name, own, &change))
		return EXIT_FAILURE;
	change.settings = own->rules.settings;
	return report_control(fd, "set up a key of", leaky_change_key(fd, &change));
}

int remake_keys(int fd, const struct leaky_info *info, const struct entry *entry)
{
	struct own_settings own;
	struct reader reader;

	if (!info->extras.key_by || info->flags & LEAKY_INFO_DRIVER)
		return 0;
	for (start_reading(&reader, &entry->own); has_more(&reader, &entry->own);) {
		if (!read_own_settings(&reader, &own))
			return fail("cannot read the saved keys of '%s'", info->name);
		/* Without its settings the key has those of every other, which may be looser. */
		if (remake_key(fd, info->name, &own) &&
		    !leaky_hold_key(fd, own.name, own.len, info->settings.max_stall_ns))
			say("that key is held for %s; see 'leaky keys %s'",
			    time_text(info->settings.max_stall_ns).s, info->name);
	}
	return 0;
}

int finish_remaking(int fd, const struct entry *entry)
{
	const struct leaky_change change = {
		.extras.mask = LEAKY_EXTRA_MAX_KEYS,
		.extras.max_keys = entry->definition->spec.create.extras.max_keys,
	};

	return report_control(fd, "set up", leaky_change(fd, &change));
}
