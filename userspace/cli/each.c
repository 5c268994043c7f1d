// SPDX-License-Identifier: MIT
/* Doing something to every bucket. */
#include <errno.h>
#include <unistd.h>

#include "cli.h"

bool is_out_of_reach(int err)
{
	return err == -ENOENT || err == -ENODEV ||
	       (geteuid() && (err == -EACCES || err == -EPERM || err == -EBADF));
}

static int step_on(const char *name, bucket_step *step, void *context)
{
	int fd = try_open(name, O_WRONLY), err, status;
	struct leaky_info info;

	if (fd == -EACCES)
		fd = try_open(name, O_RDONLY);
	err = fd < 0 ? fd : leaky_info(fd, &info);
	if (err)
		status = is_out_of_reach(err) ? 0 : fail_to_open(name, err);
	else
		status = step(fd, &info, context);
	if (fd >= 0)
		close(fd);
	return status;
}

int each_bucket(bucket_step *step, void *context)
{
	struct bucket *buckets;
	size_t count = list_buckets(&buckets);
	int status = count ? 0 : fail_to_open(LEAKY_DEFAULT_NAME, -ENOENT);

	for (size_t i = 0; i < count; i++)
		status |= step_on(buckets[i].name, step, context);
	free(buckets);
	return status;
}
