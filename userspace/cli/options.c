// SPDX-License-Identifier: MIT
/* The command's own options, and the reading of a verb's words. */
#include <ctype.h>
#include <getopt.h>
#include <string.h>

#include "options.h"

static bool take_timeout(struct options *opts, const char *text, struct text *why)
{
	return parse_time(text, &opts->timeout_ns, why);
}

static bool take_key(struct options *opts, const char *text, struct text *why)
{
	return parse_key(text, &opts->key, why);
}

static bool take_cost(struct options *opts, const char *text, struct text *why)
{
	return parse_positive(text, UINT32_MAX, &opts->call.cost, why);
}

static bool parse_up_to(const char *text, uint64_t most, __u64 *count, struct text *why)
{
	uint64_t value = 0;
	bool valid = parse_count(text, &value, why);

	*count = value;
	return valid && (value <= most || refuse(why, "must be at most %s", count_text(most).s));
}

static bool take_output(struct options *opts, const char *text, struct text *why)
{
	__u64 output;
	bool valid = parse_up_to(text, UINT32_MAX, &output, why);

	opts->call.flags |= LEAKY_OUTPUT;
	opts->call.output = output;
	return valid;
}

static bool take_priority(struct options *opts, const char *text, struct text *why)
{
	if (is_word(text, "high"))
		opts->call.priority = LEAKY_PRIORITY_HIGH;
	else if (is_word(text, "low"))
		opts->call.priority = LEAKY_PRIORITY_LOW;
	else if (!is_word(text, "normal"))
		return refuse(why, "expected high, normal or low");
	return true;
}

static bool take_headers(struct options *opts, const char *text, struct text *why __always_unused)
{
	opts->headers = text;
	return true;
}

static bool take_left(struct options *opts, const char *text, struct text *why)
{
	return parse_up_to(text, LEAKY_AMOUNT_MAX, &opts->allowance.left, why);
}

static bool take_of(struct options *opts, const char *text, struct text *why)
{
	return parse_up_to(text, LEAKY_AMOUNT_MAX, &opts->allowance.of, why);
}

static bool take_until(struct options *opts, const char *text, struct text *why)
{
	uint64_t ns = 0;
	bool valid = parse_delay(text, wall_clock_ns(), &ns, why);

	opts->allowance.ends_ns = ns;
	return valid;
}

static bool take_counts(struct options *opts, const char *text, struct text *why)
{
	for (enum unit unit = 0; unit < UNITS; unit++) {
		opts->allowance.unit = units[unit].flags;
		if (is_word(text, units[unit].name))
			return true;
	}
	return refuse(why, "expected requests, cost or output");
}

/* The names in headers are read in lower case, so "Core" must be the same allowance as "core". */
static bool take_name(struct options *opts, const char *text, struct text *why)
{
	for (size_t i = 0; text[i]; i++) {
		if (i == LEAKY_ALLOWANCE_NAME_SIZE - 1 || text[i] < ' ' || text[i] > '~')
			return refuse(why, "must be at most %d printable ASCII characters",
				      LEAKY_ALLOWANCE_NAME_SIZE - 1);
		opts->allowance.name[i] = (char)tolower(text[i]);
	}
	return true;
}

static bool take_interval(struct options *opts, const char *text, struct text *why)
{
	if (!parse_time(text, &opts->interval_ns, why))
		return false;
	return (opts->interval_ns >= LEAKY_MSEC && opts->interval_ns <= HOUR_NS) ||
	       refuse(why, "must be from 1ms to 1h");
}

static bool take_updates(struct options *opts, const char *text, struct text *why)
{
	return parse_positive(text, UINT32_MAX, &opts->updates, why);
}

static bool take_host(struct options *opts, const char *text, struct text *why)
{
	if (opts->host_count == ARRAY_SIZE(opts->hosts))
		return refuse(why, "too many hosts; use a pattern such as '*.example.com'");
	opts->hosts[opts->host_count++] = text;
	return true;
}

static bool take_listen(struct options *opts, const char *text, struct text *why)
{
	opts->listen = text;
	return *text || refuse(why, "expected a port, or an address such as 127.0.0.1:8080");
}

static bool take_to(struct options *opts, const char *text, struct text *why)
{
	opts->to = text;
	return *text || refuse(why, "expected a URL, such as https://api.example.com");
}

const struct command_option command_options[OPTION_COUNT] = {
	[OPT_NONBLOCK] = { { "nonblock", NULL, "give up unless the turn is free now",
			     .letter = 'n', .shortens = true }, .of_request = true },
	[OPT_TIMEOUT] = { { "timeout", "TIME", "give up after this long",
			    .letter = 'w', .shortens = true }, take_timeout, .of_request = true },
	[OPT_FAIL_FAST] = { { "fail-fast", NULL, "with -w, give up now if the wait is longer",
			      .shortens = true }, .of_request = true },
	[OPT_KEY] = { { "key", "KEY", .help = "which key, such as a site; %XX is any byte" },
		      take_key, .of_request = true },
	[OPT_COST] = { { "cost", "N", "units to charge (default 1)", .shortens = true },
		       take_cost, .of_request = true },
	[OPT_OUTPUT] = { { "output", "N", .help = "units for the limits that count output" },
			 take_output, .of_request = true },
	[OPT_PRIORITY] = { { "priority", "P", "high, normal or low", .words = "high normal low",
			     .shortens = true }, take_priority, .of_request = true },
	[OPT_QUIET] = { { "quiet", NULL, "say nothing of a long wait or of giving up",
			  .letter = 'q', .shortens = true }, .of_request = true },
	[OPT_HOST] = { { "host", "HOST", .help = "pace only this, or *.DOMAIN; may repeat" },
		       take_host, .repeats = true },
	[OPT_LISTEN] = { { "listen", "ADDRESS", .help = "a port on loopback, or HOST:PORT" },
			 .take = take_listen },
	[OPT_TO] = { { "to", "URL", .help = "be a base URL that stands for this one" },
		     .take = take_to },
	[OPT_LLM] = { .usage = { "llm", .help = "count the tokens of OpenAI and Anthropic" } },
	[OPT_ANYONE] = { .usage = { "anyone", .help = "serve other users and hosts too" } },
	[OPT_HEADERS] = { { "headers", "FILE", .help = "a reply's headers; - is standard input" },
			  .take = take_headers },
	[OPT_REFUSED] = { .usage = { "refused", .help = "the server refused the request" } },
	[OPT_LEFT] = { { "left", "N", .help = "the server allows this much more" },
		       .take = take_left },
	[OPT_OF] = { { "of", "N", .help = "its whole limit" }, .take = take_of },
	[OPT_UNTIL] = { { "until", "TIME", .help = "when that ends, as a time or a moment" },
			.take = take_until },
	[OPT_STEADY] = { .usage = { "steady", .help = "room comes back evenly until then" } },
	[OPT_COUNTS] = { { "counts", "UNIT", "requests (the default), cost or output",
			   .words = "requests cost output" }, .take = take_counts },
	[OPT_NAME] = { { "name", "WORD", .help = "the server's name for that limit" },
		       .take = take_name },
	[OPT_CHECK] = { .usage = { "check", NULL, "only check the file; needs no module",
				   .shortens = true } },
	[OPT_CLOSED] = { .usage = { "closed", .help = "as at boot: no turn until restored" } },
	[OPT_WATCH] = { .usage = { "watch", .help = "keep saving, as the service does" } },
	[OPT_JSON] = { .usage = { "json", NULL, "print JSON", .shortens = true } },
	[OPT_PROMETHEUS] = { .usage = { "prometheus", NULL, "print Prometheus metrics",
					.shortens = true } },
	[OPT_INTERVAL] = { { "interval", "TIME", "time between updates (default 1s)",
			     .letter = 'd', .shortens = true }, .take = take_interval },
	[OPT_UPDATES] = { { "count", "N", "stop after this many updates", .shortens = true },
			  .take = take_updates },
	[OPT_HELP] = { .usage = { "help", NULL, "show this help",
				  .letter = 'h', .shortens = true } },
};

bool accepts_option(const struct syntax *syntax, enum option_id id)
{
	return syntax->accepts[id] || (syntax->makes_request && command_options[id].of_request) ||
	       (id == OPT_HELP && !syntax->in_file);
}

/* getopt_long() returns a letter, or one of these plus an index into that table. */
#define COMMAND_CODE	0x100
#define SETTING_CODE	0x200

/* The options that one word may mean, as getopt_long() takes them. */
struct choices {
	const char *word;
	struct text letters;
	struct option list[OPTION_COUNT + SETTINGS_MAX];
	int count;
};

/* getopt_long() accepts any unique prefix, so options that may not be shortened are hidden. */
static void add_choice(struct choices *choices, const struct option_usage *usage, int code)
{
	const char *name = choices->word + strlen("--");
	size_t len = strcspn(name, "=");

	if (usage->letter)
		append(&choices->letters, "%c%s", usage->letter, usage->value ? ":" : "");
	if (choices->word[1] != '-' || !len || strncmp(usage->name, name, len) != 0 ||
	    !(usage->shortens || option_is_named(usage, name)))
		return;
	/* A value that is not wanted is let through, for check_option_use() to refuse. */
	choices->list[choices->count++] = (struct option){
		.name = usage->name,
		.has_arg = usage->value && !usage->optional ? required_argument : optional_argument,
		.val = code,
	};
}

/* Returns the code of the next option, with its value in optarg, or zero if it is bad. */
static int next_option(int argc, char **argv, const struct syntax *syntax, struct text *why)
{
	struct choices choices = { .word = argv[optind], .letters = { "+:" } };
	int code;

	for (int id = 0; id < OPTION_COUNT; id++)
		if (accepts_option(syntax, id))
			add_choice(&choices, &command_options[id].usage, COMMAND_CODE + id);
	for (int i = 0; setting_table[i].usage.name; i++)
		if (syntax->scopes & setting_table[i].scope)
			add_choice(&choices, &setting_table[i].usage, SETTING_CODE + i);

	optarg = NULL;
	code = getopt_long(argc, argv, choices.letters.s, choices.list, NULL);
	if (code == '?' && choices.count)
		return refuse(why, "'%.80s' may mean several options; spell it out", choices.word);
	if (code == '?')
		return refuse(why, "unknown option '%.80s'", choices.word);
	if (code == ':')
		return optopt < COMMAND_CODE ? refuse(why, "-%c needs a value", optopt) : optopt;
	for (int id = 0; id < OPTION_COUNT; id++)
		if (command_options[id].usage.letter == code)
			return COMMAND_CODE + id;
	return code;
}

/* Takes the option with this @code. The word after it is @next, or NULL. */
static bool take_option(struct options *opts, int code, const char *next, struct text *why)
{
	const struct command_option *option;

	if (code >= SETTING_CODE) {
		const struct setting *row = &setting_table[code - SETTING_CODE];

		/* The word after a bare --shared may be meant as its value, and must not be run. */
		if (row->usage.optional && !optarg && next && next[0] != '-' &&
		    (!row->type || row->type->parse(next, &(uint64_t){ 0 }, why)))
			return refuse(why, "write --%s=%.80s, with no space; %s, %s",
				      row->usage.name, next, "if that word is not its value",
				      "move it, or put '--' before it");
		return take_setting(&opts->bucket, row, optarg, why);
	}
	option = &command_options[code - COMMAND_CODE];
	if (!check_option_use(&option->usage, optarg,
			      opts->given[code - COMMAND_CODE] && !option->repeats, why))
		return false;
	opts->given[code - COMMAND_CODE] = true;
	return !optarg || option->take(opts, optarg, why) ||
	       blame_option(&option->usage, optarg, why);
}

/* Takes the options, and gathers the operands at the start of @argv. */
static bool take_words(char **argv, const struct syntax *syntax, struct options *opts,
		       struct text *why)
{
	int argc = 1, count = 0, code;

	while (argv[argc])
		argc++;
	/* This makes getopt_long() forget the last line, and leaves optind at 1. */
	optind = 0;
	getopt_long(1, argv, "+", NULL, NULL);

	while (optind < argc && !(syntax->command && count == 2)) {
		if (!strcmp(argv[optind], "--")) {
			optind++;
			break;
		}
		if (argv[optind][0] != '-' || !argv[optind][1]) {
			argv[count++] = argv[optind++];
			continue;
		}
		code = next_option(argc, argv, syntax, why);
		if (!code || !take_option(opts, code, optind < argc ? argv[optind] : NULL, why))
			return false;
	}
	/* If the name is missing, the command's first word must not be taken for it. */
	while (optind < argc && (count || !syntax->command))
		argv[count++] = argv[optind++];
	argv[count] = NULL;
	return true;
}

static bool check_operands(const struct syntax *syntax, struct options *opts, struct text *why)
{
	char **next = opts->operands;

	for (size_t i = 0; i < ARRAY_SIZE(syntax->operands) && syntax->operands[i]; i++, next++) {
		if (!*next)
			return syntax->optional || refuse(why, "missing %s", syntax->operands[i]);
		if (!strcmp(syntax->operands[i], "NAME") &&
		    !set_bucket_name(&opts->bucket, *next, why))
			return false;
	}
	return !*next || syntax->command || refuse(why, "unexpected '%.80s'", *next);
}

static bool check_together(const struct options *opts, struct text *why)
{
	if (opts->given[OPT_FAIL_FAST] && !opts->given[OPT_TIMEOUT])
		return refuse(why, "--fail-fast needs a deadline; add -w TIME");
	if (opts->given[OPT_JSON] && opts->given[OPT_PROMETHEUS])
		return refuse(why, "choose one of --json and --prometheus");
	return true;
}

bool parse_options(char **argv, const struct syntax *syntax, struct options *opts,
		   struct text *why)
{
	*opts = (struct options){
		.operands = argv,
		.allowance.unit = LEAKY_LIMIT_REQUESTS,
		.timeout_ns = LEAKY_FOREVER,
		.interval_ns = LEAKY_SEC,
	};
	if (!take_words(argv, syntax, opts, why))
		return false;
	return opts->given[OPT_HELP] ||
	       (check_operands(syntax, opts, why) && check_together(opts, why) &&
		finish_spec(&opts->bucket, why));
}
