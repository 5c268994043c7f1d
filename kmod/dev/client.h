/* SPDX-License-Identifier: GPL-2.0 */
/* A client is one open file, and lives as long as it. */
#ifndef LEAKY_CLIENT_H
#define LEAKY_CLIENT_H

#include <linux/fs.h>
#include <linux/rbtree.h>
#include <linux/time_namespace.h>

#include "request.h"

struct leaky_client {
	struct leaky_bucket *bucket;	/* constant, with a reference */
	atomic_t requests;		/* its jobs and blocked calls */
	atomic64_t last_id;
	struct leaky_line_client share;	/* under the bucket's lock */

	struct mutex lock;		/* guards @jobs, and keeps each of them from being freed */
	struct rb_root jobs;		/* by id */

	/* Woken for completions. Its lock guards the rest. */
	wait_queue_head_t wait;
	struct list_head done;		/* unread completions; only @lock's holder removes */
	u32 unread;			/* may be read without the lock */
	pid_t away;			/* the thread whose write() a signal ended; likewise */
	u64 away_since;			/* when that write() first arrived */
};

extern const struct file_operations leaky_fops;

/* Counts one more request of the client's, or refuses @req. */
static inline int leaky_client_admit(struct leaky_client *client, struct leaky_request *req)
{
	if (atomic_add_unless(&client->requests, 1, LEAKY_CLIENT_MAX)) {
		req->share = &client->share;
		return 0;
	}

	if (READ_ONCE(client->bucket->line.removed)) {
		req->outcome.result = -ENODEV;
	} else {
		/* Only the client can make room, and nobody knows when it will. */
		req->outcome.result = -EBUSY;
		req->outcome.retry_ns = 1;
		req->outcome.flags = LEAKY_OUTCOME_UNKNOWN;
	}
	return req->outcome.result;
}

/* As leaky_dispatch_pass(). */
static inline bool leaky_client_pass(struct leaky_client *client, u32 cost)
{
	return atomic_read(&client->requests) < LEAKY_CLIENT_MAX &&
	       leaky_dispatch_pass(client->bucket, cost);
}

/* A moment in the caller's time namespace. Zero, for none, stays zero. */
static inline u64 leaky_moment_to_user(u64 moment)
{
	return moment ? timens_add_boottime_ns(moment) : 0;
}

/* client.c */
int leaky_client_call(struct leaky_client *client, struct leaky_request *req,
		      struct iov_iter *payload, struct iov_iter *reply);

/* job.c */
int leaky_job_acquire(struct leaky_client *client, struct leaky_request *req);
int leaky_job_submit(struct leaky_client *client, struct leaky_request *req, u64 tag,
		     struct iov_iter *payload);
int leaky_job_cancel(struct leaky_client *client, u64 id);
int leaky_job_finish(struct leaky_client *client, u64 id, const u32 *cost);
ssize_t leaky_job_read(struct leaky_client *client, char __user *buf, size_t size);
void leaky_job_close_all(struct leaky_client *client);

/* call.c */
int leaky_call_do(struct leaky_client *client, const struct leaky_call *call,
		  struct leaky_call __user *ucall);
int leaky_call_submit(struct leaky_client *client, const struct leaky_call *call,
		      struct leaky_call __user *ucall);

/* write.c */
ssize_t leaky_write(struct file *file, const char __user *buf, size_t len, loff_t *pos);
ssize_t leaky_write_iter(struct kiocb *iocb, struct iov_iter *from);

/* ioctl.c */
long leaky_ioctl(struct file *file, unsigned int cmd, unsigned long arg);
long leaky_compat_ioctl(struct file *file, unsigned int cmd, unsigned long arg);

#endif /* LEAKY_CLIENT_H */
