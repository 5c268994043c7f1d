// SPDX-License-Identifier: GPL-2.0
/* Saving and restoring usage, one hold of the lock for the bucket and one for each key. */
#include "core/control.h"
#include "core/usage.h"
#include "core/watch.h"
#include "keyed.h"
#include "restore.h"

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

static int commit(struct leaky_bucket *bucket, const struct leaky_restore *restore,
		  const struct leaky_key_name *name)
{
	struct leaky_locked locked;
	struct leaky_key *key = leaky_lock_with_any_key(bucket, name, GFP_KERNEL, &locked);
	int err = PTR_ERR_OR_ZERO(key) ?:
		  leaky_restore_commit(restore, &bucket->line, key, locked.now);

	leaky_advance_and_unlock(bucket, &locked);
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

int leaky_bucket_set_closed(struct leaky_bucket *bucket, bool closed)
{
	struct leaky_locked locked;
	bool live = leaky_lock_and_check(bucket, &locked);

	if (live)
		leaky_line_set_closed(&bucket->line, closed, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return live ? 0 : -ENODEV;
}

void leaky_bucket_set_watched(struct leaky_bucket *bucket, bool watched)
{
	struct leaky_locked locked;

	leaky_lock_and_advance(bucket, &locked);
	leaky_line_set_watched(&bucket->line, watched, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
}

void leaky_bucket_begin_write(struct leaky_bucket *bucket)
{
	spin_lock_irq(&bucket->lock);
	leaky_margin_begin_write(&bucket->line.margin);
	spin_unlock_irq(&bucket->lock);
}

int leaky_bucket_give_margin(struct leaky_bucket *bucket, const struct leaky_margin *margin)
{
	struct leaky_locked locked;
	int err = -ENODEV;

	if (leaky_lock_and_check(bucket, &locked))
		err = leaky_line_give_margin(&bucket->line, margin, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return err;
}
