/* SPDX-License-Identifier: GPL-2.0 */
/* Making requests, for drivers and device files alike. */
#ifndef LEAKY_REQUEST_H
#define LEAKY_REQUEST_H

#include <linux/uio.h>

#include "bucket.h"

int leaky_request_prepare(const struct leaky_bucket *bucket, struct leaky_request *req, u32 flags,
			  u64 deadline);
struct leaky_request *leaky_request_clone(const struct leaky_request *req, size_t size,
					  struct iov_iter *payload);
int leaky_request_call(struct leaky_bucket *bucket, struct leaky_request *req,
		       struct iov_iter *payload, struct iov_iter *reply);
int leaky_request_submit(struct leaky_bucket *bucket, struct leaky_request *req);
bool leaky_request_disown(struct leaky_bucket *bucket, struct leaky_request *req);

#endif /* LEAKY_REQUEST_H */
