/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_HANDLER_H
#define LEAKY_HANDLER_H

#include "bucket.h"

extern struct leaky_handler leaky_echo;

int leaky_create_with_handler(const char *name, struct leaky_plan *plan);

#endif /* LEAKY_HANDLER_H */
