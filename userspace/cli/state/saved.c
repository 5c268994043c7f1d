// SPDX-License-Identifier: MIT
/* What the two files say together, and the time by which they reckon. */
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>

#include "state.h"

/*
 * The two clocks cannot be read at once, so each measurement of the boot's moment differs a
 * little. The old value is kept while it can be, or every moment in the file would change.
 * A new value errs on the late side, so that no turn comes early after a restore.
 */
void follow_clock(struct state *head)
{
	uint64_t before = boot_clock_ns(), wall = wall_clock_ns(), after = boot_clock_ns();

	if (head->boot_ns < wall - MIN(wall, after))
		head->boot_ns = wall - MIN(wall, before);
}

/* Returns the earliest moment of this boot by which time does not go back from @state's. */
static uint64_t earliest_boot(const struct state *state, uint64_t boot_id)
{
	uint64_t uptime = boot_clock_ns();

	if (state->boot_id == boot_id)
		return state->boot_ns;
	if (state->boot_id)
		return state->time_ns;
	/* Version 1 does not tell whether it is from this boot. */
	return state->time_ns - MIN(state->time_ns, uptime);
}

/* The bucket "default" is new whenever the module is loaded, so its instance names the load. */
static void find_present(struct saved *saved)
{
	struct state *now = &saved->now;
	struct bucket own;
	struct text id;

	read_text("/proc/sys/kernel/random/boot_id", id.s, sizeof(id.s));
	now->boot_id = hash_bytes(HASH_START, id.s, strlen(id.s));
	now->load = look_at(LEAKY_DEFAULT_NAME, &own) ? 0 : own.info.instance;
	now->boot_ns = MAX(earliest_boot(&saved->main.state, now->boot_id),
			   earliest_boot(&saved->margins.state, now->boot_id));
	follow_clock(now);
}

static bool is_loaded(const struct saved *saved, uint64_t load)
{
	return load && load == saved->now.load;
}

bool is_of_this_load(const struct saved *saved, const struct entry *entry)
{
	return entry->definition && is_loaded(saved, entry->definition->load);
}

/* Returns the entry of the same bucket, or NULL. */
static struct entry *find_twin(const struct state *state, const struct entry *entry)
{
	struct state named = entries_named(state, entry->name);

	for (size_t i = 0; i < named.count; i++)
		if (named.entries[i].instance == entry->instance)
			return &named.entries[i];
	return NULL;
}

/* The wall clock may have been set between two saves of one boot, so it cannot order them. */
static bool margins_are_newer(const struct saved *saved)
{
	const struct state *main = &saved->main.state, *margins = &saved->margins.state;

	return main->load != margins->load ||
	       margins->time_ns - margins->boot_ns >= main->time_ns - main->boot_ns;
}

/* Only the main file has keys, and only the other has a margin. The newer has the rest. */
static void join_entries(const struct saved *saved, struct entry *main, struct entry *other)
{
	struct definition *older = main->definition;

	/* An earlier save has joined them. */
	if (main->has_margin)
		return;

	main->has_margin = other->has_margin;
	main->margin = other->margin;
	main->crash_ns = other->crash_ns;
	if (!margins_are_newer(saved))
		return;

	main->saved_ns = other->saved_ns;
	main->total = other->total;
	if (older && other->definition && !older->keep) {
		main->definition = other->definition;
		other->definition = older;
	}
}

/* Each file has every bucket that userspace had made, so one that the newer lacks was removed. */
static void forget_removed(struct state *older, const struct state *newer)
{
	for (size_t i = 0; i < older->count; i++) {
		struct entry *entry = &older->entries[i];

		if (entry->definition && entry->definition->load == newer->load &&
		    !find_twin(newer, entry))
			drop_definition(entry);
	}
}

static bool has_gone(const struct entry *entry)
{
	struct bucket bucket;

	return look_at(entry->name, &bucket) || bucket.info.instance != entry->instance;
}

/*
 * A margin counts once its bucket has gone, as all have in a crash. Nothing tells when that
 * happened, so the latest possible moment is assumed.
 */
static void join_files(struct saved *saved)
{
	struct state *main = &saved->main.state, *margins = &saved->margins.state;
	uint64_t uptime = margins->boot_id == saved->now.boot_id ? boot_clock_ns() : 0;
	size_t sorted = main->count;

	if (margins_are_newer(saved))
		forget_removed(main, margins);
	else
		forget_removed(margins, main);

	for (size_t i = 0; i < margins->count; i++) {
		struct entry *entry = &margins->entries[i];
		struct entry *twin = find_twin(&(struct state){ .entries = main->entries,
								.count = sorted }, entry);

		entry->has_margin = !is_loaded(saved, margins->load) || has_gone(entry);
		entry->crash_ns = saved->now.boot_ns + uptime;
		if (twin) {
			join_entries(saved, twin, entry);
		} else {
			add_entry(main, entry);
			entry->definition = NULL;
		}
	}
	sort_entries(main);
}

/* A save after a crash may have been cut short itself, before it removed the watcher's file. */
static bool margins_were_joined(const struct saved *saved)
{
	const struct state *main = &saved->main.state, *margins = &saved->margins.state;

	return main->boot_id && main->load != margins->load && main->time_ns > margins->time_ns;
}

int reread_saved(struct saved *saved)
{
	bool by_default = !strcmp(saved->main.path, STATE_PATH);
	int status = read_file(&saved->main, by_default) ?: read_file(&saved->margins, by_default);

	saved->written = false;
	find_present(saved);
	if (saved->margins.state.count && !margins_were_joined(saved))
		join_files(saved);
	saved->main.state.lost |= saved->margins.state.lost;
	return status;
}

int open_saved(struct saved *saved, const char *path)
{
	*saved = (struct saved){ .margins.dir = -1 };
	if (find_file(&saved->main, path, "") || find_file(&saved->margins, path, MARGINS_SUFFIX))
		return EXIT_FAILURE;
	if (saved->main.dir >= 0 && flock(saved->main.dir, LOCK_EX))
		return fail("cannot lock the directory of %s: %m", saved->main.path);
	return reread_saved(saved);
}

void close_saved(struct saved *saved)
{
	close_file(&saved->margins);
	close_file(&saved->main);
}
