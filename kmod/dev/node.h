/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_NODE_H
#define LEAKY_NODE_H

#include <linux/fs.h>

int leaky_node_init(const struct file_operations *fops);
void leaky_node_exit(void);

#endif /* LEAKY_NODE_H */
