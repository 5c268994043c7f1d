// SPDX-License-Identifier: GPL-2.0
/* The same races, at length. */
#define ROUNDS 100000
/* NOLINTNEXTLINE(bugprone-suspicious-include) */
#include "../smp/race_test.c"
