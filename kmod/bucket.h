/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A bucket is a line with a lock, a timer and workers.
 *
 * Its maker holds one reference, or the list of names does for the maker. Each
 * open file, leaky_lookup() and leaky_get() holds another. A bucket ends in three
 * phases, which have these names everywhere:
 *
 *	remove	It takes no more requests and gives no more turns, and its name is
 *		free. This does not wait. From here on it answers -ENODEV.
 *	drain	Every request ends, and the timer and the workers finish for good.
 *		Only then do its keys and the maker's reference go, so they need none.
 *	free	The last reference has gone.
 *
 * The order of the locks is:
 *
 *	handlers_lock		handler.c
 *	  names_lock		names.c, which may also be taken under client->lock
 *	    the lock of the xarray of minors, under which no other is taken
 *	client->lock		dev/client.h
 *	bucket->setup_lock
 *	    accounts_lock	account.c, under names_lock or setup_lock
 *	    bucket->lock	under any of the above
 *	      news_lock		news.c
 *	        the lock of a client's, a sleeper's or the agent's wait queue
 *	clients_lock		dev/reload.c
 *	  the lock of a client's wait queue
 *
 * Handlers and completion callbacks run under none of them.
 */
#ifndef LEAKY_BUCKET_H
#define LEAKY_BUCKET_H

#include <linux/hrtimer.h>
#include <linux/kref.h>
#include <linux/leaky.h>
#include <linux/llist.h>
#include <linux/mutex.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "core/state.h"

struct leaky_node;
struct pid;

#define LEAKY_DEFAULT_NAME	"default"

enum leaky_maker {
	LEAKY_BY_USER,
	LEAKY_BY_ADMIN,		/* Its maker had CAP_SYS_ADMIN. */
	LEAKY_BY_DRIVER,
	LEAKY_BY_MODULE,	/* This is the default bucket. */
};

/* Who made a bucket, which decides who has authority over it. */
struct leaky_origin {
	enum leaky_maker maker;
	kuid_t uid;
	/* The user whose limits it counts against. */
	kuid_t account;
	/* Its handler, if that is a registered one. This is valid until it is drained. */
	struct leaky_handler *handler;
};

/* All that a new bucket is made from. */
struct leaky_plan {
	struct leaky_config config;
	struct leaky_origin origin;
	struct leaky_calendar_sets calendars;
	bool closed;
};

struct leaky_bucket {
	/* This guards the fields down to @completed, and the requests in the line. */
	spinlock_t lock;
	struct leaky_line line;
	u64 armed;			/* The timer is set for this moment, or LEAKY_NEVER. */
	u64 quiet_until;		/* Time alone makes no step due before this moment. */
	bool agent_waits;		/* @agent_wait is to be woken once a report is due. */
	bool deferred;			/* Its timer has fired, and @in_deferred is in use. */
	struct llist_node in_deferred;
	struct pid *holder;		/* The last process whose hold stood. */
	u64 holder_until;		/* The end of that hold. */
	struct list_head completed;	/* Drivers' requests wait here for their callback. */

	struct hrtimer timer;		/* This fires at the next turn or deadline. */
	struct work_struct serve;	/* This calls the handler. */
	struct work_struct catch_up;	/* This takes the steps that did not fit in a batch. */
	struct work_struct call_back;	/* This empties @completed. */

	struct mutex setup_lock;	/* A change holds this from start to end. */
	u32 keys_charged;		/* Its account counts so many. setup_lock guards it. */
	bool drained;			/* This is set once, when every request has ended. */
	wait_queue_head_t drain_wait;
	wait_queue_head_t agent_wait;	/* This is also woken when a report becomes due. */
	struct kref ref;

	/* These are in use while it has a name, and are guarded by names_lock. */
	struct hlist_node by_name;
	struct leaky_node *node;

	/* These are constant once anyone else can reach the bucket. */
	leaky_handler_fn handler;
	void *context;
	struct leaky_origin origin;
	bool published;			/* It has or had a name and a node. */
	u64 id;
	char name[LEAKY_NAME_SIZE];
	char handler_name[LEAKY_NAME_SIZE];
};

static inline bool leaky_made_by_userspace(const struct leaky_bucket *bucket)
{
	return bucket->origin.maker == LEAKY_BY_USER || bucket->origin.maker == LEAKY_BY_ADMIN;
}

/* Pairs with leaky_bucket_drain(): whoever sees true also sees every completion. */
static inline bool leaky_bucket_drained(const struct leaky_bucket *bucket)
{
	return smp_load_acquire(&bucket->drained); /* See above. */
}

bool leaky_name_valid(const char *name);
struct leaky_bucket *leaky_bucket_create(const struct leaky_plan *plan);
void leaky_bucket_remove(struct leaky_bucket *bucket);
void leaky_bucket_drain(struct leaky_bucket *bucket);
void leaky_bucket_put(struct leaky_bucket *bucket);

#endif /* LEAKY_BUCKET_H */
