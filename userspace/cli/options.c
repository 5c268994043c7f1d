// SPDX-License-Identifier: MIT
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"

/* getopt_long() returns a long option's id plus this, clear of every letter. */
#define LONG_BASE	256
#define REPEATABLE	(OPT(RATE) | OPT(PERIOD) | OPT(BURST) | OPT(QUOTA))
#define NAME_RULE	"a name is 1 to 31 of A-Za-z0-9_.- and starts with a letter or digit"

const struct option_spec option_specs[OPT_END] = {
	[OPT_NONBLOCK]	 = { "nonblock", 'n', NULL, "give up unless the turn is free now" },
	[OPT_TIMEOUT]	 = { "timeout", 'w', "TIME", "give up after this long" },
	[OPT_FAIL_FAST]	 = { "fail-fast", 0, NULL, "with -w, give up now if the wait is longer" },
	[OPT_COST]	 = { "cost", 0, "N", "units to charge (default 1)" },
	[OPT_PRIORITY]	 = { "priority", 0, "P", "high, normal or low" },
	[OPT_QUIET]	 = { "quiet", 'q', NULL, "say nothing of a long wait or of giving up" },
	[OPT_RATE]	 = { "rate", 0, "N/TIME", "space turns evenly, as in 10/s; may repeat" },
	[OPT_PERIOD]	 = { "period", 0, "TIME", "the same as --rate 1/TIME" },
	[OPT_BURST]	 = { "burst", 0, "N", "units the last --rate passes at once (default 1)" },
	[OPT_SLACK]	 = { "slack", 0, "TIME", "timer lateness to make up (default auto)" },
	[OPT_QUOTA]	 = { "quota", 0, "N/TIME", "at most N in any such window; may repeat" },
	[OPT_GAP]	 = { "gap", 0, "TIME", "one request at a time, and this rest after each" },
	[OPT_CAPACITY]	 = { "capacity", 0, "N", "how many requests may wait (default 1024)" },
	[OPT_PER_CLIENT] = { "per-client", 0, "N", "how many of them may be one client's" },
	[OPT_MAX_ACTIVE] = { "max-active", 0, "N", "how many leases may be out at once" },
	[OPT_MAX_STALL]	 = { "max-stall", 0, "TIME", "the longest hold or debt (default 1d)" },
	[OPT_MODE]	 = { "mode", 0, "MODE", "the node's permissions (default 600)" },
	[OPT_GROUP]	 = { "group", 0, "GROUP", "the node's group" },
	[OPT_HANDLER]	 = { "handler", 0, "NAME", "the kernel handler to run at each turn" },
	[OPT_IF_MISSING] = { "if-missing", 0, NULL, "accept an existing bucket as it is" },
	[OPT_CHECK]	 = { "check", 0, NULL, "only check the file; needs no module" },
	[OPT_JSON]	 = { "json", 0, NULL, "print JSON" },
	[OPT_PROMETHEUS] = { "prometheus", 0, NULL, "print Prometheus metrics" },
	[OPT_INTERVAL]	 = { "interval", 'd', "TIME", "time between updates (default 1s)" },
	[OPT_FRAMES]	 = { "count", 0, "N", "stop after this many updates" },
	[OPT_HELP]	 = { "help", 'h', NULL, "show this help" },
};

#define refuse(opts, ...) ((opts)->error = textf(__VA_ARGS__), false)

unsigned int count_limits(const struct leaky_settings *settings)
{
	unsigned int count = 0;

	while (count < LEAKY_LIMITS_MAX && settings->limits[count].kind)
		count++;
	return count;
}

uint32_t kind_mask(enum leaky_kind kind)
{
	if (kind == LEAKY_GAP)
		return LEAKY_SET_GAP;
	return kind == LEAKY_RATE ? LEAKY_SET_RATES : LEAKY_SET_QUOTAS;
}

/* Returns how many limits are of @kind, and the last of them. */
static unsigned int find_kind(struct leaky_settings *settings, enum leaky_kind kind,
			      struct leaky_limit **last)
{
	unsigned int count = 0;

	for (int i = 0; i < LEAKY_LIMITS_MAX; i++) {
		if (settings->limits[i].kind == kind) {
			*last = &settings->limits[i];
			count++;
		}
	}
	return count;
}

/* Whether a/b <= c/d, by continued fractions, since the products may not fit. */
static bool at_most(uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
	while (a / b == c / d && a % b && c % d) {
		uint64_t rest_a = a % b, rest_c = c % d;

		a = d;
		c = b;
		b = rest_c;
		d = rest_a;
	}
	return a / b == c / d ? !(a % b) : a / b < c / d;
}

static const char *set_burst(struct leaky_limit *rate, uint64_t burst)
{
	if (!at_most(burst, rate->amount, LEAKY_WINDOW_MAX, rate->window_ns))
		return "the burst takes over 366 days to earn at that rate";
	rate->burst = burst;
	return NULL;
}

const char *apply_burst(struct leaky_settings *settings, uint64_t burst)
{
	struct leaky_limit *rate;

	if (find_kind(settings, LEAKY_RATE, &rate) != 1)
		return "--burst must follow the --rate that it is for";
	return set_burst(rate, burst);
}

static const char *take_burst(struct options *opts, const char *text)
{
	struct leaky_limit *rate = NULL;
	uint64_t burst;
	const char *why = parse_count(text, &burst);

	if (why || !burst)
		return why ?: "must be at least 1";
	find_kind(&opts->bucket.settings, LEAKY_RATE, &rate);
	if (opts->burst || (rate && rate->burst))
		return "each --burst must follow a --rate of its own";
	if (rate)
		return set_burst(rate, burst);
	opts->burst = burst;
	return NULL;
}

static bool is_none(const char *text)
{
	return !strcasecmp(text, "none");
}

static const char *parse_one_per(const char *text, enum leaky_kind kind, struct leaky_limit *limit)
{
	uint64_t ns;
	const char *why = parse_time(text, &ns);

	if (why || !ns || ns > LEAKY_WINDOW_MAX)
		return why ?: "must be from 1ns to 366d";
	*limit = (struct leaky_limit){ .kind = kind, .amount = 1, .window_ns = ns };
	return NULL;
}

static const char *take_limit(struct leaky_settings *settings, enum leaky_kind kind,
			      const char *text, typeof(parse_limit) *parse)
{
	unsigned int count = count_limits(settings);
	struct leaky_limit *last;
	bool some = find_kind(settings, kind, &last);
	bool none = !some && settings->mask & kind_mask(kind);

	settings->mask |= kind_mask(kind);
	if (is_none(text) ? some : none)
		return "'none' contradicts another limit of this kind";
	if (is_none(text))
		return NULL;
	if (count == LEAKY_LIMITS_MAX)
		return "a bucket has at most four limits";
	return parse(text, kind, &settings->limits[count]);
}

static const char *take_count(const char *text, uint32_t max, uint32_t *field)
{
	uint64_t count;
	const char *why = parse_count(text, &count);

	if (why)
		return why;
	if (!count || count > max)
		return max == UINT32_MAX ? "must be from 1 to 2^32-1" : "must be from 1 to 4096";
	*field = count;
	return NULL;
}

/* The ABI's zero means no cap, which is not what somebody who types 0 expects. */
static const char *take_cap(const char *text, uint32_t max, uint32_t *field)
{
	if (!strcmp(text, "0"))
		return "must be at least 1, or 'none' for no cap";
	return is_none(text) ? NULL : take_count(text, max, field);
}

static const char *take_span(const char *text, __u64 *field)
{
	uint64_t ns;
	const char *why = parse_time(text, &ns);

	if (why || ns > LEAKY_WINDOW_MAX)
		return why ?: "must be at most 366d";
	*field = ns;
	return NULL;
}

static const char *take_interval(const char *text, uint64_t *ns)
{
	const char *why = parse_time(text, ns);

	if (!why && (*ns < LEAKY_MSEC || *ns > 3600 * LEAKY_SEC))
		return "must be from 1ms to 1h";
	return why;
}

static const char *take_mode(const char *text, __u32 *field)
{
	unsigned long mode = strtoul(text, NULL, 8);

	if (text[strspn(text, "01234567")] || !mode || mode & ~0666UL)
		return "expected octal read and write permissions, such as 660";
	*field = mode;
	return NULL;
}

static const char *take_name(const char *text, char name[LEAKY_NAME_SIZE])
{
	char path[LEAKY_PATH_SIZE];

	if (leaky_path(text, path, sizeof(path)))
		return NAME_RULE;
	memcpy(name, text, strlen(text) + 1);
	return NULL;
}

static const char *take_priority(const char *text, __u32 *field)
{
	if (!strcasecmp(text, "high"))
		*field = LEAKY_PRIORITY_HIGH;
	else if (!strcasecmp(text, "low"))
		*field = LEAKY_PRIORITY_LOW;
	else if (strcasecmp(text, "normal") != 0)
		return "expected high, normal or low";
	return NULL;
}

static const char *take_setting(struct leaky_settings *s, enum option_id id, const char *text)
{
	switch (id) {
	case OPT_RATE:
		return take_limit(s, LEAKY_RATE, text, parse_limit);
	case OPT_PERIOD:
		return take_limit(s, LEAKY_RATE, text, parse_one_per);
	case OPT_QUOTA:
		return take_limit(s, LEAKY_QUOTA, text, parse_limit);
	case OPT_GAP:
		return take_limit(s, LEAKY_GAP, text, parse_one_per);
	case OPT_CAPACITY:
		s->mask |= LEAKY_SET_CAPACITY;
		return take_count(text, LEAKY_CAPACITY_MAX, &s->capacity);
	case OPT_PER_CLIENT:
		s->mask |= LEAKY_SET_PER_CLIENT;
		return take_cap(text, LEAKY_CAPACITY_MAX, &s->per_client);
	case OPT_MAX_ACTIVE:
		s->mask |= LEAKY_SET_MAX_ACTIVE;
		return take_cap(text, UINT32_MAX, &s->max_active);
	case OPT_SLACK:
		s->mask |= LEAKY_SET_SLACK;
		s->slack_ns = LEAKY_SLACK_AUTO;
		return strcasecmp(text, "auto") ? take_span(text, &s->slack_ns) : NULL;
	default:
		s->mask |= LEAKY_SET_MAX_STALL;
		return take_span(text, &s->max_stall_ns);
	}
}

static const char *take_value(struct options *opts, enum option_id id, const char *text)
{
	switch (id) {
	case OPT_TIMEOUT:
		return parse_time(text, &opts->timeout_ns);
	case OPT_COST:
		return take_count(text, UINT32_MAX, &opts->call.cost);
	case OPT_PRIORITY:
		return take_priority(text, &opts->call.priority);
	case OPT_BURST:
		return take_burst(opts, text);
	case OPT_MODE:
		return take_mode(text, &opts->bucket.mode);
	case OPT_GROUP:
		opts->group = text;
		return NULL;
	case OPT_HANDLER:
		return take_name(text, opts->bucket.handler);
	case OPT_INTERVAL:
		return take_interval(text, &opts->interval_ns);
	case OPT_FRAMES:
		return take_count(text, UINT32_MAX, &opts->frames);
	default:
		return take_setting(&opts->bucket.settings, id, text);
	}
}

static bool take_option(struct options *opts, int code, const char *text)
{
	int id = code < LONG_BASE ? 0 : code - LONG_BASE;
	const char *why = NULL;

	while (code < LONG_BASE && option_specs[id].letter != code)
		id++;
	if (option_specs[id].value) {
		if (opts->given & ~REPEATABLE & 1U << id)
			return refuse(opts, "--%s is given twice", option_specs[id].name);
		why = take_value(opts, id, text);
	}
	opts->given |= 1U << id;
	return !why || refuse(opts, "--%s '%.80s': %s", option_specs[id].name, text, why);
}

struct getopt_tables {
	struct option longs[OPT_END + 1];
	char shorts[2 * OPT_END];
};

static void fill_tables(struct getopt_tables *tables, uint32_t accepted)
{
	struct option *next = tables->longs;
	/* Operands come in order, and a missing value is told from an unknown option. */
	char *letter = stpcpy(tables->shorts, "-:");

	for (int id = 0; id < OPT_END; id++) {
		const struct option_spec *spec = &option_specs[id];

		if (!(accepted & 1U << id))
			continue;
		*next++ = (struct option){ spec->name, !!spec->value, NULL, LONG_BASE + id };
		if (spec->letter)
			*letter++ = spec->letter;
		if (spec->letter && spec->value)
			*letter++ = ':';
	}
}

/* Takes the options, and gathers the operands after argv[0]. */
static bool scan(int argc, char **argv, const struct syntax *syntax, struct options *opts)
{
	struct getopt_tables tables = {};
	int count = 0, code;

	fill_tables(&tables, syntax->options);
	optind = 0;
	while (!(syntax->command && count == 2)) {
		const char *word = argv[optind ?: 1];

		code = getopt_long(argc, argv, tables.shorts, tables.longs, NULL);
		if (code == -1)
			break;
		if (code == ':')
			return refuse(opts, "%.80s needs a value", word);
		if (code == '?')
			return refuse(opts, "unknown option '%.80s'", word);
		if (code == 1)
			opts->operands[count++] = optarg;
		else if (!take_option(opts, code, optarg))
			return false;
	}
	/* Or the command's first word would be taken for the name. */
	if (syntax->command && !count)
		optind = argc;
	memmove(opts->operands + count, argv + optind, (argc - optind + 1) * sizeof(*argv));
	return true;
}

static bool check_operands(const struct syntax *syntax, struct options *opts)
{
	char **next = opts->operands;

	for (size_t i = 0; i < ARRAY_SIZE(syntax->operands) && syntax->operands[i]; i++, next++) {
		if (!*next)
			return syntax->optional || refuse(opts, "missing %s", syntax->operands[i]);
		if (!strcmp(syntax->operands[i], "NAME") && take_name(*next, opts->bucket.name))
			return refuse(opts, "bad name '%.80s': " NAME_RULE, *next);
	}
	return !*next || syntax->command || refuse(opts, "unexpected '%.80s'", *next);
}

static const char *check_together(struct options *opts)
{
	uint64_t burst = opts->burst;

	if (opts->given & OPT(FAIL_FAST) && !(opts->given & OPT(TIMEOUT)))
		return "--fail-fast needs a deadline; add -w TIME";
	if (opts->given & OPT(JSON) && opts->given & OPT(PROMETHEUS))
		return "choose one of --json and --prometheus";
	if (!burst || !(opts->bucket.settings.mask & LEAKY_SET_RATES))
		return NULL;
	opts->burst = 0;
	return apply_burst(&opts->bucket.settings, burst);
}

bool parse_options(int argc, char **argv, const struct syntax *syntax, struct options *opts)
{
	const char *why;

	*opts = (struct options){
		.operands = argv + 1,
		.timeout_ns = LEAKY_FOREVER,
		.interval_ns = LEAKY_SEC,
	};
	if (!scan(argc, argv, syntax, opts))
		return false;
	if (opts->given & OPT(HELP))
		return true;
	if (!check_operands(syntax, opts))
		return false;
	why = check_together(opts);
	return !why || refuse(opts, "%s", why);
}

const char *check_new_bucket(const struct options *opts)
{
	const struct leaky_create *bucket = &opts->bucket;

	if (!strcmp(bucket->name, LEAKY_DEFAULT_NAME))
		return "'default' is the module's own bucket; choose another name";
	if (!count_limits(&bucket->settings))
		return "a bucket needs a limit; add --rate, --period, --quota or --gap";
	if (opts->burst)
		return "--burst needs a --rate";
	if (bucket->handler[0] && bucket->settings.max_active)
		return "--max-active counts leases, which a bucket with a --handler does not give";
	return NULL;
}
