/* SPDX-License-Identifier: MIT */
/* Why something failed, and what to do about it. Each @err is a negative errno. */
#ifndef COMMON_EXPLAIN_H
#define COMMON_EXPLAIN_H

#include "text.h"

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

#endif
