/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_WRITE_H
#define LEAKY_WRITE_H

#include <linux/fs.h>

ssize_t leaky_write(struct file *file, const char __user *buf, size_t len, loff_t *pos);
ssize_t leaky_write_iter(struct kiocb *iocb, struct iov_iter *from);

#endif /* LEAKY_WRITE_H */
