// SPDX-License-Identifier: MIT
/* Each line of a file gives an error, or a bucket that is within the ABI's limits. */
#include "fuzz.h"

static void check_bucket(const struct leaky_create *bucket)
{
	const struct leaky_settings *s = &bucket->settings;
	char path[LEAKY_PATH_SIZE];

	assert(!leaky_path(bucket->name, path, sizeof(path)));
	assert(!(bucket->mode & ~0666));
	assert(!s->capacity == !(s->mask & LEAKY_SET_CAPACITY));
	assert(s->capacity <= LEAKY_CAPACITY_MAX && s->per_client <= LEAKY_CAPACITY_MAX);
	assert(s->slack_ns <= LEAKY_WINDOW_MAX || s->slack_ns == LEAKY_SLACK_AUTO);
	assert(s->max_stall_ns <= LEAKY_WINDOW_MAX);
	assert(count_limits(s));
	for (unsigned int i = 0; i < count_limits(s); i++) {
		assert(s->mask & kind_mask(s->limits[i].kind));
		check_limit(&s->limits[i]);
	}
}

int fuzz_one(const uint8_t *data, size_t size)
{
	struct conf_reader reader;
	struct conf_entry entry;
	struct text why = {}, names = textf(" ");

	start_conf(&reader, terminated(data, size), size);
	while (next_entry(&reader, &entry, &why)) {
		if (entry.valid) {
			check_bucket(&entry.spec.create);
			assert(!strstr(names.s, textf(" %s ", entry.spec.create.name).s));
			append(&names, "%s ", entry.spec.create.name);
		}
		assert(entry.valid || why.s[0]);
		why.s[0] = '\0';
	}
	close_conf(&reader);
	return 0;
}
