/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_NODE_H
#define LEAKY_NODE_H

#include <linux/fs.h>
#include <linux/kdev_t.h>

#include "bucket/bucket.h"

#define LEAKY_MINORS	(MINORMASK + 1)

/* minor.c */
void leaky_minor_init(void);
void leaky_minor_exit(void);
int leaky_minor_claim(struct leaky_bucket *bucket);
void leaky_minor_release(unsigned int number);
struct leaky_bucket *leaky_minor_get_bucket(unsigned int number);
bool leaky_minor_displaced(const struct leaky_bucket *bucket, unsigned int number);

/* node.c */
int leaky_node_init(const struct file_operations *fops);
void leaky_node_exit(void);

#endif /* LEAKY_NODE_H */
