// SPDX-License-Identifier: GPL-2.0
/* Saving and restoring usage. Each call is for the bucket itself, or for one of its keys. */
#include "core/change.h"
#include "dispatch.h"

int leaky_bucket_save(struct leaky_bucket *bucket, struct leaky_usage *usage,
		      struct leaky_use *uses)
{
	struct leaky_locked locked;
	int err = -ENODEV;

	if (leaky_lock_and_check(bucket, &locked))
		err = leaky_line_save(&bucket->line, usage, uses, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return err;
}

/*
 * The lock is dropped between quotas, while change_lock keeps the limits as they are. A reset
 * that comes in between forgets only the quotas that were added to before it.
 */
static int commit(struct leaky_bucket *bucket, struct leaky_restore *restore,
		  const struct leaky_key_name *name)
{
	bool follows = leaky_usage_follows(restore->usage);
	struct leaky_locked locked;
	struct leaky_key *key;
	int err;

	mutex_lock(&bucket->change_lock);
	do {
		key = leaky_lock_to_follow(bucket, name, follows, GFP_KERNEL, &locked);
		err = PTR_ERR_OR_ZERO(key) ?:
		      leaky_restore_commit(restore, &bucket->line, key, locked.now);
		leaky_advance_and_unlock(bucket, &locked);
	} while (err == -EAGAIN);
	mutex_unlock(&bucket->change_lock);
	return err;
}

int leaky_bucket_restore(struct leaky_bucket *bucket, const struct leaky_usage *usage,
			 const struct leaky_use *uses)
{
	const struct leaky_key_name name = { usage->name, usage->len };
	bool whole = usage->flags == LEAKY_USAGE_BUCKET;
	struct leaky_restore restore;
	int err;

	if (!whole && (usage->flags || !bucket->line.key_by || name.len > LEAKY_KEY_MAX))
		return -EINVAL;

	err = leaky_restore_prepare(&restore, usage, uses) ?:
	      commit(bucket, &restore, whole ? NULL : &name);
	leaky_restore_free(&restore);
	return err;
}
