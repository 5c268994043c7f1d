/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A bucket is a line with a lock, a timer and workers.
 *
 * Its maker has one reference, or the list of names does for the maker. Each
 * open file, leaky_lookup() and leaky_get() has another. A bucket ends in three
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
 *	bucket->change_lock
 *	    accounts_lock	account.c, under names_lock or change_lock
 *	    bucket->lock	under any of the above
 *	      news_lock		news.c
 *	        the lock of a client's or the agent's wait queue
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

#include "core/line.h"

struct leaky_node;
struct pid;
struct pid_namespace;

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

	struct mutex change_lock;	/* A change or a restore holds this throughout. */
	/* The number of keys that it has charged to its account. change_lock guards it. */
	u32 keys_charged;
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

/* How the layer above gives a bucket its node. These are called one at a time. */
struct leaky_node_ops {
	struct leaky_node *(*add)(struct leaky_bucket *bucket, umode_t mode, kgid_t gid);
	void (*remove)(struct leaky_node *node);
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

/* bucket.c */
bool leaky_name_valid(const char *name);
struct leaky_bucket *leaky_bucket_create(const struct leaky_plan *plan);
void leaky_bucket_remove(struct leaky_bucket *bucket);
void leaky_bucket_drain(struct leaky_bucket *bucket);
void leaky_bucket_put(struct leaky_bucket *bucket);

/* names.c */
void leaky_names_init(const struct leaky_node_ops *ops);
struct leaky_bucket *leaky_names_create(const struct leaky_plan *plan);
int leaky_names_destroy(struct leaky_bucket *bucket);
void leaky_names_destroy_all(const struct leaky_handler *handler);
struct leaky_bucket *leaky_names_find(const char *name);
int leaky_names_set_watched(bool on);
void leaky_names_begin_write(void);

/* handler.c */
extern struct leaky_handler leaky_echo;
int leaky_create_with_handler(const char *name, struct leaky_plan *plan);

/* account.c */
int leaky_account_add_buckets(const struct leaky_bucket *bucket, int count);
int leaky_account_set_keys(struct leaky_bucket *bucket, u32 count);

/* short_path.c */
long leaky_bucket_pass(struct leaky_bucket *bucket, u32 cost);
long leaky_bucket_pass_one(struct leaky_bucket *bucket);
long leaky_bucket_pass_key(struct leaky_bucket *bucket, struct leaky_key_name name, u32 cost);

/* change.c. If the calendars are NULL, the present ones stay. */
int leaky_bucket_change(struct leaky_bucket *bucket, const struct leaky_change *change,
			struct leaky_calendar_sets calendars);
int leaky_bucket_change_key(struct leaky_bucket *bucket, struct leaky_key_name name,
			    const struct leaky_settings *change, u32 flags,
			    struct leaky_calendar_set *calendars);

/* control.c */
int leaky_bucket_hold(struct leaky_bucket *bucket, const struct leaky_key_name *name, u64 duration,
		      struct pid *holder);
int leaky_bucket_charge(struct leaky_bucket *bucket, const struct leaky_key_name *name,
			struct leaky_units used, gfp_t gfp);
int leaky_bucket_resume_key(struct leaky_bucket *bucket, struct leaky_key_name name, gfp_t gfp);
int leaky_bucket_set_closed(struct leaky_bucket *bucket, bool closed);

/* info.c */
int leaky_bucket_info(struct leaky_bucket *bucket, struct leaky_info *info,
		      struct pid_namespace *pid_ns, struct user_namespace *user_ns);

/* usage.c */
int leaky_bucket_save(struct leaky_bucket *bucket, struct leaky_usage *usage,
		      struct leaky_use *uses);
int leaky_bucket_restore(struct leaky_bucket *bucket, const struct leaky_usage *usage,
			 const struct leaky_use *uses);

/* credit.c */
int leaky_bucket_report(struct leaky_bucket *bucket, struct leaky_report *report);
int leaky_bucket_give_credit(struct leaky_bucket *bucket, const struct leaky_credit *credit);
int leaky_bucket_report_key(struct leaky_bucket *bucket, struct leaky_key_report *report);
int leaky_bucket_give_key_credit(struct leaky_bucket *bucket, struct leaky_key_name name,
				 const struct leaky_key_credit *credit);
bool leaky_bucket_report_due(struct leaky_bucket *bucket);

/* margin.c */
void leaky_bucket_set_watched(struct leaky_bucket *bucket, bool watched);
void leaky_bucket_begin_write(struct leaky_bucket *bucket);
int leaky_bucket_give_margin(struct leaky_bucket *bucket, const struct leaky_margin *margin);

/* news.c */
void leaky_news_listen(wait_queue_head_t *wait);
void leaky_news_add(u32 news);
u32 leaky_news_take(void);
bool leaky_news_unread(void);

#endif /* LEAKY_BUCKET_H */
