// SPDX-License-Identifier: GPL-2.0
/* Changing the settings of a bucket or of one of its keys, without keeping its lock for long. */
#include <linux/export.h>
#include <linux/sched.h>

#include "core/change.h"
#include "dispatch.h"

static int commit(struct leaky_bucket *bucket, struct leaky_ready_change *ready)
{
	struct leaky_locked locked;
	bool done;
	int err;

	do {
		leaky_lock_and_advance(bucket, &locked);
		err = bucket->line.removed ? -ENODEV : 0;
		done = err || leaky_change_commit(ready, &bucket->line, locked.now);
		leaky_advance_and_unlock(bucket, &locked);
		if (!done)
			err = leaky_change_add_blanks(ready, &bucket->line);
	} while (!done && !err);
	return err;
}

/*
 * Applies the change to every waiter, and then to every idle key. Turns go on while the idle keys
 * are updated.
 */
static void complete_change(struct leaky_bucket *bucket, struct leaky_ready_change *ready)
{
	struct leaky_locked locked;
	bool more;

	leaky_dispatch_catch_up(bucket);
	do {
		leaky_lock_and_advance(bucket, &locked);
		more = leaky_change_sweep(ready, &bucket->line, locked.now);
		leaky_advance_and_unlock(bucket, &locked);
		cond_resched();
	} while (more);
}

static int change_locked(struct leaky_bucket *bucket, const struct leaky_change *change,
			 struct leaky_calendar_sets calendars)
{
	struct leaky_line *line = &bucket->line;
	struct leaky_ready_change ready;
	int err;

	lockdep_assert_held(&bucket->change_lock);

	err = leaky_change_prepare(&ready, line, change, calendars) ?:
	      leaky_account_set_keys(bucket,
				     max(ready.config.extras.max_keys, bucket->keys_charged)) ?:
	      commit(bucket, &ready);
	if (!err)
		complete_change(bucket, &ready);
	leaky_change_free(&ready, line);

	/* Lowering max_keys evicts no key, so the account still counts the keys above it. */
	if (line->keys)
		leaky_account_set_keys(bucket, max(line->keys->max, READ_ONCE(line->keys->count)));
	return err;
}

/* Once this has succeeded, the bucket's keys stay until the lock is dropped. */
static int lock_for_change(struct leaky_bucket *bucket)
{
	mutex_lock(&bucket->change_lock);
	if (!READ_ONCE(bucket->line.removed))
		return 0;
	mutex_unlock(&bucket->change_lock);
	return -ENODEV;
}

int leaky_bucket_change(struct leaky_bucket *bucket, const struct leaky_change *change,
			struct leaky_calendar_sets calendars)
{
	int err = lock_for_change(bucket);

	if (err)
		return err;

	err = change_locked(bucket, change, calendars);
	mutex_unlock(&bucket->change_lock);
	return err;
}

/**
 * leaky_change() - change any of a bucket's settings, for those already waiting too
 * @bucket: the bucket
 * @change: the fields to change, named by its masks
 *
 * Context: Process context.
 * Return: 0, or -EINVAL, -EDQUOT, -ENOMEM or -ENODEV, which change nothing.
 */
int leaky_change(struct leaky_bucket *bucket, const struct leaky_change *change)
{
	return leaky_bucket_change(bucket, change, (struct leaky_calendar_sets){});
}
EXPORT_SYMBOL_GPL(leaky_change);

/**
 * leaky_configure() - leaky_change() with no extras
 * @bucket: the bucket
 * @change: the fields to change, named by its mask
 *
 * Context: Process context.
 * Return: As leaky_change().
 */
int leaky_configure(struct leaky_bucket *bucket, const struct leaky_settings *change)
{
	return leaky_change(bucket, &(struct leaky_change){ .settings = *change });
}
EXPORT_SYMBOL_GPL(leaky_configure);

/* The result is stable under change_lock: nothing else changes it or forgets its key. */
static const struct leaky_own *own_settings(struct leaky_bucket *bucket, struct leaky_key_name name)
{
	const struct leaky_own *own;
	struct leaky_key *key;

	lockdep_assert_held(&bucket->change_lock);

	spin_lock_irq(&bucket->lock);
	key = leaky_keys_find(bucket->line.keys, name);
	own = key ? leaky_own_of(key) : NULL;
	spin_unlock_irq(&bucket->lock);
	return own;
}

/* Brings the change to every waiter of the key. Other keys' turns go on meanwhile. */
static void complete_key_change(struct leaky_bucket *bucket, struct leaky_key_name name,
				struct leaky_ready_key_change *ready)
{
	struct leaky_locked locked;
	struct leaky_key *key;
	bool more;

	do {
		leaky_lock_and_advance(bucket, &locked);
		key = leaky_keys_find(bucket->line.keys, name);
		more = key && leaky_key_change_recheck(ready, &bucket->line, key);
		leaky_advance_and_unlock(bucket, &locked);
		leaky_dispatch_catch_up(bucket);
	} while (more);
}

static int change_key_locked(struct leaky_bucket *bucket, struct leaky_key_name name,
			     const struct leaky_settings *change, bool replace,
			     struct leaky_calendar_set *calendars)
{
	const struct leaky_own *old = own_settings(bucket, name);
	struct leaky_ready_key_change ready;
	struct leaky_locked locked;
	struct leaky_key *key;
	int err = leaky_key_change_prepare(&ready, &bucket->line, replace ? NULL : old, change,
					  calendars);

	if (!err && (old || ready.own)) {
		key = leaky_lock_with_key(bucket, &name, GFP_KERNEL, &locked);
		err = PTR_ERR_OR_ZERO(key);
		if (!err)
			leaky_key_change_commit(&ready, &bucket->line, key, locked.now);
		leaky_advance_and_unlock(bucket, &locked);
		if (!err)
			complete_key_change(bucket, name, &ready);
	}
	leaky_key_change_free(&ready);
	return err;
}

int leaky_bucket_change_key(struct leaky_bucket *bucket, struct leaky_key_name name,
			    const struct leaky_settings *change, u32 flags,
			    struct leaky_calendar_set *calendars)
{
	int err;

	if (!leaky_key_valid(bucket, name) || flags & ~LEAKY_KEY_REPLACE)
		return -EINVAL;

	err = lock_for_change(bucket);
	if (err)
		return err;

	err = change_key_locked(bucket, name, change, flags & LEAKY_KEY_REPLACE, calendars);
	mutex_unlock(&bucket->change_lock);
	return err;
}

/**
 * leaky_change_key() - give one key settings of its own, or take them away
 * @bucket: the bucket, which has keys
 * @key: the key's bytes
 * @len: their number, 1 to LEAKY_KEY_MAX
 * @change: the fields that become its own, named by its mask
 * @flags: LEAKY_KEY_REPLACE, to drop those that it has first
 *
 * Context: Process context.
 * Return: 0, -EINVAL, -ENOMEM, -ENODEV, or -EBUSY if the key is new and max_keys
 * are in use.
 */
int leaky_change_key(struct leaky_bucket *bucket, const void *key, u32 len,
		     const struct leaky_settings *change, u32 flags)
{
	return leaky_bucket_change_key(bucket, (struct leaky_key_name){ key, len }, change, flags,
				       NULL);
}
EXPORT_SYMBOL_GPL(leaky_change_key);
