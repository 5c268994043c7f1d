/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A change of settings is prepared without the lock and committed under it, so that it either fails
 * with no effect or applies at one moment. The caller must finish one change to a line before it
 * prepares the next.
 */
#ifndef LEAKY_CHANGE_H
#define LEAKY_CHANGE_H

#include "line.h"

/* New settings, with the memory that they need. */
struct leaky_ready_change {
	struct leaky_change config;
	struct leaky_pace *pace;	/* This is NULL if nothing changes. */
	struct leaky_rules *key_rules;	/* This is NULL if nothing changes for the keys. */
	struct leaky_pace *blanks;
	u32 blank_count;
};

/* The same for the settings that one key has of its own. */
struct leaky_ready_key_change {
	struct leaky_own *own;		/* This is NULL if it is to have none. */
	struct leaky_pace *pace;
	struct leaky_order rechecked;	/* The change has reached the key's waiters up to here. */
};

/* Saved usage that has been checked, with the memory that adding it needs. */
struct leaky_restore {
	const struct leaky_usage *usage;
	const struct leaky_use *uses;
	struct leaky_rules *rules;	/* These are the limits that it was saved under. */
	struct leaky_record *scratch;
	struct leaky_follow reply;	/* This has its allowances. */
	u32 done;			/* So many of the present limits have been added to. */
};

static inline bool leaky_usage_follows(const struct leaky_usage *usage)
{
	return usage->following.count || usage->following.spacing_ns;
}

/* settings.c */
bool leaky_spelling_valid(const char *name);
int leaky_settings_merge(struct leaky_change *result, const struct leaky_change *old,
			 const struct leaky_change *change, bool gate);
int leaky_settings_merge_key(struct leaky_settings *result, const struct leaky_settings *old,
			     const struct leaky_settings *change, bool gate);
void leaky_line_key_settings(const struct leaky_line *line, const struct leaky_key *key,
			     struct leaky_settings *settings);
void leaky_settings_init(struct leaky_change *settings, u32 key_by);

/* change.c */
int leaky_line_init(struct leaky_line *line, const struct leaky_change *config,
		    struct leaky_calendar_sets calendars, bool gate);
struct leaky_keys *leaky_line_take_keys(struct leaky_line *line);
void leaky_line_free(struct leaky_line *line);

/* Of these, commit and sweep need the lock. */
int leaky_change_prepare(struct leaky_ready_change *ready, struct leaky_line *line,
			 const struct leaky_change *change, struct leaky_calendar_sets calendars);
int leaky_change_add_blanks(struct leaky_ready_change *ready, const struct leaky_line *line);
bool leaky_change_commit(struct leaky_ready_change *ready, struct leaky_line *line, u64 now);
bool leaky_change_sweep(struct leaky_ready_change *ready, struct leaky_line *line, u64 now);
void leaky_change_free(struct leaky_ready_change *ready, struct leaky_line *line);

/* Of these, commit and recheck need the lock. */
int leaky_key_change_prepare(struct leaky_ready_key_change *ready, const struct leaky_line *line,
			     const struct leaky_own *old, const struct leaky_settings *change,
			     struct leaky_calendar_set *calendars);
void leaky_key_change_commit(struct leaky_ready_key_change *ready, struct leaky_line *line,
			     struct leaky_key *key, u64 now);
bool leaky_key_change_recheck(struct leaky_ready_key_change *ready, struct leaky_line *line,
			      const struct leaky_key *key);
void leaky_key_change_free(struct leaky_ready_key_change *ready);

/* usage.c */
int leaky_line_save(struct leaky_line *line, struct leaky_usage *usage, struct leaky_use *uses,
		    u64 now);

/* Of these, only commit needs the lock. */
int leaky_restore_prepare(struct leaky_restore *restore, const struct leaky_usage *usage,
			  const struct leaky_use *uses);
int leaky_restore_commit(struct leaky_restore *restore, struct leaky_line *line,
			 struct leaky_key *key, u64 now);
void leaky_restore_free(struct leaky_restore *restore);

#endif /* LEAKY_CHANGE_H */
