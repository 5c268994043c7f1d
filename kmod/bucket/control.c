// SPDX-License-Identifier: GPL-2.0
/* Holding, charging, resuming, closing and resetting a bucket or one of its keys. */
#include <linux/export.h>
#include <linux/pid.h>

#include "dispatch.h"

/* Records which process's hold is in force. Returns the previous one, for the caller to put. */
static struct pid *replace_holder(struct leaky_bucket *bucket, struct pid *holder)
{
	lockdep_assert_held(&bucket->lock);

	bucket->holder_until = bucket->line.limiter.held_until;
	swap(bucket->holder, holder);
	return holder;
}

/* @name is NULL to hold the whole bucket. @holder is NULL for the kernel, which may be atomic. */
int leaky_bucket_hold(struct leaky_bucket *bucket, const struct leaky_key_name *name, u64 duration,
		      struct pid *holder)
{
	struct leaky_line *line = &bucket->line;
	struct leaky_locked locked;
	struct pid *former = NULL;
	struct leaky_key *key;
	u64 before;
	int err;

	if (name && !leaky_key_valid(bucket, *name))
		return -EINVAL;

	key = leaky_lock_with_key(bucket, name, holder ? GFP_KERNEL : LEAKY_GFP_ATOMIC, &locked);
	before = line->limiter.held_until;
	err = PTR_ERR_OR_ZERO(key) ?: leaky_line_hold(line, key, duration, locked.now);
	if (holder && line->limiter.held_until != before)
		former = replace_holder(bucket, get_pid(holder));
	leaky_advance_and_unlock(bucket, &locked);

	put_pid(former);
	return err;
}

/**
 * leaky_hold() - stop all turns for a time
 * @bucket: the bucket
 * @duration: counted from now; a hold that ends later stands
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0, -ENODEV, or -ERANGE if @duration is negative or past max_stall. In the
 * latter case the bucket is held for max_stall.
 */
int leaky_hold(struct leaky_bucket *bucket, ktime_t duration)
{
	return duration < 0 ? -ERANGE : leaky_bucket_hold(bucket, NULL, duration, NULL);
}
EXPORT_SYMBOL_GPL(leaky_hold);

/**
 * leaky_hold_key() - stop one key's turns for a time
 * @bucket: the bucket, which has keys
 * @key: the key's bytes
 * @len: their number, 1 to LEAKY_KEY_MAX
 * @duration: as for leaky_hold()
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: As leaky_hold(), or -EINVAL, or for a new key -EBUSY or -ENOMEM.
 */
int leaky_hold_key(struct leaky_bucket *bucket, const void *key, u32 len, ktime_t duration)
{
	const struct leaky_key_name name = { key, len };

	return duration < 0 ? -ERANGE : leaky_bucket_hold(bucket, &name, duration, NULL);
}
EXPORT_SYMBOL_GPL(leaky_hold_key);

/* @name is NULL to charge the bucket alone. */
int leaky_bucket_charge(struct leaky_bucket *bucket, const struct leaky_key_name *name,
			struct leaky_units used, gfp_t gfp)
{
	struct leaky_locked locked;
	struct leaky_key *key;
	int err;

	if (name && !leaky_key_valid(bucket, *name))
		return -EINVAL;

	key = leaky_lock_with_key(bucket, name, gfp, &locked);
	err = PTR_ERR_OR_ZERO(key) ?: leaky_line_charge(&bucket->line, key, used, used, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return err;
}

/**
 * leaky_charge() - record use that took no turn here
 * @bucket: the bucket
 * @key: the bytes of a key to charge as well, or NULL
 * @len: their number, or zero
 * @cost: charged to every limit that counts cost or output
 * @requests: charged to every rate and quota that counts requests
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: As leaky_hold_key(), with -ERANGE if it would stall the bucket or the key
 * past max_stall. Each quota has then taken all of it, and each rate up to that bound.
 */
int leaky_charge(struct leaky_bucket *bucket, const void *key, u32 len, u32 cost, u32 requests)
{
	return leaky_charge_output(bucket, key, len, &(struct leaky_units){ cost, requests, cost });
}
EXPORT_SYMBOL_GPL(leaky_charge);

/**
 * leaky_charge_output() - leaky_charge() for use that has an output of its own
 * @bucket: the bucket
 * @key: the bytes of a key to charge as well, or NULL
 * @len: their number, or zero
 * @used: each of its units is charged to the limits that count it, and is at most U32_MAX
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: As leaky_charge().
 */
int leaky_charge_output(struct leaky_bucket *bucket, const void *key, u32 len,
			const struct leaky_units *used)
{
	const struct leaky_key_name name = { key, len };

	if ((used->cost | used->requests | used->output) > U32_MAX)
		return -EINVAL;
	return leaky_bucket_charge(bucket, key || len ? &name : NULL, *used, LEAKY_GFP_ATOMIC);
}
EXPORT_SYMBOL_GPL(leaky_charge_output);

/**
 * leaky_resume() - lift the bucket's hold, clear what its server said, and open it
 * @bucket: the bucket
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0 or -ENODEV.
 */
int leaky_resume(struct leaky_bucket *bucket)
{
	struct leaky_locked locked;
	bool live = leaky_lock_and_check(bucket, &locked);

	if (live)
		leaky_line_resume(&bucket->line, NULL, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return live ? 0 : -ENODEV;
}
EXPORT_SYMBOL_GPL(leaky_resume);

int leaky_bucket_resume_key(struct leaky_bucket *bucket, struct leaky_key_name name, gfp_t gfp)
{
	struct leaky_line *line = &bucket->line;
	struct leaky_locked locked;
	struct leaky_key *key;

	if (!leaky_key_valid(bucket, name))
		return -EINVAL;

	key = leaky_lock_and_check(bucket, &locked) ? leaky_keys_find(line->keys, name) :
						      ERR_PTR(-ENODEV);
	/* Another host may have held a key that is unknown here. */
	if (!key && line->shares_keys) {
		leaky_advance_and_unlock(bucket, &locked);
		key = leaky_lock_with_key(bucket, &name, gfp, &locked);
	}
	if (!IS_ERR_OR_NULL(key)) {
		leaky_keys_update(line->keys, key, locked.now);
		leaky_line_resume(line, key, locked.now);
	}
	leaky_advance_and_unlock(bucket, &locked);
	return PTR_ERR_OR_ZERO(key);
}

/**
 * leaky_resume_key() - lift one key's hold, and clear what its server said
 * @bucket: the bucket, which has keys
 * @key: the key's bytes
 * @len: their number, 1 to LEAKY_KEY_MAX
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0, -EINVAL or -ENODEV, or for a new key of a shared bucket -EBUSY or -ENOMEM.
 */
int leaky_resume_key(struct leaky_bucket *bucket, const void *key, u32 len)
{
	return leaky_bucket_resume_key(bucket, (struct leaky_key_name){ key, len },
				       LEAKY_GFP_ATOMIC);
}
EXPORT_SYMBOL_GPL(leaky_resume_key);

/**
 * leaky_reset() - lift every hold, forget what is owed and revoke leases
 * @bucket: the bucket
 *
 * Waiters stay. A revoked lease must still be released.
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0 or -ENODEV.
 */
int leaky_reset(struct leaky_bucket *bucket)
{
	struct leaky_locked locked;
	bool live = leaky_lock_and_check(bucket, &locked);

	if (live)
		leaky_line_reset(&bucket->line, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return live ? 0 : -ENODEV;
}
EXPORT_SYMBOL_GPL(leaky_reset);

int leaky_bucket_set_closed(struct leaky_bucket *bucket, bool closed)
{
	struct leaky_locked locked;
	bool live = leaky_lock_and_check(bucket, &locked);

	if (live)
		leaky_line_set_closed(&bucket->line, closed, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return live ? 0 : -ENODEV;
}
