/* SPDX-License-Identifier: MIT */
/* Making a bucket, or making sure that the one that exists is the one asked for. */
#ifndef COMMON_CREATE_H
#define COMMON_CREATE_H

#include "node.h"
#include "spec.h"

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
