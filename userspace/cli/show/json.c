// SPDX-License-Identifier: MIT
/*
 * A bucket and its keys as JSON. Members may be added, but none may go or change
 * its meaning. Names need no escapes.
 */
#include "../cli.h"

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

static struct text string_if_any(const char *text)
{
	return *text ? quoted(text) : textf("null");
}

/* Prints the members that say what a limit is. */
static void print_rule(const struct rules *rules, unsigned int i)
{
	const struct leaky_limit *limit = &rules->settings.limits[i];
	bool requests = limit->flags & LEAKY_LIMIT_REQUESTS || limit->kind == LEAKY_GAP;

	printf("\"kind\": \"%s\", \"counts\": \"%s\", \"amount\": %llu, \"window_ns\": %llu, ",
	       kind_name(limit->kind), requests ? "requests" : "cost", limit->amount,
	       limit->window_ns);
	printf("\"burst\": %s, \"resets\": %s",
	       number_if(limit->kind == LEAKY_RATE, limit->burst).s,
	       string_if_any(rules->resets.text[i]).s);
}

/* @before goes in front of each limit. @used and @refills are NULL for those common to all keys. */
static void print_limits(const struct rules *rules, const __u64 *used,
			 const struct leaky_refill *refills, const char *before)
{
	printf("\"limits\": [");
	for (unsigned int i = 0; i < count_limits(&rules->settings); i++) {
		const struct leaky_limit *limit = &rules->settings.limits[i];

		printf("%s%s{", i ? "," : "", before);
		print_rule(rules, i);
		if (used)
			printf(", \"used\": %llu, \"left\": %s, \"refill_ns\": %s", used[i],
			       number_if(limit->kind == LEAKY_QUOTA, left_of(limit, used[i])).s,
			       number_if(will_refill(&refills[i]), refills[i].in_ns).s);
		putchar('}');
	}
}

static void print_key_settings(const struct rules *rules, const __u64 *used,
			       const struct leaky_refill *refills)
{
	const struct leaky_settings *s = &rules->settings;

	print_limits(rules, used, refills, "");
	printf("], \"capacity\": %u, \"max_active\": %s", s->capacity,
	       number_if(s->max_active, s->max_active).s);
}

static void print_extras(const struct leaky_info *info)
{
	struct rules common = rules_of_bucket(info, OF_KEYS);
	const struct leaky_extras *extras = &info->extras;

	printf("  \"max_lease_ns\": %s,\n  \"reserve_percent\": %u,\n",
	       number_if(extras->max_lease_ns, extras->max_lease_ns).s, extras->reserve);
	if (!extras->key_by) {
		puts("  \"keys\": null,");
		return;
	}
	printf("  \"keys\": {\n    \"by\": \"%s\", \"count\": %u, \"max\": %u, ",
	       key_by_name(extras->key_by), info->keys, extras->max_keys);
	printf("\"waiting\": %u,\n    ", info->keys_waiting);
	print_key_settings(&common, NULL, NULL);
	puts("\n  },");
}

static void print_sharing(const struct leaky_info *info)
{
	if (!is_shared(info)) {
		puts("  \"shared\": null,");
		return;
	}
	printf("  \"shared\": {\n    \"record\": \"%s\", \"report_age_ns\": %s, ",
	       info->extras.shared, number_if(has_had_agent(info), info->report_age_ns).s);
	printf("\"agent_missing\": %s,\n", truth(agent_is_missing(info)));
	printf("    \"credit\": {\"cost\": %llu, \"requests\": %llu, \"for_ns\": %llu}\n  },\n",
	       info->credit.cost, info->credit.requests, info->credit_ns);
}

static void print_saving(const struct leaky_info *info)
{
	const struct leaky_units *margin = &info->margin;

	printf("  \"unsaved\": %s,\n  \"margin\": {\"cost\": %s, \"requests\": %s},\n",
	       truth(is_unsaved(info)), number_if(is_margin(info, margin->cost), margin->cost).s,
	       number_if(is_margin(info, margin->requests), margin->requests).s);
}

void print_priorities_json(const __u32 waiting[LEAKY_PRIORITIES])
{
	printf("\"waiting_by_priority\": {\"high\": %u, \"normal\": %u, \"low\": %u}",
	       waiting[LEAKY_PRIORITY_HIGH], waiting[LEAKY_PRIORITY_NORMAL],
	       waiting[LEAKY_PRIORITY_LOW]);
}

/* It leaves the object open. */
static void print_blocked(enum leaky_blocker blocker, uint64_t ns, unsigned int limit)
{
	printf("\"blocked\": {\"by\": \"%s\", \"for_ns\": %s, \"limit\": %s", blocker_name(blocker),
	       number_if(ns, ns).s, number_if(blocker == LEAKY_BLOCKED_LIMIT, limit).s);
}

static void print_settings(const struct leaky_info *info)
{
	const struct leaky_settings *s = &info->settings;
	struct rules rules = rules_of_bucket(info, OF_BUCKET);

	printf("  ");
	print_limits(&rules, info->used, info->refills, "\n    ");
	printf("\n  ],\n  \"capacity\": %u,\n  \"per_client\": %s,\n  \"max_active\": %s,\n",
	       s->capacity, number_if(s->per_client, s->per_client).s,
	       number_if(s->max_active, s->max_active).s);
	printf("  \"slack_ns\": %s,\n  \"max_stall_ns\": %llu,\n",
	       number_if(s->slack_ns != LEAKY_SLACK_AUTO, s->slack_ns).s, s->max_stall_ns);
}

static void print_state(const struct leaky_info *info)
{
	printf("  \"waiting\": %u,\n  ", depth(info));
	print_priorities_json(info->waiting);
	printf(",\n  \"active\": %u,\n  ", info->active);
	print_blocked(info->blocker, info->blocked_ns, info->blocked_limit);
	printf(", \"pid\": %s},\n", number_if(info->hold_pid, info->hold_pid).s);
	printf("  \"expected_wait_ns\": %s,\n",
	       number_if(!(info->flags & LEAKY_INFO_UNKNOWN), info->expected_ns).s);
}

static void print_history(const struct leaky_info *info)
{
	const struct leaky_waits *waits = &info->waits;

	printf("  \"counters\": {\n    \"submitted\": %llu,\n", info->counters.submitted);
	for (const struct ending *ending = endings; ending->name; ending++)
		printf("    \"%s\": %llu,\n", ending->name, ended(info, ending));
	printf("    \"given_back\": %llu,\n", info->counters.given_back);
	printf("    \"turns\": %llu,\n    \"cost\": %llu\n  },\n", info->counters.turns,
	       info->counters.cost);
	printf("  \"leases_expired\": %llu,\n  \"keys_refused\": %llu,\n", info->expired,
	       info->keys_full);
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
	print_extras(&bucket->info);
	print_sharing(&bucket->info);
	print_saving(&bucket->info);
	print_history(&bucket->info);
	putchar('}');
}

static void print_own(uint32_t own)
{
	static const struct {
		uint32_t bit;
		const char *name;
	} names[] = {
		{ LEAKY_SET_RATES, "rate" },
		{ LEAKY_SET_QUOTAS, "quota" },
		{ LEAKY_SET_GAP, "gap" },
		{ LEAKY_SET_CAPACITY, "capacity" },
		{ LEAKY_SET_MAX_ACTIVE, "max_active" },
	};
	int count = 0;

	printf("\"own\": [");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (own & names[i].bit)
			printf("%s\"%s\"", count++ ? ", " : "", names[i].name);
	putchar(']');
}

static void print_key(const struct leaky_key_info *key)
{
	struct rules rules = rules_of_key(key);

	printf("{\"key\": %s, \"waiting\": %u, ",
	       string_if_any(escape_bytes(key->name, key->len, false).s).s, key_depth(key));
	print_priorities_json(key->waiting);
	printf(", \"active\": %u, \"turns\": %llu, \"cost\": %llu, ", key->active, key->turns,
	       key->cost);
	print_blocked(key->blocked_by, key->blocked_ns, key->blocked_limit);
	printf("}, ");
	print_key_settings(&rules, key->used, key->refills);
	printf(", ");
	print_own(key->own);
	putchar('}');
}

void print_keys_json(struct key_walk *walk)
{
	putchar('[');
	while (next_key(walk)) {
		puts(walk->count > 1 ? "," : "");
		print_key(&walk->key);
	}
	puts(walk->count ? "\n]" : "]");
}
