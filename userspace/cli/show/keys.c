// SPDX-License-Identifier: MIT
/* The verb keys. There may be millions of keys, so only the table, which sorts, stores them. */
#include <string.h>

#include "show.h"

/* This stands for the requests that name no key. No real key prints with a space in it. */
#define NO_KEY		"(no key)"
#define KEY_WIDTH_MAX	40

struct row {
	unsigned int waiting;
	unsigned long long cost;
	char *key;
	char *figures;
};

struct table {
	struct row *rows;
	size_t count;
	int key_width;
};

/* Says what blocks the key, what is left of its quotas, and which settings are its own. */
static struct text state_text(const struct leaky_key_info *key)
{
	struct text text = describe_key_state(key);
	struct rules rules = rules_of_key(key);
	const struct leaky_settings *s = &key->settings;

	for (unsigned int i = 0; i < count_limits(s); i++) {
		bool own = key->own & kind_mask(s->limits[i].kind);

		if (own || s->limits[i].kind == LEAKY_QUOTA)
			append(&text, "; %s%s%s", own ? "its own " : "", describe_rule(&rules, i).s,
			       describe_room(&s->limits[i], key->used[i], &key->refills[i]).s);
	}
	for (enum leaky_kind kind = LEAKY_RATE; kind <= LEAKY_GAP; kind++)
		if (key->own & kind_mask(kind) && !has_kind(s, kind))
			append(&text, "; its own key-%s none", kind_name(kind));
	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (row->type && row->home == IN_KEY_SETTINGS && key->own & row->bit)
			append(&text, "; its own %s",
			       describe_setting(row, read_field(s, row->field)).s);
	add_following(&text, &key->following);
	return text;
}

static void add_row(struct table *table, const struct leaky_key_info *key)
{
	struct row row = { .waiting = key_depth(key), .cost = key->cost };
	int width;

	row.key = allocated(strdup(key->len ? escape_bytes(key->name, key->len, false).s :
					      NO_KEY));
	row.figures = allocated(strdup(textf("%7u  %6u  %8llu  %8llu  %s", row.waiting, key->active,
					     key->turns, key->cost, state_text(key).s).s));
	width = (int)strlen(row.key);
	if (width > table->key_width && width <= KEY_WIDTH_MAX)
		table->key_width = width;
	table->rows = grown(table->rows, table->count, sizeof(row));
	table->rows[table->count++] = row;
}

static int busiest_first(const void *first, const void *second)
{
	const struct row *a = first, *b = second;

	if (a->waiting != b->waiting)
		return a->waiting > b->waiting ? -1 : 1;
	if (a->cost != b->cost)
		return a->cost > b->cost ? -1 : 1;
	return strcmp(a->key, b->key);
}

static void print_table(struct key_walk *walk)
{
	struct table table = { .key_width = strlen("KEY") };

	while (next_key(walk))
		add_row(&table, &walk->key);
	if (table.count)
		qsort(table.rows, table.count, sizeof(*table.rows), busiest_first);
	printf("%-*s  WAITING  ACTIVE     TURNS      COST  STATE\n", table.key_width, "KEY");
	for (size_t i = 0; i < table.count; i++) {
		printf("%-*s  %s\n", table.key_width, table.rows[i].key, table.rows[i].figures);
		free(table.rows[i].key);
		free(table.rows[i].figures);
	}
	free(table.rows);
}

int verb_keys(struct options *opts)
{
	const char *name = opts->bucket.create.name;
	struct key_walk walk = { .fd = open_to_look(name), .only = &opts->key };
	struct bucket bucket;

	if (walk.fd < 0 || snapshot(walk.fd, &bucket))
		return fail_to_open(name, walk.fd < 0 ? walk.fd : bucket.err);
	if (check_has_keys(&bucket.info))
		return EXIT_FAILURE;
	if (opts->given[OPT_JSON])
		print_keys_json(&walk);
	else if (opts->given[OPT_PROMETHEUS])
		print_key_metrics(name, &walk);
	else
		print_table(&walk);
	return report_control(walk.fd, "list the keys of", walk.err);
}
