// SPDX-License-Identifier: MIT
/*
 * A file of saved usage gives an error, or entries that can be read to their end, and
 * that mean the same when they are written and read again.
 */
#include "../cli/message.h"
#include "../cli/state.h"
#include "fuzz.h"

static void check_usage(const struct usage *usage, const struct entry *entry)
{
	struct usage again, saved = *usage;
	const char *next;
	char *text;
	size_t len;
	FILE *out;

	assert(usage->head.len <= LEAKY_KEY_MAX && usage->head.count <= LEAKY_USES_MAX);
	saved.head.now_ns = entry->saved_ns;
	out = open_memstream(&text, &len);
	print_usage(out, &saved, 0);
	assert(!fclose(out));

	next = text;
	assert(read_usage(&next, entry, 0, &again) && next == text + len);
	again.head.uses = usage->head.uses;
	assert(!memcmp(&again.head, &usage->head, sizeof(again.head)));
	assert(!memcmp(again.uses, usage->uses, again.head.count * sizeof(*again.uses)));
	free(text);
}

static void check_entry(const struct entry *entry)
{
	const char *next = entry->text;
	struct usage usage;

	do {
		assert(read_usage(&next, entry, 0, &usage));
		check_usage(&usage, entry);
	} while (!is_total(&usage));
	assert(next == entry->text + entry->len);
}

static void check_state(const struct state *state)
{
	struct state again = {};
	struct text why;
	char *text;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	print_state(out, state);
	assert(!fclose(out));
	assert(parse_state(text, len, &again, &why) && again.count == state->count);
	for (size_t i = 0; i < state->count; i++) {
		check_entry(&state->entries[i]);
		assert(entries_named(&again, state->entries[i].name).count);
	}
	free(again.entries);
	free(text);
}

static void check_text(const char *text, size_t len)
{
	struct state state = {};
	struct text why = {};

	if (parse_state(text, len, &state, &why))
		check_state(&state);
	else
		assert(why.s[0]);
	free(state.entries);
}

/* Each input is also tried with a last line added, since no mutation would find the checksum. */
int fuzz_one(const uint8_t *data, size_t size)
{
	__u64 hash = hash_bytes(HASH_START, (const char *)data, size);
	struct text end = textf("end %llu\n", hash);
	char *text = terminated(data, size);

	check_text(text, size);
	text = allocated(realloc(text, size + strlen(end.s) + 1));
	memcpy(text + size, end.s, strlen(end.s) + 1);
	check_text(text, size + strlen(end.s));
	free(text);
	return 0;
}
