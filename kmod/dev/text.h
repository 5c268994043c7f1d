/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_TEXT_H
#define LEAKY_TEXT_H

#include "client.h"

ssize_t leaky_text_write(struct file *file, struct iov_iter *from);

#endif /* LEAKY_TEXT_H */
