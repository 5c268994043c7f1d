// SPDX-License-Identifier: GPL-2.0
/* The ioctls that make, change and remove a bucket. */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/user_namespace.h>

#include "ioctl.h"

/* The two clocks tick together, so this changes only when the wall clock is set. */
static u64 wall_clock_offset(void)
{
	return ktime_mono_to_any(0, TK_OFFS_REAL) - ktime_mono_to_any(0, TK_OFFS_BOOT);
}

/* Sets *@set to a copy of the caller's calendars if they are @present. Put it even on failure. */
static int copy_calendars(struct leaky_calendar_set **set, const struct leaky_calendars *from,
			  bool present)
{
	u32 i;

	if (!present)
		return memchr_inv(from, 0, sizeof(*from)) ? -EINVAL : 0;
	if (from->reserved || from->count > LEAKY_LIMITS_MAX)
		return -EINVAL;

	*set = leaky_calendars_alloc(from->count, wall_clock_offset());
	if (!*set)
		return -ENOMEM;
	if (copy_from_user((*set)->list, leaky_user_ptr(from->list),
			   flex_array_size(*set, list, from->count)))
		return -EFAULT;

	for (i = 0; i < from->count; i++)
		if (!leaky_calendar_valid(&(*set)->list[i]))
			return -EINVAL;
	return 0;
}

/* Moves the calendars out of @extras and into zeroed @sets. Put those even on failure. */
static int take_calendars(struct leaky_calendar_sets *sets, struct leaky_extras *extras)
{
	int err = copy_calendars(&sets->bucket, &extras->calendars,
				 extras->mask & LEAKY_EXTRA_CALENDARS) ?:
		  copy_calendars(&sets->keys, &extras->key_calendars,
				 extras->mask & LEAKY_EXTRA_KEY_CALENDARS);

	extras->mask &= ~(LEAKY_EXTRA_CALENDARS | LEAKY_EXTRA_KEY_CALENDARS);
	extras->calendars = (struct leaky_calendars){};
	extras->key_calendars = (struct leaky_calendars){};
	return err;
}

static void put_calendars(struct leaky_calendar_sets sets)
{
	leaky_calendars_put(sets.bucket);
	leaky_calendars_put(sets.keys);
}

/* This is CONFIGURE too, whose struct is the start of this one. */
int leaky_ioctl_change(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_calendar_sets calendars = {};
	struct leaky_change change;
	int err = leaky_arg_get(arg, &change) ?: take_calendars(&calendars, &change.extras) ?:
		  leaky_bucket_change(client->bucket, &change, calendars);

	put_calendars(calendars);
	return err;
}

int leaky_ioctl_change_key(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_calendar_set *calendars = NULL;
	struct leaky_key_change change;
	struct leaky_key_copy key;
	int err = leaky_arg_get(arg, &change) ?: leaky_key_from_user(&key, &change.key);

	if (err)
		return err;
	if (change.reserved)
		return -EINVAL;

	err = copy_calendars(&calendars, &change.calendars, change.flags & LEAKY_KEY_CALENDARS) ?:
	      leaky_bucket_change_key(client->bucket, key.name, &change.settings,
				      change.flags & ~LEAKY_KEY_CALENDARS, calendars);
	leaky_calendars_put(calendars);
	return err;
}

int leaky_ioctl_remove(struct leaky_client *client, struct leaky_arg arg)
{
	if (!leaky_made_by_userspace(client->bucket))
		return -EPERM;
	return leaky_names_destroy(client->bucket);
}

static bool zero_padded(const char name[LEAKY_NAME_SIZE])
{
	size_t len = strnlen(name, LEAKY_NAME_SIZE);

	return len < LEAKY_NAME_SIZE && !memchr_inv(name + len, 0, LEAKY_NAME_SIZE - len);
}

static int choose_group(const struct leaky_create *create, kgid_t *gid)
{
	if (!(create->flags & LEAKY_CREATE_GID)) {
		*gid = current_egid();
		return create->gid ? -EINVAL : 0;
	}

	*gid = make_kgid(current_user_ns(), create->gid);
	if (!gid_valid(*gid))
		return -EINVAL;
	return in_egroup_p(*gid) || ns_capable(current_user_ns(), CAP_CHOWN) ? 0 : -EPERM;
}

/* All the uids in a user's namespaces count against that user, unless the user is root. */
static kuid_t current_account(void)
{
	const struct user_namespace *ns;
	kuid_t account = current_euid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			account = ns->owner;
	return account;
}

/* Whoever may become any user could make the bucket as that user anyway. */
static int choose_account(const struct leaky_create *create, kuid_t *account)
{
	if (!(create->flags & LEAKY_CREATE_ACCOUNT)) {
		*account = current_account();
		return create->account ? -EINVAL : 0;
	}

	*account = make_kuid(current_user_ns(), create->account);
	if (!uid_valid(*account))
		return -EINVAL;
	return capable(CAP_SETUID) ? 0 : -EPERM;
}

static int create_from(struct leaky_create *create)
{
	struct leaky_plan plan = {
		.config = { .name = create->name, .settings = create->settings,
			    .mode = create->mode },
		.origin = { LEAKY_BY_USER, current_euid() },
		.closed = create->flags & LEAKY_CREATE_CLOSED,
	};
	int err;

	if (create->flags & ~(LEAKY_CREATE_GID | LEAKY_CREATE_CLOSED | LEAKY_CREATE_ACCOUNT) ||
	    plan.config.mode != create->mode)
		return -EINVAL;
	if (!zero_padded(create->name) || !zero_padded(create->handler))
		return -EINVAL;

	/* A caller may well lack the capability, so that is not audited. */
	if (ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN))
		plan.origin.maker = LEAKY_BY_ADMIN;
	plan.config.extras = create->extras;
	err = choose_group(create, &plan.config.gid) ?:
	      choose_account(create, &plan.origin.account) ?:
	      take_calendars(&plan.calendars, &plan.config.extras) ?:
	      leaky_create_with_handler(create->handler, &plan);
	put_calendars(plan.calendars);
	return err;
}

int leaky_ioctl_create(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_create *create;
	int err;

	if (client->bucket->origin.maker != LEAKY_BY_MODULE)
		return -ENOTTY;

	create = kmalloc(sizeof(*create), GFP_KERNEL_ACCOUNT);
	if (!create)
		return -ENOMEM;

	err = leaky_arg_get(arg, create) ?: create_from(create);
	kfree(create);
	return err;
}
