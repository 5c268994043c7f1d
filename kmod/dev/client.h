/* SPDX-License-Identifier: GPL-2.0 */
/* A client is one open file, and lives as long as it. */
#ifndef LEAKY_CLIENT_H
#define LEAKY_CLIENT_H

#include <linux/fs.h>
#include <linux/rbtree.h>
#include <linux/time_namespace.h>

#include "bucket/dispatch.h"

/* A client uses either the ioctls, where the module chooses ids, or text, where the caller does. */
enum leaky_client_use {
	LEAKY_USES_NEITHER,
	LEAKY_USES_IOCTLS,
	LEAKY_USES_TEXT,
};

struct leaky_client {
	struct leaky_bucket *bucket;	/* This is constant, and is a reference. */
	unsigned int minor;		/* This is constant too. */
	atomic_t requests;		/* The number of its jobs and blocked calls. */
	atomic_t use;			/* This is an enum leaky_client_use, and is set once. */
	atomic64_t last_id;
	bool agent;			/* It has taken a report. This is set once, with no lock. */
	bool watcher;			/* It is the watcher's. This is set once, under @lock. */
	struct list_head in_services;	/* See reload.c. */
	struct leaky_line_client in_line;	/* The bucket's lock guards this. */

	/* This guards the next two fields, and keeps each job from being freed. */
	struct mutex lock;
	struct rb_root jobs;		/* They are ordered by id. */
	u8 answer_offset;		/* This much of the next answer has been read. */

	/* This is woken for completions. Its lock guards the fields below. */
	wait_queue_head_t wait;
	/* The jobs whose completion is unread. Removing one needs @lock as well. */
	struct list_head done;
	u32 unread;			/* Their number, which may be read without the lock. */
	/* The thread whose write() a signal ended last. It may be read without the lock. */
	pid_t interrupted;
	u64 interrupted_since;		/* The moment at which that write() first arrived. */
	u64 interrupted_until;		/* A later write() of that thread is a new request. */
};

/* A key that was copied from the caller, or named after it. Its length is zero for none. */
struct leaky_key_copy {
	struct leaky_key_name name;
	char bytes[LEAKY_KEY_MAX + 1];
};

/* Counts one more request of the client's, or has the line refuse @entry and returns why. */
static inline int leaky_client_admit(struct leaky_client *client, struct leaky_entry *entry)
{
	int count = atomic_read(&client->requests);

	entry->waiter.client = &client->in_line;
	while (count < LEAKY_CLIENT_MAX)
		if (atomic_try_cmpxchg(&client->requests, &count, count + 1))
			return 0;

	entry->waiter.client_full = true;
	return leaky_entry_submit(client->bucket, entry, GFP_KERNEL);
}

/* Makes a blocking request that takes no lease. */
static inline int leaky_client_call(struct leaky_client *client, struct leaky_entry *entry,
				    struct iov_iter *payload, struct iov_iter *reply)
{
	int err = leaky_client_admit(client, entry);

	if (err)
		return err;

	err = leaky_entry_call(client->bucket, entry, payload, reply);
	atomic_dec(&client->requests);
	return err;
}

static inline bool leaky_client_uses_text(const struct leaky_client *client)
{
	return atomic_read(&client->use) == LEAKY_USES_TEXT;
}

static inline bool leaky_client_uses_ioctls(const struct leaky_client *client)
{
	return atomic_read(&client->use) == LEAKY_USES_IOCTLS;
}

/* Whether it is an agent's or the watcher's. */
static inline bool leaky_client_is_service(const struct leaky_client *client)
{
	return READ_ONCE(client->agent) || READ_ONCE(client->watcher);
}

/* Fixes whether the client uses ioctls or text, or returns -EINVAL if it uses the other. */
static inline int leaky_client_use(struct leaky_client *client, enum leaky_client_use use)
{
	int before = atomic_read(&client->use) ?: atomic_cmpxchg(&client->use, 0, use);

	return !before || before == use ? 0 : -EINVAL;
}

/* These two take a free turn by the short path, or return -EAGAIN. A cost of zero means 1. */
static inline long leaky_client_pass(struct leaky_client *client, unsigned long cost)
{
	if (atomic_read(&client->requests) >= LEAKY_CLIENT_MAX)
		return -EAGAIN;
	if (likely(cost <= 1))
		return leaky_bucket_pass_one(client->bucket);
	return cost > U32_MAX ? -ERANGE : leaky_bucket_pass(client->bucket, cost);
}

static inline long leaky_client_pass_key(struct leaky_client *client, struct leaky_key_name name,
					 u32 cost)
{
	if (atomic_read(&client->requests) >= LEAKY_CLIENT_MAX)
		return -EAGAIN;
	return leaky_bucket_pass_key(client->bucket, name, cost ?: 1);
}

/* Puts a moment into the caller's time namespace. Zero means none, and stays zero. */
static inline u64 leaky_moment_to_user(u64 moment)
{
	return moment ? timens_add_boottime_ns(moment) : 0;
}

/* Takes a moment out of the caller's time namespace. It is then from 1 to LEAKY_NEVER. */
static inline u64 leaky_moment_from_user(u64 moment)
{
	s64 offset = timens_add_boottime_ns(0);

	if (moment > KTIME_MAX)
		return LEAKY_NEVER;
	if (offset > 0 && moment <= offset)
		return 1;
	return min(moment - offset, LEAKY_NEVER);
}

static inline const struct leaky_key_name *leaky_key_or_null(const struct leaky_key_copy *key)
{
	return key->name.len ? &key->name : NULL;
}

/* key.c */
int leaky_key_from_user(struct leaky_key_copy *key, const struct leaky_key_ref *ref);
int leaky_key_from_text(struct leaky_key_copy *key, const char *text);
int leaky_prepare_with_key(const struct leaky_bucket *bucket, struct leaky_entry *entry,
			   struct leaky_terms *terms, struct leaky_key_copy *key);

/* job.c */
int leaky_job_acquire(struct leaky_client *client, struct leaky_entry *entry, u64 id);
int leaky_job_submit(struct leaky_client *client, struct leaky_entry *entry, u64 id, u64 tag,
		     struct iov_iter *payload);
int leaky_job_ask(struct leaky_client *client, struct leaky_entry *entry, u64 id, bool timed);
int leaky_job_cancel(struct leaky_client *client, u64 id);
int leaky_job_finish(struct leaky_client *client, u64 id, const struct leaky_finish *how,
		     bool can_tell);
int leaky_job_follow(struct leaky_client *client, const struct leaky_follow *reply);
ssize_t leaky_job_read(struct leaky_client *client, char __user *buf, size_t size);
void leaky_job_close_all(struct leaky_client *client);

/* answer.c */
ssize_t leaky_copy_completion(const struct leaky_entry *entry, u64 id, u64 tag, char __user *buf,
			      size_t room);
ssize_t leaky_copy_answer(const struct leaky_waiter *w, u64 id, bool timed, u8 *offset,
			  char __user *buf, size_t room);

/* write.c */
ssize_t leaky_write(struct file *file, const char __user *buf, size_t len, loff_t *pos);
ssize_t leaky_write_iter(struct kiocb *iocb, struct iov_iter *from);

/* text.c */
ssize_t leaky_text_write(struct file *file, struct iov_iter *from);

/* reload.c */
int leaky_reload_add_client(void);
void leaky_reload_remove_client(struct leaky_client *client);
void leaky_reload_add_service(struct leaky_client *client);
bool leaky_reload_wants_closed(const struct leaky_client *client);

/* file.c */
extern const struct file_operations leaky_fops;

#endif /* LEAKY_CLIENT_H */
