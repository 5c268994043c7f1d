// SPDX-License-Identifier: MIT
/*
 * A file of saved buckets gives an error, or entries that can be read to their end, and
 * that mean the same when they are written and read again.
 */
#include "../cli/state/format.h"
#include "fuzz.h"

static void check_usage(const struct usage *usage, const struct entry *entry)
{
	struct usage again, saved = *usage;
	struct section section = {};
	struct reader reader;
	char *text;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	assert(usage->head.len <= LEAKY_KEY_MAX && usage->head.count <= LEAKY_USES_MAX);
	saved.head.now_ns = entry->saved_ns;
	print_usage(out, &saved, 0);
	assert(!fclose(out));

	section.in = fmemopen(text, len, "r");
	start_reading(&reader, &section);
	assert(read_usage(&reader, entry, 0, &again) && reader.offset == (off_t)len);
	assert(again.head.hold_ns == usage->head.hold_ns && again.head.len == usage->head.len);
	assert(!memcmp(again.head.name, usage->head.name, sizeof(again.head.name)));
	assert(!memcmp(again.head.limits, usage->head.limits, sizeof(again.head.limits)));
	assert(again.head.following.spacing_ns == usage->head.following.spacing_ns);
	assert(!memcmp(again.head.following.allowances, usage->head.following.allowances,
		       sizeof(again.head.following.allowances)));
	/* An end that is not after its use is left out, and then the use may count no more. */
	for (unsigned int i = 0; i < usage->head.count; i++)
		if (usage->uses[i].until_ns && usage->uses[i].until_ns <= entry->saved_ns)
			goto done;
	assert(again.head.count == usage->head.count);
	assert(!memcmp(again.uses, usage->uses, again.head.count * sizeof(*again.uses)));
done:
	fclose(section.in);
	free(text);
}

static void check_entry(const struct entry *entry)
{
	struct own_settings own;
	struct usage usage = {};
	struct reader reader;

	for (start_reading(&reader, &entry->own); has_more(&reader, &entry->own);)
		assert(read_own_settings(&reader, &own));
	for (start_reading(&reader, &entry->keys); has_more(&reader, &entry->total);) {
		assert(read_usage(&reader, entry, 0, &usage));
		check_usage(&usage, entry);
	}
	assert(is_total(&usage) && reader.offset == entry->total.end);
	assert(read_total(entry, 0, &usage) && usage.head.count <= LEAKY_USES_MAX);
}

/* Returns the whole file, for the caller to free. */
static char *print_state(const struct state *state, size_t *len)
{
	char *text;
	FILE *out = open_memstream(&text, len);

	print_head(out, state);
	for (size_t i = 0; i < state->count; i++)
		assert(copy_entry(out, &state->entries[i]));
	assert(!fflush(out));
	fputs(end_of_file(0, hash_bytes(HASH_START, text, *len)).s, out);
	assert(!fclose(out));
	return text;
}

static void check_state(const struct state *state)
{
	struct state again = {};
	size_t len, len_again;
	char *text = print_state(state, &len), *text_again;
	FILE *in = fmemopen(text, len, "r");
	struct text why;

	assert(parse_state(in, &again, &why) && again.count == state->count);
	for (size_t i = 0; i < state->count; i++) {
		check_entry(&state->entries[i]);
		assert(entries_named(&again, state->entries[i].name).count);
	}
	text_again = print_state(&again, &len_again);
	assert(len_again == len && !memcmp(text, text_again, len));
	free(text_again);
	free_state(&again);
	fclose(in);
	free(text);
}

static void check_text(char *text, size_t len)
{
	FILE *in = fmemopen(text, len, "r");
	struct state state = {};
	struct text why = {};

	if (parse_state(in, &state, &why))
		check_state(&state);
	else
		assert(why.s[0]);
	free_state(&state);
	fclose(in);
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
