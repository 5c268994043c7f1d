/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_AGENT_H
#define LEAKY_AGENT_H

#include "bucket.h"

int leaky_bucket_report(struct leaky_bucket *bucket, struct leaky_report *report);
int leaky_bucket_give_credit(struct leaky_bucket *bucket, const struct leaky_credit *credit);
bool leaky_bucket_report_due(struct leaky_bucket *bucket);

#endif /* LEAKY_AGENT_H */
