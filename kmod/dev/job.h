/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_JOB_H
#define LEAKY_JOB_H

#include "client.h"

int leaky_job_acquire(struct leaky_client *client, struct leaky_entry *entry, u64 id);
int leaky_job_submit(struct leaky_client *client, struct leaky_entry *entry, u64 id, u64 tag,
		     struct iov_iter *payload);
int leaky_job_ask(struct leaky_client *client, struct leaky_entry *entry, u64 id, bool timed);
int leaky_job_cancel(struct leaky_client *client, u64 id);
int leaky_job_finish(struct leaky_client *client, u64 id, const struct leaky_load *used,
		     bool can_tell);
ssize_t leaky_job_read(struct leaky_client *client, char __user *buf, size_t size);
void leaky_job_close_all(struct leaky_client *client);

#endif /* LEAKY_JOB_H */
