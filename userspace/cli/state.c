// SPDX-License-Identifier: MIT
/* The list of saved buckets. */
#include <string.h>

#include "message.h"
#include "state.h"

#define HASH_PRIME UINT64_C(0x100000001b3)

void add_entry(struct state *state, const struct entry *entry)
{
	if (state->count == state->room) {
		state->room = 2 * state->room + 16;
		state->entries = allocated(reallocarray(state->entries, state->room,
							sizeof(*entry)));
	}
	state->entries[state->count++] = *entry;
}

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int by_name_and_age(const void *first, const void *second)
{
	const struct entry *a = first, *b = second;

	return strcmp(a->name, b->name) ?: compare(a->saved_ns, b->saved_ns) ?:
	       compare(a->instance, b->instance);
}

void sort_entries(struct state *state)
{
	if (state->count)
		qsort(state->entries, state->count, sizeof(*state->entries), by_name_and_age);
}

static int by_name(const void *name, const void *entry)
{
	return strcmp(name, ((const struct entry *)entry)->name);
}

struct state entries_named(const struct state *state, const char *name)
{
	struct entry *all = state->entries, *first, *end;

	first = state->count ? bsearch(name, all, state->count, sizeof(*all), by_name) : NULL;
	if (!first)
		return (struct state){};
	for (end = first; end < all + state->count && !by_name(name, end);)
		end++;
	while (first > all && !by_name(name, first - 1))
		first--;
	return (struct state){ .entries = first, .count = end - first };
}

static bool same_entry(const struct entry *a, const struct entry *b)
{
	return a->instance == b->instance && a->len == b->len && !memcmp(a->text, b->text, a->len);
}

bool same_state(const struct state *a, const struct state *b)
{
	if (a->boot_ns != b->boot_ns || a->lost != b->lost || a->count != b->count)
		return false;
	for (size_t i = 0; i < a->count; i++)
		if (!same_entry(&a->entries[i], &b->entries[i]))
			return false;
	return true;
}

uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t len)
{
	/* The product is meant to wrap, and the fuzzers' build traps a plain one that does. */
	for (size_t i = 0; i < len; i++)
		__builtin_mul_overflow(hash ^ (unsigned char)bytes[i], HASH_PRIME, &hash);
	return hash;
}
