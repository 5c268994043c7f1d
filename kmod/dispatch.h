/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_DISPATCH_H
#define LEAKY_DISPATCH_H

#include "bucket.h"

/* One hold of a bucket's lock. Everything that it does happens at the moment @now. */
struct leaky_locked {
	unsigned long flags;
	u64 now;
};

int leaky_dispatch_init(void);
void leaky_dispatch_exit(void);
void leaky_dispatch_init_bucket(struct leaky_bucket *bucket);
void leaky_dispatch_catch_up(struct leaky_bucket *bucket);
void leaky_dispatch_drain(struct leaky_bucket *bucket);

void leaky_lock_and_advance(struct leaky_bucket *bucket, struct leaky_locked *locked)
	__acquires(&bucket->lock);
void leaky_advance_and_unlock(struct leaky_bucket *bucket, struct leaky_locked *locked)
	__releases(&bucket->lock);
void leaky_unlock_after_arrival(struct leaky_bucket *bucket, const struct leaky_entry *entry,
				struct leaky_locked *locked)
	__releases(&bucket->lock);

/* Does what leaky_lock_and_advance() does, and returns false if the bucket has been removed. */
static inline bool __must_check leaky_lock_and_check(struct leaky_bucket *bucket,
						     struct leaky_locked *locked)
	__acquires(&bucket->lock)
{
	leaky_lock_and_advance(bucket, locked);
	return !bucket->line.removed;
}

void leaky_entry_outcome(const struct leaky_entry *entry, struct leaky_outcome *outcome);

/* These need the bucket's lock. */
int leaky_dispatch_arrive(struct leaky_bucket *bucket, struct leaky_entry *entry, u64 now);
void leaky_dispatch_withdraw(struct leaky_bucket *bucket, struct leaky_entry *entry, int result,
			     u64 now);
int leaky_dispatch_finish(struct leaky_bucket *bucket, struct leaky_entry *entry,
			  struct leaky_load used, u64 now);
void leaky_dispatch_callback(struct leaky_bucket *bucket, struct leaky_entry *entry);

#endif /* LEAKY_DISPATCH_H */
