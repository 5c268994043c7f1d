// SPDX-License-Identifier: MIT
/* Noting how a bucket is set up, and making it again just so, for the same owner. */
#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "blueprint.h"
#include "state_file.h"

#define ACL_NAME "system.posix_acl_access"

/* It works out each calendar now, so that a bad one is found while nothing has changed. */
static int take_keys(int fd, struct blueprint *blueprint)
{
	struct leaky_key_info key = { .flags = LEAKY_KEY_FIRST };
	struct leaky_key_change change;
	size_t room = 0;
	int err;

	while (!(err = leaky_key_info(fd, &key))) {
		if (!key.own)
			continue;
		if (time_key(blueprint->info.name, &key, &change))
			return EXIT_FAILURE;
		if (blueprint->key_count == room) {
			room = 2 * room + 16;
			blueprint->keys = allocated(reallocarray(blueprint->keys, room,
								 sizeof(key)));
		}
		blueprint->keys[blueprint->key_count++] = key;
	}
	return err == -ENOENT ? 0 : report_control(fd, "list the keys of", err);
}

int take_blueprint(int fd, const struct leaky_info *info, struct blueprint *blueprint)
{
	ssize_t acl_len = fgetxattr(fd, ACL_NAME, NULL, 0);
	struct leaky_change change;

	blueprint->info = *info;
	if (acl_len > 0) {
		blueprint->acl = allocated(malloc(acl_len));
		blueprint->acl_len = acl_len;
	}
	if (fstat(fd, &blueprint->node) ||
	    (blueprint->acl && fgetxattr(fd, ACL_NAME, blueprint->acl, acl_len) != acl_len))
		return fail("cannot read the permissions of '%s': %m", info->name);
	return time_bucket(info, &change) ?: (info->extras.key_by ? take_keys(fd, blueprint) : 0);
}

void free_blueprint(struct blueprint *blueprint)
{
	free(blueprint->acl);
	free(blueprint->keys);
}

/* The module takes a bucket's owner from its maker's effective uid and CAP_SYS_ADMIN. */
static int create_as_owner(const struct leaky_create *create, const struct leaky_info *info)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct ours[_LINUX_CAPABILITY_U32S_3], theirs[ARRAY_SIZE(ours)];
	int err;

	if (syscall(SYS_capget, &header, ours))
		return -errno;
	memcpy(theirs, ours, sizeof(ours));
	if (!(info->flags & LEAKY_INFO_ADMIN))
		theirs[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);

	err = seteuid(info->uid) || syscall(SYS_capset, &header, theirs) ? -errno :
	      leaky_create(create);
	if (seteuid(0) || syscall(SYS_capset, &header, ours))
		exit(fail("cannot become root again: %m"));
	return err;
}

static int remake_key(int fd, const char *name, const struct leaky_key_info *key)
{
	struct rules all = rules_of_key(key), own = { .level = OF_KEYS };
	struct leaky_key_change change;
	struct text why;

	if (!keep_rules(&own, &all, key->own, &why))
		return fail("'%s': %s", name, why.s);
	if (time_key(name, key, &change))
		return EXIT_FAILURE;
	change.settings = own.settings;
	return report_control(fd, "set up a key of", leaky_change_key(fd, &change));
}

/* The default bucket is made by the module, so it is closed and gets its settings only here. */
static int remake_settings(int fd, const struct blueprint *blueprint)
{
	struct leaky_change change;
	int status = time_bucket(&blueprint->info, &change);

	change.settings = blueprint->info.settings;
	status = status ?: report_control(fd, "set up",
					  leaky_set_closed(fd, true) ?: leaky_change(fd, &change));
	for (size_t i = 0; i < blueprint->key_count && !status; i++)
		status = remake_key(fd, blueprint->info.name, &blueprint->keys[i]);
	return status;
}

/* The new bucket lists them too, so that an old copy of the file is not counted twice. */
static int note_restored(int fd, const struct leaky_info *info)
{
	struct leaky_usage none = { .flags = LEAKY_USAGE_BUCKET };
	int err = 0;

	for (int i = LEAKY_RESTORED_MAX - 1; i >= 0 && !err; i--) {
		none.instance = info->restored[i];
		err = none.instance ? leaky_restore(fd, &none) : 0;
	}
	return report_control(fd, "restore", err);
}

int start_remaking(const struct blueprint *blueprint)
{
	const struct leaky_info *info = &blueprint->info;
	struct leaky_create create = {
		.flags = LEAKY_CREATE_CLOSED,
		.mode = DEFAULT_MODE,
		.settings = info->settings,
		.extras = info->extras,
	};
	int fd, err;

	memcpy(create.name, info->name, sizeof(create.name));
	memcpy(create.handler, info->handler, sizeof(create.handler));
	/* A max_keys that was lowered evicted no key. */
	create.extras.max_keys = MAX(info->extras.max_keys, info->keys);
	err = strcmp(info->name, LEAKY_DEFAULT_NAME) != 0 ? create_as_owner(&create, info) : 0;
	if (err) {
		say("cannot make '%s' again: %s; its usage is saved, for 'sudo leaky restore'",
		    info->name, err == -EEXIST ? "somebody else just did" : strerror(-err));
		return -1;
	}

	fd = open_bucket(info->name);
	if (fd < 0 || !(remake_settings(fd, blueprint) || note_restored(fd, info)))
		return fd;
	close(fd);
	return -1;
}

int finish_remaking(int fd, const struct blueprint *blueprint, bool restored)
{
	const struct leaky_info *info = &blueprint->info;
	const struct leaky_change extras = { .extras = info->extras };
	const struct stat *node = &blueprint->node;

	if (fchown(fd, node->st_uid, node->st_gid) ||
	    (blueprint->acl ? fsetxattr(fd, ACL_NAME, blueprint->acl, blueprint->acl_len, 0) :
			      fchmod(fd, node->st_mode & PERMISSION_BITS)))
		return fail("cannot give '%s' its permissions: %m", info->name);
	if (report_control(fd, "set up", leaky_change(fd, &extras)))
		return EXIT_FAILURE;
	if (!restored)
		return fail_still_closed(info->name);
	return is_closed(info) ? 0 : report_control(fd, "open", leaky_set_closed(fd, false));
}
