// SPDX-License-Identifier: GPL-2.0
/* One process holds the watcher's file. Each keeper answers for its bucket, and checks it. */
#include <poll.h>
#include <sys/param.h>

#include "torture.h"

/* It comes and goes, so that buckets gain and lose their margins under load. */
void be_watcher(enum site site __always_unused)
{
	while (!peek(tally->keepers_stop)) {
		struct pollfd news = { .fd = client_of("default"), .events = POLLPRI };

		for (__u32 n = roll(400); n && !peek(tally->keepers_stop); n--) {
			struct leaky_watch call = { ONE_OF(0, LEAKY_WATCH_BEGIN) };

			must(!ctl(news.fd, LEAKY_IOC_WATCH, &call));
			nap();
			poll(&news, 1, 20);
		}
		must(!close(news.fd));
		nap();
	}
}

static bool has_margin(const struct leaky_info *in)
{
	return MIN(in->margin.cost, in->margin.requests) != UINT64_MAX;
}

/* Only an answer ends lateness, so a watcher that is not late now has not been since the last. */
static void check_turns(const struct leaky_info *then, const struct leaky_info *in)
{
	__u64 turns = in->counters.turns - then->counters.turns;

	if (in->margin_serial != then->margin_serial || !has_margin(then))
		return;

	must(in->spent.requests - then->spent.requests >= turns);
	if (in->flags & LEAKY_INFO_UNSAVED)
		return;
	must(turns <= MIN(then->margin.cost, then->margin.requests));
	count(tally->margin_turns, turns);
}

/* Leaves a waiting request unanswered. It then waits no more, unless the margin is new. */
static void hang(int fd, const struct leaky_info *then)
{
	struct leaky_info in = {};

	sleep_for(LEAKY_WATCHER_LATE_NS);
	if (!look(fd, &in) || in.margin_serial != then->margin_serial)
		return;

	must(in.flags & LEAKY_INFO_UNSAVED && in.blocker != LEAKY_BLOCKED_MARGIN);
	count(tally->late_watchers, 1);
}

/* @answered is the snapshot from just after the keeper's last answer, or zero. */
void answer_news(int fd, struct leaky_info *answered)
{
	struct leaky_margin margin;
	struct leaky_info in = {};
	int err;

	if (!look(fd, &in) || !in.margin_serial)
		return;

	check_turns(answered, &in);
	if (in.blocker == LEAKY_BLOCKED_MARGIN && in.waiting[LEAKY_PRIORITY_NORMAL] && one_in(16))
		hang(fd, &in);

	margin = (struct leaky_margin){ in.instance, in.margin_serial, in.spent };
	margin.ceiling.cost += ONE_OF(0, 3, 10, 40, 1000);
	margin.ceiling.requests += ONE_OF(2, 5, 20, 1000);
	err = ctl(fd, LEAKY_IOC_MARGIN, &margin);
	must(!err || err == -ESTALE || err == -ENODEV);
	look(fd, answered);
}
