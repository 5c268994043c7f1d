// SPDX-License-Identifier: MIT
/* Buckets in Prometheus's text format. Only 'leaky keys' gives series for each key. */
#include <string.h>

#include "show.h"

/* The histogram has a bound at every doubling, from about 1 ms to about 73 min. */
#define FIRST_BOUND	36
#define LAST_BOUND	124
#define BOUND_STEP	4

/* A family's one sample is a field of the snapshot, unless it has a function that prints them. */
struct family {
	const char *name;
	const char *type;
	const char *help;
	struct field field;
	bool needs_keys;	/* A bucket without keys has no sample. */
	/* @series is the start of a sample's line, up to the end of the bucket's label. */
	void (*print)(const char *series, const struct leaky_info *info);
	/* A family that buckets and keys have in common has this function instead. */
	void (*print_learnt)(const char *series, const struct leaky_following *following);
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

static void print_blocked(const char *series, const struct leaky_info *info)
{
	for (unsigned int by = LEAKY_BLOCKED_LIMIT; by <= LEAKY_BLOCKED_REPLIES; by++)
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

static void print_each_used(const char *series, const struct leaky_settings *settings,
			    const __u64 *used)
{
	for (unsigned int i = 0; i < count_limits(settings); i++)
		printf("%s,%s} %llu\n", series, limit_labels(settings, i).s, used[i]);
}

static void print_used(const char *series, const struct leaky_info *info)
{
	print_each_used(series, &info->settings, info->used);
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

static void print_shared(const char *series, const struct leaky_info *info)
{
	if (is_shared(info))
		printf("%s,record=\"%s\"} 1\n", series, info->extras.shared);
}

static void print_shared_cap(const char *series, const struct leaky_info *info)
{
	if (info->extras.shared_max_active)
		printf("%s} %u\n", series, info->extras.shared_max_active);
}

static void print_credit(const char *series, const struct leaky_info *info)
{
	struct leaky_units credit = credit_of(info);

	for (enum unit unit = 0; unit < CREDIT_UNITS && is_shared(info); unit++)
		printf("%s,counts=\"%s\"} %llu\n", series, units[unit].name,
		       amount_in(&credit, unit));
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
	for (enum unit unit = 0; unit < UNITS; unit++)
		if (has_margin_in(info, unit))
			printf("%s,counts=\"%s\"} %llu\n", series, units[unit].name,
			       amount_in(&info->margin, unit));
}

static void print_ended(const char *series, const struct leaky_info *info)
{
	for (const struct ending *ending = endings; ending->name; ending++)
		printf("%s,result=\"%s\"} %llu\n", series, ending->name,
		       (unsigned long long)read_field(info, ending->field));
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

/* These three labels are what tells one allowance from another. */
static struct text allowance_labels(const struct leaky_allowance *allowance)
{
	return textf("counts=\"%s\",of=\"%llu\",name=%s", units[unit_with(allowance->unit)].name,
		     allowance->of, quoted(allowance->name).s);
}

static void print_left(const char *series, const struct leaky_following *following)
{
	for (unsigned int i = 0; i < following->count; i++)
		printf("%s,%s} %llu\n", series, allowance_labels(&following->allowances[i]).s,
		       following->allowances[i].left);
}

static void print_ends(const char *series, const struct leaky_following *following)
{
	for (unsigned int i = 0; i < following->count; i++)
		printf("%s,%s} %s\n", series, allowance_labels(&following->allowances[i]).s,
		       seconds(following->allowances[i].ends_ns).s);
}

static void print_spacing(const char *series, const struct leaky_following *following)
{
	printf("%s} %s\n", series, seconds(following->spacing_ns).s);
}

static void print_slow_start(const char *series, const struct leaky_following *following)
{
	printf("%s} %u\n", series, following->slow_start);
}

static void print_refusals(const char *series, const struct leaky_following *following)
{
	printf("%s} %llu\n", series, following->refusals);
}

static void print_held(const char *series, const struct leaky_following *following)
{
	printf("%s} %s\n", series, seconds(following->held_ns).s);
}

#define INFO(member)	.field = FIELD(struct leaky_info, member)
#define KEY(member)	.field = FIELD(struct leaky_key_info, member)

static const struct family families[] = {
	{ "waiting", "gauge", "Requests in the line.", .print = print_waiting },
	{ "capacity", "gauge", "How many requests may wait.", INFO(settings.capacity) },
	{ "active", "gauge", "Leases out, or 1 during a handler call.", INFO(active) },
	{ "blocked", "gauge", "1 for what the next turn is waiting for.", .print = print_blocked },
	{ "expected_wait_seconds", "gauge", "The least that a newcomer waits.",
	  .print = print_expected },
	{ "limit_amount", "gauge", "Units that a limit allows in its window.",
	  .print = print_amounts },
	{ "limit_window_seconds", "gauge", "A limit's window.", .print = print_windows },
	{ "limit_used", "gauge", "Units on a quota's record, or owed to a rate.",
	  .print = print_used },
	{ "limit_refill_seconds", "gauge", "Time until a quota regains room.",
	  .print = print_refills },
	{ "reserve_ratio", "gauge", "The share that is kept for high priority.",
	  .print = print_reserve },
	{ "keys", "gauge", "Keys that the bucket remembers.", INFO(keys), .needs_keys = true },
	{ "keys_max", "gauge", "How many keys it may remember.",
	  INFO(extras.max_keys), .needs_keys = true },
	{ "keys_waiting", "gauge", "Keys with a request in the line.",
	  INFO(keys_waiting), .needs_keys = true },
	{ "keys_refused_total", "counter", "Requests whose new key found no room.",
	  INFO(keys_full), .needs_keys = true },
	{ "shared", "gauge", "1 for the record that it is shared through.", .print = print_shared },
	{ "shared_max_active", "gauge", "How many leases all its hosts may have out.",
	  .print = print_shared_cap },
	{ "credit", "gauge", "What a shared bucket may still spend.", .print = print_credit },
	{ "report_age_seconds", "gauge", "Time since its agent reported.",
	  .print = print_report_age },
	{ "unsaved", "gauge", "1 if a power cut would forget its use.", .print = print_unsaved },
	{ "margin", "gauge", "What it may use before it must be saved again.",
	  .print = print_margin },
	{ "leases_expired_total", "counter", "Leases revoked for max-lease, or a silent store.",
	  INFO(expired) },
	{ "submitted_total", "counter", "Requests made.", INFO(counters.submitted) },
	{ "ended_total", "counter", "Requests that ended, by how.", .print = print_ended },
	{ "turns_total", "counter", "Turns given.", INFO(counters.turns) },
	{ "given_back_total", "counter", "Turns given back unused.", INFO(counters.given_back) },
	/* Prometheus would take a counter's fall for a restart. */
	{ "cost", "gauge", "The cost of all turns; a refund lowers it.", INFO(counters.cost) },
	{ "wait_seconds", "histogram", "How long requests waited for their turn.",
	  .print = print_waits },
};

static const struct family key_families[] = {
	{ "waiting", "gauge", "A key's requests in the line.", KEY(waiting) },
	{ "active", "gauge", "A key's leases, or 1 during a call.", KEY(active) },
	{ "turns_total", "counter", "Turns given to a key.", KEY(turns) },
	{ "cost", "gauge", "The cost of a key's turns; a refund lowers it.", KEY(cost) },
	{ "limit_used", "gauge", "Units that a key has on record, or owes.", KEY(used) },
};

/* Buckets and keys both have these. */
static const struct family learnt_families[] = {
	{ "allowance_left", "gauge", "What the server still allows.",
	  .print_learnt = print_left },
	{ "allowance_seconds", "gauge", "Time until an allowance ends.",
	  .print_learnt = print_ends },
	{ "spacing_seconds", "gauge", "The time between turns that refusals taught.",
	  .print_learnt = print_spacing },
	{ "slow_start", "gauge", "Turns that may await a reply, or 0 for any number.",
	  .print_learnt = print_slow_start },
	{ "server_refusals_total", "counter", "Requests that the server refused.",
	  .print_learnt = print_refusals },
	{ "server_held_seconds_total", "counter", "Time held for those refusals.",
	  .print_learnt = print_held },
};

static void print_heading(const char *prefix, const struct family *f)
{
	printf("# HELP leaky_%s%s %s\n", prefix, f->name, f->help);
	printf("# TYPE leaky_%s%s %s\n", prefix, f->name, f->type);
}

static void print_sample(const char *series, unsigned long long value)
{
	printf("%s} %llu\n", series, value);
}

static void print_family(const struct family *f, const struct bucket *buckets, size_t count)
{
	print_heading("", f);
	for (const struct bucket *b = buckets; b < buckets + count; b++) {
		struct text series = textf("leaky_%s{bucket=\"%s\"", f->name, b->name);

		if (f->print)
			f->print(series.s, &b->info);
		else if (f->print_learnt)
			f->print_learnt(series.s, &b->info.following);
		else if (!f->needs_keys || b->info.extras.key_by)
			print_sample(series.s, read_field(&b->info, f->field));
	}
}

void print_metrics(const struct bucket *buckets, size_t count)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		print_family(&families[i], buckets, count);
	for (size_t i = 0; i < ARRAY_SIZE(learnt_families); i++)
		print_family(&learnt_families[i], buckets, count);
}

/* Two of a key's fields are arrays: one is added up, and the other has a sample for each limit. */
static void print_key(const char *series, const struct leaky_key_info *key, const struct family *f)
{
	static const struct leaky_following nothing;
	struct field field = f->field;

	/* Keys are many, so one that has learnt nothing has no samples for that. */
	if (f->print_learnt) {
		if (memcmp(&key->following, &nothing, sizeof(nothing)) != 0)
			f->print_learnt(series, &key->following);
		return;
	}
	if (field.offset == offsetof(struct leaky_key_info, waiting))
		print_sample(series, key_depth(key));
	else if (field.offset == offsetof(struct leaky_key_info, used))
		print_each_used(series, &key->settings, key->used);
	else
		print_sample(series, read_field(key, field));
}

/* The format keeps a family's samples together, so the keys are listed once for each family. */
static void print_key_family(const struct family *f, const char *name, struct key_walk *walk)
{
	const struct leaky_key_info *key = &walk->key;

	print_heading("key_", f);
	for (walk->count = 0; next_key(walk);)
		print_key(textf("leaky_key_%s{bucket=\"%s\",key=%s", f->name, name,
				quoted(escape_bytes(key->name, key->len, false).s).s).s, key, f);
}

void print_key_metrics(const char *name, struct key_walk *walk)
{
	for (size_t i = 0; i < ARRAY_SIZE(key_families) && !walk->err; i++)
		print_key_family(&key_families[i], name, walk);
	for (size_t i = 0; i < ARRAY_SIZE(learnt_families) && !walk->err; i++)
		print_key_family(&learnt_families[i], name, walk);
}
