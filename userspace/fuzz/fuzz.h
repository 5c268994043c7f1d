/* SPDX-License-Identifier: MIT */
/* What the libFuzzer targets have in common. Each checks results as well as memory. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "../cli/manage/manage.h"

int fuzz_one(const uint8_t *data, size_t size) __asm__("LLVMFuzzerTestOneInput");

static inline char *terminated(const uint8_t *data, size_t size)
{
	char *text = calloc(size + 1, 1);

	assert(text);
	return memcpy(text, data, size);
}

static inline void swap_case(char *text)
{
	for (; *text; text++)
		if ((*text | ' ') >= 'a' && (*text | ' ') <= 'z')
			*text ^= ' ';
}

/* What the ABI demands of a limit. */
static inline void check_limit(const struct leaky_limit *limit)
{
	assert(limit->amount >= 1 && limit->amount <= LEAKY_AMOUNT_MAX);
	assert(limit->window_ns >= 1 && limit->window_ns <= LEAKY_WINDOW_MAX);
	assert(limit->kind == LEAKY_RATE || !limit->burst);
	assert((__uint128_t)limit->burst * limit->window_ns <=
	       (__uint128_t)LEAKY_WINDOW_MAX * limit->amount);
}

#endif
