/* SPDX-License-Identifier: MIT */
/* The limits of a bucket or of its keys, together with the calendars of their quotas. */
#ifndef COMMON_RULES_H
#define COMMON_RULES_H

#include "limit.h"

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

#endif
