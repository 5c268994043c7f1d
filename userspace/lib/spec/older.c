// SPDX-License-Identifier: MIT
/* After an upgrade the module of release 1.1 stays loaded, until a reload or a reboot. */
#include <unistd.h>

#include "bucket.h"

bool predates_following(const struct leaky_info *info)
{
	return !(info->extras.mask & LEAKY_EXTRA_FOLLOW);
}

/* A bucket that is to follow stays so, and the older module refuses it with E2BIG. */
struct bucket_spec as_of_1_1(const struct bucket_spec *spec)
{
	struct bucket_spec old = *spec;

	for (enum level level = 0; level < LEVELS; level++)
		for (int i = 0; i < LEAKY_LIMITS_MAX; i++)
			settings_at(&old, level)->limits[i].flags &= ~LEAKY_LIMIT_OUTPUT;
	if (!old.create.extras.follow)
		old.create.extras.mask &= ~LEAKY_EXTRA_FOLLOW;
	return old;
}

struct bucket_spec fit_to_module(const struct bucket_spec *spec, int fd)
{
	struct leaky_info info;

	return !leaky_info(fd, &info) && predates_following(&info) ? as_of_1_1(spec) : *spec;
}

struct bucket_spec fit_for_creation(const struct bucket_spec *spec)
{
	int fd = try_open(LEAKY_DEFAULT_NAME, O_WRONLY);
	struct bucket_spec fitted = fit_to_module(spec, fd);

	if (fd >= 0)
		close(fd);
	return fitted;
}
