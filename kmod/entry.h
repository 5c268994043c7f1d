/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_ENTRY_H
#define LEAKY_ENTRY_H

#include <linux/uio.h>

#include "bucket.h"

/* What a request asks for, not yet checked. */
struct leaky_terms {
	u32 flags;
	u32 cost;
	u32 priority;
	u32 payload_len;
	u32 reply_size;
	u64 deadline;
	/* This is NULL for none. Otherwise it must last until the entry has been submitted. */
	const struct leaky_key_name *key;
};

int leaky_entry_prepare(const struct leaky_bucket *bucket, struct leaky_entry *entry,
			const struct leaky_terms *terms);
struct leaky_entry *leaky_entry_clone(const struct leaky_entry *entry, size_t size,
				      struct iov_iter *payload);
int leaky_entry_call(struct leaky_bucket *bucket, struct leaky_entry *entry,
		     struct iov_iter *payload, struct iov_iter *reply);
int leaky_entry_submit(struct leaky_bucket *bucket, struct leaky_entry *entry, gfp_t gfp);
bool leaky_entry_cancel(struct leaky_bucket *bucket, struct leaky_entry *entry);
int leaky_entry_finish(struct leaky_bucket *bucket, struct leaky_entry *entry,
		       const struct leaky_load *used);
bool leaky_entry_disown(struct leaky_bucket *bucket, struct leaky_entry *entry);

#endif /* LEAKY_ENTRY_H */
