// SPDX-License-Identifier: GPL-2.0
/* Reporting what a server's reply said, for a lease, a key or the whole bucket. */
#include <linux/export.h>
#include <linux/slab.h>

#include "dispatch.h"

/* The reply came with no lease. @name is NULL if it is for the whole bucket. */
int leaky_bucket_follow(struct leaky_bucket *bucket, const struct leaky_key_name *name,
			const struct leaky_follow *reply, gfp_t gfp)
{
	struct leaky_locked locked;
	struct leaky_key *key;

	if (!leaky_reply_valid(reply) || (name && !leaky_key_valid(bucket, *name)))
		return -EINVAL;

	key = leaky_lock_to_follow(bucket, name, leaky_reply_teaches(reply), gfp, &locked);
	if (!IS_ERR(key))
		leaky_line_follow(&bucket->line, NULL, key, reply, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return PTR_ERR_OR_ZERO(key);
}

static int follow_lease(struct leaky_bucket *bucket, struct leaky_waiter *w,
			const struct leaky_follow *reply, struct leaky_follow_state **spare)
{
	struct leaky_locked locked;
	int err;

	leaky_lock_and_advance(bucket, &locked);
	err = leaky_line_follow_lease(&bucket->line, w, reply, spare, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return err;
}

int leaky_entry_follow(struct leaky_bucket *bucket, struct leaky_entry *entry,
		       const struct leaky_follow *reply, gfp_t gfp)
{
	struct leaky_follow_state *spare = NULL;
	int err;

	if (!leaky_reply_valid(reply))
		return -EINVAL;

	err = follow_lease(bucket, &entry->waiter, reply, &spare);
	if (err != -EAGAIN)
		return err;

	spare = kzalloc(sizeof(*spare), gfp | __GFP_ACCOUNT);
	err = spare ? follow_lease(bucket, &entry->waiter, reply, &spare) : -ENOMEM;
	kfree(spare);
	return err;
}

/**
 * leaky_follow() - report what a server's reply said
 * @bucket: the bucket
 * @req: the lease whose reply it is, or NULL if it is for the whole bucket and had none
 * @reply: as for LEAKY_IOC_FOLLOW; its id and its key are not used
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0, -EINVAL, -ENOMEM, -ENODEV, -ENOENT if @req is not a lease, or -ECANCELED if a
 * reset has revoked it.
 */
int leaky_follow(struct leaky_bucket *bucket, struct leaky_request *req,
		 const struct leaky_follow *reply)
{
	if (req)
		return leaky_entry_follow(bucket, &req->entry, reply, LEAKY_GFP_ATOMIC);
	return leaky_bucket_follow(bucket, NULL, reply, LEAKY_GFP_ATOMIC);
}
EXPORT_SYMBOL_GPL(leaky_follow);

/**
 * leaky_follow_key() - report a reply for one key, which came with no lease
 * @bucket: the bucket, which has keys
 * @key: the key's bytes
 * @len: their number, 1 to LEAKY_KEY_MAX
 * @reply: as for leaky_follow()
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0, -EINVAL, -ENOMEM, -ENODEV, or -EBUSY if the key is new and max_keys are in use.
 */
int leaky_follow_key(struct leaky_bucket *bucket, const void *key, u32 len,
		     const struct leaky_follow *reply)
{
	return leaky_bucket_follow(bucket, &(struct leaky_key_name){ key, len }, reply,
				   LEAKY_GFP_ATOMIC);
}
EXPORT_SYMBOL_GPL(leaky_follow_key);
