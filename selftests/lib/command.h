/* SPDX-License-Identifier: GPL-2.0 */
/* The leaky command, for tests in C. An argument that is NULL ends the list. */
#ifndef SELFTESTS_COMMAND_H
#define SELFTESTS_COMMAND_H

#include "system.h"

void exec_leaky(const char *verb, const char *first, const char *second);
/* It must succeed. */
void run_leaky(const char *verb, const char *first, const char *second);

#endif
