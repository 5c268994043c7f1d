/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_OPERATE_H
#define LEAKY_OPERATE_H

#include "bucket.h"

struct pid_namespace;

int leaky_bucket_hold(struct leaky_bucket *bucket, u64 duration, struct pid *holder);
int leaky_bucket_hold_key(struct leaky_bucket *bucket, struct leaky_key_name name, u64 duration,
			  gfp_t gfp);
int leaky_bucket_charge(struct leaky_bucket *bucket, const struct leaky_key_name *name,
			struct leaky_load load, gfp_t gfp);
int leaky_bucket_info(struct leaky_bucket *bucket, struct leaky_info *info,
		      struct pid_namespace *pid_ns, struct user_namespace *user_ns);

#endif /* LEAKY_OPERATE_H */
