// SPDX-License-Identifier: MIT
/* Each line of a file gives an error, or a bucket or a key that is within the ABI's limits. */
#include "fuzz.h"

static void check_level(const struct bucket_spec *spec, enum level level, uint32_t most_places)
{
	struct rules rules = rules_of_spec(spec, level);
	const struct leaky_settings *s = &rules.settings;

	assert(!s->capacity == !(s->mask & LEAKY_SET_CAPACITY));
	assert(s->capacity <= most_places && s->per_client <= most_places);
	for (unsigned int i = 0; i < count_limits(s); i++) {
		assert(s->mask & kind_mask(s->limits[i].kind));
		assert(!rules.resets.text[i][0] || s->limits[i].kind == LEAKY_QUOTA);
		check_limit(&s->limits[i]);
	}
}

static void check_entry(const struct conf_entry *entry)
{
	const struct leaky_create *bucket = &entry->spec.create;
	const struct leaky_extras *extras = &bucket->extras;
	const struct leaky_settings *s = &bucket->settings;
	char path[LEAKY_PATH_SIZE];

	assert(!leaky_path(bucket->name, path, sizeof(path)));
	assert(!(bucket->mode & ~0666));
	assert(s->slack_ns <= LEAKY_WINDOW_MAX || s->slack_ns == LEAKY_SLACK_AUTO);
	assert(s->max_stall_ns <= LEAKY_WINDOW_MAX && extras->max_lease_ns <= LEAKY_WINDOW_MAX);
	assert(extras->reserve < 100 && extras->max_keys <= LEAKY_MAX_KEYS_MAX);
	assert(extras->key_by || (!extras->keys.mask && !extras->max_keys));
	assert(!(extras->keys.mask & ~LEAKY_SET_KEY_ALL));
	assert(count_limits(s) || s->max_active || extras->key_by || extras->follow ||
	       extras->shared_max_active);
	assert(!extras->shared[0] || !leaky_path(extras->shared, path, sizeof(path)));
	assert(!extras->shared[0] || (!extras->reserve && !entry->key.len));
	assert(!extras->shared[0] || has_kind(s, LEAKY_RATE) || has_kind(s, LEAKY_QUOTA) ||
	       extras->key_by == LEAKY_KEY_BY_REQUEST || extras->follow ||
	       extras->shared_max_active);
	assert(!extras->shared_max_active || (extras->shared[0] && !bucket->handler[0]));
	assert(!entry->key.len || (extras->keys.mask && !s->mask));
	check_level(&entry->spec, OF_BUCKET,
		    extras->key_by ? LEAKY_KEYED_CAPACITY_MAX : LEAKY_CAPACITY_MAX);
	check_level(&entry->spec, OF_KEYS, LEAKY_CAPACITY_MAX);
}

/* Returns the key as it prints, which must read back as itself. */
static struct text checked_key_text(const struct key *key)
{
	struct text text = key_text(key), why;
	struct key again;

	assert(!key->len ||
	       (parse_key(text.s, &again, &why) && !memcmp(key, &again, sizeof(again))));
	return text;
}

int fuzz_one(const uint8_t *data, size_t size)
{
	struct conf_reader reader;
	struct conf_entry entry;
	struct text why = {}, names = textf(" ");

	start_conf(&reader, terminated(data, size), size);
	while (next_entry(&reader, &entry, &why)) {
		if (entry.valid) {
			struct text name = textf(" %s/%s ", entry.spec.create.name,
						 checked_key_text(&entry.key).s);

			check_entry(&entry);
			assert(!strstr(names.s, name.s));
			append(&names, "%s", name.s + 1);
		}
		assert(entry.valid || why.s[0]);
		why.s[0] = '\0';
	}
	close_conf(&reader);
	return 0;
}
