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

	must(turns <= grant->era.credit[0].requests);
	must(turns == report->used.requests - grant->used);
}

/* Clients use fewer keys than this. */
#define KEY_ROOM	64

static unsigned int number_of(const struct leaky_key_report *key)
{
	unsigned int digit = key->name[1] - '0';

	return key->len == 2 && key->name[0] == 'k' && digit <= KEYS ? digit : 0;
}

/* Adds to the @count of @keys, and returns the new count. */
static unsigned int report_keys(int fd, __u32 question, struct leaky_key_report *keys,
				unsigned int count)
{
	const char *name = any_key();
	int err = 0;

	while (count < KEY_ROOM && !(err = report_key(fd, question, name, &keys[count])))
		count++;
	must(!err || err == -ENOENT || err == -ENODEV);
	return count;
}

/* A listing tells no news, so anyone may make one at any time. */
void list_shared_keys(int fd)
{
	struct leaky_key_report key = { .flags = LEAKY_KEY_FIRST };
	int err;

	while (!(err = ctl(fd, LEAKY_IOC_KEY_REPORT, &key))) {
		must(key.len <= 2 && !key.events && !key.first_serial && !key.used.requests);
		count(tally->listed_keys, 1);
	}
	must(err == -ENOENT || err == -ENODEV);
}

/* Answers most keys. None may have used more than the @last grant gave it, if that is known. */
static void serve_keys(int fd, bool wild, __u64 serial, struct grant *last, struct grant *next)
{
	static struct leaky_key_report keys[KEY_ROOM];
	unsigned int count = one_in(2) ? report_keys(fd, LEAKY_KEY_NAMED, keys, 0) : 0;

	count = report_keys(fd, LEAKY_KEY_NEEDY, keys, count);
	count = report_keys(fd, LEAKY_KEY_NEWS, keys, count);
	must(count < KEY_ROOM);
	if (one_in(4))
		list_shared_keys(fd);
	for (const struct leaky_key_report *key = keys; key < keys + count; key++) {
		struct leaky_key_credit credit = {
			BYTES(key->len ? key->name : NULL, key->len), serial,
			{ ONE_OF(0, 10, 1000, 1000), ONE_OF(0, 1, 3, 20, 1000),
			  ONE_OF(0, 5, 1000, UINT64_MAX) },
			ONE_OF(0, 0, 0, 3 * MS),
		};
		unsigned int number = number_of(key);
		bool answers = !one_in(8);
		int err = answers ? give_key_credit(fd, credit) : 0;

		must(!err || (wild && (err == -ESTALE || err == -ENODEV)));
		if (answers && number && number <= KEYS_AUDITED)
			next->era.credit[number] = credit.amount;
		/* A key with no answer has no credit, and tells of the same use again. */
		next->key_requests[number] += answers ? credit.amount.requests : key->used.requests;
		count(tally->unanswered_keys, !answers);
		if (!last->era.bucket)
			continue;
		must(key->used.requests <= last->key_requests[number]);
		last->key_requests[number] -= key->used.requests;
		count(tally->shared_key_turns, answers ? key->used.requests : 0);
	}
}

/* Ends the last @grant and makes the next. Only on the wild bucket can anybody else interfere. */
void serve(int fd, bool wild, struct grant *grant)
{
	struct leaky_credit credit = {
		.amount = { ONE_OF(0, 3, 10, 10, 40, 1000), ONE_OF(2, 5, 20, 1000) },
		.life_ns = ONE_OF(3 * MS, 30 * MS, SEC, SEC),
		.wait_ns = ONE_OF(0, 0, 3 * MS),
		/* The audit of a gap must know when each lease was revoked. */
		.lease_ns = wild ? ONE_OF(0, 2 * MS, 30 * MS) : HOUR,
		.flags = one_in(4) ? LEAKY_CREDIT_ALL_KEYS : 0,
	};
	struct grant last = *grant;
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

	if (report.flags & LEAKY_REPORT_KEYS)
		serve_keys(fd, wild, report.serial, &last, grant);
	credit.serial = report.serial;
	if (!one_in(4)) {
		credit.flags |= LEAKY_CREDIT_OUTPUT;
		credit.output = ONE_OF(0, 3, 10, 1000, 1000);
	}
	add_credit(&grant->era, &credit, now());
	grant->era.keys_need_credit = credit.flags & LEAKY_CREDIT_ALL_KEYS ||
				      in.extras.keys.limits[0].kind || in.extras.keys.max_active;
	err = give_credit(fd, credit);
	must(!err || (wild && (err == -ESTALE || err == -ENODEV)));
}
