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

/* settings.c and spec.c: the table of settings, and what it drives */
#define DEFAULT_MODE	0600
#define SETTINGS_MAX	64

/* What a setting affects. A verb accepts all the settings of some of these scopes. */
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
	struct leaky_create create;	/* It has only what was given, and no calendars. */
	struct limit_notes notes[LEVELS];
	const char *group;		/* resolve_group() turns this into create.gid. */
	__u32 if_missing;
	uint64_t given;			/* Each row of the table has one bit here. */
	unsigned int scopes;		/* These are the scopes of the settings given. */

	/* The rest matters only while the options are being taken. */
	enum level level;		/* The present option is for this level. */
	enum level quota_level;		/* The last --quota or --key-quota was for this level. */
	unsigned int quotas_stated;	/* That option stated this many quotas. */
	bool record_unnamed;		/* --shared had no value, so the bucket's name is used. */
};

/* How an option is spelled and explained. */
struct option_usage {
	const char *name;
	const char *value;	/* The help calls its value this. It is NULL if there is none. */
	const char *help;
	const char *words;	/* The completion offers these values. Spaces separate them. */
	char letter;
	bool optional;		/* The value may be left out, so it must follow a "=". */
	/*
	 * Any unique prefix of its name stands for it. Never set this for a new option, which
	 * could make a prefix in a stored leaky.conf or in a script ambiguous.
	 */
	bool shortens;
};

/* The place of a member in some struct. */
struct field {
	size_t offset, size;
};

#define FIELD(type, member) { offsetof(type, member), sizeof(((type *)0)->member) }

/* How a number is read and shown. */
struct value_type {
	bool (*parse)(const char *text, uint64_t *value, struct text *why);
	struct text (*show)(uint64_t value);
	const char *unset;	/* This word, if any, stands for the default. JSON has null. */
};

/* The struct that has a setting's field. */
enum home {
	IN_SPEC,		/* the bucket_spec itself, which has no mask */
	IN_SETTINGS,
	IN_EXTRAS,
	IN_KEY_SETTINGS,	/* extras.keys, or the settings of one key */
	IN_KEY_EXTRAS,		/* the extras, for a field that only a bucket with keys has */
};

/*
 * One row of the table. A row with a type is all that a number or a flag needs in order to be
 * parsed, completed, defaulted, compared, shown by "leaky stat", put in JSON and saved.
 * A setting of any other shape has a function that takes its text.
 */
struct setting {
	struct option_usage usage;
	unsigned int scope;
	enum home home;
	struct field field;
	uint32_t bit;		/* This bit of its home's mask says that it is given. */
	bool repeats;
	/* @text is NULL if an optional value was left out. @spec may keep a pointer to it. */
	bool (*take)(struct bucket_spec *spec, const char *text, struct text *why);
	const struct value_type *type;
	unsigned int saved;	/* This orders the saved file's "set" lines, from 1 with no gap. */
	uint32_t most;		/* Unless this is zero, a number must be from 1 to this. */
	uint64_t initial;	/* This is the default. */
	const char *json;	/* This is its name in JSON. "leaky stat" omits a row without. */
};

/* The table ends with an empty row. */
extern const struct setting setting_table[];
extern const struct value_type flag_type, mode_type;

/* Reads the name of a bucket, a handler or a record. */
bool parse_name(const char *text, char name[LEAKY_NAME_SIZE], struct text *why);
/* Returns "request", "user" or "cgroup" for a bucket with keys. */
const char *key_by_name(enum leaky_key_by key_by);
/* Returns a text such as "keys by user" or "no keys". */
struct text keys_text(uint64_t key_by);

/* Reads a field of 32 or 64 bits. */
uint64_t read_field(const void *base, struct field field);
/* These four are for rows that have a type. */
uint64_t get_value(const struct bucket_spec *spec, const struct setting *row);
void set_value(struct bucket_spec *spec, const struct setting *row, uint64_t value);
bool is_unset(const struct setting *row, uint64_t value);
struct text describe_setting(const struct setting *row, uint64_t value);

bool is_for_keys(const struct setting *row);
bool is_given(const struct bucket_spec *spec, const struct setting *row);
/* Returns the row that has this @place in the saved file, or NULL after the last. */
const struct setting *saved_setting(unsigned int place);

/* Whether @word, up to any "=", is the option's whole name. */
bool option_is_named(const struct option_usage *usage, const char *word);
/* Checks that the option may have @text, or NULL, as its value, and that it is not repeated. */
bool check_option_use(const struct option_usage *usage, const char *text, bool repeated,
		      struct text *why);
/* Puts the option and its value in front of the reason in @why, and returns false. */
bool blame_option(const struct option_usage *usage, const char *text, struct text *why);

/* To fill in a spec, set its name, take each setting in order, and then finish it. */
bool set_bucket_name(struct bucket_spec *spec, const char *name, struct text *why);
bool take_setting(struct bucket_spec *spec, const struct setting *row, const char *text,
		  struct text *why);
bool finish_spec(struct bucket_spec *spec, struct text *why);

/* Returns a spec that gives all the settings that a bucket has now. */
struct bucket_spec spec_of_bucket(const struct leaky_info *info);
/* Makes the masks name every setting that such a bucket has, with whatever value is there. */
void mask_all_settings(struct bucket_spec *spec);
/* Gives every setting that @spec leaves out its default. */
void fill_defaults(struct bucket_spec *spec);
/* Gives each IN_EXTRAS setting that @spec leaves out the value that it has in @old. */
void keep_extras(struct bucket_spec *spec, const struct leaky_extras *old);

/* limits.c */
struct leaky_settings *settings_at(struct bucket_spec *spec, enum level level);
struct rules rules_of_spec(const struct bucket_spec *spec, enum level level);
void set_rules(struct bucket_spec *spec, const struct rules *rules);
/* These take the options of the same names, for the level that is in @spec. */
bool take_rate(struct bucket_spec *spec, const char *text, struct text *why);
bool take_period(struct bucket_spec *spec, const char *text, struct text *why);
bool take_burst(struct bucket_spec *spec, const char *text, struct text *why);
bool take_quota(struct bucket_spec *spec, const char *text, struct text *why);
bool take_resets(struct bucket_spec *spec, const char *text, struct text *why);
bool take_gap(struct bucket_spec *spec, const char *text, struct text *why);
bool place_burst(struct bucket_spec *spec, enum level level, struct text *why);
/* Gives @burst to the only rate of @rules. */
bool apply_burst(struct rules *rules, uint64_t burst, struct text *why);

/* check.c */
/* Whether anything but its keys would ever delay a turn. */
bool has_some_limit(const struct leaky_create *whole);
/* Whether its keys' limits and holds are those of the whole fleet. */
bool shares_keys(const struct leaky_extras *extras);
/* Checks that a finished spec says enough to make a bucket, and that the module would make it. */
bool check_new_bucket(const struct bucket_spec *spec, struct text *why);
/* Checks that a finished spec says only what one key can have of its own. */
bool check_key_spec(const struct bucket_spec *spec, struct text *why);
/* Checks that each burst has a rate in the spec itself. Only "leaky set" does without. */
bool check_bursts_placed(const struct bucket_spec *spec, struct text *why);
/* These check the settings that a bucket or a key would have after a change. */
bool check_whole_bucket(const struct bucket_spec *whole, bool gate, struct text *why);
bool check_rules(const struct rules *rules, bool gate, struct text *why);
bool check_places(const struct leaky_settings *settings, bool has_keys, struct text *why);
/* Returns an empty text unless a shared rate's burst is too small to be reached on credit. */
struct text burst_warning(const struct leaky_settings *settings, const struct leaky_extras *extras);

#endif
