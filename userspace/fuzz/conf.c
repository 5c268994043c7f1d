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
	char *text = terminated(data, size);
	struct conf conf;

	assert(parse_conf(text, size, &conf));
	for (size_t i = 0; i < conf.count; i++) {
		const struct conf_entry *entry = &conf.entries[i];

		assert(entry->valid == !entry->opts.error.s[0]);
		if (!entry->valid)
			continue;
		assert(find_entry(&conf, entry->opts.bucket.name) == entry);
		check_bucket(&entry->opts.bucket);
	}
	free(conf.entries);
	free(text);
	return 0;
}
