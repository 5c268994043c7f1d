/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_ACTIVE_H
#define LEAKY_ACTIVE_H

#include "state.h"

/* Whether a lease has ended without its owner, who has yet to finish it. */
static inline bool leaky_lease_lost(const struct leaky_waiter *w)
{
	return w->state == LEAKY_REVOKED || w->state == LEAKY_EXPIRED;
}

/* These are for line.c. */
void leaky_active_start(struct leaky_line *line, struct leaky_waiter *w);
void leaky_call_end(struct leaky_line *line, struct leaky_waiter *w, u64 now);
bool leaky_lease_revoke_if_due(struct leaky_line *line, struct leaky_waiter *w, u64 now);
u64 leaky_lease_next_expiry(const struct leaky_line *line);
struct leaky_waiter *leaky_lease_expire(struct leaky_line *line, u64 now);

int leaky_line_finish(struct leaky_line *line, struct leaky_waiter *w, struct leaky_load used,
		      u64 now);

#endif /* LEAKY_ACTIVE_H */
