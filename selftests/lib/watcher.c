// SPDX-License-Identifier: GPL-2.0
#include <leaky.h>

#include "watcher.h"

__u32 take_news(int watcher, __u32 flags)
{
	struct leaky_watch watch = { flags };

	must(!leaky_watch(watcher, &watch));
	return watch.news;
}

int become_watcher(void)
{
	int watcher = client_of("default");

	take_news(watcher, 0);
	return watcher;
}

struct leaky_margin margin_for(int fd, __u64 cost, __u64 requests)
{
	struct leaky_info in = info(fd);

	return (struct leaky_margin){
		in.instance, in.margin_serial,
		{ in.spent.cost + cost, in.spent.requests + requests },
	};
}

void write_margin(int watcher, int fd, __u64 cost, __u64 requests)
{
	struct leaky_margin margin;

	take_news(watcher, LEAKY_WATCH_BEGIN);
	margin = margin_for(fd, cost, requests);
	must(!leaky_give_margin(fd, &margin));
}
