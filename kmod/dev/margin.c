// SPDX-License-Identifier: GPL-2.0
/* The ioctls of the watcher. */
#include "ioctl.h"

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

	/* News is given only once, so check the address before taking it. */
	err = leaky_arg_put(arg, &watch, sizeof(watch)) ?: become_watcher(client);
	if (err)
		return err;

	/* What is raised between these two is told again next time, so none is lost. */
	watch.news = leaky_news_take();
	if (watch.flags)
		leaky_names_begin_write();
	return leaky_arg_put(arg, &watch, sizeof(watch));
}

int leaky_ioctl_margin(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_margin margin;

	return leaky_arg_get(arg, &margin) ?: leaky_bucket_give_margin(client->bucket, &margin);
}
