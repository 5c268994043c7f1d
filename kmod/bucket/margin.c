// SPDX-License-Identifier: GPL-2.0
/* What the watcher does to a bucket. */
#include "dispatch.h"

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
