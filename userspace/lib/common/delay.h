/* SPDX-License-Identifier: MIT */
/* How long to hold, from any form in which servers say when to come back. */
#ifndef COMMON_DELAY_H
#define COMMON_DELAY_H

#include "units.h"

/* Returns the nanoseconds since 1970. */
uint64_t wall_clock_ns(void);

/*
 * Reads a time, or a moment as the time that is left from @now_ns, which is zero
 * once it has passed. The result is rounded up, so that a hold never ends early.
 */
bool parse_delay(const char *text, uint64_t now_ns, uint64_t *ns, struct text *why);

#endif
