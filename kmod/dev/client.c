// SPDX-License-Identifier: GPL-2.0
/* The bound on a client's requests, and the blocking requests that leave nothing behind. */
#include "client.h"

/* Counts one more request of the client's, or refuses @req. */
int leaky_client_admit(struct leaky_client *client, struct leaky_request *req)
{
	if (atomic_add_unless(&client->requests, 1, LEAKY_CLIENT_MAX)) {
		req->waiter.client = &client->in_line;
		return 0;
	}

	if (READ_ONCE(client->bucket->line.removed)) {
		req->outcome.result = -ENODEV;
	} else {
		/* Only the client can make room, and nobody knows when it will. */
		req->outcome.result = -EBUSY;
		req->outcome.retry_ns = 1;
		req->outcome.flags = LEAKY_OUTCOME_UNKNOWN;
	}
	return req->outcome.result;
}

/* Makes a blocking request that takes no lease. */
int leaky_client_call(struct leaky_client *client, struct leaky_request *req,
		      struct iov_iter *payload, struct iov_iter *reply)
{
	int err = leaky_client_admit(client, req);

	if (err)
		return err;

	err = leaky_request_call(client->bucket, req, payload, reply);
	atomic_dec(&client->requests);
	return err;
}
