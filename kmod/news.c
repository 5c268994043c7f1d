// SPDX-License-Identifier: GPL-2.0
/* The LEAKY_NEWS_* of all buckets together, so that the watcher needs only one open file. */
#include "news.h"

static atomic_t unread;
static DECLARE_WAIT_QUEUE_HEAD(watcher_wait);

void leaky_news_add(u32 news)
{
	atomic_or(news, &unread);
	wake_up_poll(&watcher_wait, EPOLLPRI);
}

u32 leaky_news_take(void)
{
	return atomic_xchg(&unread, 0);
}

/* Returns whether there is any. */
bool leaky_news_poll(struct file *file, poll_table *table)
{
	poll_wait(file, &watcher_wait, table);
	return atomic_read(&unread);
}
