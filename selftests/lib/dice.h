/* SPDX-License-Identifier: GPL-2.0 */
/* Seeded choices. Each thread has dice of its own. */
#ifndef SELFTESTS_DICE_H
#define SELFTESTS_DICE_H

#include <linux/types.h>
#include <stdbool.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

void seed_dice(__u32 seed);
/* A number below @sides, which is at most 2^31. */
__u32 roll(__u32 sides);

static inline bool one_in(__u32 sides)
{
	return !roll(sides);
}

/* One of the numbers listed, chosen by a function like roll(). */
#define CHOOSE(chooser, ...) ({ \
	const __u64 choices_[] = { __VA_ARGS__ }; \
	choices_[chooser(LENGTH(choices_))]; \
})
#define ONE_OF(...) CHOOSE(roll, __VA_ARGS__)

#endif
