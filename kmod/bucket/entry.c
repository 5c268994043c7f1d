// SPDX-License-Identifier: GPL-2.0
/*
 * What the owner of an entry does with it: submitting it, waiting for it, and abandoning it.
 *
 * A caller may have to leave while the handler runs. Such a caller submits a clone of its entry,
 * with the payload and the reply in the same allocation. If the caller has left, the clone is freed
 * when the handler returns.
 */
#include <linux/jiffies.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "dispatch.h"

#define REQUEST_FLAGS	(LEAKY_TRY | LEAKY_FAIL_FAST | LEAKY_LEASE | LEAKY_OUTPUT)
/* This keeps the count of jiffies small. A longer wait sleeps again. */
#define SLEEP_MAX_NS	(86400ULL * NSEC_PER_SEC)

/* Checks @terms, and readies an idle @entry as a new arrival that has no buffers yet. */
int leaky_entry_prepare(const struct leaky_bucket *bucket, struct leaky_entry *entry,
			const struct leaky_terms *terms)
{
	if (terms->flags & ~REQUEST_FLAGS || terms->priority >= LEAKY_PRIORITIES ||
	    (terms->output && !(terms->flags & LEAKY_OUTPUT)))
		return -EINVAL;
	if (terms->payload_len > LEAKY_DATA_MAX || terms->reply_size > LEAKY_DATA_MAX)
		return -EMSGSIZE;
	if (bucket->handler ? terms->flags & LEAKY_LEASE : terms->payload_len)
		return -EINVAL;
	if (terms->key &&
	    (bucket->line.key_by != LEAKY_KEY_BY_REQUEST || !leaky_key_valid(bucket, *terms->key)))
		return -EINVAL;

	leaky_waiter_init(&entry->waiter, terms->cost ?: 1, terms->priority, terms->flags,
			  terms->deadline);
	if (terms->flags & LEAKY_OUTPUT)
		entry->waiter.output = terms->output;
	entry->msg = (struct leaky_message){
		.payload_len = terms->payload_len,
		.reply_size = bucket->handler ? terms->reply_size : 0,
	};
	entry->key = terms->key;
	return 0;
}

/* Copies a prepared @entry to the start of @size bytes, and puts its buffers after those. */
struct leaky_entry *leaky_entry_clone(const struct leaky_entry *entry, size_t size,
				      struct iov_iter *payload)
{
	u32 len = entry->msg.payload_len;
	struct leaky_entry *clone;
	void *data;

	clone = kmalloc(size + len + entry->msg.reply_size, GFP_KERNEL_ACCOUNT);
	if (!clone)
		return ERR_PTR(-ENOMEM);

	data = (void *)clone + size;
	if (len && !copy_from_iter_full(data, len, payload)) {
		kfree(clone);
		return ERR_PTR(-EFAULT);
	}

	*clone = *entry;
	clone->msg.payload = data;
	clone->msg.reply = memset(data + len, 0, entry->msg.reply_size);
	return clone;
}

/* Locks the bucket in any case, and brings @entry to the line. */
static int lock_and_arrive(struct leaky_bucket *bucket, struct leaky_entry *entry, gfp_t gfp,
			   struct leaky_locked *locked)
	__acquires(&bucket->lock)
{
	static const struct leaky_key_name keyless = { "" };
	struct leaky_key *key = NULL;

	if (bucket->line.key_by && !entry->waiter.client_full)
		key = leaky_lock_with_key(bucket, entry->key ?: &keyless, gfp, locked);
	else
		leaky_lock_and_advance(bucket, locked);

	if (key == ERR_PTR(-ENOMEM) || key == ERR_PTR(-EINTR)) {
		entry->waiter.result = PTR_ERR(key);
		return PTR_ERR(key);
	}
	/* If the key is missing for any other reason, the line refuses the request. */
	entry->waiter.key = IS_ERR(key) ? NULL : key;
	return leaky_dispatch_arrive(bucket, entry, locked->now);
}

static void free_abandoned(struct leaky_bucket *bucket, struct leaky_entry *entry)
{
	kfree(entry);
}

static void abandon(struct leaky_entry *entry)
{
	leaky_line_abandon(&entry->waiter);
	entry->notify = free_abandoned;
}

static void wake_sleeper(struct leaky_bucket *bucket, struct leaky_entry *entry)
{
	struct task_struct *task = entry->sleeper;

	/* After the store the task may free @entry and exit, so only RCU keeps its task_struct. */
	rcu_read_lock();
	smp_store_release(&entry->sleeper, NULL); /* This pairs with unlock_and_sleep(). */
	wake_up_process(task);
	rcu_read_unlock();
}

static bool pending(const struct leaky_entry *entry)
{
	return entry->waiter.state == LEAKY_WAITING || entry->waiter.state == LEAKY_RUNNING;
}

/* Acts on a signal or a deadline that has passed, and returns whether to sleep again. */
static bool keep_waiting(struct leaky_bucket *bucket, struct leaky_entry *entry, u64 now)
{
	bool late = now > entry->waiter.deadline;

	if (entry->waiter.state == LEAKY_WAITING && (late || signal_pending(current)))
		leaky_dispatch_withdraw(bucket, entry, late ? -ETIMEDOUT : -EINTR, now);
	else if (entry->waiter.state == LEAKY_RUNNING && (late || fatal_signal_pending(current)))
		abandon(entry);
	return pending(entry);
}

/* The bucket's timer ends a queued request on time. This coarser timeout bounds a handler call. */
static void sleep_until(u64 deadline, u64 now)
{
	if (deadline == LEAKY_NEVER)
		schedule();
	else
		schedule_timeout(nsecs_to_jiffies(min(deadline - now, SLEEP_MAX_NS)) + 2);
}

/* Drops the lock, sleeps, and returns whether @entry has been handed back. */
static bool unlock_and_sleep(struct leaky_bucket *bucket, struct leaky_entry *entry,
			     struct leaky_locked *locked)
	__releases(&bucket->lock)
{
	/* A handler call cannot be restarted, so only a fatal signal interrupts it. */
	int state = entry->waiter.state == LEAKY_RUNNING ? TASK_KILLABLE : TASK_INTERRUPTIBLE;
	u64 deadline = entry->waiter.deadline;

	leaky_unlock_after_arrival(bucket, entry, locked);
	set_current_state(state);
	if (READ_ONCE(entry->sleeper))
		sleep_until(deadline, locked->now);
	__set_current_state(TASK_RUNNING);
	return !smp_load_acquire(&entry->sleeper); /* This pairs with wake_sleeper(). */
}

/* Submits @entry and waits. If it is abandoned this returns false, and @copy gets its ending. */
static bool wait_for(struct leaky_bucket *bucket, struct leaky_entry *entry,
		     struct leaky_waiter *copy)
{
	struct leaky_locked locked;
	bool abandoned;

	entry->sleeper = current;
	entry->notify = wake_sleeper;

	lock_and_arrive(bucket, entry, GFP_KERNEL, &locked);
	while (keep_waiting(bucket, entry, locked.now)) {
		if (unlock_and_sleep(bucket, entry, &locked))
			return true;
		leaky_lock_and_advance(bucket, &locked);
	}

	abandoned = entry->waiter.state == LEAKY_ABANDONED;
	if (abandoned)
		leaky_waiter_copy_ending(copy, &entry->waiter, -EINPROGRESS);
	entry->sleeper = NULL;
	leaky_advance_and_unlock(bucket, &locked);
	return !abandoned;
}

static int call_handler(struct leaky_bucket *bucket, struct leaky_entry *entry,
			struct iov_iter *payload, struct iov_iter *reply)
{
	struct leaky_entry *clone = leaky_entry_clone(entry, sizeof(*entry), payload);
	int err;
	u32 len;

	if (IS_ERR(clone)) {
		entry->waiter.result = PTR_ERR(clone);
		return PTR_ERR(clone);
	}
	if (!wait_for(bucket, clone, &entry->waiter))
		return -EINPROGRESS;

	err = clone->waiter.result;
	leaky_waiter_copy_ending(&entry->waiter, &clone->waiter, err);
	entry->msg.status = clone->msg.status;
	entry->msg.reply_len = clone->msg.reply_len;
	len = min(clone->msg.reply_len, clone->msg.reply_size);
	if (len && copy_to_iter(clone->msg.reply, len, reply) != len)
		err = -EFAULT;
	kfree(clone);
	return err;
}

/*
 * Submits a prepared entry and waits for its end or its lease. Returns its result,
 * or -ENOMEM or -EFAULT. On -EINTR its "since" is its first arrival.
 */
int leaky_entry_call(struct leaky_bucket *bucket, struct leaky_entry *entry,
		     struct iov_iter *payload, struct iov_iter *reply)
{
	might_sleep();

	if (bucket->handler)
		return call_handler(bucket, entry, payload, reply);

	wait_for(bucket, entry, &entry->waiter);
	return entry->waiter.result;
}

/* Submits a prepared entry. Its notify() is called once if, and only if, this returns 0. */
int leaky_entry_submit(struct leaky_bucket *bucket, struct leaky_entry *entry, gfp_t gfp)
{
	struct leaky_locked locked;
	int err = lock_and_arrive(bucket, entry, gfp, &locked);

	if (pending(entry)) {
		leaky_unlock_after_arrival(bucket, entry, &locked);
		return 0;
	}

	if (!err)
		entry->notify(bucket, entry);
	leaky_advance_and_unlock(bucket, &locked);
	return err;
}

/*
 * Cancels or finishes a submitted clone, whichever it needs. Returns true if it
 * is now the caller's to free, and false if it was abandoned to the handler.
 */
bool leaky_entry_disown(struct leaky_bucket *bucket, struct leaky_entry *entry)
{
	struct leaky_locked locked;
	bool running;

	leaky_lock_and_advance(bucket, &locked);
	running = entry->waiter.state == LEAKY_RUNNING;
	if (running)
		abandon(entry);
	else if (entry->waiter.state == LEAKY_WAITING)
		leaky_dispatch_withdraw(bucket, entry, -ECANCELED, locked.now);
	else
		leaky_dispatch_finish(bucket, entry, LEAKY_AS_ASKED, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return !running;
}

/* Returns true if @entry was waiting, and now ends with -ECANCELED. */
bool leaky_entry_cancel(struct leaky_bucket *bucket, struct leaky_entry *entry)
{
	struct leaky_locked locked;
	bool waiting;

	leaky_lock_and_advance(bucket, &locked);
	waiting = entry->waiter.state == LEAKY_WAITING;
	if (waiting)
		leaky_dispatch_withdraw(bucket, entry, -ECANCELED, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return waiting;
}

/* Ends a lease. The results are those of leaky_release_cost(). */
int leaky_entry_finish(struct leaky_bucket *bucket, struct leaky_entry *entry,
		       const struct leaky_finish *how)
{
	struct leaky_locked locked;
	int err;

	leaky_lock_and_advance(bucket, &locked);
	err = leaky_dispatch_finish(bucket, entry, how, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return err;
}
