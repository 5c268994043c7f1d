// SPDX-License-Identifier: GPL-2.0
/*
 * Runs a line in real time.
 *
 * Whoever takes the bucket's lock takes the steps that are due, before its own work and again after
 * it, so a late timer costs nobody their place. Before unlocking, it sets the timer or queues a
 * worker for whatever comes next.
 */
#include <linux/percpu.h>
#include <linux/poll.h>
#include <linux/sched.h>

#include "compat.h"
#include "dispatch.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

/* The most steps in a row. At most two such batches run before the lock is dropped. */
#define BATCH		16
/* A step that brings a key up to date with a change takes several times as long. */
#define KEYED_BATCH	4
/* However short the period, a bucket's timer rests this long between firings. */
#define TIMER_LEAD_NS	(10 * NSEC_PER_USEC)
/* The steps that are taken before the lock is dropped need less time than this. */
#define TIMER_NEAR_NS	(200 * NSEC_PER_USEC)
/* Timers that fire together take steps for this long, and the rest are deferred to a worker. */
#define TIMERS_BUDGET_NS (30 * NSEC_PER_USEC)

/* Handlers have a queue of their own, so that slow ones delay no deadline or callback. */
static struct workqueue_struct *handler_wq, *service_wq;

static struct leaky_entry *entry_of(struct leaky_waiter *w)
{
	return container_of(w, struct leaky_entry, waiter);
}

/* Fills in all but the id, for an entry that has ended or has its lease. */
void leaky_entry_outcome(const struct leaky_entry *entry, struct leaky_outcome *outcome)
{
	const struct leaky_message *msg = &entry->msg;
	const struct leaky_waiter *w = &entry->waiter;

	outcome->turn_ns = w->turn_ns;
	outcome->waited_ns = w->turn_ns ? w->turn_ns - w->since : 0;
	outcome->retry_ns = leaky_retry_ns(w);
	outcome->result = w->result;
	outcome->status = msg->status;
	outcome->reply_len = min(msg->reply_len, msg->reply_size);
	outcome->flags = w->refusal;
	if (msg->reply_len > msg->reply_size)
		outcome->flags |= LEAKY_OUTCOME_TRUNCATED;
}

/* Traces the change of state of @entry, unless a handler or a finish caused it. */
static void trace_move(const struct leaky_bucket *bucket, const struct leaky_entry *entry)
{
	const struct leaky_waiter *w = &entry->waiter;

	if (w->turn_ns && !leaky_lease_lost(w))
		trace_leaky_turn(bucket, entry);

	if (w->state == LEAKY_IDLE)
		trace_leaky_end(bucket, entry, w->result);
	else if (leaky_lease_lost(w))
		trace_leaky_end(bucket, entry, -ECANCELED);
}

/* Tells the owner, who may then free @entry. A revoked lease's owner learns that on finishing. */
static void announce(struct leaky_bucket *bucket, struct leaky_entry *entry)
{
	if (leaky_tracing())
		trace_move(bucket, entry);
	if (!leaky_lease_lost(&entry->waiter))
		entry->notify(bucket, entry);
}

/* Takes one batch of steps, and returns false if more may be due. */
static __always_inline bool advance(struct leaky_bucket *bucket, u64 now)
{
	struct leaky_waiter *moved;
	int left;

	lockdep_assert_held(&bucket->lock);

	for (left = bucket->line.key_by ? KEYED_BATCH : BATCH; left; left--) {
		if (!leaky_line_step(&bucket->line, now, &moved))
			return true;
		if (moved)
			announce(bucket, entry_of(moved));
	}
	return false;
}

static void set_timer(struct leaky_bucket *bucket, u64 moment, u64 now)
{
	if (moment == bucket->armed)
		return;

	bucket->armed = moment;
	if (moment == LEAKY_NEVER) {
		hrtimer_try_to_cancel(&bucket->timer);
		return;
	}

	/* The steps since @now have taken time, which matters only to a moment that is near. */
	if (moment < now + TIMER_NEAR_NS)
		moment = max(moment, ktime_get_boottime_ns() + TIMER_LEAD_NS);
	hrtimer_start(&bucket->timer, moment, HRTIMER_MODE_ABS);
}

/* This runs even if the bucket is no longer shared, since its agent must be told of that too. */
static void wake_agent(struct leaky_bucket *bucket)
{
	if (!leaky_credit_report_due(&bucket->line.credit))
		return;

	bucket->agent_waits = false;
	wake_up_poll(&bucket->agent_wait, EPOLLPRI);
}

static void wake_watcher(struct leaky_line *line, u64 now)
{
	leaky_line_check_margin(line, now);
	if (line->margin.untold)
		leaky_news_add(leaky_margin_tell(&line->margin));
}

/* Sets the timer, and wakes whoever has work to do, once no step remains at @now. */
static void plan_ahead(struct leaky_bucket *bucket, u64 now)
{
	u64 expiry = leaky_line_next_expiry(&bucket->line);
	u64 due;

	/* This comes first, since it sets how long the head waits for a late watcher. */
	if (bucket->line.margin.watched)
		wake_watcher(&bucket->line, now);
	due = leaky_line_due(&bucket->line, now);
	if (bucket->line.shared)
		leaky_line_check_credit(&bucket->line, now);
	if (bucket->agent_waits)
		wake_agent(bucket);
	bucket->quiet_until = min(due, expiry);
	if (due <= now)
		queue_work(handler_wq, &bucket->serve);
	set_timer(bucket, due <= now ? expiry : bucket->quiet_until, now);
}

static void lock_bucket(struct leaky_bucket *bucket, struct leaky_locked *locked)
	__acquires(&bucket->lock)
{
	spin_lock_irqsave(&bucket->lock, locked->flags);
	locked->now = ktime_get_boottime_ns();
}

void leaky_lock_and_advance(struct leaky_bucket *bucket, struct leaky_locked *locked)
	__acquires(&bucket->lock)
{
	lock_bucket(bucket, locked);
	if (locked->now >= bucket->quiet_until)
		advance(bucket, locked->now);
}

void leaky_advance_and_unlock(struct leaky_bucket *bucket, struct leaky_locked *locked)
	__releases(&bucket->lock)
{
	if (advance(bucket, locked->now)) {
		plan_ahead(bucket, locked->now);
	} else {
		bucket->quiet_until = 0;
		queue_work(service_wq, &bucket->catch_up);
	}
	spin_unlock_irqrestore(&bucket->lock, locked->flags);
}

/* Unlocks for a caller that only added @entry to the line, which seldom changes the next step. */
void leaky_unlock_after_arrival(struct leaky_bucket *bucket, const struct leaky_entry *entry,
				struct leaky_locked *locked)
	__releases(&bucket->lock)
{
	const struct leaky_waiter *w = &entry->waiter;

	if (leaky_line_is_behind(&bucket->line, w) && locked->now < bucket->quiet_until &&
	    w->deadline >= bucket->quiet_until)
		spin_unlock_irqrestore(&bucket->lock, locked->flags);
	else
		leaky_advance_and_unlock(bucket, locked);
}

/* Takes all the steps that are due, however many. */
void leaky_dispatch_catch_up(struct leaky_bucket *bucket)
{
	struct leaky_locked locked;
	bool settled;

	do {
		cond_resched();
		lock_bucket(bucket, &locked);
		settled = advance(bucket, locked.now);
		if (settled)
			plan_ahead(bucket, locked.now);
		spin_unlock_irqrestore(&bucket->lock, locked.flags);
	} while (!settled);
}

/* Adds a prepared @entry to the line. This never calls notify(), even if the turn is free. */
int leaky_dispatch_arrive(struct leaky_bucket *bucket, struct leaky_entry *entry, u64 now)
{
	int err;

	lockdep_assert_held(&bucket->lock);

	err = leaky_line_check(&bucket->line, &entry->waiter, now);
	if (err) {
		entry->waiter.result = err;
		return err;
	}

	err = leaky_line_arrive(&bucket->line, &entry->waiter, now);
	if (leaky_tracing()) {
		trace_leaky_arrive(bucket, entry);
		trace_move(bucket, entry);
	}
	return err;
}

void leaky_dispatch_withdraw(struct leaky_bucket *bucket, struct leaky_entry *entry, int result,
			     u64 now)
{
	lockdep_assert_held(&bucket->lock);

	leaky_line_withdraw(&bucket->line, &entry->waiter, result, now);
	announce(bucket, entry);
}

int leaky_dispatch_finish(struct leaky_bucket *bucket, struct leaky_entry *entry,
			  const struct leaky_finish *how, u64 now)
{
	bool leased = entry->waiter.state == LEAKY_LEASED;
	int err;

	lockdep_assert_held(&bucket->lock);

	err = leaky_line_finish(&bucket->line, &entry->waiter, how, now);
	if (leased && entry->waiter.state != LEAKY_LEASED)
		trace_leaky_end(bucket, entry, err ? -ECANCELED : 0);
	return err;
}

/* The list needs no reference to a bucket, since a drain waits for the bucket to leave it. */
static LLIST_HEAD(deferred_buckets);

static void deferred_fn(struct work_struct *work)
{
	struct llist_node *batch = llist_reverse_order(llist_del_all(&deferred_buckets));
	struct leaky_bucket *bucket, *next;
	struct leaky_locked locked;

	llist_for_each_entry_safe(bucket, next, batch, in_deferred) {
		lock_bucket(bucket, &locked);
		bucket->deferred = false;
		leaky_advance_and_unlock(bucket, &locked);
		cond_resched();
	}
}

static DECLARE_WORK(deferred_work, deferred_fn);

static void defer(struct leaky_bucket *bucket)
{
	lockdep_assert_held(&bucket->lock);

	if (bucket->deferred)
		return;

	bucket->deferred = true;
	llist_add(&bucket->in_deferred, &deferred_buckets);
	queue_work(service_wq, &deferred_work);
}

static bool is_deferred(struct leaky_bucket *bucket)
{
	bool deferred;

	spin_lock_irq(&bucket->lock);
	deferred = bucket->deferred;
	spin_unlock_irq(&bucket->lock);
	return deferred;
}

/* A flush misses the work while another bucket's timer is half-way through queueing it. */
static void flush_deferred(struct leaky_bucket *bucket)
{
	while (is_deferred(bucket)) {
		flush_work(&deferred_work);
		cond_resched();
	}
}

/* One interrupt runs all the timers that were due when it began, however many buckets have one. */
static bool over_budget(const struct hrtimer *timer, u64 now)
{
	static DEFINE_PER_CPU(u64, began);

	if (hrtimer_get_expires(timer) > __this_cpu_read(began))
		__this_cpu_write(began, now);
	return now - __this_cpu_read(began) > TIMERS_BUDGET_NS;
}

static enum hrtimer_restart timer_fn(struct hrtimer *timer)
{
	struct leaky_bucket *bucket = container_of(timer, struct leaky_bucket, timer);
	struct leaky_locked locked;

	lock_bucket(bucket, &locked);
	bucket->armed = LEAKY_NEVER;
	if (over_budget(timer, locked.now)) {
		defer(bucket);
		spin_unlock_irqrestore(&bucket->lock, locked.flags);
	} else {
		leaky_advance_and_unlock(bucket, &locked);
	}

	/* Another CPU may have started it meanwhile, so only hrtimer_start() may set it. */
	return HRTIMER_NORESTART;
}

static void serve_fn(struct work_struct *work)
{
	struct leaky_bucket *bucket = container_of(work, struct leaky_bucket, serve);
	struct leaky_locked locked;
	struct leaky_entry *entry;
	struct leaky_waiter *w;

	leaky_lock_and_advance(bucket, &locked);
	w = leaky_line_start(&bucket->line, locked.now);
	if (w)
		trace_leaky_turn(bucket, entry_of(w));
	leaky_advance_and_unlock(bucket, &locked);
	if (!w)
		return;

	/* Nothing else ends a running entry or touches its message, so they need no lock. */
	entry = entry_of(w);
	entry->msg.status = bucket->handler(bucket->context, &entry->msg);

	lock_bucket(bucket, &locked);
	leaky_line_done(&bucket->line, w, locked.now);
	trace_leaky_end(bucket, entry, w->result);
	entry->notify(bucket, entry);
	leaky_advance_and_unlock(bucket, &locked);
}

static void catch_up_fn(struct work_struct *work)
{
	leaky_dispatch_catch_up(container_of(work, struct leaky_bucket, catch_up));
}

/* This notify() is for a driver's request, and has a worker call its complete(). */
void leaky_dispatch_callback(struct leaky_bucket *bucket, struct leaky_entry *entry)
{
	lockdep_assert_held(&bucket->lock);

	list_add_tail(&entry->done, &bucket->completed);
	queue_work(service_wq, &bucket->call_back);
}

/* Each run takes one batch, so that a flush ends even while callbacks resubmit. */
static void call_back_fn(struct work_struct *work)
{
	struct leaky_bucket *bucket = container_of(work, struct leaky_bucket, call_back);
	struct leaky_request *req, *next;
	LIST_HEAD(batch);

	spin_lock_irq(&bucket->lock);
	list_splice_init(&bucket->completed, &batch);
	spin_unlock_irq(&bucket->lock);

	list_for_each_entry_safe(req, next, &batch, entry.done) {
		leaky_entry_outcome(&req->entry, &req->outcome);
		WRITE_ONCE(req->submitted, false);
		req->complete(req);
		cond_resched();
	}
}

void leaky_dispatch_init_bucket(struct leaky_bucket *bucket)
{
	spin_lock_init(&bucket->lock);
	bucket->armed = LEAKY_NEVER;
	INIT_LIST_HEAD(&bucket->completed);
	hrtimer_setup(&bucket->timer, timer_fn, CLOCK_BOOTTIME, HRTIMER_MODE_ABS);
	INIT_WORK(&bucket->serve, serve_fn);
	INIT_WORK(&bucket->catch_up, catch_up_fn);
	INIT_WORK(&bucket->call_back, call_back_fn);
}

/* The line must have been removed. Once it is also empty, nothing starts the timer or a worker. */
void leaky_dispatch_drain(struct leaky_bucket *bucket)
{
	leaky_dispatch_catch_up(bucket);
	hrtimer_cancel(&bucket->timer);
	flush_deferred(bucket);
	cancel_work_sync(&bucket->catch_up);
	cancel_work_sync(&bucket->serve);
	flush_work(&bucket->call_back);
}

/* Only handlers freeze for suspend, so that no request reaches a suspended device. */
int __init leaky_dispatch_init(void)
{
	handler_wq = alloc_workqueue("leaky_handler", WQ_UNBOUND | WQ_HIGHPRI | WQ_FREEZABLE,
				     WQ_MAX_ACTIVE);
	if (!handler_wq)
		return -ENOMEM;

	service_wq = alloc_workqueue("leaky", WQ_UNBOUND | WQ_HIGHPRI, WQ_MAX_ACTIVE);
	if (!service_wq) {
		destroy_workqueue(handler_wq);
		return -ENOMEM;
	}
	return 0;
}

void leaky_dispatch_exit(void)
{
	destroy_workqueue(service_wq);
	destroy_workqueue(handler_wq);
}
