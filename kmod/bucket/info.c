// SPDX-License-Identifier: GPL-2.0
/* Snapshots of a bucket and of its keys. */
#include <linux/export.h>
#include <linux/pid_namespace.h>
#include <linux/user_namespace.h>

#include "dispatch.h"

/* Gives the pid and the uid as the two namespaces see them. */
int leaky_bucket_info(struct leaky_bucket *bucket, struct leaky_info *info,
		      struct pid_namespace *pid_ns, struct user_namespace *user_ns)
{
	const struct leaky_line *line = &bucket->line;
	struct leaky_locked locked;
	bool live;

	memset(info, 0, sizeof(*info));
	memcpy(info->name, bucket->name, sizeof(info->name));
	memcpy(info->handler, bucket->handler_name, sizeof(info->handler));
	info->id = bucket->id;
	info->uid = from_kuid_munged(user_ns, bucket->origin.uid);
	info->account = from_kuid_munged(user_ns, bucket->origin.account);
	if (bucket->origin.maker != LEAKY_BY_USER)
		info->flags |= LEAKY_INFO_ADMIN;
	if (bucket->origin.maker == LEAKY_BY_DRIVER)
		info->flags |= LEAKY_INFO_DRIVER;

	live = leaky_lock_and_check(bucket, &locked);
	if (live)
		leaky_line_info(&bucket->line, info, locked.now);
	if (bucket->holder_until > locked.now && bucket->holder_until == line->limiter.held_until)
		info->hold_pid = pid_nr_ns(bucket->holder, pid_ns);
	leaky_advance_and_unlock(bucket, &locked);
	return live ? 0 : -ENODEV;
}

/**
 * leaky_get_info() - take a snapshot of a bucket
 * @bucket: the bucket
 * @info: filled in; too large for the stack
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0 or -ENODEV.
 */
int leaky_get_info(struct leaky_bucket *bucket, struct leaky_info *info)
{
	return leaky_bucket_info(bucket, info, &init_pid_ns, &init_user_ns);
}
EXPORT_SYMBOL_GPL(leaky_get_info);

/**
 * leaky_get_key_info() - take a snapshot of a key, or of the next one
 * @bucket: the bucket, which has keys
 * @info: names the key as for LEAKY_IOC_KEY_INFO, and is filled in
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0, -ENOENT if there is no such key, -EINVAL or -ENODEV.
 */
int leaky_get_key_info(struct leaky_bucket *bucket, struct leaky_key_info *info)
{
	struct leaky_locked locked;
	int err = -ENODEV;

	if (leaky_lock_and_check(bucket, &locked))
		err = leaky_line_key_info(&bucket->line, info, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return err;
}
EXPORT_SYMBOL_GPL(leaky_get_key_info);
