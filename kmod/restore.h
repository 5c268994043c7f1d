/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_RESTORE_H
#define LEAKY_RESTORE_H

#include "bucket.h"

int leaky_bucket_save(struct leaky_bucket *bucket, struct leaky_usage *usage,
		      struct leaky_use *uses);
int leaky_bucket_restore(struct leaky_bucket *bucket, const struct leaky_usage *usage,
			 const struct leaky_use *uses);
int leaky_bucket_set_closed(struct leaky_bucket *bucket, bool closed);
void leaky_bucket_set_watched(struct leaky_bucket *bucket, bool watched);
void leaky_bucket_begin_write(struct leaky_bucket *bucket);
int leaky_bucket_give_margin(struct leaky_bucket *bucket, const struct leaky_margin *margin);

#endif /* LEAKY_RESTORE_H */
