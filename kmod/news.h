/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_NEWS_H
#define LEAKY_NEWS_H

#include <linux/poll.h>

void leaky_news_add(u32 news);
u32 leaky_news_take(void);
bool leaky_news_poll(struct file *file, poll_table *table);

#endif /* LEAKY_NEWS_H */
