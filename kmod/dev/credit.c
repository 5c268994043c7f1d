// SPDX-License-Identifier: GPL-2.0
/* The ioctls of a shared bucket's agent. */
#include <linux/slab.h>

#include "ioctl.h"

int leaky_ioctl_report(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_report report = {};

	/* Parts of a report are given only once, so check the address before taking it. */
	if (clear_user(arg.user, arg.size))
		return -EFAULT;

	if (!READ_ONCE(client->agent))
		leaky_reload_add_service(client);
	WRITE_ONCE(client->agent, true);
	return leaky_bucket_report(client->bucket, &report) ?:
	       leaky_arg_put(arg, &report, sizeof(report));
}

int leaky_ioctl_credit(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_credit credit;

	return leaky_arg_get(arg, &credit) ?: leaky_bucket_give_credit(client->bucket, &credit);
}

int leaky_ioctl_key_report(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_key_report *report = kmalloc(sizeof(*report), GFP_KERNEL_ACCOUNT);
	int err;

	if (!report)
		return -ENOMEM;

	/* Writing the question back checks the address, as for the bucket's report. */
	err = leaky_arg_get(arg, report) ?: leaky_arg_put(arg, report, sizeof(*report)) ?:
	      leaky_bucket_report_key(client->bucket, report) ?:
	      leaky_arg_put(arg, report, sizeof(*report));
	kfree(report);
	return err;
}

int leaky_ioctl_key_credit(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_key_credit credit;
	struct leaky_key_copy key;

	return leaky_arg_get(arg, &credit) ?: leaky_key_from_user(&key, &credit.key) ?:
	       leaky_bucket_give_key_credit(client->bucket, key.name, &credit);
}
