// SPDX-License-Identifier: GPL-2.0
/* The watcher's calls, and the check that no turn passes a margin unless the watcher is late. */
#include <sys/ioctl.h>
#include <sys/param.h>

#include "fuzz.h"

size_t margin_turns;

/* Most programs have no client of the default bucket, so the watcher may use this file. */
static int own_file = -1;

static void check_left(__u64 left, __u64 ceiling, __u64 spent)
{
	must(left == UINT64_MAX || left == ceiling - MIN(ceiling, spent));
}

/* @in is newer than the watch's own snapshot. */
void check_margin(struct watch *watch, const struct leaky_info *in)
{
	const struct leaky_info *old = &watch->info;
	bool unsaved = in->flags & LEAKY_INFO_UNSAVED;

	must(in->blocker != LEAKY_BLOCKED_MARGIN || (in->margin_serial && !unsaved));
	if (in->margin_serial != watch->margin.serial)
		watch->margin = (struct leaky_margin){ .serial = in->margin_serial };
	check_left(in->margin.cost, watch->margin.ceiling.cost, in->spent.cost);
	check_left(in->margin.requests, watch->margin.ceiling.requests, in->spent.requests);
	check_left(in->margin.output, watch->margin.ceiling.output, in->spent.output);

	/* Only an answer ends lateness, so a watcher that is not late now has not been since. */
	if (in->margin_serial && in->margin_serial == old->margin_serial && !watch->new_margin) {
		__u64 turns = in->counters.turns - old->counters.turns;

		must(in->spent.requests - old->spent.requests >= turns);
		must(unsaved || turns <= MIN(old->margin.cost, old->margin.requests));
		if (!unsaved && MIN(old->margin.cost, old->margin.requests) != UINT64_MAX)
			margin_turns += turns;
	}
	watch->new_margin = false;
}

void op_watch(struct client *client)
{
	struct leaky_watch call = { PICK(0, LEAKY_WATCH_BEGIN) };
	bool own = gene(4);

	if (own && own_file < 0)
		own_file = client_of("default");
	if (mangled_ioctl(own ? own_file : client->fd, LEAKY_IOC_WATCH, &call))
		return;

	must(!(call.news & ~(LEAKY_NEWS_MARGIN | LEAKY_NEWS_BUCKET | LEAKY_NEWS_KEYS)));
	client->watcher |= !own;
}

void op_unwatch(struct client *client __always_unused)
{
	must(own_file < 0 || !close(own_file));
	own_file = -1;
}

void op_margin(struct client *client)
{
	struct watch *watch = client->watch;
	const struct leaky_info *in = &watch->info;
	struct leaky_margin margin;

	inspect(client, false);
	margin = (struct leaky_margin){ in->instance, in->margin_serial, in->spent };
	margin.serial += PICK(0, 0, 0, 0, 0, 0, 1, UINT64_MAX);
	margin.ceiling.cost += PICK(0, 1, 2, 3, 8, 100, UINT64_MAX);
	margin.ceiling.requests += PICK(0, 1, 2, 5, 100, UINT64_MAX);
	margin.ceiling.output += PICK(0, 1, 3, 100, UINT64_MAX);
	if (mangled_ioctl(client->fd, LEAKY_IOC_MARGIN, &margin))
		return;

	must(margin.instance == in->instance);
	must(margin.serial && margin.serial == in->margin_serial);
	watch->margin = margin;
	watch->new_margin = true;
	inspect(client, false);
}

/* The watcher leaves a waiting request unanswered, and must then be late. */
void op_hang(struct client *client)
{
	struct leaky_info in = {};

	if (ctl(client->fd, LEAKY_IOC_INFO, &in) || in.blocker != LEAKY_BLOCKED_MARGIN ||
	    !(in.waiting[0] + in.waiting[1] + in.waiting[2]))
		return;

	sleep_for(LEAKY_WATCHER_LATE_NS);
	in = info(client->fd);
	must(in.flags & LEAKY_INFO_UNSAVED && in.blocker != LEAKY_BLOCKED_MARGIN);
}
