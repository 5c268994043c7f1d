/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_ANSWER_H
#define LEAKY_ANSWER_H

#include "client.h"

ssize_t leaky_copy_completion(const struct leaky_entry *entry, u64 id, u64 tag, char __user *buf,
			      size_t room);
ssize_t leaky_copy_answer(const struct leaky_waiter *w, u64 id, bool timed, u8 *offset,
			  char __user *buf, size_t room);

#endif /* LEAKY_ANSWER_H */
