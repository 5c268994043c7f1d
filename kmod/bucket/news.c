// SPDX-License-Identifier: GPL-2.0
/* The LEAKY_NEWS_* of all buckets together, so that the watcher needs only one open file. */
#include <linux/poll.h>

#include "bucket.h"

/* This guards the other two. */
static DEFINE_SPINLOCK(news_lock);
static u32 unread;			/* This may also be read without the lock. */
static wait_queue_head_t *listener;

/* News wakes @wait from now on, or nobody if that is NULL. */
void leaky_news_listen(wait_queue_head_t *wait)
{
	spin_lock_irq(&news_lock);
	listener = wait;
	spin_unlock_irq(&news_lock);
}

void leaky_news_add(u32 news)
{
	unsigned long flags;

	spin_lock_irqsave(&news_lock, flags);
	WRITE_ONCE(unread, unread | news);
	if (listener)
		wake_up_poll(listener, EPOLLPRI);
	spin_unlock_irqrestore(&news_lock, flags);
}

u32 leaky_news_take(void)
{
	u32 news;

	spin_lock_irq(&news_lock);
	news = unread;
	WRITE_ONCE(unread, 0);
	spin_unlock_irq(&news_lock);
	return news;
}

bool leaky_news_unread(void)
{
	return READ_ONCE(unread);
}
