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
/* This is as leaky_open(), but never returns the number of a standard stream. */
int try_open(const char *name, int flags);
int snapshot(int fd, struct bucket *bucket);
/* Opens the bucket in any way that is allowed, takes a snapshot and closes it. */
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
/* Gives every setting that @wanted leaves out its default. */
void fill_defaults(struct leaky_create *wanted);
/*
 * Lists how @bucket differs from @wanted, and returns an empty text if it does not.
 * The node's mode and group are compared only if @wanted has them.
 */
struct text differences(const struct bucket *bucket, const struct bucket_spec *wanted);
/* Adds to @list how the limits, the capacity and max_active differ. */
void compare_rules(struct text *list, const struct rules *has, const struct rules *wanted);
/* Returns the number, or "none" for zero. */
struct text cap_text(uint64_t cap);
/* Returns a text such as "keys by user" or "no keys". */
struct text keys_text(enum leaky_key_by key_by);

/* create.c */
/*
 * Returns in @extras what the module must be told so that a bucket that has @now gets what
 * @spec says. It leaves out calendars that do not change.
 */
bool prepare_extras(const struct bucket_spec *spec, const struct leaky_info *now,
		    struct calendar_room rooms[LEVELS], struct leaky_extras *extras,
		    struct text *why);
bool made_by_us_or_root(const struct leaky_info *info);

#define BUCKET_MADE 1
/*
 * These return BUCKET_MADE, 0 if it was there already, or a negative errno. @message
 * receives the reason for a failure. After a success it holds a warning, or is empty.
 */
int make_bucket(const struct bucket_spec *spec, struct text *message);
/* @spec must have passed check_new_bucket(). -EEXIST means that another bucket has the name. */
int ensure_bucket(struct bucket_spec *spec, struct text *message);

#endif
