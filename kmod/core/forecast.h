/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_FORECAST_H
#define LEAKY_FORECAST_H

#include "state.h"

/* The earliest moment at which something could happen, if nobody leaves the line. */
struct leaky_forecast {
	u64 turn;
	bool unknown;		/* It depends on a lease or on credit, so it may come much later. */
};

struct leaky_forecast leaky_forecast_turn(const struct leaky_line *line,
					  const struct leaky_key *key, struct leaky_load ahead,
					  struct leaky_need need, u64 now);
struct leaky_forecast leaky_forecast_place(const struct leaky_line *line,
					   const struct leaky_key *key, u64 now);
struct leaky_forecast leaky_forecast_new_key(const struct leaky_line *line, u64 now);

#endif /* LEAKY_FORECAST_H */
