// SPDX-License-Identifier: GPL-2.0
/* The file operations of a bucket's node. */
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "client.h"
#include "node.h"

static int leaky_open(struct inode *inode, struct file *file)
{
	struct leaky_client *client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);

	if (!client)
		return -ENOMEM;

	client->bucket = leaky_node_open(iminor(inode));
	if (!client->bucket) {
		kfree(client);
		return -ENODEV;
	}

	mutex_init(&client->lock);
	client->jobs = RB_ROOT;
	init_waitqueue_head(&client->wait);
	INIT_LIST_HEAD(&client->done);
	file->private_data = client;
	return stream_open(inode, file);
}

static int leaky_close(struct inode *inode, struct file *file)
{
	struct leaky_client *client = file->private_data;
	struct leaky_bucket *bucket = client->bucket;

	/*
	 * Its requests go one by one, and none may take the turn that another
	 * leaves. The lock also waits out the notify() of a job already read.
	 */
	spin_lock_irq(&bucket->lock);
	client->share.closed = true;
	spin_unlock_irq(&bucket->lock);

	leaky_job_close_all(client);
	leaky_bucket_put(bucket);
	mutex_destroy(&client->lock);
	kfree(client);
	return 0;
}

/* A blocking request that takes no lease. */
int leaky_client_call(struct leaky_client *client, struct leaky_request *req,
		      struct iov_iter *payload, struct iov_iter *reply)
{
	int err = leaky_client_admit(client, req);

	if (err)
		return err;

	err = leaky_request_call(client->bucket, req, payload, reply);
	atomic_dec(&client->requests);
	return err;
}

static int wait_readable(struct leaky_client *client)
{
	struct leaky_bucket *bucket = client->bucket;
	DECLARE_WAITQUEUE(stop, current);
	int err;

	add_wait_queue(&bucket->drain_wait, &stop);
	err = wait_event_interruptible(client->wait,
				       READ_ONCE(client->unread) || leaky_bucket_drained(bucket));
	remove_wait_queue(&bucket->drain_wait, &stop);
	return err;
}

static ssize_t leaky_read(struct file *file, char __user *buf, size_t size, loff_t *pos)
{
	struct leaky_client *client = file->private_data;
	ssize_t ret;

	/* It could submit nothing, so it would wait for ever. */
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;

	do {
		bool drained = leaky_bucket_drained(client->bucket);

		ret = leaky_job_read(client, buf, size);
		if (ret)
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
	__poll_t events;

	poll_wait(file, &client->wait, table);
	poll_wait(file, &client->bucket->drain_wait, table);

	events = leaky_bucket_drained(client->bucket) ? EPOLLHUP : EPOLLOUT | EPOLLWRNORM;
	if (READ_ONCE(client->unread))
		events |= EPOLLIN | EPOLLRDNORM;
	return events;
}

static void leaky_show_fdinfo(struct seq_file *m, struct file *file)
{
	struct leaky_client *client = file->private_data;
	struct leaky_bucket *bucket = client->bucket;
	struct leaky_locked locked;
	struct leaky_line_client share;

	leaky_lock_and_advance(bucket, &locked);
	share = client->share;
	leaky_advance_and_unlock(bucket, &locked);

	seq_printf(m, "leaky-bucket:\t%s\n", bucket->name);
	seq_printf(m, "leaky-id:\t%llu\n", bucket->id);
	seq_printf(m, "leaky-waiting:\t%u\n", share.load.count);
	seq_printf(m, "leaky-waiting-high:\t%u\n", share.waiting[LEAKY_PRIORITY_HIGH]);
	seq_printf(m, "leaky-waiting-normal:\t%u\n", share.waiting[LEAKY_PRIORITY_NORMAL]);
	seq_printf(m, "leaky-waiting-low:\t%u\n", share.waiting[LEAKY_PRIORITY_LOW]);
	seq_printf(m, "leaky-waiting-cost:\t%llu\n", share.load.cost);
	seq_printf(m, "leaky-leases:\t%u\n", share.leases);
	seq_printf(m, "leaky-unread:\t%u\n", READ_ONCE(client->unread));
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
