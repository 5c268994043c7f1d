// SPDX-License-Identifier: GPL-2.0
/* The ioctls that copy a bucket's state out, and its usage back in. */
#include <linux/cred.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>

#include "agent.h"
#include "minor.h"
#include "names.h"
#include "news.h"
#include "operate.h"
#include "reload.h"
#include "restore.h"
#include "snapshot.h"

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

int leaky_ioctl_report(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_report report = {};

	/* Some of a report is told only once, so a bad address must be found first. */
	if (clear_user(arg.user, arg.size))
		return -EFAULT;

	if (!READ_ONCE(client->agent))
		leaky_reload_add_service(client);
	WRITE_ONCE(client->agent, true);
	return leaky_bucket_report(client->bucket, &report) ?:
	       leaky_arg_put(arg, &report, sizeof(report));
}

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

static int become_watcher(struct leaky_client *client)
{
	int err = mutex_lock_killable(&client->lock);

	if (err)
		return err;

	err = client->watcher ? 0 : leaky_names_set_watched(true);
	if (!err) {
		leaky_reload_add_service(client);
		leaky_news_listen(&client->wait);
		WRITE_ONCE(client->watcher, true);
	}
	mutex_unlock(&client->lock);
	return err;
}

int leaky_ioctl_watch(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_watch watch;
	int err;

	if (client->bucket->origin.maker != LEAKY_BY_MODULE)
		return -ENOTTY;

	err = leaky_arg_get(arg, &watch);
	if (err)
		return err;
	if (watch.flags & ~LEAKY_WATCH_BEGIN)
		return -EINVAL;

	/* News is told only once, so a bad address must be found first. */
	err = leaky_arg_put(arg, &watch, sizeof(watch)) ?: become_watcher(client);
	if (err)
		return err;

	/* What is raised between these two is told again next time, so none is lost. */
	watch.news = leaky_news_take();
	if (watch.flags)
		leaky_names_begin_write();
	return leaky_arg_put(arg, &watch, sizeof(watch));
}
