// SPDX-License-Identifier: GPL-2.0
/* The bound on a client's requests, and the blocking requests that leave nothing behind. */
#include "client.h"

/* Counts one more request of the client's, or has the line refuse @req and returns why. */
int leaky_client_admit(struct leaky_client *client, struct leaky_request *req)
{
	int count = atomic_read(&client->requests);

	req->waiter.client = &client->in_line;
	while (count < LEAKY_CLIENT_MAX)
		if (atomic_try_cmpxchg(&client->requests, &count, count + 1))
			return 0;

	req->waiter.client_full = true;
	return leaky_request_submit(client->bucket, req);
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
