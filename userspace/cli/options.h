/* SPDX-License-Identifier: MIT */
/* The words that follow a verb, on the command line or in a file. Nothing here does I/O. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "spec/bucket.h"

/*
 * key_text.c: As in the module's own text, %XX stands for any byte of a key. So a key prints
 * as ASCII without blanks, which reads back as the same key.
 */
struct key {
	uint32_t len;	/* It is zero for no key. */
	uint8_t name[LEAKY_KEY_MAX + 1];	/* Zeroes follow it, so memcmp() compares keys. */
};

/* A % that two hexadecimal digits do not follow stands for itself. */
bool parse_key(const char *text, struct key *key, struct text *why);
struct text key_text(const struct key *key);
/* Escapes up to LEAKY_KEY_MAX bytes as those of a key. It can leave spaces as they are. */
struct text escape_bytes(const void *bytes, size_t len, bool keep_spaces);
/* Puts printable ASCII in double quotes, for JSON or a label of Prometheus's. */
struct text quoted(const char *text);

/* Returns the key's bytes, or NULL for no key, as the library takes them. */
const void *key_bytes(const struct key *key);
struct leaky_key_ref key_ref(const struct key *key);

/* options.c: These are the command's own options. A bucket's are in the table of settings. */
enum option_id {
	OPT_NONBLOCK,
	OPT_TIMEOUT,
	OPT_FAIL_FAST,
	OPT_KEY,
	OPT_COST,
	OPT_OUTPUT,
	OPT_PRIORITY,
	OPT_QUIET,
	OPT_HOST,
	OPT_LISTEN,
	OPT_TO,
	OPT_LLM,
	OPT_ANYONE,
	OPT_HEADERS,
	OPT_REFUSED,
	OPT_LEFT,
	OPT_OF,		/* Those from here to OPT_NAME describe what is left. */
	OPT_UNTIL,
	OPT_STEADY,
	OPT_COUNTS,
	OPT_NAME,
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

/* What a verb accepts. */
struct syntax {
	bool accepts[OPTION_COUNT];
	bool makes_request;		/* It also accepts every option of a request. */
	unsigned int scopes;		/* It accepts the settings with these SCOPE_*. */
	bool in_file;			/* It is that of leaky.conf, and so has no --help. */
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
	struct leaky_allowance allowance;
	const char *headers;		/* This is the path of a file. */
	uint64_t timeout_ns;
	uint64_t interval_ns;
	uint32_t updates;
	/* leaky-proxy reads these. */
	const char *listen, *to, *hosts[64];
	unsigned int host_count;
};

struct command_option {
	struct option_usage usage;
	/* It is NULL for an option without a value. */
	bool (*take)(struct options *opts, const char *text, struct text *why);
	bool of_request;
	bool repeats;
};

extern const struct command_option command_options[OPTION_COUNT];

bool accepts_option(const struct syntax *syntax, enum option_id id);
/* As for getopt(), the first of @argv is skipped. The operands are moved to its start. */
bool parse_options(char **argv, const struct syntax *syntax, struct options *opts,
		   struct text *why);

#endif
