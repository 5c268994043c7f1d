// SPDX-License-Identifier: MIT
/* Buckets in Prometheus's text format. Label values are names, which need no escapes. */
#include "cli.h"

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
	for (unsigned int by = LEAKY_BLOCKED_LIMIT; by <= LEAKY_BLOCKED_HANDLER; by++)
		printf("%s,by=\"%s\"} %d\n", series, blocker_name(by), info->blocked_by == by);
}

static void print_expected(const char *series, const struct leaky_info *info)
{
	printf("%s} %s\n", series, seconds(info->expected_ns).s);
}

static struct text limit_labels(const struct leaky_info *info, unsigned int i)
{
	return textf("limit=\"%u\",kind=\"%s\"", i, kind_name(info->settings.limits[i].kind));
}

static void print_amounts(const char *series, const struct leaky_info *info)
{
	for (unsigned int i = 0; i < count_limits(&info->settings); i++)
		printf("%s,%s} %llu\n", series, limit_labels(info, i).s,
		       info->settings.limits[i].amount);
}

static void print_windows(const char *series, const struct leaky_info *info)
{
	for (unsigned int i = 0; i < count_limits(&info->settings); i++)
		printf("%s,%s} %s\n", series, limit_labels(info, i).s,
		       seconds(info->settings.limits[i].window_ns).s);
}

static void print_used(const char *series, const struct leaky_info *info)
{
	for (unsigned int i = 0; i < count_limits(&info->settings); i++)
		printf("%s,%s} %llu\n", series, limit_labels(info, i).s, info->used[i]);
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
	{ "submitted_total", "counter", "Requests made.", print_submitted },
	{ "ended_total", "counter", "Requests that ended, by how.", print_ended },
	{ "turns_total", "counter", "Turns given.", print_turns },
	/* Prometheus would take a counter's fall for a restart. */
	{ "cost", "gauge", "The cost of all turns; a refund lowers it.", print_cost },
	{ "wait_seconds", "histogram", "How long requests waited for their turn.", print_waits },
};

void print_metrics(const struct bucket *buckets, size_t count)
{
	for (const struct family *f = families; f < families + ARRAY_SIZE(families); f++) {
		printf("# HELP leaky_%s %s\n# TYPE leaky_%s %s\n", f->name, f->help, f->name,
		       f->type);
		for (size_t i = 0; i < count; i++)
			f->print(textf("leaky_%s{bucket=\"%s\"", f->name, buckets[i].name).s,
				 &buckets[i].info);
	}
}
