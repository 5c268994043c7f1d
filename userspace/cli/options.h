/* SPDX-License-Identifier: MIT */
/* The words that follow a verb, on the command line or in a file. Nothing here does I/O. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "common/units.h"

enum option_id {
	OPT_NONBLOCK,
	OPT_TIMEOUT,
	OPT_FAIL_FAST,
	OPT_COST,
	OPT_PRIORITY,
	OPT_QUIET,

	OPT_RATE,
	OPT_PERIOD,
	OPT_BURST,
	OPT_SLACK,
	OPT_QUOTA,
	OPT_GAP,
	OPT_CAPACITY,
	OPT_PER_CLIENT,
	OPT_MAX_ACTIVE,
	OPT_MAX_STALL,
	OPT_MODE,
	OPT_GROUP,
	OPT_HANDLER,
	OPT_IF_MISSING,

	OPT_CHECK,
	OPT_JSON,
	OPT_PROMETHEUS,
	OPT_INTERVAL,
	OPT_FRAMES,
	OPT_HELP,
	OPT_END
};

#define OPT(name)		(1U << OPT_##name)
#define OPTS(first, last)	(2 * OPT(last) - OPT(first))
#define TURN_OPTIONS		OPTS(NONBLOCK, QUIET)
#define SET_OPTIONS		OPTS(RATE, GROUP)
#define CREATE_OPTIONS		OPTS(RATE, IF_MISSING)

struct option_spec {
	const char *name;
	char letter;
	const char *value;	/* what help calls its argument; NULL if it takes none */
	const char *help;
};

extern const struct option_spec option_specs[OPT_END];

/* What a verb accepts. */
struct syntax {
	uint32_t options;
	const char *operands[2];	/* their names; "NAME" is a bucket's */
	bool optional;			/* they may be left out */
	bool command;			/* the second starts a command, which takes the rest */
};

/* The pointers lead into the argv that was parsed. */
struct options {
	uint32_t given;			/* OPT() of each option seen */
	char **operands;		/* ends with NULL */
	struct leaky_create bucket;	/* only what was given; never the gid */
	const char *group;
	uint64_t burst;			/* given with no rate to apply it to */
	struct leaky_call call;
	uint64_t timeout_ns;
	uint64_t interval_ns;
	uint32_t frames;
	struct text error;
};

/* Skips argv[0] and reorders the rest. If it returns false, opts->error says why. */
bool parse_options(int argc, char **argv, const struct syntax *syntax, struct options *opts);

/* These return NULL, or what is wrong. */
const char *check_new_bucket(const struct options *opts);
/* Gives @burst to the only rate of @settings. */
const char *apply_burst(struct leaky_settings *settings, uint64_t burst);

unsigned int count_limits(const struct leaky_settings *settings);
/* The LEAKY_SET_* that replaces limits of this kind. */
uint32_t kind_mask(enum leaky_kind kind);

#endif
