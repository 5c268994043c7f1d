// SPDX-License-Identifier: GPL-2.0
/*
 * Requests that come as a struct leaky_call.
 *
 * A bad pointer must take no turn, so everything that the result will go to is
 * written to first. Only a program that unmaps it meanwhile can lose a turn.
 */
#include <linux/uaccess.h>

#include "call.h"
#include "job.h"

/* The fields that the module writes, which follow each other in struct leaky_call. */
struct call_result {
	u64 since_ns;
	struct leaky_outcome outcome;
};

static_assert(offsetof(struct leaky_call, since_ns) + sizeof(struct call_result) ==
	      offsetofend(struct leaky_call, outcome));

static int put_result(struct leaky_call __user *ucall, const struct call_result *result)
{
	void __user *to = (void __user *)ucall + offsetof(struct leaky_call, since_ns);

	return copy_to_user(to, result, sizeof(*result)) ? -EFAULT : 0;
}

/* Tells the caller how @req ended, and returns what the ioctl should. */
static int put_ending(struct leaky_call __user *ucall, const struct leaky_request *req, int err)
{
	struct call_result result = { .outcome = req->outcome };

	result.outcome.turn_ns = leaky_moment_to_user(result.outcome.turn_ns);
	if (err)
		result.outcome.id = 0;
	if (err && !result.outcome.turn_ns)
		result.outcome.result = err;
	if (err == -EINTR) {
		result.since_ns = leaky_moment_to_user(leaky_since(&req->waiter));
		err = -ERESTARTSYS;
	}
	return put_result(ucall, &result) ?: err;
}

/* Takes a moment out of the caller's time namespace. It is then from 1 to LEAKY_NEVER. */
static u64 moment_from_user(u64 moment)
{
	s64 offset = timens_add_boottime_ns(0);

	if (moment > KTIME_MAX)
		return LEAKY_NEVER;
	if (offset > 0 && moment <= offset)
		return 1;
	return min(moment - offset, LEAKY_NEVER);
}

static int user_iter(struct iov_iter *iter, unsigned int direction, u64 address, u32 len)
{
	void __user *buf = u64_to_user_ptr(address);

	if (len && (address > ULONG_MAX || !access_ok(buf, len)))
		return -EFAULT;

	iov_iter_ubuf(iter, direction, buf, len);
	return 0;
}

/* This keeps the byte's value, since a restart may read it again as part of the payload. */
static bool writable(u8 __user *byte)
{
	u8 value;

	return !get_user(value, byte) && !put_user(value, byte);
}

static int reply_iter(struct iov_iter *iter, const struct leaky_call *call)
{
	u8 __user *reply = u64_to_user_ptr(call->reply);
	u32 size = call->reply_size;

	BUILD_BUG_ON(LEAKY_DATA_MAX > PAGE_SIZE);
	if (user_iter(iter, READ, call->reply, size))
		return -EFAULT;
	return !size || (writable(reply) && writable(reply + size - 1)) ? 0 : -EFAULT;
}

/* Describes @call in a zeroed @req. */
static int prepare_call(struct leaky_client *client, struct leaky_request *req,
			const struct leaky_call *call, struct iov_iter *payload)
{
	int err;

	if (call->reserved)
		return -EINVAL;

	req->flags = call->flags;
	req->cost = call->cost;
	req->priority = call->priority;
	req->msg.payload_len = call->payload_len;
	req->msg.reply_size = call->reply_size;
	err = leaky_request_prepare(client->bucket, req, 0, call->deadline_ns ?
				    moment_from_user(call->deadline_ns) : LEAKY_NEVER);
	if (err)
		return err;

	if (call->since_ns)
		leaky_set_since(&req->waiter, moment_from_user(call->since_ns));
	return user_iter(payload, WRITE, call->payload, call->payload_len);
}

/* Gives @req an id if it is to be a job, and writes a result that holds only that id. */
static int put_id(struct leaky_client *client, struct leaky_request *req, bool job,
		  struct leaky_call __user *ucall)
{
	struct call_result result = {};

	if (job) {
		if (leaky_client_use(client, LEAKY_USES_IOCTLS))
			return -EINVAL;
		req->outcome.id = atomic64_inc_return(&client->last_id);
	}
	result.outcome.id = req->outcome.id;
	return put_result(ucall, &result);
}

int leaky_call_do(struct leaky_client *client, const struct leaky_call *call,
		  struct leaky_call __user *ucall)
{
	bool lease = call->flags & LEAKY_LEASE;
	struct iov_iter payload, reply;
	struct leaky_request req = {};
	int err;

	err = prepare_call(client, &req, call, &payload) ?: reply_iter(&reply, call) ?:
	      put_id(client, &req, lease, ucall);
	if (err)
		return err;

	if (!lease)
		return put_ending(ucall, &req, leaky_client_call(client, &req, &payload, &reply));

	/* A gate has no reply, so the job needs no room for one. */
	req.msg.reply_size = 0;
	err = put_ending(ucall, &req, leaky_job_acquire(client, &req));
	if (err == -EFAULT)
		leaky_job_finish(client, req.outcome.id, NULL);
	return err;
}

int leaky_call_submit(struct leaky_client *client, const struct leaky_call *call,
		      struct leaky_call __user *ucall)
{
	struct leaky_request req = {};
	struct iov_iter payload;
	int err;

	if (call->reply || call->since_ns)
		return -EINVAL;

	err = prepare_call(client, &req, call, &payload) ?: put_id(client, &req, true, ucall);
	if (err)
		return err;

	if (!client->bucket->handler)
		req.msg.reply_size = 0;
	err = leaky_job_submit(client, &req, call->tag, &payload);
	return err ? put_ending(ucall, &req, err) : 0;
}
