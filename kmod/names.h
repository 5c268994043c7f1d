/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_NAMES_H
#define LEAKY_NAMES_H

#include "bucket.h"

/* How the layer above gives a bucket its node. These are called one at a time. */
struct leaky_node_ops {
	struct leaky_node *(*add)(struct leaky_bucket *bucket, umode_t mode, kgid_t gid);
	void (*remove)(struct leaky_node *node);
};

void leaky_names_init(const struct leaky_node_ops *ops);
struct leaky_bucket *leaky_names_create(const struct leaky_plan *plan);
int leaky_names_destroy(struct leaky_bucket *bucket);
void leaky_names_destroy_all(const struct leaky_handler *handler);
struct leaky_bucket *leaky_names_find(const char *name);
int leaky_names_set_watched(bool on);
void leaky_names_begin_write(void);

#endif /* LEAKY_NAMES_H */
