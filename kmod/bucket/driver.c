// SPDX-License-Identifier: GPL-2.0
/* What only other modules call: their own buckets, and requests in kernel memory. */
#include <linux/export.h>

#include "dispatch.h"

/**
 * leaky_create() - make a driver's bucket
 * @config: copied
 *
 * Userspace can use a published bucket, but not configure or remove it.
 *
 * Context: Process context.
 * Return: The bucket, or an ERR_PTR(): -EINVAL, -ENOMEM, or -EEXIST if it was to
 * be published under a name that is taken.
 */
struct leaky_bucket *leaky_create(const struct leaky_config *config)
{
	const struct leaky_plan plan = { *config, { LEAKY_BY_DRIVER, GLOBAL_ROOT_UID } };

	return config->mode ? leaky_names_create(&plan) : leaky_bucket_create(&plan);
}
EXPORT_SYMBOL_GPL(leaky_create);

/**
 * leaky_destroy() - end a bucket made by leaky_create()
 * @bucket: the bucket, which the caller must not use again
 *
 * Waiters end with -ENODEV and leases are revoked. When this returns, no handler
 * or callback of the bucket is running or will run. Only the bucket's callbacks,
 * and owners of a reference of their own, may make calls that overlap this one.
 *
 * Context: Process context.
 */
void leaky_destroy(struct leaky_bucket *bucket)
{
	if (bucket->published) {
		WARN_ON_ONCE(leaky_names_destroy(bucket));
	} else {
		leaky_bucket_remove(bucket);
		leaky_bucket_drain(bucket);
	}
}
EXPORT_SYMBOL_GPL(leaky_destroy);

/**
 * leaky_lookup() - find a published bucket, to take turns from it
 * @name: its name under /dev/leaky.d, or "default"
 *
 * The bucket may be removed at any time, and then answers -ENODEV.
 *
 * Context: Process context.
 * Return: A reference for leaky_put(), or an ERR_PTR(): -ENOENT, or -EPERM if an
 * unprivileged user made it, who could otherwise set a driver's pace.
 */
struct leaky_bucket *leaky_lookup(const char *name)
{
	struct leaky_bucket *bucket = leaky_names_find(name);

	if (!bucket)
		return ERR_PTR(-ENOENT);
	if (bucket->origin.maker == LEAKY_BY_USER) {
		leaky_bucket_put(bucket);
		return ERR_PTR(-EPERM);
	}
	return bucket;
}
EXPORT_SYMBOL_GPL(leaky_lookup);

/**
 * leaky_get() - take another reference, for calls that may overlap leaky_destroy()
 * @bucket: the bucket, to which the caller has one
 *
 * Context: Any context.
 * Return: @bucket, for leaky_put().
 */
struct leaky_bucket *leaky_get(struct leaky_bucket *bucket)
{
	kref_get(&bucket->ref);
	return bucket;
}
EXPORT_SYMBOL_GPL(leaky_get);

/**
 * leaky_put() - drop a reference from leaky_lookup() or leaky_get()
 * @bucket: the bucket
 *
 * The caller's requests must have ended, and its leases been released. This waits
 * until their callbacks have returned, so a module may then unload.
 *
 * Context: Process context.
 */
void leaky_put(struct leaky_bucket *bucket)
{
	flush_work(&bucket->call_back);
	leaky_bucket_put(bucket);
}
EXPORT_SYMBOL_GPL(leaky_put);

/* The entry of @req points to @key from here on. */
static int prepare(struct leaky_bucket *bucket, struct leaky_request *req,
		   struct leaky_key_name *key, u32 flags, ktime_t timeout)
{
	const struct leaky_message *msg = &req->msg;
	struct leaky_terms terms = {
		.flags = req->flags | flags | (timeout ? 0 : LEAKY_TRY),
		.cost = req->cost,
		.output = req->output,
		.priority = req->priority,
		.payload_len = msg->payload_len,
		.reply_size = msg->reply_size,
		.deadline = LEAKY_NEVER,
		.key = req->key || req->key_len ? key : NULL,
	};
	int err;

	if (READ_ONCE(req->entry.waiter.state) != LEAKY_IDLE || READ_ONCE(req->submitted))
		return -EALREADY;
	if (timeout < 0 || (msg->payload_len && !msg->payload) || (msg->reply_size && !msg->reply))
		return -EINVAL;

	*key = (struct leaky_key_name){ req->key, req->key_len };
	if (timeout && timeout != LEAKY_FOREVER)
		terms.deadline = ktime_get_boottime_ns() + timeout;
	err = leaky_entry_prepare(bucket, &req->entry, &terms);
	if (err)
		return err;

	req->cost = req->entry.waiter.cost;
	req->outcome = (struct leaky_outcome){};
	req->entry.msg.payload = msg->payload;
	req->entry.msg.reply = msg->reply;
	return 0;
}

static int call(struct leaky_bucket *bucket, struct leaky_request *req, u32 flags, ktime_t timeout)
{
	const struct kvec in = { (void *)req->msg.payload, req->msg.payload_len };
	const struct kvec out = { req->msg.reply, req->msg.reply_size };
	struct iov_iter payload, reply;
	struct leaky_key_name key;
	int err = prepare(bucket, req, &key, flags, timeout);

	if (err)
		return err;

	iov_iter_kvec(&payload, WRITE, &in, 1, in.iov_len);
	iov_iter_kvec(&reply, READ, &out, 1, out.iov_len);
	err = leaky_entry_call(bucket, &req->entry, &payload, &reply);
	leaky_entry_outcome(&req->entry, &req->outcome);
	return err;
}

/**
 * leaky_do() - wait for a turn and, if the bucket has a handler, for its reply
 * @bucket: the bucket
 * @req: the request; its outcome has the handler's status and any retry hint
 * @timeout: bounds the whole call; zero is try-only, or LEAKY_FOREVER
 *
 * The handler works on a copy of the buffers, so they may be on the stack.
 *
 * Context: Process context. A signal ends a wait in the queue with -EINTR.
 * Return: 0 if it had its turn, or an error of &leaky_outcome.result, -EMSGSIZE,
 * -ENOMEM, or -EALREADY if @req is still submitted or a lease.
 */
int leaky_do(struct leaky_bucket *bucket, struct leaky_request *req, ktime_t timeout)
{
	return call(bucket, req, 0, timeout);
}
EXPORT_SYMBOL_GPL(leaky_do);

/**
 * leaky_acquire() - wait for a lease on a gate
 * @bucket: the gate
 * @req: the request, which on success is the lease until leaky_release()
 * @timeout: as for leaky_do()
 *
 * Context: Process context.
 * Return: As leaky_do().
 */
int leaky_acquire(struct leaky_bucket *bucket, struct leaky_request *req, ktime_t timeout)
{
	return call(bucket, req, LEAKY_LEASE, timeout);
}
EXPORT_SYMBOL_GPL(leaky_acquire);

/**
 * leaky_submit() - make a request without waiting
 * @bucket: the bucket
 * @req: the request, with its callback
 * @timeout: for its turn to come; zero is try-only, or LEAKY_FOREVER
 *
 * The callback runs once if and only if this returns 0: from a workqueue, with no
 * lock held, and perhaps before this returns. Only a new key is allocated.
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0, or a refusal as from leaky_do(), with its hint in the outcome.
 */
int leaky_submit(struct leaky_bucket *bucket, struct leaky_request *req, ktime_t timeout)
{
	struct leaky_key_name key;
	int err = req->complete ? prepare(bucket, req, &key, 0, timeout) : -EINVAL;

	if (err)
		return err;

	req->entry.notify = leaky_dispatch_callback;
	WRITE_ONCE(req->submitted, true);
	err = leaky_entry_submit(bucket, &req->entry, LEAKY_GFP_ATOMIC);
	if (err) {
		leaky_entry_outcome(&req->entry, &req->outcome);
		WRITE_ONCE(req->submitted, false);
	}
	return err;
}
EXPORT_SYMBOL_GPL(leaky_submit);

static void tell_nobody(struct leaky_bucket *bucket, struct leaky_entry *entry)
{
}

/**
 * leaky_try() - take a gate's turn if it is free now
 * @bucket: the gate
 * @cost: units to charge; zero means 1
 * @retry_ns: if not NULL, gets the hint that goes with -EAGAIN, or zero
 *
 * Other tries wait for the watcher's next write if the bucket has used up its margin.
 * This one cannot, and gives -EAGAIN.
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0, -EAGAIN, -ERANGE, -ENODEV, or -EINVAL if the bucket has a handler or
 * requires a lease. If it has keys, this uses the one that requests without a key
 * have, and may also give -EBUSY or -ENOMEM.
 */
int leaky_try(struct leaky_bucket *bucket, u32 cost, u64 *retry_ns)
{
	const struct leaky_terms terms = { LEAKY_TRY, cost, .deadline = LEAKY_NEVER };
	struct leaky_entry entry = { .notify = tell_nobody };
	int err = bucket->handler ? -EINVAL : leaky_entry_prepare(bucket, &entry, &terms);

	entry.waiter.flags |= LEAKY_AT_ONCE;
	if (!err && leaky_bucket_pass(bucket, entry.waiter.cost))
		err = leaky_entry_submit(bucket, &entry, LEAKY_GFP_ATOMIC);
	if (retry_ns)
		*retry_ns = leaky_retry_ns(&entry.waiter);
	return err;
}
EXPORT_SYMBOL_GPL(leaky_try);

/**
 * leaky_cancel() - take a submitted request out of the queue
 * @bucket: the bucket it was submitted to
 * @req: the request, which the caller must keep from being freed meanwhile
 *
 * Its callback runs in any case, and this does not wait for it.
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: True if it was waiting and now ends with -ECANCELED.
 */
bool leaky_cancel(struct leaky_bucket *bucket, struct leaky_request *req)
{
	return leaky_entry_cancel(bucket, &req->entry);
}
EXPORT_SYMBOL_GPL(leaky_cancel);

/**
 * leaky_release_cost() - end a lease, and give its true cost
 * @bucket: the bucket that granted it
 * @req: the lease
 * @cost: may be zero. An excess is charged to every limit that counts cost, and
 *	a refund goes to the quotas that still have the turn on record.
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0; -ECANCELED if a reset or max_lease had revoked it, of which only the
 * latter still charges an excess; -ENODEV if the bucket was removed; -ENOENT
 * if @req is not a lease; or -ERANGE if @cost would stall the bucket past its
 * max_stall. That charges as leaky_charge() does and keeps the lease, whose release
 * then charges only a further excess and refunds nothing.
 */
int leaky_release_cost(struct leaky_bucket *bucket, struct leaky_request *req, u32 cost)
{
	const struct leaky_finish how = { .flags = LEAKY_FINISH_COST, .cost = cost };

	return leaky_entry_finish(bucket, &req->entry, &how);
}
EXPORT_SYMBOL_GPL(leaky_release_cost);

/**
 * leaky_release_output() - end a lease, and give its true cost and output
 * @bucket: the bucket that granted it
 * @req: the lease
 * @cost: as for leaky_release_cost()
 * @output: charged in place of what the lease has reserved
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: As leaky_release_cost().
 */
int leaky_release_output(struct leaky_bucket *bucket, struct leaky_request *req, u32 cost,
			 u32 output)
{
	const struct leaky_finish how = {
		.flags = LEAKY_FINISH_COST | LEAKY_FINISH_OUTPUT, .cost = cost, .output = output,
	};

	return leaky_entry_finish(bucket, &req->entry, &how);
}
EXPORT_SYMBOL_GPL(leaky_release_output);

/**
 * leaky_release() - end a lease at the cost it was granted for
 * @bucket: the bucket that granted it
 * @req: the lease
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: As leaky_release_cost(), but never -ERANGE.
 */
int leaky_release(struct leaky_bucket *bucket, struct leaky_request *req)
{
	return leaky_entry_finish(bucket, &req->entry, LEAKY_AS_ASKED);
}
EXPORT_SYMBOL_GPL(leaky_release);

/**
 * leaky_give_back() - end a lease whose turn was not used
 * @bucket: the bucket that granted it
 * @req: the lease
 *
 * Every quota that still has the turn on record is refunded, whatever it counts.
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: As leaky_release().
 */
int leaky_give_back(struct leaky_bucket *bucket, struct leaky_request *req)
{
	const struct leaky_finish how = { .flags = LEAKY_FINISH_UNUSED };

	return leaky_entry_finish(bucket, &req->entry, &how);
}
EXPORT_SYMBOL_GPL(leaky_give_back);
