// SPDX-License-Identifier: MIT
/*
 * A bucket as JSON. Keys may be added, but none may go or change its meaning.
 * The only strings are names, whose characters need no escapes.
 */
#include "cli.h"

static const char *truth(bool value)
{
	return value ? "true" : "false";
}

static struct text number_if(bool present, unsigned long long number)
{
	return present ? textf("%llu", number) : textf("null");
}

static void print_identity(const struct bucket *bucket)
{
	const struct leaky_info *info = &bucket->info;

	printf("  \"name\": \"%s\",\n  \"id\": %llu,\n  \"now_ns\": %llu,\n", bucket->name,
	       info->id, info->now_ns);
	printf("  \"uid\": %u,\n  \"gid\": %u,\n  \"mode\": \"%03o\",\n", info->uid, bucket->gid,
	       bucket->mode);
	printf("  \"gate\": %s,\n  \"driver\": %s,\n  \"handler\": %s,\n",
	       truth(info->flags & LEAKY_INFO_GATE), truth(info->flags & LEAKY_INFO_DRIVER),
	       info->handler[0] ? textf("\"%s\"", info->handler).s : "null");
}

static void print_limit(const struct leaky_limit *limit, unsigned long long used)
{
	bool requests = limit->flags & LEAKY_LIMIT_REQUESTS || limit->kind == LEAKY_GAP;

	printf("    {\"kind\": \"%s\", \"counts\": \"%s\", \"amount\": %llu, \"window_ns\": %llu, ",
	       kind_name(limit->kind), requests ? "requests" : "cost", limit->amount,
	       limit->window_ns);
	printf("\"burst\": %s, \"used\": %llu}",
	       number_if(limit->kind == LEAKY_RATE, limit->burst).s, used);
}

static void print_settings(const struct leaky_info *info)
{
	const struct leaky_settings *s = &info->settings;

	printf("  \"limits\": [");
	for (unsigned int i = 0; i < count_limits(s); i++) {
		puts(i ? "," : "");
		print_limit(&s->limits[i], info->used[i]);
	}
	printf("\n  ],\n  \"capacity\": %u,\n  \"per_client\": %s,\n  \"max_active\": %s,\n",
	       s->capacity, number_if(s->per_client, s->per_client).s,
	       number_if(s->max_active, s->max_active).s);
	printf("  \"slack_ns\": %s,\n  \"max_stall_ns\": %llu,\n",
	       number_if(s->slack_ns != LEAKY_SLACK_AUTO, s->slack_ns).s, s->max_stall_ns);
}

static void print_state(const struct leaky_info *info)
{
	bool by_limit = info->blocked_by == LEAKY_BLOCKED_LIMIT;
	bool timed = by_limit || info->blocked_by == LEAKY_BLOCKED_HOLD;

	printf("  \"waiting\": %u,\n", depth(info));
	printf("  \"waiting_by_priority\": {\"high\": %u, \"normal\": %u, \"low\": %u},\n",
	       info->waiting[LEAKY_PRIORITY_HIGH], info->waiting[LEAKY_PRIORITY_NORMAL],
	       info->waiting[LEAKY_PRIORITY_LOW]);
	printf("  \"active\": %u,\n", info->active);
	printf("  \"blocked\": {\"by\": \"%s\", \"for_ns\": %s, \"limit\": %s, \"pid\": %s},\n",
	       blocker_name(info->blocked_by), number_if(timed, info->blocked_ns).s,
	       number_if(by_limit, info->blocked_limit).s,
	       number_if(info->hold_pid, info->hold_pid).s);
	printf("  \"expected_wait_ns\": %s,\n",
	       number_if(!(info->flags & LEAKY_INFO_UNKNOWN), info->expected_ns).s);
}

static void print_history(const struct leaky_info *info)
{
	const struct leaky_waits *waits = &info->waits;

	printf("  \"counters\": {\n    \"submitted\": %llu,\n", info->counters.submitted);
	for (const struct ending *ending = endings; ending->name; ending++)
		printf("    \"%s\": %llu,\n", ending->name, ended(info, ending));
	printf("    \"turns\": %llu,\n    \"cost\": %llu\n  },\n", info->counters.turns,
	       info->counters.cost);
	printf("  \"waits\": {\"p50_ns\": %llu, \"p90_ns\": %llu, \"p99_ns\": %llu, ",
	       percentile(waits, 50), percentile(waits, 90), percentile(waits, 99));
	printf("\"max_ns\": %llu, \"total_ns\": %llu}\n", waits->max_ns, waits->total_ns);
}

void print_json(const struct bucket *bucket)
{
	puts("{");
	print_identity(bucket);
	print_settings(&bucket->info);
	print_state(&bucket->info);
	print_history(&bucket->info);
	putchar('}');
}
