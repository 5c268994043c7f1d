/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_SHORT_PATH_H
#define LEAKY_SHORT_PATH_H

#include "bucket.h"

long leaky_bucket_pass(struct leaky_bucket *bucket, u32 cost);
long leaky_bucket_pass_one(struct leaky_bucket *bucket);
long leaky_bucket_pass_key(struct leaky_bucket *bucket, struct leaky_key_name name, u32 cost);

#endif /* LEAKY_SHORT_PATH_H */
