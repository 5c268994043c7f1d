/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_FILE_H
#define LEAKY_FILE_H

#include <linux/fs.h>

extern const struct file_operations leaky_fops;

#endif /* LEAKY_FILE_H */
