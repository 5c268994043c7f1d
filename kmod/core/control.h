/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_CONTROL_H
#define LEAKY_CONTROL_H

#include "state.h"

/* These two act on an up-to-date @key alone, or on the bucket if that is NULL. */
int leaky_line_hold(struct leaky_line *line, struct leaky_key *key, u64 duration, u64 now);
void leaky_line_resume(struct leaky_line *line, struct leaky_key *key, u64 now);

int leaky_line_charge(struct leaky_line *line, struct leaky_key *key, struct leaky_load extra,
		      struct leaky_load whole, u64 now);
void leaky_line_set_closed(struct leaky_line *line, bool closed, u64 now);
void leaky_line_reset(struct leaky_line *line, u64 now);
void leaky_line_remove(struct leaky_line *line);

#endif /* LEAKY_CONTROL_H */
