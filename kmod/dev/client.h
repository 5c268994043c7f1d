/* SPDX-License-Identifier: GPL-2.0 */
/* A client is one open file, and lives as long as it. */
#ifndef LEAKY_CLIENT_H
#define LEAKY_CLIENT_H

#include <linux/fs.h>
#include <linux/rbtree.h>
#include <linux/time_namespace.h>

#include "dispatch.h"
#include "entry.h"
#include "short_path.h"

/* The ids of a client's jobs are all the module's choice, or all the caller's in text. */
enum leaky_client_use {
	LEAKY_USES_NEITHER,
	LEAKY_USES_IOCTLS,
	LEAKY_USES_TEXT,
};

struct leaky_client {
	struct leaky_bucket *bucket;	/* This is constant, and holds a reference. */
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
	/* The jobs whose completion is unread. Only the holder of @lock removes one. */
	struct list_head done;
	u32 unread;			/* Their number, which may be read without the lock. */
	/* The thread whose write() a signal ended last. It may be read without the lock. */
	pid_t interrupted;
	u64 interrupted_since;		/* The moment at which that write() first arrived. */
	u64 interrupted_until;		/* A later write() of that thread is a new request. */
};

int leaky_client_admit(struct leaky_client *client, struct leaky_entry *entry);
int leaky_client_call(struct leaky_client *client, struct leaky_entry *entry,
		      struct iov_iter *payload, struct iov_iter *reply);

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

/* Settles the client's use, or returns -EINVAL if it already has the other. */
static inline int leaky_client_use(struct leaky_client *client, enum leaky_client_use use)
{
	int before = atomic_read(&client->use) ?: atomic_cmpxchg(&client->use, 0, use);

	return !before || before == use ? 0 : -EINVAL;
}

/* These two take a free turn by the short path, or return -EAGAIN. A cost of zero means 1. */
static inline long leaky_client_pass(struct leaky_client *client, u32 cost)
{
	if (atomic_read(&client->requests) >= LEAKY_CLIENT_MAX)
		return -EAGAIN;
	if (likely(cost <= 1))
		return leaky_bucket_pass_one(client->bucket);
	return leaky_bucket_pass(client->bucket, cost);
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

#endif /* LEAKY_CLIENT_H */
