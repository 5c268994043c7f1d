/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_FORECAST_H
#define LEAKY_FORECAST_H

#include "state.h"

/* The earliest moment at which a request could have its turn. */
struct leaky_forecast {
	u64 turn;
	bool unknown;		/* It depends on a lease, so the turn may be much later. */
};

struct leaky_forecast leaky_line_forecast(const struct leaky_line *line, struct leaky_load ahead,
					  u32 cost, u64 now);
void leaky_line_describe(struct leaky_line *line, struct leaky_info *info, u64 now);

#endif /* LEAKY_FORECAST_H */
