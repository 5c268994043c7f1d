/* SPDX-License-Identifier: GPL-2.0 */
/* What a test needs to be the watcher itself. It writes to no disk. */
#ifndef SELFTESTS_WATCHER_H
#define SELFTESTS_WATCHER_H

#include "bucket.h"

#define UNBOUNDED	UINT64_MAX

/* These must succeed. The first returns the watcher's file, and the second the LEAKY_NEWS_*. */
int become_watcher(void);
__u32 take_news(int watcher, __u32 flags);

/* The answer that lets a bucket use this much more than it has when its snapshot is taken. */
struct leaky_margin margin_for(int fd, __u64 cost, __u64 requests);
/* One whole round of the watcher's, for the bucket @fd. It must succeed. */
void write_margin(int watcher, int fd, __u64 cost, __u64 requests);

#endif
