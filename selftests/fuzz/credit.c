// SPDX-License-Identifier: GPL-2.0
/* An agent's calls, and the check that a shared bucket gives no turn beyond its credit. */
#include <sys/ioctl.h>

#include "fuzz.h"

/* It lasted at least until the last snapshot. */
void end_grant(struct watch *watch)
{
	watch->grant.to = watch->info.now_ns;
	if (watch->grant.bucket)
		record_era(watch->grant);
	watch->grant.bucket = 0;
}

/* @in is newer than the watch's own snapshot. */
void check_credit(struct watch *watch, const struct leaky_info *in)
{
	if (!in->extras.shared[0]) {
		must(!in->credit_ns && !in->lease_ns && in->blocker != LEAKY_BLOCKED_CREDIT);
		end_grant(watch);
		return;
	}

	if (!watch->grant.bucket) {
		watch->grant = creditless(in);
		watch->turns_before = in->counters.turns;
	}
	must(in->counters.turns - watch->turns_before <= watch->grant.credit[0].requests);
	must(in->credit.cost <= watch->grant.credit[0].cost);
	must(in->lease_ns ? in->credit_ns <= in->lease_ns :
			    !in->credit_ns || !in->extras.shared_max_active);
}

void op_report(struct client *client)
{
	struct watch *watch = client->watch;
	struct leaky_report report = {};

	inspect(client, false);
	if (mangled_ioctl(client->fd, LEAKY_IOC_REPORT, &report))
		return;

	must(report.serial > watch->serial && report.instance == watch->info.instance);
	must(report.underway.active || !report.underway.reserved_output);
	client->agent = true;
	watch->serial = report.serial;
	watch->answered = false;
	watch->reported_keys = 0;
	watch->unanswered_keys = 0;
	watch->funded_keys = 0;
	end_grant(watch);
	inspect(client, false);
}

void op_credit(struct client *client)
{
	struct watch *watch = client->watch;
	struct leaky_credit credit = { watch->serial };
	__u64 when = now();

	credit.serial += PICK(0, 0, 0, 0, 0, 0, 1, UINT64_MAX);
	credit.amount.cost = PICK(0, 1, 2, 3, 8, 100, UINT64_MAX);
	credit.amount.requests = PICK(0, 1, 2, 5, 100, UINT64_MAX);
	credit.life_ns = pick_time();
	credit.wait_ns = gene(2) ? pick_time() : 0;
	credit.lease_ns = gene(4) && !watch->info.extras.shared_max_active ? 0 : pick_time();
	credit.flags = PICK(0, LEAKY_CREDIT_OUTPUT) | PICK(0, 0, 0, LEAKY_CREDIT_ALL_KEYS);
	credit.output = credit.flags & LEAKY_CREDIT_OUTPUT ? PICK(0, 3, 100, UINT64_MAX) : 0;
	if (mangled_ioctl(client->fd, LEAKY_IOC_CREDIT, &credit))
		return;

	must(watch->grant.bucket && credit.serial == watch->serial && !watch->answered);
	watch->answered = true;
	add_credit(&watch->grant, &credit, when);
}

void op_grant(struct client *client)
{
	op_report(client);
	serve_keys(client);
	op_credit(client);
	check_key_credit(client);
}
