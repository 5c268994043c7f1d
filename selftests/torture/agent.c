// SPDX-License-Identifier: GPL-2.0
/* A keeper is also its bucket's agent, and so knows what credit there was when. */
#include <poll.h>

#include "torture.h"

void end_grant(struct grant *grant)
{
	grant->era.to = now();
	if (grant->era.bucket)
		record_era(grant->era);
	grant->era.bucket = 0;
}

/* The ledger lacks the turns of text and of the short path, but the counters have them all. */
static void check_counts(const struct grant *grant, const struct leaky_report *report,
			 const struct leaky_info *in)
{
	__u64 turns = in->counters.turns - grant->turns;

	must(turns <= grant->era.credit.requests);
	must(turns == report->used.requests - grant->used);
}

/* Ends the last @grant and makes the next. Only on the wild bucket can anybody else interfere. */
void serve(int fd, bool wild, struct grant *grant)
{
	struct leaky_credit credit = {
		.amount = { ONE_OF(0, 3, 10, 10, 40, 1000), ONE_OF(2, 5, 20, 1000) },
		.life_ns = ONE_OF(3 * MS, 30 * MS, SEC, SEC),
		.wait_ns = ONE_OF(0, 0, 3 * MS),
	};
	struct leaky_report report = {};
	struct leaky_info in = {};
	int err;

	poll(&(struct pollfd){ .fd = fd, .events = POLLPRI }, 1, (int)ONE_OF(0, 1));
	err = ctl(fd, LEAKY_IOC_REPORT, &report);
	must(!err || (wild && err == -ENODEV));
	if (err || !report.shared[0] || !look(fd, &in))
		return;

	if (grant->era.bucket)
		check_counts(grant, &report, &in);
	end_grant(grant);
	*grant = (struct grant){ creditless(&in), in.counters.turns, report.used.requests };
	if (wild)
		grant->era.bucket = 0;

	credit.serial = report.serial;
	add_credit(&grant->era, &credit, now());
	err = give_credit(fd, credit);
	must(!err || (wild && (err == -ESTALE || err == -ENODEV)));
}
