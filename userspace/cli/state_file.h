/* SPDX-License-Identifier: MIT */
/* The file of saved usage, and what moves usage between it and the buckets. */
#ifndef CLI_STATE_FILE_H
#define CLI_STATE_FILE_H

#include "cli.h"
#include "state.h"

#define STATE_DIR	"/var/lib/leaky"
#define STATE_PATH	STATE_DIR "/state"

/* While it is open its directory is locked, so that saves and restores take turns. */
struct state_file {
	char *path;
	const char *name;	/* This is the last part of the path. */
	int dir;		/* This is -1 if the directory does not exist. */
	char *text;		/* This is NULL if nothing was read. */
	bool damaged;		/* It was set aside, and must be replaced. */
	struct state state;	/* Unless all was read, it is empty and marked as lost. */
};

/* state_file.c */
/* @path is NULL for the default. A missing or damaged file is no failure. Close it in any case. */
int open_state(struct state_file *file, const char *path);
/* Replaces the file, unless it already says the same. */
int write_state(struct state_file *file, const struct state *state);
void close_state(struct state_file *file);

/* save.c */
/* The entry of an open bucket. The caller frees its text. Returns 0 or a negative errno. */
int take_usage(int fd, const struct leaky_info *info, uint64_t boot_ns, struct entry *entry);
/* Returns the moment at which CLOCK_BOOTTIME was zero, as @file has it unless the clock was set. */
uint64_t boot_moment(const struct state_file *file);

/* A bucket that exists, and its usage. */
struct saved {
	struct leaky_info info;
	struct entry entry;
	bool awaits_usage;	/* It is closed, and has a quota. */
};

/* Writes these buckets, and those entries of @file that must be kept. */
int save_buckets(struct state_file *file, uint64_t boot_ns, const struct saved *saved,
		 size_t count);

/* restore.c */
int restore_entry(int fd, const struct leaky_info *info, const struct entry *entry);
int fail_still_closed(const char *name);

/* identity.c */
/* Whether the loaded module is that of release 1.0, which cannot save, restore or close. */
bool is_release_1_0(const struct leaky_info *info);
bool is_closed(const struct leaky_info *info);
/* Whether the bucket or any of its keys has a quota. In doubt it says yes. */
bool has_quota(int fd, const struct leaky_info *info);
uint64_t instance_of(const struct leaky_info *info);
bool same_owner(const struct entry *entry, const struct leaky_info *info);
/*
 * Whether the bucket already has the usage of @entry, which is one of those @named like it:
 * because that was saved from it, or was restored to it.
 */
bool has_usage_of(const struct leaky_info *info, const struct state *named,
		  const struct entry *entry);

#endif
