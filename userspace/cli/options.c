// SPDX-License-Identifier: MIT
/* getopt_long() is not used, since it would let a new option take an old one's prefix. */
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

const struct command_option command_options[OPTION_COUNT] = {
	[OPT_NONBLOCK] = {
		{ "nonblock", 'n', NULL, .help = "give up unless the turn is free now" },
		.of_request = true },
	[OPT_TIMEOUT] = {
		{ "timeout", 'w', "TIME", .help = "give up after this long" },
		.take = take_timeout, .of_request = true },
	[OPT_FAIL_FAST] = {
		{ "fail-fast", 0, NULL, .help = "with -w, give up now if the wait is longer" },
		.of_request = true },
	[OPT_KEY] = {
		{ "key", 0, "KEY", .help = "which key, such as a site; %XX is any byte" },
		.take = take_key, .of_request = true },
	[OPT_COST] = {
		{ "cost", 0, "N", .help = "units to charge (default 1)" },
		.take = take_cost, .of_request = true },
	[OPT_PRIORITY] = {
		{ "priority", 0, "P", .help = "high, normal or low" },
		.take = take_priority, .of_request = true },
	[OPT_QUIET] = {
		{ "quiet", 'q', NULL, .help = "say nothing of a long wait or of giving up" },
		.of_request = true },
	[OPT_CHECK] = { .usage = { "check", 0, NULL,
				   .help = "only check the file; needs no module" } },
	[OPT_CLOSED] = {
		.usage = { "closed", 0, NULL, .help = "as at boot: no turn until restored" } },
	[OPT_WATCH] = { .usage = { "watch", 0, NULL, .help = "keep saving, as the service does" } },
	[OPT_JSON] = { .usage = { "json", 0, NULL, .help = "print JSON" } },
	[OPT_PROMETHEUS] = { .usage = { "prometheus", 0, NULL,
					.help = "print Prometheus metrics" } },
	[OPT_INTERVAL] = {
		{ "interval", 'd', "TIME", .help = "time between updates (default 1s)" },
		.take = take_interval },
	[OPT_UPDATES] = {
		{ "count", 0, "N", .help = "stop after this many updates" },
		.take = take_updates },
	[OPT_HELP] = { .usage = { "help", 'h', NULL, .help = "show this help" } },
};

bool accepts_option(const struct syntax *syntax, enum option_id id)
{
	return syntax->accepts[id] || (syntax->makes_request && command_options[id].of_request);
}

struct parser {
	const struct syntax *syntax;
	struct options *opts;
	char **next;		/* This is the first word that has not been read. */
	struct text *why;
};

/* Returns @text, or else the next word if the option needs a value. */
static const char *value_for(struct parser *parser, const struct option_usage *usage,
			     const char *text)
{
	return !text && usage->value && !usage->optional && *parser->next ? *parser->next++ : text;
}

/* The word after a bare --shared may be meant for its value, and must not be run as a command. */
static bool check_next_word(const struct parser *parser, const struct option_usage *usage)
{
	const char *next = *parser->next;

	return !next || next[0] == '-' ||
	       refuse(parser->why, "write --%s=%.80s, with no space; %s", usage->name, next,
		      "if that word is not its value, move it, or put '--' before it");
}

static bool take_option_of_bucket(struct parser *parser, enum bucket_option_id id, const char *text)
{
	const struct option_usage *usage = &bucket_options[id].usage;

	if (usage->optional && !text && !check_next_word(parser, usage))
		return false;
	return take_bucket_option(&parser->opts->bucket, id, value_for(parser, usage, text),
				  parser->why);
}

static bool take_command_option(struct parser *parser, enum option_id id, const char *text)
{
	const struct command_option *option = &command_options[id];

	if (!check_option_use(&option->usage, text, parser->opts->given[id], parser->why))
		return false;
	parser->opts->given[id] = true;
	return !text || option->take(parser->opts, text, parser->why) ||
	       blame_option(&option->usage, text, parser->why);
}

/* Returns how many of @names start with @word. If just one does, @word becomes that name. */
static int complete(struct word *word, const char *names)
{
	struct word found = *word;
	int count = 0;

	while (*names) {
		struct word name = { names, (int)strcspn(names, " ") };

		if (word->len && !strncmp(name.start, word->start, word->len) &&
		    word->len <= name.len) {
			found = name;
			count++;
		}
		names += name.len + (names[name.len] == ' ');
	}
	if (count == 1)
		*word = found;
	return count;
}

/* @word is "--NAME" or "--NAME=VALUE". */
static bool take_long_option(struct parser *parser, const char *word)
{
	const struct syntax *syntax = parser->syntax;
	struct word name = { word + 2, (int)strcspn(word + 2, "=") };
	const char *text = name.start[name.len] ? name.start + name.len + 1 : NULL;
	int matches = complete(&name, syntax->may_shorten ?: "");

	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		const struct option_usage *usage = &command_options[id].usage;

		if (accepts_option(syntax, id) && option_is_named(usage, name.start, name.len))
			return take_command_option(parser, id, value_for(parser, usage, text));
	}
	for (enum bucket_option_id id = 0; id < BUCKET_OPTION_COUNT; id++) {
		if (syntax->scopes & bucket_options[id].scope &&
		    option_is_named(&bucket_options[id].usage, name.start, name.len))
			return take_option_of_bucket(parser, id, text);
	}
	if (matches > 1)
		return refuse(parser->why, "'%.80s' may mean several options; spell it out", word);
	return refuse(parser->why, "unknown option '%.80s'", word);
}

/* @word is a dash and letters, of which the last may be followed by its value, as in "-qw5". */
static bool take_short_options(struct parser *parser, const char *word)
{
	for (const char *letter = word + 1; *letter; letter++) {
		enum option_id id = 0;
		const char *text;

		while (id < OPTION_COUNT && command_options[id].usage.letter != *letter)
			id++;
		if (id == OPTION_COUNT || !accepts_option(parser->syntax, id))
			return refuse(parser->why, "unknown option '%.80s'", word);
		if (command_options[id].usage.value) {
			text = value_for(parser, &command_options[id].usage,
					 letter[1] ? letter + 1 : NULL);
			return text ? take_command_option(parser, id, text) :
				      refuse(parser->why, "-%c needs a value", *letter);
		}
		parser->opts->given[id] = true;
	}
	return true;
}

/* Takes the options, and gathers the operands. */
static bool take_words(struct parser *parser)
{
	char **operands = parser->opts->operands;
	bool command = parser->syntax->command;
	int count = 0;

	while (*parser->next && !(command && count == 2)) {
		char *word = *parser->next++;

		if (!strcmp(word, "--"))
			break;
		if (word[0] != '-' || !word[1])
			operands[count++] = word;
		else if (!(word[1] == '-' ? take_long_option : take_short_options)(parser, word))
			return false;
	}
	/* If the name is missing, the command's first word must not be taken for it. */
	while (*parser->next && (count || !command))
		operands[count++] = *parser->next++;
	operands[count] = NULL;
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

bool parse_options(char **words, const struct syntax *syntax, struct options *opts,
		   struct text *why)
{
	struct parser parser = { syntax, opts, words, why };

	*opts = (struct options){
		.operands = words,
		.timeout_ns = LEAKY_FOREVER,
		.interval_ns = LEAKY_SEC,
	};
	if (!take_words(&parser))
		return false;
	return opts->given[OPT_HELP] ||
	       (check_operands(syntax, opts, why) && check_together(opts, why) &&
		finish_spec(&opts->bucket, why));
}
