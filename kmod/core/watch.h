/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_CORE_WATCH_H
#define LEAKY_CORE_WATCH_H

#include "state.h"

void leaky_line_check_margin(struct leaky_line *line, u64 now);
void leaky_line_set_watched(struct leaky_line *line, bool watched, u64 now);
int leaky_line_give_margin(struct leaky_line *line, const struct leaky_margin *given, u64 now);
bool leaky_line_unsaved(const struct leaky_line *line, u64 now);

#endif /* LEAKY_CORE_WATCH_H */
