/* SPDX-License-Identifier: MIT */
/* Showing buckets: in words, as JSON and as metrics. */
#ifndef CLI_SHOW_H
#define CLI_SHOW_H

#include "../cli.h"

/* These count the requests that wait, of every priority. */
static inline unsigned int depth(const struct leaky_info *info)
{
	return info->waiting[0] + info->waiting[1] + info->waiting[2];
}

static inline unsigned int key_depth(const struct leaky_key_info *key)
{
	return key->waiting[0] + key->waiting[1] + key->waiting[2];
}

/* describe.c */
struct ending {
	const char *name;
	struct field field;	/* This is its counter in a struct leaky_info. */
};

/* These are the ways in which a request can end. The table ends with an empty entry. */
extern const struct ending endings[];
const char *priority_name(enum leaky_priority priority);
const char *blocker_name(enum leaky_blocker blocker);
unsigned long long left_of(const struct leaky_limit *quota, unsigned long long used);
/* Whether room will come back to a quota, after the time in @refill. */
bool will_refill(const struct leaky_refill *refill);
/* Returns a text such as ", 3 used, 2 left, all back in 5 h" for a quota, and else none. */
struct text describe_room(const struct leaky_limit *limit, unsigned long long used,
			  const struct leaky_refill *refill);
unsigned long long count_waits(const struct leaky_waits *waits);
/* The result is at most a microsecond under the true figure, and at most a quarter over it. */
unsigned long long percentile(const struct leaky_waits *waits, unsigned int percent);
/* Lists the limits of a bucket and of its keys, with the other settings that delay a turn. */
struct text describe_limits(const struct leaky_info *info);
/* Returns a text such as "held for 28 s more, by pid 812". */
struct text describe_state(const struct leaky_info *info);
struct text describe_key_state(const struct leaky_key_info *key);

/* credit.c */
/* A snapshot gives the credit in the units before this one. */
#define CREDIT_UNITS UNIT_OUTPUT
struct leaky_units credit_of(const struct leaky_info *info);
bool has_had_agent(const struct leaky_info *info);
/* Whether the bucket is shared, and its agent has never reported or has not for long. */
bool agent_is_missing(const struct leaky_info *info);
struct text describe_agent(const struct leaky_info *info);
/* Returns a text such as "credit 40" or "no credit". */
struct text describe_credit(const struct leaky_info *info);
/* These describe the state of a key, and of a bucket, that is blocked for lack of credit. */
struct text describe_wait_for_credit(uint64_t blocked_ns, unsigned int waiting);
struct text describe_lack_of_credit(const struct leaky_info *info);

/* following.c */
/* Returns a text such as "allowance of 5000req". */
struct text name_allowance(const struct leaky_allowance *allowance);
/* Adds to that what is left, and for how long. */
struct text describe_allowance(const struct leaky_allowance *allowance);
/* Lists the slow start, the spacing and the refusals, or returns an empty text. */
struct text describe_learning(const struct leaky_following *following);
/* Adds each allowance and that list to a line, after semicolons. */
void add_following(struct text *line, const struct leaky_following *following);

/* margin.c */
bool is_unsaved(const struct leaky_info *info);
bool has_margin_in(const struct leaky_info *info, enum unit unit);
/* Returns a text such as "40 and 3req", or an empty one if the bucket has no margin. */
struct text describe_margin(const struct leaky_info *info);

/* info.c */
int name_width(const struct bucket *buckets, size_t count);

/* json_writer.c: @name is the member's, and is NULL at the top and within an array. */
void json_object(const char *name);
void json_array(const char *name);
void json_end(void);
/* Members stay on one line, unless these break it before each of them or before the next. */
void json_break_lines(void);
void json_break_line(void);
void json_null(const char *name);
void json_bool(const char *name, bool value);
void json_number(const char *name, unsigned long long value);
/* @text must be printable ASCII. */
void json_string(const char *name, const char *text);
/* These write null if the number is not @present, or if the text is empty. */
void json_number_if(const char *name, bool present, unsigned long long value);
void json_string_if_any(const char *name, const char *text);

/* json.c */
void print_json(const struct bucket *bucket);
void print_priorities_json(const __u32 waiting[LEAKY_PRIORITIES]);
void print_keys_json(struct key_walk *walk);

/* metrics.c */
void print_metrics(const struct bucket *buckets, size_t count);
void print_key_metrics(const char *name, struct key_walk *walk);

#endif
