// SPDX-License-Identifier: GPL-2.0
/* The ioctls that copy usage out of a bucket, and into one. */
#include <linux/slab.h>

#include "ioctl.h"

int leaky_ioctl_save(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_usage usage;
	struct leaky_use *uses;
	int err = leaky_arg_get(arg, &usage);
	u32 needed;

	if (err)
		return err;
	if (usage.reserved)
		return -EINVAL;

	needed = usage.flags == LEAKY_USAGE_BUCKET ? LEAKY_USES_MAX : LEAKY_KEY_USES_MAX;
	if (usage.room < needed)
		return -EMSGSIZE;
	uses = kvmalloc_array(needed, sizeof(*uses), GFP_KERNEL_ACCOUNT);
	if (!uses)
		return -ENOMEM;

	err = leaky_bucket_save(client->bucket, &usage, uses);
	usage.now_ns = leaky_moment_to_user(usage.now_ns);
	if (!err && copy_to_user(leaky_user_ptr(usage.uses), uses, usage.count * sizeof(*uses)))
		err = -EFAULT;
	kvfree(uses);
	return err ?: leaky_arg_put(arg, &usage, sizeof(usage));
}

int leaky_ioctl_restore(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_usage usage;
	struct leaky_use *uses;
	int err = leaky_arg_get(arg, &usage);

	if (err)
		return err;
	if (usage.reserved || usage.count > LEAKY_USES_MAX)
		return -EINVAL;

	uses = vmemdup_user(leaky_user_ptr(usage.uses), usage.count * sizeof(*uses));
	if (IS_ERR(uses))
		return PTR_ERR(uses);

	err = leaky_bucket_restore(client->bucket, &usage, uses);
	kvfree(uses);
	return err;
}
