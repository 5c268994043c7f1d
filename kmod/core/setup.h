/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A change of settings is made ready without the lock and committed under it, so
 * that it either fails with no effect or applies at one moment. Changes to one
 * line must take turns, from the first call to the last.
 */
#ifndef LEAKY_SETUP_H
#define LEAKY_SETUP_H

#include "state.h"

/* New settings, with the memory that they need. */
struct leaky_setup {
	struct leaky_change config;
	struct leaky_pace *pace;	/* This is NULL if nothing changes. */
	struct leaky_rules *key_rules;	/* This is NULL if nothing changes for the keys. */
	struct leaky_pace *blanks;
	u32 blank_count;
};

/* The same for the settings that one key has of its own. */
struct leaky_key_setup {
	struct leaky_own *own;		/* This is NULL if it is to have none. */
	struct leaky_pace *pace;
	struct leaky_order rechecked;	/* The change has reached the key's waiters up to here. */
};

int leaky_line_init(struct leaky_line *line, const struct leaky_change *config,
		    struct leaky_calendar_sets calendars, bool gate);
struct leaky_keys *leaky_line_take_keys(struct leaky_line *line);
void leaky_line_free(struct leaky_line *line);

/* Of these, commit and sweep need the lock. */
int leaky_setup_prepare(struct leaky_setup *setup, struct leaky_line *line,
			const struct leaky_change *change, struct leaky_calendar_sets calendars);
int leaky_setup_add_blanks(struct leaky_setup *setup, const struct leaky_line *line);
bool leaky_setup_commit(struct leaky_setup *setup, struct leaky_line *line, u64 now);
bool leaky_setup_sweep(struct leaky_setup *setup, struct leaky_line *line, u64 now);
void leaky_setup_free(struct leaky_setup *setup, struct leaky_line *line);

/* Of these, commit and recheck do. */
int leaky_key_setup_prepare(struct leaky_key_setup *setup, const struct leaky_line *line,
			    const struct leaky_own *old, const struct leaky_settings *change,
			    struct leaky_calendar_set *calendars);
void leaky_key_setup_commit(struct leaky_key_setup *setup, struct leaky_line *line,
			    struct leaky_key *key, u64 now);
bool leaky_key_setup_recheck(struct leaky_key_setup *setup, struct leaky_line *line,
			     const struct leaky_key *key);
void leaky_key_setup_free(struct leaky_key_setup *setup);

#endif /* LEAKY_SETUP_H */
