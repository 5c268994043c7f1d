// SPDX-License-Identifier: MIT
/* The list of saved buckets. */
#include <string.h>

#include "format.h"

#define HASH_PRIME UINT64_C(0x100000001b3)

void add_entry(struct state *state, const struct entry *entry)
{
	state->entries = grown(state->entries, state->count, sizeof(*entry));
	state->entries[state->count++] = *entry;
}

void drop_definition(struct entry *entry)
{
	if (entry->definition)
		free(entry->definition->acl);
	free(entry->definition);
	entry->definition = NULL;
	entry->own = (struct section){};
}

void free_state(struct state *state)
{
	for (size_t i = 0; i < state->count; i++)
		drop_definition(&state->entries[i]);
	free(state->entries);
	*state = (struct state){};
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

uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t len)
{
	/* The product is meant to wrap, and the fuzzers' build traps a plain one that does. */
	for (size_t i = 0; i < len; i++)
		__builtin_mul_overflow(hash ^ (unsigned char)bytes[i], HASH_PRIME, &hash);
	return hash;
}
