/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_LINE_H
#define LEAKY_LINE_H

#include "active.h"

/* Whether @w waits behind the head, so that only its deadline can bear on the next step. */
static inline bool leaky_line_is_behind(const struct leaky_line *line, const struct leaky_waiter *w)
{
	return w->state == LEAKY_WAITING && !w->key && w != line->queue.head;
}

int leaky_line_check(const struct leaky_line *line, const struct leaky_waiter *w, u64 now);
int leaky_line_arrive(struct leaky_line *line, struct leaky_waiter *w, u64 now);
void leaky_line_withdraw(struct leaky_line *line, struct leaky_waiter *w, int result, u64 now);
u64 leaky_line_due(const struct leaky_line *line, u64 now);
u64 leaky_line_next_expiry(struct leaky_line *line);
bool leaky_line_step(struct leaky_line *line, u64 now, struct leaky_waiter **moved);
struct leaky_waiter *leaky_line_start(struct leaky_line *line, u64 now);
void leaky_line_abandon(struct leaky_waiter *w);
void leaky_line_done(struct leaky_line *line, struct leaky_waiter *w, u64 now);
void leaky_line_close(struct leaky_line_client *client);

#endif /* LEAKY_LINE_H */
