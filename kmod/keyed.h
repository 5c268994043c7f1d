/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_KEYED_H
#define LEAKY_KEYED_H

#include "dispatch.h"

/* A caller who cannot sleep gets -ENOMEM for a new key, which needs no warning too. */
#define LEAKY_GFP_ATOMIC	(GFP_ATOMIC | __GFP_NOWARN)

/* Whether a caller may name this key of this bucket. */
static inline bool leaky_key_valid(const struct leaky_bucket *bucket, struct leaky_key_name name)
{
	return bucket->line.key_by && name.bytes && name.len && name.len <= LEAKY_KEY_MAX;
}

struct leaky_key *leaky_lock_with_key(struct leaky_bucket *bucket, struct leaky_key_name name,
				      gfp_t gfp, struct leaky_locked *locked)
	__acquires(&bucket->lock);

/* Does the same for a bucket with or without keys. If @name is NULL, so is the result. */
static inline struct leaky_key *leaky_lock_with_any_key(struct leaky_bucket *bucket,
							const struct leaky_key_name *name,
							gfp_t gfp, struct leaky_locked *locked)
	__acquires(&bucket->lock)
{
	if (name)
		return leaky_lock_with_key(bucket, *name, gfp, locked);
	return leaky_lock_and_check(bucket, locked) ? NULL : ERR_PTR(-ENODEV);
}

#endif /* LEAKY_KEYED_H */
