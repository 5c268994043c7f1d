/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_ACCOUNT_H
#define LEAKY_ACCOUNT_H

#include "bucket.h"

int leaky_account_add_buckets(const struct leaky_bucket *bucket, int count);
int leaky_account_set_keys(struct leaky_bucket *bucket, u32 count);

#endif /* LEAKY_ACCOUNT_H */
