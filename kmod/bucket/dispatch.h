/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_DISPATCH_H
#define LEAKY_DISPATCH_H

#include <linux/uio.h>

#include "bucket.h"

/* What a request asks for, not yet checked. */
struct leaky_terms {
	u32 flags;
	u32 cost;
	u32 output;
	u32 priority;
	u32 payload_len;
	u32 reply_size;
	u64 deadline;
	/* This is NULL for none. Otherwise it must last until the entry has been submitted. */
	const struct leaky_key_name *key;
};

/* A locked bucket. The clock is read once, and @now serves until the lock is dropped. */
struct leaky_locked {
	unsigned long flags;
	u64 now;
};

/* Pass this to finish a lease that used just what it asked for. */
#define LEAKY_AS_ASKED	(&(const struct leaky_finish){})

/* dispatch.c */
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
			  const struct leaky_finish *how, u64 now);
void leaky_dispatch_callback(struct leaky_bucket *bucket, struct leaky_entry *entry);

/* key.c */
/* A caller who cannot sleep is told of a failed allocation by -ENOMEM, so it need not warn. */
#define LEAKY_GFP_ATOMIC	(GFP_ATOMIC | __GFP_NOWARN)

/* Whether a caller may name this key of this bucket. */
static inline bool leaky_key_valid(const struct leaky_bucket *bucket, struct leaky_key_name name)
{
	return bucket->line.key_by && name.bytes && name.len && name.len <= LEAKY_KEY_MAX;
}

struct leaky_key *leaky_lock_to_follow(struct leaky_bucket *bucket,
				       const struct leaky_key_name *name, bool follows, gfp_t gfp,
				       struct leaky_locked *locked)
	__acquires(&bucket->lock);

static inline struct leaky_key *leaky_lock_with_key(struct leaky_bucket *bucket,
						    const struct leaky_key_name *name, gfp_t gfp,
						    struct leaky_locked *locked)
	__acquires(&bucket->lock)
{
	return leaky_lock_to_follow(bucket, name, false, gfp, locked);
}

/* follow.c */
int leaky_bucket_follow(struct leaky_bucket *bucket, const struct leaky_key_name *name,
			const struct leaky_follow *reply, gfp_t gfp);
int leaky_entry_follow(struct leaky_bucket *bucket, struct leaky_entry *entry,
		       const struct leaky_follow *reply, gfp_t gfp);

/* entry.c */
int leaky_entry_prepare(const struct leaky_bucket *bucket, struct leaky_entry *entry,
			const struct leaky_terms *terms);
struct leaky_entry *leaky_entry_clone(const struct leaky_entry *entry, size_t size,
				      struct iov_iter *payload);
int leaky_entry_call(struct leaky_bucket *bucket, struct leaky_entry *entry,
		     struct iov_iter *payload, struct iov_iter *reply);
int leaky_entry_submit(struct leaky_bucket *bucket, struct leaky_entry *entry, gfp_t gfp);
bool leaky_entry_cancel(struct leaky_bucket *bucket, struct leaky_entry *entry);
int leaky_entry_finish(struct leaky_bucket *bucket, struct leaky_entry *entry,
		       const struct leaky_finish *how);
bool leaky_entry_disown(struct leaky_bucket *bucket, struct leaky_entry *entry);

#endif /* LEAKY_DISPATCH_H */
