// SPDX-License-Identifier: GPL-2.0
/*
 * A job is a request that outlives the system call that made it.
 *
 * A job is in its client's tree until its completion has been read and its lease
 * finished, in either order, or until the file closes. Its "done" link is on the
 * client's list from notify() to read(), and empty afterwards.
 */
#include <linux/poll.h>
#include <linux/slab.h>

#include "client.h"

/* A client that is full must still answer each line, so it has room for this many refusals. */
#define EXTRA_ANSWERS	LEAKY_CLIENT_MAX

struct leaky_job {
	struct leaky_entry entry;	/* leaky_entry_clone() needs this to be first. */
	struct rb_node node;
	u64 id, tag;
	short untold;			/* Its owner has yet to hear this error of finishing. */
	bool timed;			/* Its answer in text is to give the times of its turn. */
};

static_assert(offsetof(struct leaky_job, entry) == 0);
static_assert(sizeof(struct leaky_job) <= 256);

static int job_cmp(const void *id, const struct rb_node *node)
{
	u64 a = *(const u64 *)id, b = rb_entry(node, struct leaky_job, node)->id;

	return (a > b) - (a < b);
}

static bool job_less(struct rb_node *a, const struct rb_node *b)
{
	return job_cmp(&rb_entry(a, struct leaky_job, node)->id, b) < 0;
}

static struct leaky_job *job_find(struct leaky_client *client, u64 id)
{
	lockdep_assert_held(&client->lock);

	return rb_entry_safe(rb_find(&id, &client->jobs, job_cmp), struct leaky_job, node);
}

static struct leaky_job *job_clone(const struct leaky_entry *entry, u64 id,
				   struct iov_iter *payload)
{
	struct leaky_entry *clone = leaky_entry_clone(entry, sizeof(struct leaky_job), payload);
	struct leaky_job *job = container_of(clone, struct leaky_job, entry);

	if (IS_ERR(clone))
		return ERR_CAST(clone);
	job->id = id;
	job->untold = 0;
	return job;
}

static struct leaky_job *job_alloc(struct leaky_client *client, struct leaky_entry *entry, u64 id,
				   struct iov_iter *payload)
{
	int err = leaky_client_admit(client, entry);
	struct leaky_job *job;

	if (err)
		return ERR_PTR(err);

	job = job_clone(entry, id, payload);
	if (IS_ERR(job))
		atomic_dec(&client->requests);
	return job;
}

static void job_free(struct leaky_client *client, struct leaky_job *job)
{
	kfree(job);
	atomic_dec(&client->requests);
}

static void job_forget(struct leaky_client *client, struct leaky_job *job)
{
	lockdep_assert_held(&client->lock);

	rb_erase(&job->node, &client->jobs);
	job_free(client, job);
}

/* Waits for a lease on a copy of @entry, which gets the copy's ending. */
int leaky_job_acquire(struct leaky_client *client, struct leaky_entry *entry, u64 id)
{
	struct leaky_job *job = job_alloc(client, entry, id, NULL);
	int err;

	if (IS_ERR(job))
		return PTR_ERR(job);

	/* The job stays out of the tree for now, where another thread could free it. */
	err = leaky_entry_call(client->bucket, &job->entry, NULL, NULL);
	leaky_waiter_copy_ending(&entry->waiter, &job->entry.waiter, err);
	if (!err && mutex_lock_killable(&client->lock)) {
		leaky_entry_finish(client->bucket, &job->entry, LEAKY_AS_ASKED);
		err = -EINTR;
	}
	if (err) {
		job_free(client, job);
		return err;
	}

	INIT_LIST_HEAD(&job->entry.done);
	rb_add(&job->node, &client->jobs, job_less);
	mutex_unlock(&client->lock);
	return 0;
}

static void mark_unread(struct leaky_client *client, struct leaky_entry *entry)
{
	lockdep_assert_held(&client->wait.lock);

	list_add_tail(&entry->done, &client->done);
	WRITE_ONCE(client->unread, client->unread + 1);
	wake_up_locked_poll(&client->wait, EPOLLIN | EPOLLRDNORM);
}

static void job_notify(struct leaky_bucket *bucket, struct leaky_entry *entry)
{
	struct leaky_client *client = container_of(entry->waiter.client, typeof(*client), in_line);

	lockdep_assert_held(&bucket->lock);

	spin_lock(&client->wait.lock);
	mark_unread(client, entry);
	spin_unlock(&client->wait.lock);
}

/* Submits a copy of @entry, which gets the hint if the copy is refused. */
int leaky_job_submit(struct leaky_client *client, struct leaky_entry *entry, u64 id, u64 tag,
		     struct iov_iter *payload)
{
	struct leaky_job *job = job_alloc(client, entry, id, payload);
	int err;

	if (IS_ERR(job))
		return PTR_ERR(job);

	job->tag = tag;
	job->entry.notify = job_notify;

	err = mutex_lock_killable(&client->lock);
	if (!err) {
		err = leaky_entry_submit(client->bucket, &job->entry, GFP_KERNEL);
		if (!err)
			rb_add(&job->node, &client->jobs, job_less);
		mutex_unlock(&client->lock);
	}
	if (err) {
		leaky_waiter_copy_ending(&entry->waiter, &job->entry.waiter, err);
		job_free(client, job);
	}
	return err;
}

/* Takes the turn of a prepared @entry by the short path, if that can give it. */
static bool pass(struct leaky_client *client, const struct leaky_entry *entry)
{
	const struct leaky_waiter *w = &entry->waiter;

	if (w->flags & (LEAKY_LEASE | LEAKY_OUTPUT) || w->priority != LEAKY_PRIORITY_NORMAL ||
	    w->since || w->deadline != LEAKY_NEVER)
		return false;
	if (entry->key)
		return !leaky_client_pass_key(client, *entry->key, w->cost);
	return !leaky_client_pass(client, w->cost);
}

static int ask_locked(struct leaky_client *client, struct leaky_entry *entry, u64 id, bool timed)
{
	struct leaky_entry *clone;
	struct leaky_job *job;
	bool passed;
	int err;

	if (job_find(client, id))
		return -EINVAL;
	if (atomic_read(&client->requests) >= LEAKY_CLIENT_MAX + EXTRA_ANSWERS)
		return -ENOBUFS;

	job = job_clone(entry, id, NULL);
	if (IS_ERR(job))
		return PTR_ERR(job);

	/* The short path does not tell the time of the turn. */
	passed = !timed && pass(client, entry);
	job->timed = timed;
	clone = &job->entry;
	rb_add(&job->node, &client->jobs, job_less);
	clone->notify = job_notify;
	clone->waiter.client = &client->in_line;
	clone->waiter.client_full = atomic_inc_return(&client->requests) > LEAKY_CLIENT_MAX;
	err = passed ? 0 : leaky_entry_submit(client->bucket, clone, GFP_KERNEL);
	/* After these errors the request never reached the line, so it has no answer. */
	if (err == -ENOMEM || err == -EINTR) {
		job_forget(client, job);
		return err;
	}
	if (passed || err) {
		spin_lock_irq(&client->wait.lock);
		mark_unread(client, clone);
		spin_unlock_irq(&client->wait.lock);
	}
	return 0;
}

/* Submits a copy of @entry under the caller's own @id. Even a refusal becomes an answer. */
int leaky_job_ask(struct leaky_client *client, struct leaky_entry *entry, u64 id, bool timed)
{
	int err = mutex_lock_killable(&client->lock);

	if (err)
		return err;

	err = ask_locked(client, entry, id, timed);
	mutex_unlock(&client->lock);
	return err;
}

int leaky_job_cancel(struct leaky_client *client, u64 id)
{
	struct leaky_job *job;
	int err = mutex_lock_killable(&client->lock);

	if (err)
		return err;

	job = job_find(client, id);
	if (!job)
		err = -ENOENT;
	else if (!leaky_entry_cancel(client->bucket, &job->entry))
		err = -EALREADY;
	mutex_unlock(&client->lock);
	return err;
}

/* The job must have been notified. */
static bool job_was_read(struct leaky_client *client, struct leaky_job *job)
{
	bool read;

	spin_lock_irq(&client->wait.lock);
	read = list_empty(&job->entry.done);
	spin_unlock_irq(&client->wait.lock);
	return read;
}

static int finish_locked(struct leaky_client *client, struct leaky_job *job,
			 const struct leaky_finish *how, bool can_tell)
{
	int err = job->untold ?: leaky_entry_finish(client->bucket, &job->entry, how);

	job->untold = !can_tell && (err == -ECANCELED || err == -ERANGE) ? err : 0;
	if (err != -ENOENT && err != -ERANGE && !job->untold && job_was_read(client, job))
		job_forget(client, job);
	return err;
}

/*
 * Ends a lease, as leaky_entry_finish() does. @can_tell is false if the error cannot reach the
 * user. Then -ECANCELED or -ERANGE is kept, and the next call for @id returns it.
 */
int leaky_job_finish(struct leaky_client *client, u64 id, const struct leaky_finish *how,
		     bool can_tell)
{
	struct leaky_job *job;
	int err = mutex_lock_killable(&client->lock);

	if (err)
		return err;

	job = job_find(client, id);
	err = job ? finish_locked(client, job, how, can_tell) : -ENOENT;
	mutex_unlock(&client->lock);
	return err;
}

/* Reports the reply to the lease that @reply names. */
int leaky_job_follow(struct leaky_client *client, const struct leaky_follow *reply)
{
	struct leaky_job *job;
	int err = mutex_lock_killable(&client->lock);

	if (err)
		return err;

	job = job_find(client, reply->id);
	err = job ? leaky_entry_follow(client->bucket, &job->entry, reply, GFP_KERNEL) : -ENOENT;
	mutex_unlock(&client->lock);
	return err;
}

static struct leaky_job *first_unread(struct leaky_client *client)
{
	struct leaky_job *job;

	spin_lock_irq(&client->wait.lock);
	job = list_first_entry_or_null(&client->done, struct leaky_job, entry.done);
	spin_unlock_irq(&client->wait.lock);
	return job;
}

static void mark_read(struct leaky_client *client, struct leaky_job *job)
{
	spin_lock_irq(&client->wait.lock);
	if (!list_empty(&job->entry.done)) {
		list_del_init(&job->entry.done);
		WRITE_ONCE(client->unread, client->unread - 1);
	}
	spin_unlock_irq(&client->wait.lock);
}

static ssize_t job_copy(struct leaky_client *client, const struct leaky_job *job, char __user *buf,
			size_t room)
{
	if (leaky_client_uses_text(client))
		return leaky_copy_answer(&job->entry.waiter, job->id, job->timed,
					 &client->answer_offset, buf, room);
	return leaky_copy_completion(&job->entry, job->id, job->tag, buf, room);
}

/* Returns zero if none is ready. A completion stays unread until all of it is copied. */
ssize_t leaky_job_read(struct leaky_client *client, char __user *buf, size_t size)
{
	ssize_t ret = mutex_lock_killable(&client->lock);
	struct leaky_job *job;
	size_t copied = 0;

	if (ret)
		return ret;

	while ((job = first_unread(client))) {
		ret = job_copy(client, job, buf + copied, size - copied);
		if (ret <= 0)
			break;

		copied += ret;
		if (client->answer_offset)
			break;

		mark_read(client, job);
		/* The state is stable, since a lease becomes idle only under client->lock. */
		if (READ_ONCE(job->entry.waiter.state) == LEAKY_IDLE && !job->untold)
			job_forget(client, job);
		cond_resched();
	}
	mutex_unlock(&client->lock);
	return copied ?: ret;
}

/* The file is closing, so only notify() can still reach the client. */
void leaky_job_close_all(struct leaky_client *client)
{
	struct leaky_job *job, *next;

	rbtree_postorder_for_each_entry_safe(job, next, &client->jobs, node) {
		if (leaky_entry_disown(client->bucket, &job->entry)) {
			mark_read(client, job);
			kfree(job);
		}
		cond_resched();
	}
}
