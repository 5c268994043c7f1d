/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_IOCTL_H
#define LEAKY_IOCTL_H

#include <linux/fs.h>

long leaky_ioctl(struct file *file, unsigned int cmd, unsigned long arg);
long leaky_compat_ioctl(struct file *file, unsigned int cmd, unsigned long arg);

#endif /* LEAKY_IOCTL_H */
