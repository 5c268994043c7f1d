// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "dice.h"

static __thread unsigned short state[3];

void seed_dice(__u32 seed)
{
	state[0] = 1;
	state[1] = seed;
	state[2] = seed >> 16;
}

/* Scaled, since the generator's low bits have short periods. */
__u32 roll(__u32 sides)
{
	return (__u64)nrand48(state) * sides >> 31;
}
