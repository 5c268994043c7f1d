/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_CONFIGURE_H
#define LEAKY_CONFIGURE_H

#include "bucket.h"

/* These are leaky_change() and leaky_change_key() with calendars, which are NULL if they stay. */
int leaky_bucket_change(struct leaky_bucket *bucket, const struct leaky_change *change,
			struct leaky_calendar_sets calendars);
int leaky_bucket_change_key(struct leaky_bucket *bucket, struct leaky_key_name name,
			    const struct leaky_settings *change, u32 flags,
			    struct leaky_calendar_set *calendars);

#endif /* LEAKY_CONFIGURE_H */
