/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_NEWS_H
#define LEAKY_NEWS_H

#include <linux/wait.h>

void leaky_news_listen(wait_queue_head_t *wait);
void leaky_news_add(u32 news);
u32 leaky_news_take(void);
bool leaky_news_unread(void);

#endif /* LEAKY_NEWS_H */
