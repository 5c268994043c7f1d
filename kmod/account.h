/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_ACCOUNT_H
#define LEAKY_ACCOUNT_H

#include "bucket.h"

int leaky_account_charge(const struct leaky_bucket *bucket, int buckets);

#endif /* LEAKY_ACCOUNT_H */
