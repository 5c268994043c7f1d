/* SPDX-License-Identifier: GPL-2.0 */
/*
 * leaky: a leaky bucket that drivers and programs use together.
 *
 * Each function is documented where it is defined. Settings, flags and results
 * are those of the ioctls.
 *
 * A handler or a callback must not destroy, put or block on its own bucket.
 */
#ifndef _LINUX_LEAKY_H
#define _LINUX_LEAKY_H

#include <linux/atomic.h>
#include <linux/ktime.h>
#include <linux/leaky_waiter.h>
#include <linux/list.h>
#include <linux/uidgid.h>
#include <linux/wait.h>
#include <uapi/linux/leaky.h>

struct leaky_bucket;
struct leaky_key_name;

/* A timeout that never passes. A timeout of zero is the same as LEAKY_TRY. */
#define LEAKY_FOREVER	KTIME_MAX

/**
 * struct leaky_message - what a handler is given, and what it gives back
 * @payload: the caller's bytes; untrusted if the bucket has a node
 * @reply: where leaky_reply() puts the answer
 * @payload_len: bytes at @payload, up to LEAKY_DATA_MAX
 * @reply_size: room at @reply, up to LEAKY_DATA_MAX; zero if none is wanted
 */
struct leaky_message {
	const void *payload;
	void *reply;
	u32 payload_len;
	u32 reply_size;
	/* private: These are the reply's length before it was cut to fit, and the status. */
	u32 reply_len;
	int status;
};

/**
 * typedef leaky_handler_fn - the work done at each turn
 * @context: as given with the function
 * @msg: valid for this call only; answer with leaky_reply()
 *
 * Context: Process context, no lock taken, one call at a time for each bucket.
 * None runs while the system is frozen for suspend, so a driver's PM callbacks
 * have the device to themselves, and must not wait for the handler.
 * Return: The caller's &leaky_outcome.status; negative for a failure.
 */
typedef int (*leaky_handler_fn)(void *context, struct leaky_message *msg);

/*
 * A request as a bucket keeps it, whoever made it. Drivers must not touch it. From its arrival
 * until it is idle again, the bucket's lock guards it.
 */
struct leaky_entry {
	struct leaky_waiter waiter;
	struct leaky_message msg;
	/* This tells the owner of an ending or a lease. It runs under the bucket's lock. */
	void (*notify)(struct leaky_bucket *bucket, struct leaky_entry *entry);
	union {
		struct {
			/* This is read only as the entry arrives, and may be NULL. */
			const struct leaky_key_name *key;
			/*
			 * The caller that is blocked on it. notify() clears this, and so hands
			 * the entry back: a caller that sees NULL returns without the lock.
			 */
			struct task_struct *sleeper;
		};
		/* A notify() may put the entry on a list, and says what guards that. */
		struct list_head done;
	};
};

/**
 * struct leaky_request - a driver's request for a turn
 * @flags: LEAKY_TRY, LEAKY_FAIL_FAST, LEAKY_LEASE, LEAKY_OUTPUT
 * @cost: units to charge; zero means 1
 * @priority: which requests it goes before
 * @key_len: bytes at @key, 1 to LEAKY_KEY_MAX; zero for none
 * @key: its key, if the bucket's are LEAKY_KEY_BY_REQUEST; otherwise NULL. It is
 *	read only during the call that takes the request.
 * @msg: the payload and the room for the reply; all zero for a gate
 * @complete: for leaky_submit(), called once when the request has ended or has
 *	its lease. It may sleep, and may free or resubmit the request.
 * @outcome: how it ended; its id is not used
 * @output: with LEAKY_OUTPUT an estimate of its output, and otherwise zero
 *
 * Start from a zeroed request. It and its buffers belong to leaky from the call
 * that takes it until that call returns or, once submitted, until @complete is
 * called. A lease stays leaky's until it is released. Then it may be used again.
 */
struct leaky_request {
	u32 flags;
	u32 cost;
	enum leaky_priority priority;
	u32 key_len;
	const void *key;
	struct leaky_message msg;
	void (*complete)(struct leaky_request *req);
	struct leaky_outcome outcome;
	u32 output;

	/* private: */
	struct leaky_entry entry;
	/* This is set until @complete is called, and is read without the lock. */
	bool submitted;
};

/**
 * struct leaky_config - a driver's bucket
 * @name: for traces, and for the node if there is one
 * @settings: its limits and its capacity
 * @handler: run at each turn; NULL makes a gate
 * @context: passed to @handler
 * @mode: non-zero publishes /dev/leaky.d/@name, owned by root, with this mode
 * @gid: the node's group; root's if left zero
 * @extras: the rest of its settings; a driver can give no calendars
 */
struct leaky_config {
	const char *name;
	struct leaky_settings settings;
	leaky_handler_fn handler;
	void *context;
	umode_t mode;
	kgid_t gid;
	struct leaky_extras extras;
};

/**
 * struct leaky_handler - a handler that userspace can give to its buckets
 * @name: follows the rules of a bucket's name
 * @fn: may be called for two buckets at once
 * @context: passed to @fn
 * @public: anyone may bind it, at any pace they like; otherwise that needs
 *	CAP_SYS_ADMIN
 */
struct leaky_handler {
	const char *name;
	leaky_handler_fn fn;
	void *context;
	bool public;
	/* private: */
	struct list_head link;
	atomic_t buckets;
};

struct leaky_bucket *leaky_create(const struct leaky_config *config);
void leaky_destroy(struct leaky_bucket *bucket);
struct leaky_bucket *leaky_lookup(const char *name);
struct leaky_bucket *leaky_get(struct leaky_bucket *bucket);
void leaky_put(struct leaky_bucket *bucket);

/* These sleep. */
int leaky_do(struct leaky_bucket *bucket, struct leaky_request *req, ktime_t timeout);
int leaky_acquire(struct leaky_bucket *bucket, struct leaky_request *req, ktime_t timeout);
int leaky_configure(struct leaky_bucket *bucket, const struct leaky_settings *change);
int leaky_change(struct leaky_bucket *bucket, const struct leaky_change *change);
int leaky_change_key(struct leaky_bucket *bucket, const void *key, u32 len,
		     const struct leaky_settings *change, u32 flags);

/* These do not, and may be called wherever a spinlock_t may be taken. */
int leaky_try(struct leaky_bucket *bucket, u32 cost, u64 *retry_ns);
int leaky_submit(struct leaky_bucket *bucket, struct leaky_request *req, ktime_t timeout);
bool leaky_cancel(struct leaky_bucket *bucket, struct leaky_request *req);
int leaky_release(struct leaky_bucket *bucket, struct leaky_request *req);
int leaky_release_cost(struct leaky_bucket *bucket, struct leaky_request *req, u32 cost);
int leaky_release_output(struct leaky_bucket *bucket, struct leaky_request *req, u32 cost,
			 u32 output);
int leaky_give_back(struct leaky_bucket *bucket, struct leaky_request *req);
int leaky_hold(struct leaky_bucket *bucket, ktime_t duration);
int leaky_hold_key(struct leaky_bucket *bucket, const void *key, u32 len, ktime_t duration);
int leaky_charge(struct leaky_bucket *bucket, const void *key, u32 len, u32 cost, u32 requests);
int leaky_charge_output(struct leaky_bucket *bucket, const void *key, u32 len,
			const struct leaky_units *used);
int leaky_follow(struct leaky_bucket *bucket, struct leaky_request *req,
		 const struct leaky_follow *reply);
int leaky_follow_key(struct leaky_bucket *bucket, const void *key, u32 len,
		     const struct leaky_follow *reply);
int leaky_resume(struct leaky_bucket *bucket);
int leaky_resume_key(struct leaky_bucket *bucket, const void *key, u32 len);
int leaky_reset(struct leaky_bucket *bucket);
int leaky_get_info(struct leaky_bucket *bucket, struct leaky_info *info);
int leaky_get_key_info(struct leaky_bucket *bucket, struct leaky_key_info *info);

int leaky_handler_register(struct leaky_handler *handler);
void leaky_handler_unregister(struct leaky_handler *handler);
void leaky_reply(struct leaky_message *msg, const void *data, size_t len);

#endif /* _LINUX_LEAKY_H */
