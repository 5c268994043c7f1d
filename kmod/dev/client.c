// SPDX-License-Identifier: GPL-2.0
/* The bound on a client's requests, and the blocking requests that leave nothing behind. */
#include "client.h"

/* Counts one more request of the client's, or has the line refuse @entry and returns why. */
int leaky_client_admit(struct leaky_client *client, struct leaky_entry *entry)
{
	int count = atomic_read(&client->requests);

	entry->waiter.client = &client->in_line;
	while (count < LEAKY_CLIENT_MAX)
		if (atomic_try_cmpxchg(&client->requests, &count, count + 1))
			return 0;

	entry->waiter.client_full = true;
	return leaky_entry_submit(client->bucket, entry, GFP_KERNEL);
}

/* Makes a blocking request that takes no lease. */
int leaky_client_call(struct leaky_client *client, struct leaky_entry *entry,
		      struct iov_iter *payload, struct iov_iter *reply)
{
	int err = leaky_client_admit(client, entry);

	if (err)
		return err;

	err = leaky_entry_call(client->bucket, entry, payload, reply);
	atomic_dec(&client->requests);
	return err;
}
