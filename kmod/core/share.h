/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_CORE_SHARE_H
#define LEAKY_CORE_SHARE_H

#include "state.h"

void leaky_line_check_credit(struct leaky_line *line, u64 now);
void leaky_line_report(struct leaky_line *line, struct leaky_report *report, u64 now);
int leaky_line_give_credit(struct leaky_line *line, const struct leaky_credit *credit, u64 now);

#endif /* LEAKY_CORE_SHARE_H */
