// SPDX-License-Identifier: MIT
/* After an upgrade the module of release 1.1 stays loaded, until a reload or a reboot. */
#include <unistd.h>

#include "bucket.h"

bool predates_following(const struct leaky_info *info)
{
	return !(info->extras.mask & LEAKY_EXTRA_FOLLOW);
}

/* A new setting that is in use stays, and the older module refuses it with E2BIG. */
struct bucket_spec as_of_1_1(const struct bucket_spec *spec)
{
	struct bucket_spec old = *spec;

	for (enum level level = 0; level < LEVELS; level++)
		for (int i = 0; i < LEAKY_LIMITS_MAX; i++)
			settings_at(&old, level)->limits[i].flags &= ~LEAKY_LIMIT_OUTPUT;
	if (!old.create.extras.follow)
		old.create.extras.mask &= ~LEAKY_EXTRA_FOLLOW;
	if (!old.create.extras.shared_max_active)
		old.create.extras.mask &= ~LEAKY_EXTRA_SHARED_MAX_ACTIVE;
	return old;
}

struct bucket_spec fit_to_module(const struct bucket_spec *spec, int fd)
{
	struct leaky_info info;

	return !leaky_info(fd, &info) && predates_following(&info) ? as_of_1_1(spec) : *spec;
}

bool module_is_older(void)
{
	int fd = try_open(LEAKY_DEFAULT_NAME, O_WRONLY);
	struct leaky_info info;
	bool older = !leaky_info(fd, &info) && predates_following(&info);

	if (fd >= 0)
		close(fd);
	return older;
}

struct bucket_spec fit_for_creation(const struct bucket_spec *spec)
{
	return module_is_older() ? as_of_1_1(spec) : *spec;
}
