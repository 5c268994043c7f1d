/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A bucket is a line with a lock, a timer and workers.
 *
 * Lifetime. Its maker, or its node on the maker's behalf, holds one reference,
 * and each open file, leaky_lookup() and leaky_get() another. The maker's is
 * dropped only after leaky_bucket_drain(), when no timer or work is left and none
 * can start, so those need no reference. What remains answers -ENODEV.
 *
 * Lock order:
 *
 *	handlers_lock		handler.c
 *	  nodes_lock		node.c
 *	    the lock of its xarray, which is taken last
 *	client->lock		client.h
 *	bucket->setup_lock
 *	    bucket->lock	under any of the above
 *	      the lock of a client's or a sleeper's wait queue
 *
 * Handlers and completion callbacks run under none of them.
 */
#ifndef LEAKY_BUCKET_H
#define LEAKY_BUCKET_H

#include <linux/hrtimer.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "core/line.h"

struct pid;
struct pid_namespace;

#define LEAKY_DEFAULT_NAME	"default"

enum leaky_maker {
	LEAKY_BY_USER,
	LEAKY_BY_ADMIN,		/* with CAP_SYS_ADMIN */
	LEAKY_BY_DRIVER,
	LEAKY_BY_MODULE,	/* the default bucket */
};

/* Who made a bucket, which decides who has authority over it. */
struct leaky_origin {
	enum leaky_maker maker;
	kuid_t uid;
	kuid_t account;			/* whose limits it counts against */
	struct leaky_handler *handler;	/* if a registered one; valid until the bucket stops */
};

struct leaky_bucket {
	/* Guards the fields down to @completed, and the requests in the line. */
	spinlock_t lock;
	struct leaky_line line;
	u64 armed;			/* what the timer is set for, or LEAKY_NEVER */
	struct pid *holder;		/* the last process whose hold stood */
	u64 holder_until;		/* the end of that hold */
	struct list_head completed;	/* drivers' requests that await their callback */

	struct hrtimer timer;		/* for the next turn or deadline */
	struct work_struct serve;	/* calls the handler */
	struct work_struct catch_up;	/* takes the steps that did not fit in a batch */
	struct work_struct call_back;	/* empties @completed */

	struct mutex setup_lock;	/* held from preparing a change to committing it */
	bool drained;			/* set once, when every request has ended */
	wait_queue_head_t drain_wait;
	struct kref ref;

	/* Constant once anyone else can reach the bucket. */
	leaky_handler_fn handler;
	void *context;
	struct leaky_origin origin;
	struct leaky_node *node;	/* NULL unless published */
	u64 id;
	char name[LEAKY_NAME_SIZE];
	char handler_name[LEAKY_NAME_SIZE];
};

/* One hold of a bucket's lock, all of which happens at one moment. */
struct leaky_locked {
	unsigned long flags;
	u64 now;
};

static inline bool leaky_made_by_userspace(const struct leaky_bucket *bucket)
{
	return bucket->origin.maker == LEAKY_BY_USER || bucket->origin.maker == LEAKY_BY_ADMIN;
}

/* Pairs with leaky_bucket_drain(): whoever sees true also sees every completion. */
static inline bool leaky_bucket_drained(const struct leaky_bucket *bucket)
{
	return smp_load_acquire(&bucket->drained); /* see above */
}

/* bucket.c */
bool leaky_name_valid(const char *name);
struct leaky_bucket *leaky_bucket_create(const struct leaky_config *config,
					 const struct leaky_origin *origin);
void leaky_bucket_remove(struct leaky_bucket *bucket);
void leaky_bucket_drain(struct leaky_bucket *bucket);
void leaky_bucket_put(struct leaky_bucket *bucket);
int leaky_bucket_hold(struct leaky_bucket *bucket, u64 duration, struct pid *holder);
int leaky_bucket_info(struct leaky_bucket *bucket, struct leaky_info *info,
		      struct pid_namespace *pid_ns, struct user_namespace *user_ns);

/* dispatch.c */
int leaky_dispatch_init(void);
void leaky_dispatch_exit(void);
void leaky_dispatch_init_bucket(struct leaky_bucket *bucket);
void leaky_dispatch_catch_up(struct leaky_bucket *bucket);
void leaky_dispatch_drain(struct leaky_bucket *bucket);
void leaky_dispatch_callback(struct leaky_bucket *bucket, struct leaky_request *req);
bool leaky_dispatch_pass(struct leaky_bucket *bucket, u32 cost);

void leaky_lock_and_advance(struct leaky_bucket *bucket, struct leaky_locked *locked) __acquires(&bucket->lock);
void leaky_advance_and_unlock(struct leaky_bucket *bucket, struct leaky_locked *locked) __releases(&bucket->lock);

/* Between those two. */
int leaky_dispatch_arrive(struct leaky_bucket *bucket, struct leaky_request *req, u64 now);
void leaky_dispatch_withdraw(struct leaky_bucket *bucket, struct leaky_request *req, int result,
			     u64 now);
int leaky_dispatch_finish(struct leaky_bucket *bucket, struct leaky_request *req, u32 cost,
			  u64 now);

#endif /* LEAKY_BUCKET_H */
