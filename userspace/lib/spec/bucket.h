/* SPDX-License-Identifier: MIT */
/*
 * Finding a bucket, comparing it with a spec, and making it if it is missing.
 * Unless a comment says otherwise, an int that is returned or called @err is a negative errno.
 */
#ifndef LIBLEAKY_BUCKET_H
#define LIBLEAKY_BUCKET_H

#include <dirent.h>

#include "spec.h"

/* node.c */
#define PERMISSION_BITS	0777

/* A bucket and its node at one moment. */
struct bucket {
	char name[LEAKY_NAME_SIZE];
	int err;	/* If this negative errno is set, only the name is known. */
	mode_t mode;
	gid_t gid;
	struct leaky_info info;
};

struct text path_of(const char *name);
bool is_device(const char *name);
/* Does as leaky_open(), but never returns the number of a standard stream. */
int try_open(const char *name, int flags);
/* Opens the bucket for reading or, if that is not allowed, for writing. */
int open_to_look(const char *name);
int snapshot(int fd, struct bucket *bucket);
/* Opens the bucket as open_to_look() does, takes a snapshot and closes it. */
int look_at(const char *name, struct bucket *bucket);

/*
 * These list the nodes in LEAKY_DIR, and the files there that are not nodes, in
 * order of name. They return how many there are. Pass both to free_entries().
 */
int list_nodes(struct dirent ***entries);
int list_strays(struct dirent ***entries);
void free_entries(struct dirent **entries, int count);

/* Reads the start of a file as a string. Returns its length, or zero if it cannot be read. */
size_t read_text(const char *path, char *text, size_t size);

/* user.c */
/* These return the name, or the number if there is no name. */
struct text user_text(uid_t uid);
struct text group_text(gid_t gid);

bool in_group(gid_t gid);
/* Looks up the group that @spec names, if it names one, and sets its gid. */
bool resolve_group(struct bucket_spec *spec, struct text *why);

/* explain.c: why something failed, and what to do about it */
/* Explains an error of leaky_open(). */
struct text explain_open(const char *name, int err);
/* Explains that a bucket exists although its node does not. */
struct text explain_no_node(const char *name);
/* Explains an error of an ioctl, where the caller knows of no more particular cause. */
struct text explain_ioctl(int err);
/* Explains that a bucket has no keys. */
struct text explain_no_keys(const struct leaky_info *info);
/* Says how to replace a bucket. This goes with all advice to remove one. */
struct text explain_remaking(const char *name);

/* compare.c */
/*
 * Lists how @bucket differs from @wanted, and returns an empty text if it does not.
 * The node's mode and group are compared only if @wanted has them.
 */
struct text differences(const struct bucket *bucket, const struct bucket_spec *wanted);
/* Adds to @list how the limits and the other settings of one level differ. */
void compare_rules(struct text *list, struct rules has, struct rules wanted);

/* older.c */
/* Whether the module is too old to follow a server or to count output. */
bool predates_following(const struct leaky_info *info);
/* The same, for the module of /dev/leaky. */
bool module_is_older(void);
/* Returns what release 1.1 made of the same options. It counted cost in place of output. */
struct bucket_spec as_of_1_1(const struct bucket_spec *spec);
/* These return @spec as the module of the bucket @fd, or that of /dev/leaky, can take it. */
struct bucket_spec fit_to_module(const struct bucket_spec *spec, int fd);
struct bucket_spec fit_for_creation(const struct bucket_spec *spec);

/* create.c */
/*
 * Adds to @extras the calendars of @spec, unless a bucket that has @now has them already.
 * They are worked out in @rooms.
 */
bool add_calendars(const struct bucket_spec *spec, const struct leaky_info *now,
		   struct calendar_room rooms[LEVELS], struct leaky_extras *extras,
		   struct text *why);
bool made_by_us_or_root(const struct leaky_info *info);

#define BUCKET_MADE 1
/*
 * These return BUCKET_MADE, 0 if it was there already, or a negative errno. @message
 * receives the reason for a failure. After a success it has a warning, or is empty.
 */
int make_bucket(const struct bucket_spec *spec, struct text *message);
/* @spec must have passed check_new_bucket(). -EEXIST means that another bucket has the name. */
int ensure_bucket(struct bucket_spec *spec, struct text *message);

#endif
