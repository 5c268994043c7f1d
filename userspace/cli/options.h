/* SPDX-License-Identifier: MIT */
/* The words that follow a verb, on the command line or in a file. Nothing here does I/O. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "key.h"
#include "spec/bucket.h"

/* The command's own options. Those that describe a bucket are in common/spec.h. */
enum option_id {
	OPT_NONBLOCK,
	OPT_TIMEOUT,
	OPT_FAIL_FAST,
	OPT_KEY,
	OPT_COST,
	OPT_PRIORITY,
	OPT_QUIET,
	OPT_CHECK,
	OPT_CLOSED,
	OPT_WATCH,
	OPT_JSON,
	OPT_PROMETHEUS,
	OPT_INTERVAL,
	OPT_UPDATES,
	OPT_HELP,
	OPTION_COUNT
};

/*
 * Only the options that a verb had in 1.0 may be shortened, and a prefix is
 * compared with those alone. So no option added later can change what a prefix
 * means. These lists, and each syntax's use of them, must never change.
 */
#define REQUEST_NAMES_1_0	"nonblock timeout fail-fast cost priority quiet "
#define SET_NAMES_1_0		"rate period burst slack quota gap capacity per-client " \
				"max-active max-stall mode group "
#define CREATE_NAMES_1_0	SET_NAMES_1_0 "handler if-missing "

/* What a verb accepts. */
struct syntax {
	bool accepts[OPTION_COUNT];
	bool makes_request;		/* It also accepts every option of a request. */
	unsigned int scopes;		/* It accepts the bucket options with these SCOPE_*. */
	const char *may_shorten;	/* These names are separated by spaces. */
	const char *operands[2];	/* These are their names, and "NAME" is a bucket's. */
	bool optional;			/* The operands may be left out. */
	bool command;			/* The second starts a command, which takes the rest. */
};

/* The pointers lead into the argv that was parsed. */
struct options {
	bool given[OPTION_COUNT];
	char **operands;		/* This list ends with NULL. */
	struct bucket_spec bucket;
	struct key key;
	struct leaky_call call;
	uint64_t timeout_ns;
	uint64_t interval_ns;
	uint32_t updates;
};

struct command_option {
	struct option_usage usage;
	/* It is NULL for an option without a value. */
	bool (*take)(struct options *opts, const char *text, struct text *why);
	bool of_request;
};

extern const struct command_option command_options[OPTION_COUNT];

bool accepts_option(const struct syntax *syntax, enum option_id id);
/* @words ends with NULL. The operands are moved to its start. */
bool parse_options(char **words, const struct syntax *syntax, struct options *opts,
		   struct text *why);

#endif
