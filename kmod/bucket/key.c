// SPDX-License-Identifier: GPL-2.0
/* Finding or adding a key, for which the bucket's lock may have to be taken several times. */
#include <linux/gfp.h>
#include <linux/sched/signal.h>

#include "dispatch.h"

/* A caller who cannot sleep may have interrupts off, and stops looking for room after this. */
#define ATOMIC_TRIES	4

/*
 * Does what leaky_lock_and_advance() does, whatever the result. Returns the key that has this
 * @name, which is valid until the lock is dropped, or NULL if @name is. It fails with -ENODEV,
 * -ENOMEM, -EBUSY if the key is new and there is no room for it, or -EINTR if the caller is
 * killed while it looks for room. If the key @follows, it has a follow state.
 */
struct leaky_key *leaky_lock_to_follow(struct leaky_bucket *bucket,
				       const struct leaky_key_name *name, bool follows, gfp_t gfp,
				       struct leaky_locked *locked)
	__acquires(&bucket->lock)
{
	bool may_sleep = gfpflags_allow_blocking(gfp);
	struct leaky_new_key new = { .follows = follows };
	struct leaky_key *key;
	int tries = 0, err = 0;

	for (;;) {
		leaky_lock_and_advance(bucket, locked);
		if (bucket->line.removed)
			err = -ENODEV;
		key = err || !name ? ERR_PTR(err) :
				     leaky_keys_get(bucket->line.keys, *name, &new, locked->now);
		if (key != ERR_PTR(-EAGAIN))
			break;
		leaky_advance_and_unlock(bucket, locked);

		if (may_sleep)
			cond_resched();
		if (new.wanted || new.follow_wanted)
			err = leaky_new_key_alloc(&new, name->len, gfp);
		else if (!may_sleep && ++tries == ATOMIC_TRIES)
			err = -EBUSY;
		else if (may_sleep && fatal_signal_pending(current))
			err = -EINTR;
	}

	leaky_new_key_free(&new);
	return key;
}
