// SPDX-License-Identifier: GPL-2.0
/*
 * A request as its owner sees it: submitting, waiting, and letting go.
 *
 * A caller may have to leave while the handler runs. So a request that can be
 * left, with its payload and reply, is a clone in one allocation, which the end
 * of the handler call frees if it was abandoned.
 */
#include <linux/export.h>
#include <linux/jiffies.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "core/line.h"
#include "dispatch.h"
#include "request.h"

#define REQUEST_FLAGS	(LEAKY_TRY | LEAKY_FAIL_FAST | LEAKY_LEASE)
/* This keeps the count of jiffies small. A longer wait sleeps again. */
#define SLEEP_MAX_NS	(86400ULL * NSEC_PER_SEC)

/* Checks the public fields of an idle @req, adds @flags, and readies it as a new arrival. */
int leaky_request_prepare(const struct leaky_bucket *bucket, struct leaky_request *req, u32 flags,
			  u64 deadline)
{
	flags |= req->flags;
	if (flags & ~REQUEST_FLAGS || (u32)req->priority >= LEAKY_PRIORITIES)
		return -EINVAL;
	if (req->msg.payload_len > LEAKY_DATA_MAX || req->msg.reply_size > LEAKY_DATA_MAX)
		return -EMSGSIZE;
	if (bucket->handler ? flags & LEAKY_LEASE : req->msg.payload_len)
		return -EINVAL;

	req->cost = req->cost ?: 1;
	req->msg.reply_len = 0;
	req->outcome = (struct leaky_outcome){};
	leaky_waiter_init(&req->waiter, req->cost, req->priority, flags, deadline);
	return 0;
}

/* Copies a prepared @req to the start of @size bytes, and puts its buffers after those. */
struct leaky_request *leaky_request_clone(const struct leaky_request *req, size_t size,
					  struct iov_iter *payload)
{
	u32 len = req->msg.payload_len;
	struct leaky_request *clone;
	void *data;

	clone = kmalloc(size + len + req->msg.reply_size, GFP_KERNEL_ACCOUNT);
	if (!clone)
		return ERR_PTR(-ENOMEM);

	data = (void *)clone + size;
	if (len && !copy_from_iter_full(data, len, payload)) {
		kfree(clone);
		return ERR_PTR(-EFAULT);
	}

	*clone = *req;
	clone->msg.payload = data;
	clone->msg.reply = memset(data + len, 0, req->msg.reply_size);
	return clone;
}

static void free_abandoned(struct leaky_bucket *bucket, struct leaky_request *req)
{
	kfree(req);
}

static void abandon(struct leaky_request *req)
{
	leaky_line_abandon(&req->waiter);
	req->notify = free_abandoned;
}

static void wake_sleeper(struct leaky_bucket *bucket, struct leaky_request *req)
{
	wake_up(req->sleeper);
}

static bool pending(const struct leaky_request *req)
{
	enum leaky_state state = READ_ONCE(req->waiter.state);

	return state == LEAKY_WAITING || state == LEAKY_RUNNING;
}

/* Acts on a signal or a deadline that has passed, and returns whether to sleep again. */
static bool keep_waiting(struct leaky_bucket *bucket, struct leaky_request *req, u64 now)
{
	bool late = now > leaky_deadline(&req->waiter);

	if (req->waiter.state == LEAKY_WAITING && (late || signal_pending(current)))
		leaky_dispatch_withdraw(bucket, req, late ? -ETIMEDOUT : -EINTR, now);
	else if (req->waiter.state == LEAKY_RUNNING && (late || fatal_signal_pending(current)))
		abandon(req);
	return pending(req);
}

/*
 * Drops the lock to sleep, and takes it again. The bucket's timer ends a queued
 * request on time, and the coarser timeout here bounds the handler call.
 */
static void sleep_on(struct leaky_bucket *bucket, struct leaky_request *req,
		     struct leaky_locked *locked)
	__must_hold(&bucket->lock)
{
	/* The call of a handler cannot be restarted, so then only death interrupts. */
	bool started = req->waiter.state == LEAKY_RUNNING;
	u64 deadline = leaky_deadline(&req->waiter);
	long timeout = MAX_SCHEDULE_TIMEOUT;

	if (deadline != LEAKY_NEVER)
		timeout = nsecs_to_jiffies(min(deadline - locked->now, SLEEP_MAX_NS)) + 2;

	leaky_advance_and_unlock(bucket, locked);
	if (started)
		wait_event_killable_timeout(*req->sleeper, !pending(req), timeout);
	else
		wait_event_interruptible_timeout(*req->sleeper, !pending(req), timeout);
	leaky_lock_and_advance(bucket, locked);
}

/* Makes @req and waits. @outcome is safe to read even if @req was abandoned. */
static void wait_for(struct leaky_bucket *bucket, struct leaky_request *req,
		     struct leaky_outcome *outcome)
{
	/* This is woken only under the bucket's lock, which we take again before returning. */
	DECLARE_WAIT_QUEUE_HEAD_ONSTACK(sleeper);
	struct leaky_locked locked;

	req->sleeper = &sleeper;
	req->notify = wake_sleeper;

	leaky_lock_and_advance(bucket, &locked);
	leaky_dispatch_arrive(bucket, req, locked.now);
	while (keep_waiting(bucket, req, locked.now))
		sleep_on(bucket, req, &locked);

	*outcome = req->outcome;
	if (req->waiter.state == LEAKY_ABANDONED)
		outcome->result = -EINPROGRESS;
	req->sleeper = NULL;
	leaky_advance_and_unlock(bucket, &locked);
}

/*
 * Makes a prepared request and waits for its end or its lease. Returns its
 * result, or -ENOMEM or -EFAULT. On -EINTR its "since" is its first arrival.
 */
int leaky_request_call(struct leaky_bucket *bucket, struct leaky_request *req,
		       struct iov_iter *payload, struct iov_iter *reply)
{
	struct leaky_outcome *outcome = &req->outcome;
	struct leaky_request *clone;
	int err;

	might_sleep();

	if (!bucket->handler) {
		wait_for(bucket, req, outcome);
		return outcome->result;
	}

	clone = leaky_request_clone(req, sizeof(*req), payload);
	if (IS_ERR(clone)) {
		outcome->result = PTR_ERR(clone);
		return outcome->result;
	}

	wait_for(bucket, clone, outcome);
	err = outcome->result;
	if (err == -EINPROGRESS)
		return err;

	leaky_set_since(&req->waiter, leaky_since(&clone->waiter));
	if (outcome->reply_len &&
	    copy_to_iter(clone->msg.reply, outcome->reply_len, reply) != outcome->reply_len)
		err = -EFAULT;
	kfree(clone);
	return err;
}

/* Makes a prepared request. Its notify() is called once if, and only if, this returns 0. */
int leaky_request_submit(struct leaky_bucket *bucket, struct leaky_request *req)
{
	struct leaky_locked locked;
	int err;

	leaky_lock_and_advance(bucket, &locked);
	err = leaky_dispatch_arrive(bucket, req, locked.now);
	if (!err && !pending(req))
		req->notify(bucket, req);
	leaky_advance_and_unlock(bucket, &locked);
	return err;
}

/*
 * Cancels or finishes a submitted clone, whichever it needs. Returns true if it
 * is now the caller's to free, and false if it was abandoned to the handler.
 */
bool leaky_request_disown(struct leaky_bucket *bucket, struct leaky_request *req)
{
	struct leaky_locked locked;
	bool running;

	leaky_lock_and_advance(bucket, &locked);
	running = req->waiter.state == LEAKY_RUNNING;
	if (running)
		abandon(req);
	else if (req->waiter.state == LEAKY_WAITING)
		leaky_dispatch_withdraw(bucket, req, -ECANCELED, locked.now);
	else
		leaky_dispatch_finish(bucket, req, req->cost, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return !running;
}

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
	struct leaky_locked locked;
	bool waiting;

	leaky_lock_and_advance(bucket, &locked);
	waiting = req->waiter.state == LEAKY_WAITING;
	if (waiting)
		leaky_dispatch_withdraw(bucket, req, -ECANCELED, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return waiting;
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
 * Return: 0; -ECANCELED or -ENODEV if a reset or removal had revoked it; -ENOENT
 * if @req is not a lease; or -ERANGE, which keeps the lease, if @cost would
 * stall the bucket past its max_stall.
 */
int leaky_release_cost(struct leaky_bucket *bucket, struct leaky_request *req, u32 cost)
{
	struct leaky_locked locked;
	int err;

	leaky_lock_and_advance(bucket, &locked);
	err = leaky_dispatch_finish(bucket, req, cost, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return err;
}
EXPORT_SYMBOL_GPL(leaky_release_cost);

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
	return leaky_release_cost(bucket, req, req->cost);
}
EXPORT_SYMBOL_GPL(leaky_release);
