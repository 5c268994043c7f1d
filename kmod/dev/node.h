/* SPDX-License-Identifier: GPL-2.0 */
/* Buckets that have a name and a device node. */
#ifndef LEAKY_NODE_H
#define LEAKY_NODE_H

#include <linux/fs.h>

#include "bucket.h"

/* node.c */
int leaky_node_init(const struct file_operations *fops);
void leaky_node_exit(void);
struct leaky_bucket *leaky_node_create(const struct leaky_config *config,
				       const struct leaky_origin *origin);
int leaky_node_remove(struct leaky_bucket *bucket);
void leaky_node_remove_all(const struct leaky_handler *handler);
struct leaky_bucket *leaky_node_open(unsigned int minor);
struct leaky_bucket *leaky_node_find(const char *name);

/* handler.c */
extern struct leaky_handler leaky_echo;

int leaky_create_with_handler(const char *name, struct leaky_config *config, struct leaky_origin *origin);

#endif /* LEAKY_NODE_H */
