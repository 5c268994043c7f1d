// SPDX-License-Identifier: GPL-2.0
/* An agent's calls for shared keys, and the checks of what they say. */
#include <errno.h>
#include <string.h>

#include "fuzz.h"

size_t key_answers;

/* A listing can find keys of any name, but only the named ones are followed here. */
static __u32 bit_for(const void *name, __u32 len)
{
	const char *text = name;

	return len == 2 && text[0] == 'k' && text[1] >= '1' && text[1] < '1' + KEYS ?
	       1U << (text[1] - '0') : 0;
}

static bool needs_credit(const struct leaky_settings *settings)
{
	return settings->limits[0].kind || settings->max_active;
}

static void check_key_report(struct watch *watch, const struct leaky_key_report *report)
{
	const struct leaky_underway *underway = &report->underway;
	__u32 bit = bit_for(report->name, report->len);

	must(watch->info.extras.shared[0] && watch->info.extras.key_by == LEAKY_KEY_BY_REQUEST);
	must(report->len <= LEAKY_KEY_MAX && underway->count <= LEAKY_ALLOWANCES_MAX);
	must(underway->out.requests <= underway->active);
	must(underway->active || !underway->reserved_output);
	must(report->hold_ns <= watch->info.settings.max_stall_ns);
	if (report->flags == LEAKY_KEY_NEXT) {
		must(!report->events && !report->first_serial && !report->used.requests);
		return;
	}

	must(!watch->answered && !(watch->reported_keys & bit));
	must(report->first_serial && report->first_serial <= watch->serial);
	if (report->flags == LEAKY_KEY_NEEDY)
		must(report->need && report->need <= report->waiting.cost && !report->hold_ns);
	else
		must(!report->need == !(report->events & LEAKY_KEY_TRIED));
	watch->reported_keys |= bit;
	watch->unanswered_keys |= bit;
}

void op_key_report(struct client *client)
{
	struct leaky_key_report report = { .len = 2, .name = { 'k', '1' + gene(KEYS) } };

	report.flags = PICK(LEAKY_KEY_NEEDY, LEAKY_KEY_NEEDY, LEAKY_KEY_NEWS, LEAKY_KEY_NEWS,
			    LEAKY_KEY_NAMED, LEAKY_KEY_FIRST, LEAKY_KEY_NEXT, 0);
	inspect(client, false);
	if (!mangled_ioctl(client->fd, LEAKY_IOC_KEY_REPORT, &report))
		check_key_report(client->watch, &report);
}

static void answer_key(struct client *client, struct leaky_key_ref key)
{
	struct watch *watch = client->watch;
	struct leaky_key_credit credit = { key, watch->serial + rarely() };
	__u32 bit = key_number(key) ? 1U << key_number(key) : 0;

	credit.amount.cost = PICK(0, 1, 3, 100, 100, UINT64_MAX);
	credit.amount.requests = PICK(0, 1, 2, 100, 100, UINT64_MAX);
	credit.amount.output = PICK(0, 3, UINT64_MAX, UINT64_MAX);
	credit.wait_ns = gene(4) ? 0 : pick_time();
	if (mangled_ioctl(client->fd, LEAKY_IOC_KEY_CREDIT, &credit))
		return;

	must(credit.serial == watch->serial && !watch->answered);
	must((watch->unanswered_keys & bit) == bit);
	watch->unanswered_keys &= ~bit;
	watch->funded_keys |= credit.amount.requests ? bit : 0;
	key_answers++;
}

void op_key_credit(struct client *client)
{
	answer_key(client, named_key(gene(KEYS)));
}

/* This goes between a report and its credit. */
void serve_keys(struct client *client)
{
	if (client->watch->info.extras.key_by != LEAKY_KEY_BY_REQUEST)
		return;

	for (unsigned int count = gene(6); count; count--)
		op_key_report(client);
	for (unsigned int i = 0; i < KEYS; i++)
		if (client->watch->unanswered_keys & 1U << (i + 1))
			answer_key(client, named_key(i));
}

/* A key that has limits, and was given nothing since the last report, can have no turn. */
void check_key_credit(struct client *client)
{
	const struct watch *watch = client->watch;
	unsigned int i = gene(KEYS);
	struct leaky_key_info key = { .len = 2, .name = { 'k', '1' + i } };

	if (!watch->info.extras.shared[0] || watch->info.extras.key_by != LEAKY_KEY_BY_REQUEST ||
	    watch->funded_keys & 1U << (i + 1) || ctl(client->fd, LEAKY_IOC_KEY_INFO, &key) ||
	    !needs_credit(&key.settings))
		return;

	must(key.blocked_by != LEAKY_BLOCKED_NONE);
	must(documented(DO(client->fd, .flags = LEAKY_TRY, .key = named_key(i)).result) < 0);
}
