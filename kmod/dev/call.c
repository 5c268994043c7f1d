// SPDX-License-Identifier: GPL-2.0
/*
 * Requests that come as a struct leaky_call.
 *
 * A bad pointer must take no turn, so everything that the result will go to is
 * written to first. Only a program that unmaps it meanwhile can lose a turn.
 */
#include <linux/fault-inject-usercopy.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "ioctl.h"

/* The fields that the module writes, which follow each other in struct leaky_call. */
struct call_result {
	u64 since_ns;
	struct leaky_outcome outcome;
};

static_assert(offsetof(struct leaky_call, since_ns) + sizeof(struct call_result) ==
	      offsetofend(struct leaky_call, outcome));

/* Every call does this twice, and for so small a struct copy_to_user() is mostly overhead. */
static int put_result(struct leaky_call __user *ucall, const struct call_result *result)
{
	void __user *to = (void __user *)ucall + offsetof(struct leaky_call, since_ns);

	if (should_fail_usercopy() || !user_write_access_begin(to, sizeof(*result)))
		return -EFAULT;
	unsafe_copy_to_user(to, (const void *)result, sizeof(*result), fault);
	user_write_access_end();
	return 0;

fault:
	user_write_access_end();
	return -EFAULT;
}

/* Tells the caller how @entry ended, and returns what the ioctl should. */
static int put_ending(struct leaky_call __user *ucall, const struct leaky_entry *entry, u64 id,
		      int err)
{
	struct call_result result = { .outcome.id = err ? 0 : id };

	leaky_entry_outcome(entry, &result.outcome);
	result.outcome.turn_ns = leaky_moment_to_user(result.outcome.turn_ns);
	if (err && !result.outcome.turn_ns)
		result.outcome.result = err;
	if (err == -EINTR) {
		result.since_ns = leaky_moment_to_user(entry->waiter.since);
		err = -ERESTARTSYS;
	}
	return put_result(ucall, &result) ?: err;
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

/* Describes @call in a zeroed @entry, which then points to @key. */
static int prepare_call(struct leaky_client *client, struct leaky_entry *entry,
			const struct leaky_call *call, struct leaky_key_copy *key,
			struct iov_iter *payload)
{
	struct leaky_terms terms = {
		.flags = call->flags,
		.cost = call->cost,
		.output = call->output,
		.priority = call->priority,
		.payload_len = call->payload_len,
		.reply_size = call->reply_size,
		.deadline = call->deadline_ns ? leaky_moment_from_user(call->deadline_ns) :
						LEAKY_NEVER,
	};
	int err;

	err = leaky_key_from_user(key, &call->key) ?:
	      leaky_prepare_with_key(client->bucket, entry, &terms, key);
	if (err)
		return err;

	if (call->since_ns)
		entry->waiter.since = leaky_moment_from_user(call->since_ns);
	return user_iter(payload, WRITE, call->payload, call->payload_len);
}

/* Writes a result that has only an id. That is a new one for a @job, and otherwise zero. */
static int put_id(struct leaky_client *client, bool job, u64 *id, struct leaky_call __user *ucall)
{
	if (job && leaky_client_use(client, LEAKY_USES_IOCTLS))
		return -EINVAL;

	*id = job ? atomic64_inc_return(&client->last_id) : 0;
	return put_result(ucall, &(struct call_result){ .outcome.id = *id });
}

static int put_fresh(struct leaky_arg arg, u64 fresh_ns)
{
	struct leaky_call __user *ucall = arg.user;

	if (arg.size < offsetofend(struct leaky_call, fresh_ns))
		return 0;
	return copy_to_user(&ucall->fresh_ns, &fresh_ns, sizeof(fresh_ns)) ? -EFAULT : 0;
}

int leaky_ioctl_do(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_call __user *ucall = arg.user;
	struct leaky_call call __uninitialized;
	struct leaky_key_copy key __uninitialized;
	struct iov_iter payload __uninitialized, reply __uninitialized;
	struct leaky_entry entry = {};
	u64 id;
	int err;

	err = leaky_arg_get(arg, &call) ?: prepare_call(client, &entry, &call, &key, &payload) ?:
	      reply_iter(&reply, &call) ?: put_id(client, call.flags & LEAKY_LEASE, &id, ucall);
	if (err)
		return err;

	if (!(call.flags & LEAKY_LEASE))
		return put_ending(ucall, &entry, 0,
				  leaky_client_call(client, &entry, &payload, &reply));

	err = put_fresh(arg, 0) ?: leaky_job_acquire(client, &entry, id);
	err = put_ending(ucall, &entry, id, err) ?: put_fresh(arg, leaky_fresh_ns(&entry.waiter));
	if (err == -EFAULT)
		leaky_job_finish(client, id, LEAKY_AS_ASKED, true);
	return err;
}

int leaky_ioctl_submit(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_call __user *ucall = arg.user;
	struct leaky_call call __uninitialized;
	struct leaky_key_copy key __uninitialized;
	struct leaky_entry entry = {};
	struct iov_iter payload;
	u64 id;
	int err;

	err = leaky_arg_get(arg, &call) ?: (call.reply ? -EINVAL : 0) ?:
	      prepare_call(client, &entry, &call, &key, &payload) ?:
	      put_id(client, true, &id, ucall);
	if (err)
		return err;

	err = leaky_job_submit(client, &entry, id, call.tag, &payload);
	return err ? put_ending(ucall, &entry, id, err) : 0;
}
