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

#include "answer.h"
#include "job.h"

/* A full client is still owed an answer to each line, and has room for this many more. */
#define EXTRA_ANSWERS	LEAKY_CLIENT_MAX

struct leaky_job {
	struct leaky_request req;	/* leaky_request_clone() needs this to be first. */
	struct rb_node node;
	u64 tag;
};

static_assert(offsetof(struct leaky_job, req) == 0);

static int job_cmp(const void *id, const struct rb_node *node)
{
	u64 a = *(const u64 *)id, b = rb_entry(node, struct leaky_job, node)->req.outcome.id;

	return (a > b) - (a < b);
}

static bool job_less(struct rb_node *a, const struct rb_node *b)
{
	return job_cmp(&rb_entry(a, struct leaky_job, node)->req.outcome.id, b) < 0;
}

static struct leaky_job *job_find(struct leaky_client *client, u64 id)
{
	lockdep_assert_held(&client->lock);

	return rb_entry_safe(rb_find(&id, &client->jobs, job_cmp), struct leaky_job, node);
}

static struct leaky_job *job_alloc(struct leaky_client *client, struct leaky_request *req,
				   struct iov_iter *payload)
{
	int err = leaky_client_admit(client, req);
	struct leaky_request *clone;

	if (err)
		return ERR_PTR(err);

	clone = leaky_request_clone(req, sizeof(struct leaky_job), payload);
	if (IS_ERR(clone)) {
		atomic_dec(&client->requests);
		return ERR_CAST(clone);
	}
	return container_of(clone, struct leaky_job, req);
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

/* Waits for a lease like @req, whose outcome has the id and gets the rest. */
int leaky_job_acquire(struct leaky_client *client, struct leaky_request *req)
{
	struct leaky_job *job = job_alloc(client, req, NULL);
	int err;

	if (IS_ERR(job))
		return PTR_ERR(job);

	/* The job stays out of the tree for now, where another thread could free it. */
	err = leaky_request_call(client->bucket, &job->req, NULL, NULL);
	req->outcome = job->req.outcome;
	leaky_set_since(&req->waiter, leaky_since(&job->req.waiter));
	if (!err && mutex_lock_killable(&client->lock)) {
		leaky_release(client->bucket, &job->req);
		err = -EINTR;
	}
	if (err) {
		job_free(client, job);
		return err;
	}

	INIT_LIST_HEAD(&job->req.done);
	rb_add(&job->node, &client->jobs, job_less);
	mutex_unlock(&client->lock);
	return 0;
}

static void mark_unread(struct leaky_client *client, struct leaky_request *req)
{
	lockdep_assert_held(&client->wait.lock);

	list_add_tail(&req->done, &client->done);
	WRITE_ONCE(client->unread, client->unread + 1);
	wake_up_locked_poll(&client->wait, EPOLLIN | EPOLLRDNORM);
}

static void job_notify(struct leaky_bucket *bucket, struct leaky_request *req)
{
	struct leaky_client *client = container_of(req->waiter.client, typeof(*client), in_line);

	lockdep_assert_held(&bucket->lock);

	spin_lock(&client->wait.lock);
	mark_unread(client, req);
	spin_unlock(&client->wait.lock);
}

/* Submits a copy of @req, whose outcome has the id and gets a refusal's hint. */
int leaky_job_submit(struct leaky_client *client, struct leaky_request *req, u64 tag,
		     struct iov_iter *payload)
{
	struct leaky_job *job = job_alloc(client, req, payload);
	int err;

	if (IS_ERR(job))
		return PTR_ERR(job);

	job->tag = tag;
	job->req.notify = job_notify;

	err = mutex_lock_killable(&client->lock);
	if (!err) {
		err = leaky_request_submit(client->bucket, &job->req);
		if (!err)
			rb_add(&job->node, &client->jobs, job_less);
		mutex_unlock(&client->lock);
	}
	if (err) {
		req->outcome = job->req.outcome;
		job_free(client, job);
	}
	return err;
}

static int ask_locked(struct leaky_client *client, struct leaky_request *req)
{
	struct leaky_request *clone;
	struct leaky_job *job;

	if (job_find(client, req->outcome.id))
		return -EINVAL;
	if (atomic_read(&client->requests) >= LEAKY_CLIENT_MAX + EXTRA_ANSWERS)
		return -ENOBUFS;

	clone = leaky_request_clone(req, sizeof(*job), NULL);
	if (IS_ERR(clone))
		return PTR_ERR(clone);

	job = container_of(clone, struct leaky_job, req);
	rb_add(&job->node, &client->jobs, job_less);
	clone->notify = job_notify;
	clone->waiter.client = &client->in_line;
	clone->waiter.client_full = atomic_inc_return(&client->requests) > LEAKY_CLIENT_MAX;
	if (leaky_request_submit(client->bucket, clone)) {
		spin_lock_irq(&client->wait.lock);
		mark_unread(client, clone);
		spin_unlock_irq(&client->wait.lock);
	}
	return 0;
}

/* Submits a copy of @req under the caller's own @id. Even a refusal becomes an answer. */
int leaky_job_ask(struct leaky_client *client, struct leaky_request *req, u64 id)
{
	int err = mutex_lock_killable(&client->lock);

	if (err)
		return err;

	req->outcome.id = id;
	err = ask_locked(client, req);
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
	else if (!leaky_cancel(client->bucket, &job->req))
		err = -EALREADY;
	mutex_unlock(&client->lock);
	return err;
}

/* The job must have been notified. */
static bool job_was_read(struct leaky_client *client, struct leaky_job *job)
{
	bool read;

	spin_lock_irq(&client->wait.lock);
	read = list_empty(&job->req.done);
	spin_unlock_irq(&client->wait.lock);
	return read;
}

/* Ends a lease. @cost points to its true cost, or is NULL if there is none. */
int leaky_job_finish(struct leaky_client *client, u64 id, const u32 *cost)
{
	struct leaky_job *job;
	int err = mutex_lock_killable(&client->lock);

	if (err)
		return err;

	job = job_find(client, id);
	err = job ? leaky_release_cost(client->bucket, &job->req, cost ? *cost : job->req.cost) :
		    -ENOENT;
	if (err != -ENOENT && err != -ERANGE && job_was_read(client, job))
		job_forget(client, job);
	mutex_unlock(&client->lock);
	return err;
}

static struct leaky_job *first_unread(struct leaky_client *client)
{
	struct leaky_job *job;

	spin_lock_irq(&client->wait.lock);
	job = list_first_entry_or_null(&client->done, struct leaky_job, req.done);
	spin_unlock_irq(&client->wait.lock);
	return job;
}

static void mark_read(struct leaky_client *client, struct leaky_job *job)
{
	spin_lock_irq(&client->wait.lock);
	if (!list_empty(&job->req.done)) {
		list_del_init(&job->req.done);
		WRITE_ONCE(client->unread, client->unread - 1);
	}
	spin_unlock_irq(&client->wait.lock);
}

static ssize_t job_copy(struct leaky_client *client, const struct leaky_job *job, char __user *buf,
			size_t room)
{
	if (leaky_client_uses_text(client))
		return leaky_copy_answer(&job->req.outcome, &client->answer_offset, buf, room);
	return leaky_copy_completion(&job->req, job->tag, buf, room);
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
		/* A lease becomes idle only under the lock that we hold. */
		if (READ_ONCE(job->req.waiter.state) == LEAKY_IDLE)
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
		if (leaky_request_disown(client->bucket, &job->req)) {
			mark_read(client, job);
			kfree(job);
		}
		cond_resched();
	}
}
