// SPDX-License-Identifier: GPL-2.0
/* The ioctls that take a snapshot of a bucket or a key. */
#include <linux/cred.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>

#include "ioctl.h"
#include "node.h"

int leaky_ioctl_info(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_info *info = kmalloc(sizeof(*info), GFP_KERNEL_ACCOUNT);
	int err;

	if (!info)
		return -ENOMEM;

	err = leaky_bucket_info(client->bucket, info, task_active_pid_ns(current),
				current_user_ns());
	info->now_ns = leaky_moment_to_user(info->now_ns);
	if (leaky_minor_displaced(client->bucket, client->minor))
		info->flags |= LEAKY_INFO_OTHER_MINOR;
	/* If the extras are cut short, passing them back must not clear the missing fields. */
	if (arg.size < offsetofend(struct leaky_info, extras.follow))
		info->extras.mask &= ~LEAKY_EXTRA_FOLLOW;
	if (arg.size < offsetofend(struct leaky_info, extras.shared_max_active))
		info->extras.mask &= ~LEAKY_EXTRA_SHARED_MAX_ACTIVE;
	err = err ?: leaky_arg_put(arg, info, sizeof(*info));
	kfree(info);
	return err;
}

int leaky_ioctl_key_info(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_key_info *info = kmalloc(sizeof(*info), GFP_KERNEL_ACCOUNT);
	int err;

	if (!info)
		return -ENOMEM;

	err = leaky_arg_get(arg, info) ?: leaky_get_key_info(client->bucket, info);
	if (!err) {
		info->now_ns = leaky_moment_to_user(info->now_ns);
		err = leaky_arg_put(arg, info, sizeof(*info));
	}
	kfree(info);
	return err;
}
