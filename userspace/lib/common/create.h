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
struct text differences(const struct bucket *bucket, const struct leaky_create *wanted);

/* create.c */
bool made_by_us_or_root(const struct leaky_info *info);
/*
 * These return 0 or a negative errno. @message receives the reason for a failure.
 * After a success it holds a warning, or is empty.
 */
int make_bucket(const struct leaky_create *wanted, struct text *message);
/* @spec must have passed check_new_bucket(). -EEXIST means that another bucket has the name. */
int ensure_bucket(struct bucket_spec *spec, struct text *message);

#endif
