// SPDX-License-Identifier: MIT
/* Buckets in Prometheus's text format. Only 'leaky keys' gives series for each key. */
#include "../cli.h"

/* The histogram has a bound at every doubling, from about 1 ms to about 73 min. */
#define FIRST_BOUND	36
#define LAST_BOUND	124
#define BOUND_STEP	4

struct family {
	const char *name;
	const char *type;
	const char *help;
	/* @series is the start of a sample's line, up to the end of the bucket's label. */
	void (*print)(const char *series, const struct leaky_info *info);
};

static struct text seconds(unsigned long long ns)
{
	return textf("%llu.%09llu", ns / LEAKY_SEC, ns % LEAKY_SEC);
}

static void print_waiting(const char *series, const struct leaky_info *info)
{
	for (int i = 0; i < LEAKY_PRIORITIES; i++)
		printf("%s,priority=\"%s\"} %u\n", series, priority_name(i), info->waiting[i]);
}

static void print_capacity(const char *series, const struct leaky_info *info)
{
	printf("%s} %u\n", series, info->settings.capacity);
}

static void print_active(const char *series, const struct leaky_info *info)
{
	printf("%s} %u\n", series, info->active);
}

static void print_blocked(const char *series, const struct leaky_info *info)
{
	for (unsigned int by = LEAKY_BLOCKED_LIMIT; by <= LEAKY_BLOCKED_MARGIN; by++)
		printf("%s,by=\"%s\"} %d\n", series, blocker_name(by), info->blocker == by);
}

static void print_expected(const char *series, const struct leaky_info *info)
{
	printf("%s} %s\n", series, seconds(info->expected_ns).s);
}

static struct text limit_labels(const struct leaky_settings *settings, unsigned int i)
{
	return textf("limit=\"%u\",kind=\"%s\"", i, kind_name(settings->limits[i].kind));
}

static void print_amounts(const char *series, const struct leaky_info *info)
{
	for (unsigned int i = 0; i < count_limits(&info->settings); i++)
		printf("%s,%s} %llu\n", series, limit_labels(&info->settings, i).s,
		       info->settings.limits[i].amount);
}

static void print_windows(const char *series, const struct leaky_info *info)
{
	for (unsigned int i = 0; i < count_limits(&info->settings); i++)
		printf("%s,%s} %s\n", series, limit_labels(&info->settings, i).s,
		       seconds(info->settings.limits[i].window_ns).s);
}

static void print_used(const char *series, const struct leaky_info *info)
{
	for (unsigned int i = 0; i < count_limits(&info->settings); i++)
		printf("%s,%s} %llu\n", series, limit_labels(&info->settings, i).s, info->used[i]);
}

static void print_refills(const char *series, const struct leaky_info *info)
{
	for (unsigned int i = 0; i < count_limits(&info->settings); i++)
		if (will_refill(&info->refills[i]))
			printf("%s,%s} %s\n", series, limit_labels(&info->settings, i).s,
			       seconds(info->refills[i].in_ns).s);
}

static void print_reserve(const char *series, const struct leaky_info *info)
{
	if (info->extras.reserve)
		printf("%s} 0.%02u\n", series, info->extras.reserve);
}

static void print_keys(const char *series, const struct leaky_info *info)
{
	if (info->extras.key_by)
		printf("%s} %u\n", series, info->keys);
}

static void print_max_keys(const char *series, const struct leaky_info *info)
{
	if (info->extras.key_by)
		printf("%s} %u\n", series, info->extras.max_keys);
}

static void print_keys_waiting(const char *series, const struct leaky_info *info)
{
	if (info->extras.key_by)
		printf("%s} %u\n", series, info->keys_waiting);
}

static void print_keys_refused(const char *series, const struct leaky_info *info)
{
	if (info->extras.key_by)
		printf("%s} %llu\n", series, info->keys_full);
}

static void print_shared(const char *series, const struct leaky_info *info)
{
	if (is_shared(info))
		printf("%s,record=\"%s\"} 1\n", series, info->extras.shared);
}

static void print_credit(const char *series, const struct leaky_info *info)
{
	if (!is_shared(info))
		return;
	printf("%s,counts=\"cost\"} %llu\n", series, info->credit.cost);
	printf("%s,counts=\"requests\"} %llu\n", series, info->credit.requests);
}

/* With +Inf, one alert covers both an agent that stopped and one that never started. */
static void print_report_age(const char *series, const struct leaky_info *info)
{
	if (is_shared(info))
		printf("%s} %s\n", series,
		       has_had_agent(info) ? seconds(info->report_age_ns).s : "+Inf");
}

static void print_unsaved(const char *series, const struct leaky_info *info)
{
	printf("%s} %d\n", series, is_unsaved(info));
}

static void print_margin(const char *series, const struct leaky_info *info)
{
	if (is_margin(info, info->margin.cost))
		printf("%s,counts=\"cost\"} %llu\n", series, info->margin.cost);
	if (is_margin(info, info->margin.requests))
		printf("%s,counts=\"requests\"} %llu\n", series, info->margin.requests);
}

static void print_given_back(const char *series, const struct leaky_info *info)
{
	printf("%s} %llu\n", series, info->counters.given_back);
}

static void print_expired(const char *series, const struct leaky_info *info)
{
	printf("%s} %llu\n", series, info->expired);
}

static void print_submitted(const char *series, const struct leaky_info *info)
{
	printf("%s} %llu\n", series, info->counters.submitted);
}

static void print_ended(const char *series, const struct leaky_info *info)
{
	for (const struct ending *ending = endings; ending->name; ending++)
		printf("%s,result=\"%s\"} %llu\n", series, ending->name, ended(info, ending));
}

static void print_turns(const char *series, const struct leaky_info *info)
{
	printf("%s} %llu\n", series, info->counters.turns);
}

static void print_cost(const char *series, const struct leaky_info *info)
{
	printf("%s} %llu\n", series, info->counters.cost);
}

static void print_waits(const char *series __always_unused, const struct leaky_info *info)
{
	unsigned long long below = 0, count = count_waits(&info->waits);

	for (int bin = 0; bin <= LAST_BOUND; bin++) {
		if (bin >= FIRST_BOUND && bin % BOUND_STEP == 0)
			printf("leaky_wait_seconds_bucket{bucket=\"%s\",le=\"%s\"} %llu\n",
			       info->name, seconds(LEAKY_WAIT_BIN_NS(bin)).s, below);
		below += info->waits.bins[bin];
	}
	printf("leaky_wait_seconds_bucket{bucket=\"%s\",le=\"+Inf\"} %llu\n", info->name, count);
	printf("leaky_wait_seconds_sum{bucket=\"%s\"} %s\n", info->name,
	       seconds(info->waits.total_ns).s);
	printf("leaky_wait_seconds_count{bucket=\"%s\"} %llu\n", info->name, count);
}

static const struct family families[] = {
	{ "waiting", "gauge", "Requests in the line.", print_waiting },
	{ "capacity", "gauge", "How many requests may wait.", print_capacity },
	{ "active", "gauge", "Leases out, or 1 during a handler call.", print_active },
	{ "blocked", "gauge", "1 for what the next turn is waiting for.", print_blocked },
	{ "expected_wait_seconds", "gauge", "The least that a newcomer waits.", print_expected },
	{ "limit_amount", "gauge", "Units that a limit allows in its window.", print_amounts },
	{ "limit_window_seconds", "gauge", "A limit's window.", print_windows },
	{ "limit_used", "gauge", "Units on a quota's record, or owed to a rate.", print_used },
	{ "limit_refill_seconds", "gauge", "Time until a quota regains room.", print_refills },
	{ "reserve_ratio", "gauge", "The share that is kept for high priority.", print_reserve },
	{ "keys", "gauge", "Keys that the bucket remembers.", print_keys },
	{ "keys_max", "gauge", "How many keys it may remember.", print_max_keys },
	{ "keys_waiting", "gauge", "Keys with a request in the line.", print_keys_waiting },
	{ "keys_refused_total", "counter", "Requests whose new key found no room.",
	  print_keys_refused },
	{ "shared", "gauge", "1 for the record that it is shared through.", print_shared },
	{ "credit", "gauge", "What a shared bucket may still spend.", print_credit },
	{ "report_age_seconds", "gauge", "Time since its agent reported.", print_report_age },
	{ "unsaved", "gauge", "1 if a power cut would forget its use.", print_unsaved },
	{ "margin", "gauge", "What it may use before it must be saved again.", print_margin },
	{ "leases_expired_total", "counter", "Leases revoked for max-lease.", print_expired },
	{ "submitted_total", "counter", "Requests made.", print_submitted },
	{ "ended_total", "counter", "Requests that ended, by how.", print_ended },
	{ "turns_total", "counter", "Turns given.", print_turns },
	{ "given_back_total", "counter", "Turns given back unused.", print_given_back },
	/* Prometheus would take a counter's fall for a restart. */
	{ "cost", "gauge", "The cost of all turns; a refund lowers it.", print_cost },
	{ "wait_seconds", "histogram", "How long requests waited for their turn.", print_waits },
};

static void print_heading(const char *name, const char *type, const char *help)
{
	printf("# HELP leaky_%s %s\n# TYPE leaky_%s %s\n", name, help, name, type);
}

void print_metrics(const struct bucket *buckets, size_t count)
{
	for (const struct family *f = families; f < families + ARRAY_SIZE(families); f++) {
		print_heading(f->name, f->type, f->help);
		for (size_t i = 0; i < count; i++)
			f->print(textf("leaky_%s{bucket=\"%s\"", f->name, buckets[i].name).s,
				 &buckets[i].info);
	}
}

static void print_key_waiting(const char *series, const struct leaky_key_info *key)
{
	printf("%s} %u\n", series, key_depth(key));
}

static void print_key_active(const char *series, const struct leaky_key_info *key)
{
	printf("%s} %u\n", series, key->active);
}

static void print_key_turns(const char *series, const struct leaky_key_info *key)
{
	printf("%s} %llu\n", series, key->turns);
}

static void print_key_cost(const char *series, const struct leaky_key_info *key)
{
	printf("%s} %llu\n", series, key->cost);
}

static void print_key_used(const char *series, const struct leaky_key_info *key)
{
	for (unsigned int i = 0; i < count_limits(&key->settings); i++)
		printf("%s,%s} %llu\n", series, limit_labels(&key->settings, i).s, key->used[i]);
}

static const struct key_family {
	const char *name;
	const char *type;
	const char *help;
	void (*print)(const char *series, const struct leaky_key_info *key);
} key_families[] = {
	{ "key_waiting", "gauge", "A key's requests in the line.", print_key_waiting },
	{ "key_active", "gauge", "A key's leases, or 1 during a call.", print_key_active },
	{ "key_turns_total", "counter", "Turns given to a key.", print_key_turns },
	{ "key_cost", "gauge", "The cost of a key's turns; a refund lowers it.", print_key_cost },
	{ "key_limit_used", "gauge", "Units that a key has on record, or owes.", print_key_used },
};

/* The format keeps a family's samples together, so the keys are listed once for each family. */
void print_key_metrics(const char *name, struct key_walk *walk)
{
	const struct leaky_key_info *key = &walk->key;

	for (size_t i = 0; i < ARRAY_SIZE(key_families) && !walk->err; i++) {
		const struct key_family *f = &key_families[i];

		print_heading(f->name, f->type, f->help);
		for (walk->count = 0; next_key(walk);)
			f->print(textf("leaky_%s{bucket=\"%s\",key=%s", f->name, name,
				       quoted(escape_bytes(key->name, key->len, false).s).s).s,
				 key);
	}
}
