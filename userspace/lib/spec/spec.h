/* SPDX-License-Identifier: MIT */
/* A bucket's settings, as the command line, leaky.conf and leaky_open_with() give them. */
#ifndef LIBLEAKY_SPEC_H
#define LIBLEAKY_SPEC_H

#include "../parse/parse.h"

/* rules.c: the limits of a bucket or of its keys, with the calendars of their quotas */
/* A bucket has limits of its own, and may have others that apply to each key. */
enum level { OF_BUCKET, OF_KEYS, LEVELS };

/* For each limit, the text of its --resets. It is empty if there is none. */
struct resets {
	char text[LEAKY_LIMITS_MAX][LEAKY_CALENDAR_TEXT_SIZE];
};

struct rules {
	enum level level;
	struct leaky_settings settings;
	struct resets resets;
};

/* Room for the calendars that an ioctl points to. It starts zeroed, and may be used again. */
struct calendar_room {
	struct leaky_calendar list[LEAKY_LIMITS_MAX];
};

struct rules rules_of_bucket(const struct leaky_info *info, enum level level);
struct rules rules_of_key(const struct leaky_key_info *key);

/* Returns what the names of that level's options start with: "" or "key-". */
const char *level_prefix(enum level level);
/* Returns a text such as "key-quota 10k/month resets 1st 00:00 UTC". */
struct text describe_rule(const struct rules *rules, unsigned int i);
/* Describes the limits of one kind, or all of them if @kind is zero. */
struct text describe_rules(const struct rules *rules, unsigned int kind);

/* These take 10/s for 1/100ms, and ignore the order of the limits. */
bool same_limits(const struct rules *a, const struct rules *b, enum leaky_kind kind);
bool same_calendars(const struct rules *a, const struct rules *b);
bool has_calendar(const struct rules *rules);

/* Copies from @old into @change those of its limits and caps that @mask names. */
bool keep_rules(struct rules *change, const struct rules *old, uint32_t mask, struct text *why);
/* Works out the calendars in @room, and points @calendars to them. */
bool work_out_calendars(const struct rules *rules, struct calendar_room *room,
			struct leaky_calendars *calendars, struct text *why);

#define DEFAULT_MODE	0600

/* The order is that of the help. */
enum bucket_option_id {
	BUCKET_RATE,
	BUCKET_PERIOD,
	BUCKET_BURST,
	BUCKET_SLACK,
	BUCKET_QUOTA,
	BUCKET_RESETS,
	BUCKET_GAP,
	BUCKET_CAPACITY,
	BUCKET_PER_CLIENT,
	BUCKET_MAX_ACTIVE,
	BUCKET_MAX_LEASE,
	BUCKET_MAX_STALL,
	BUCKET_RESERVE,
	BUCKET_SHARED,
	BUCKET_KEY_RATE,
	BUCKET_KEY_BURST,
	BUCKET_KEY_QUOTA,
	BUCKET_KEY_GAP,
	BUCKET_KEY_MAX_ACTIVE,
	BUCKET_KEY_CAPACITY,
	BUCKET_MAX_KEYS,
	BUCKET_FAIR,
	BUCKET_KEY_BY,
	BUCKET_MODE,
	BUCKET_GROUP,
	BUCKET_HANDLER,
	BUCKET_IF_MISSING,
	BUCKET_OPTION_COUNT
};

/* What an option affects. A verb accepts all the options of some of these scopes. */
#define SCOPE_SETTINGS	(1U << 0)	/* what LEAKY_IOC_CHANGE changes */
#define SCOPE_NODE	(1U << 1)	/* the node's mode and group */
#define SCOPE_CREATION	(1U << 2)	/* what is fixed when the bucket is made */
#define SCOPE_ALL	(SCOPE_SETTINGS | SCOPE_NODE | SCOPE_CREATION)

/* What the options say of one level's limits, beyond its struct leaky_settings. */
struct limit_notes {
	struct resets resets;
	bool resets_given[LEAKY_LIMITS_MAX];	/* "--resets none" counts too. */
	uint64_t burst;				/* This burst has no rate to go with yet. */
	bool several_rates;			/* The last --rate stated more than one. */
};

/* A bucket as its options describe it. It starts zeroed. */
struct bucket_spec {
	struct leaky_create create;	/* It holds only what was given, and no calendars. */
	struct limit_notes notes[LEVELS];
	const char *group;		/* resolve_group() turns this into create.gid. */
	bool given[BUCKET_OPTION_COUNT];
	unsigned int scopes;		/* These are the scopes of the options given. */

	enum level level;		/* This is the level of the option that is being taken. */
	enum level quota_level;		/* This is that of the last --quota or --key-quota, */
	unsigned int quotas_stated;	/* and this is how many quotas it stated. */
};

/* How an option is spelled and explained. */
struct option_usage {
	const char *name;
	char letter;
	const char *value;	/* The help calls its value this. It is NULL if there is none. */
	const char *help;
	bool optional;		/* The value may be left out, so it must follow a "=". */
};

struct bucket_option {
	struct option_usage usage;
	/* It is called only with a value. @spec may keep a pointer to @text. */
	bool (*take)(struct bucket_spec *spec, const char *text, struct text *why);
	unsigned int scope;
	enum level level;
	bool repeats;
};

extern const struct bucket_option bucket_options[BUCKET_OPTION_COUNT];

/* Whether the @len bytes at @name are the option's whole name. */
bool option_is_named(const struct option_usage *usage, const char *name, size_t len);
/* Checks that the option may have @text, or NULL, as its value, and that none is repeated. */
bool check_option_use(const struct option_usage *usage, const char *text, bool repeated,
		      struct text *why);
/* Puts the option and its value in front of the reason in @why, and returns false. */
bool blame_option(const struct option_usage *usage, const char *text, struct text *why);
/* Reads a count from 1 to @max. */
bool parse_positive(const char *text, uint32_t max, uint32_t *count, struct text *why);

/* To fill in a spec, set its name, take each option in order, and then finish it. */
bool set_bucket_name(struct bucket_spec *spec, const char *name, struct text *why);
bool take_bucket_option(struct bucket_spec *spec, enum bucket_option_id id, const char *text,
			struct text *why);
bool finish_spec(struct bucket_spec *spec, struct text *why);

struct rules rules_of_spec(const struct bucket_spec *spec, enum level level);
void set_rules(struct bucket_spec *spec, const struct rules *rules);
/* Gives @burst to the only rate of @rules. */
bool apply_burst(struct rules *rules, uint64_t burst, struct text *why);
/* Returns "request", "user" or "cgroup" for a bucket with keys. */
const char *key_by_name(enum leaky_key_by key_by);

/* check.c */
/* Checks that a finished spec says enough to make a bucket, and that the module would make it. */
bool check_new_bucket(const struct bucket_spec *spec, struct text *why);
/* Checks that a finished spec says only what one key can have of its own. */
bool check_key_spec(const struct bucket_spec *spec, struct text *why);
/* Checks that no burst lacks a rate, where there is no present one for it. */
bool check_bursts_placed(const struct bucket_spec *spec, struct text *why);
/* These check the settings that a bucket or a key would have after a change. */
bool check_whole_bucket(const struct bucket_spec *whole, bool gate, struct text *why);
bool check_rules(const struct rules *rules, bool gate, struct text *why);
bool check_places(const struct leaky_settings *settings, bool has_keys, struct text *why);
/* Returns an empty text unless a shared rate's burst is too small to be reached on credit. */
struct text burst_warning(const struct leaky_settings *settings, const struct leaky_extras *extras);

#endif
