/* SPDX-License-Identifier: MIT */
/*
 * Saving buckets, and making them again. There are two files. "leaky save" writes the main
 * one, which has everything. The watcher also writes a small one beside it, which has the
 * margins and no keys, and which is there only until its last save.
 */
#ifndef CLI_STATE_STATE_H
#define CLI_STATE_STATE_H

#include "format.h"

#define STATE_DIR	"/var/lib/leaky"
#define STATE_PATH	STATE_DIR "/state"
#define ACL_NAME	"system.posix_acl_access"

struct state_file {
	char *path;
	const char *name;	/* This is the last part of the path. */
	int dir;		/* This is negative if the directory is missing. */
	FILE *in;		/* This is NULL if nothing was read. */
	bool damaged;		/* It was set aside, and must be replaced. */
	struct state state;	/* Unless all was read, it is empty and marked as lost. */
};

/* The two files. While they are open, no other save or restore of them runs. */
struct saved {
	struct state_file main;		/* Its state has the entries of both. */
	struct state_file margins;
	struct state now;		/* This is the head of a file that is written now. */
	bool written;			/* The main file is up to date. */
};

/* A file that is being replaced. Print to @out. */
struct writer {
	const struct state_file *file;
	FILE *out;
	int fd;			/* The new file is made only once it differs from the old. */
	off_t length;
	uint64_t hash;
	int err;		/* This negative errno was the first failure. */
};

/* file.c */
/* Finds the file at @path, or the default, with @suffix added. Close it even if this fails. */
int find_file(struct state_file *file, const char *path, const char *suffix);
/* Reads it anew. A missing or damaged file is no failure. */
int read_file(struct state_file *file, bool certainly_ours);
void forget_contents(struct state_file *file);
int remove_file(const struct state_file *file);
void close_file(struct state_file *file);

/* writer.c */
int start_writing(struct writer *writer, const struct state_file *file, const struct state *head);
/* Replaces the file, unless it was read and already says the same. */
int finish_writing(struct writer *writer, uint64_t time_ns);
void abandon_writing(struct writer *writer);

/* saved.c */
#define MARGINS_SUFFIX ".margins"
/* @path is NULL for the default. Close it even if this fails. */
int open_saved(struct saved *saved, const char *path);
/* Call this after writing the files, or after the module was replaced. */
int reread_saved(struct saved *saved);
void close_saved(struct saved *saved);
/* Whether the loaded module had the bucket of @entry. If that is missing, it was removed. */
bool is_of_this_load(const struct saved *saved, const struct entry *entry);
/* Brings the boot's moment in @head up to date with the wall clock, unless that went back. */
void follow_clock(struct state *head);

/* save.c */
/* The buckets that a reload has closed, in order of their instances. */
struct closed_for_reload {
	__u64 *instances;
	size_t count;
};

int compare_instances(const void *a, const void *b);
bool was_open(const struct closed_for_reload *reload, const struct leaky_info *info);
/* Prints the entry of an open bucket with its @margin, or with its keys if that is NULL. */
int print_bucket(FILE *out, int fd, const struct leaky_info *info, const struct state *head,
		 enum keep keep, const struct leaky_units *margin);
/* Writes the main file. @reload is NULL unless every bucket is to be made again. */
int save_buckets(struct saved *saved, const struct closed_for_reload *reload);
/* Does the same for the last time before a shutdown or a swap, which cancels the margins. */
int save_finally(struct saved *saved, const struct closed_for_reload *reload);
int save_once(const char *path);
/* Drops the saved definition of a missing bucket. Returns -ENOENT if there is none. */
int forget_definition(const char *name);

/* promise.c */
struct margins {
	struct state_file file;
	struct state head;
	struct promise *promises;	/* These are of the last write, in order of instance. */
	size_t count;
	uint64_t written_at;		/* This is on CLOCK_BOOTTIME. */
	bool newly_gone;		/* That write found a bucket gone. */
};

/* Writes the watcher's file, and then lets each bucket use the margin that is in it. */
int write_margins(struct margins *margins);
/* Call this after a save that @began then. Returns whether the file now has entries to lose. */
bool forget_gone(struct margins *margins, uint64_t began);

/* remake.c */
/* Makes the bucket of @entry, closed and with room for all its keys. */
int remake_bucket(struct entry *entry);
/* Gives the bucket "default" the settings and the node that a reload saved. */
int redefine_bucket(int fd, const struct entry *entry);
/* Gives their saved settings to those keys that have none of their own yet. */
int remake_keys(int fd, const struct leaky_info *info, const struct entry *entry);
/* Call this once a bucket that was made again has its usage. */
int finish_remaking(int fd, const struct entry *entry);

/* restore.c */
int restore_buckets(struct saved *saved);

/* retime.c */
/*
 * These two give a bucket's @extras, or a change of one of its keys, their calendars as the
 * clock now stands. What they point to lasts until the next call.
 */
int time_bucket(const char *name, const struct bucket_spec *spec, struct leaky_extras *extras);
int time_key(const char *name, const struct own_settings *own, struct leaky_key_change *change);
int retime_buckets(void);

/* module.c */
#define PARAMETERS_MAX 32

/* Each is "NAME=VALUE". */
struct parameters {
	struct text list[PARAMETERS_MAX];
	size_t count;
};

/* Whether the loaded module knows the watcher and reloads. It needs no open file to tell. */
bool module_has_watcher(void);
/* Checks that a module is installed, and that no other module uses the loaded one. */
int check_module_replaceable(void);
/* Waits until no file is open, and lets only this process open any until let_others_in(). */
int keep_others_out(void);
void let_others_in(void);
/* Counts the buckets that the module has, whether or not their nodes are there. */
size_t count_devices(void);
int read_parameters(struct parameters *parameters);
int unload_module(void);
/* It loads the module with others kept out, and with no bound on a user until set_bounds(). */
int load_module(const struct parameters *parameters);
int set_bounds(const struct parameters *parameters);

/* identity.c */
bool is_closed(const struct leaky_info *info);
/* Whether the bucket or any of its keys has a quota. In doubt it says yes. */
bool has_quota(int fd, const struct leaky_info *info);
/* Moves @key on to the next key with settings of its own. Returns 0 or a negative errno. */
int next_own_settings(int fd, struct leaky_key_info *key, struct own_settings *own);
bool same_owner(const struct entry *entry, const struct leaky_info *info);
/*
 * Whether the bucket already has the usage of @entry, which is one of those @named like it:
 * because that was saved from it, or was restored to it.
 */
bool has_usage_of(const struct leaky_info *info, const struct state *named,
		  const struct entry *entry);

#endif
