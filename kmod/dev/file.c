// SPDX-License-Identifier: GPL-2.0
/* The file operations of a bucket's node. */
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "ioctl.h"
#include "node.h"

static int leaky_open(struct inode *inode, struct file *file)
{
	struct leaky_client *client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	int err;

	if (!client)
		return -ENOMEM;

	client->minor = iminor(inode);
	client->bucket = leaky_minor_get_bucket(client->minor);
	err = client->bucket ? leaky_reload_add_client() : -ENODEV;
	if (err) {
		if (client->bucket)
			leaky_bucket_put(client->bucket);
		kfree(client);
		return err;
	}

	mutex_init(&client->lock);
	client->jobs = RB_ROOT;
	init_waitqueue_head(&client->wait);
	INIT_LIST_HEAD(&client->done);
	INIT_LIST_HEAD(&client->in_services);
	file->private_data = client;
	file->f_mode |= FMODE_NOWAIT;
	return stream_open(inode, file);
}

static int leaky_close(struct inode *inode, struct file *file)
{
	struct leaky_client *client = file->private_data;
	struct leaky_bucket *bucket = client->bucket;

	/*
	 * Taking the lock also waits for a notify() that is still running for a job already read.
	 */
	spin_lock_irq(&bucket->lock);
	leaky_line_close(&client->in_line);
	spin_unlock_irq(&bucket->lock);

	leaky_job_close_all(client);
	if (client->watcher) {
		leaky_news_listen(NULL);
		leaky_names_set_watched(false);
	}
	leaky_reload_remove_client(client);
	leaky_bucket_put(bucket);
	mutex_destroy(&client->lock);
	kfree(client);
	return 0;
}

static int wait_readable(struct leaky_client *client)
{
	struct leaky_bucket *bucket = client->bucket;
	DECLARE_WAITQUEUE(drain, current);
	int err;

	add_wait_queue(&bucket->drain_wait, &drain);
	err = wait_event_interruptible(client->wait,
				       READ_ONCE(client->unread) || leaky_bucket_drained(bucket));
	remove_wait_queue(&bucket->drain_wait, &drain);
	return err;
}

static ssize_t leaky_read(struct file *file, char __user *buf, size_t size, loff_t *pos)
{
	struct leaky_client *client = file->private_data;
	ssize_t ret;

	/* A file that can submit nothing would wait for ever. */
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;

	do {
		bool drained = leaky_bucket_drained(client->bucket);

		ret = leaky_job_read(client, buf, size);
		if (ret || (!size && leaky_client_uses_text(client)))
			return ret;
		if (drained)
			return -ENODEV;
		ret = file->f_flags & O_NONBLOCK ? -EAGAIN : wait_readable(client);
	} while (!ret);
	return ret;
}

static __poll_t leaky_poll(struct file *file, poll_table *table)
{
	struct leaky_client *client = file->private_data;
	struct leaky_bucket *bucket = client->bucket;
	bool wants_priority = poll_requested_events(table) & EPOLLPRI;
	__poll_t events = 0;

	/*
	 * io_uring can wait on only two queues, so an agent's is woken for the drain too.
	 * epoll joins them only once, which may be before the file's first report.
	 */
	poll_wait(file, &client->wait, table);
	if (READ_ONCE(client->agent) || wants_priority)
		poll_wait(file, &bucket->agent_wait, table);
	else
		poll_wait(file, &bucket->drain_wait, table);

	if (leaky_bucket_drained(bucket) || leaky_reload_wants_closed(client))
		events |= EPOLLHUP;
	else
		events |= EPOLLOUT | EPOLLWRNORM;
	if (READ_ONCE(client->unread))
		events |= EPOLLIN | EPOLLRDNORM;

	/* Other files must not get an event that they cannot clear. */
	if (READ_ONCE(client->agent) && leaky_bucket_report_due(bucket))
		events |= EPOLLPRI;
	if (READ_ONCE(client->watcher) && leaky_news_unread())
		events |= EPOLLPRI;
	return events;
}

static void leaky_show_fdinfo(struct seq_file *m, struct file *file)
{
	struct leaky_client *client = file->private_data;
	struct leaky_bucket *bucket = client->bucket;
	struct leaky_locked locked;
	struct leaky_line_client counts;

	leaky_lock_and_advance(bucket, &locked);
	counts = client->in_line;
	leaky_advance_and_unlock(bucket, &locked);

	seq_printf(m, "leaky-bucket:\t%s\n", bucket->name);
	seq_printf(m, "leaky-id:\t%llu\n", bucket->id);
	seq_printf(m, "leaky-waiting:\t%u\n", counts.load.count);
	seq_printf(m, "leaky-waiting-high:\t%u\n", counts.waiting[LEAKY_PRIORITY_HIGH]);
	seq_printf(m, "leaky-waiting-normal:\t%u\n", counts.waiting[LEAKY_PRIORITY_NORMAL]);
	seq_printf(m, "leaky-waiting-low:\t%u\n", counts.waiting[LEAKY_PRIORITY_LOW]);
	seq_printf(m, "leaky-waiting-cost:\t%llu\n", counts.load.cost);
	seq_printf(m, "leaky-leases:\t%u\n", counts.leases);
	seq_printf(m, "leaky-unread:\t%u\n", READ_ONCE(client->unread));
	seq_printf(m, "leaky-service:\t%d\n", leaky_client_is_service(client));
}

const struct file_operations leaky_fops = {
	.owner		= THIS_MODULE,
	.open		= leaky_open,
	.release	= leaky_close,
	.read		= leaky_read,
	.write		= leaky_write,
	.write_iter	= leaky_write_iter,
	.poll		= leaky_poll,
	.unlocked_ioctl	= leaky_ioctl,
	.compat_ioctl	= leaky_compat_ioctl,
	.show_fdinfo	= leaky_show_fdinfo,
};
