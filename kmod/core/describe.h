/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_DESCRIBE_H
#define LEAKY_DESCRIBE_H

#include "state.h"

void leaky_line_describe(struct leaky_line *line, struct leaky_info *info, u64 now);
int leaky_line_describe_key(struct leaky_line *line, struct leaky_key_info *info, u64 now);

#endif /* LEAKY_DESCRIBE_H */
