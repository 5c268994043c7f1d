/* SPDX-License-Identifier: MIT */
/*
 * The leaky command. Unless it says otherwise, a function that fails has told
 * the user why, and returns an exit status, or -1 in place of a descriptor.
 */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include "common/account.h"
#include "common/create.h"
#include "common/explain.h"
#include "message.h"
#include "options.h"

struct verb {
	const char *name;
	int (*run)(struct options *opts);
	struct syntax syntax;
	const char *usage;
	const char *summary;
	const char *details;
	const char *examples;
};

/* verbs.c */
/* The table ends with an empty entry. */
extern const struct verb verbs[];
void print_overview(FILE *out);
void print_help(const struct verb *verb);

int verb_wait(struct options *opts);
int verb_run(struct options *opts);
int verb_do(struct options *opts);
int verb_create(struct options *opts);
int verb_set(struct options *opts);
int verb_rm(struct options *opts);
int verb_apply(struct options *opts);
int verb_hold(struct options *opts);
int verb_resume(struct options *opts);
int verb_reset(struct options *opts);
int verb_save(struct options *opts);
int verb_restore(struct options *opts);
int verb_retime(struct options *opts);
int verb_reload(struct options *opts);
int verb_ls(struct options *opts);
int verb_stat(struct options *opts);
int verb_who(struct options *opts);
int verb_top(struct options *opts);

/* buckets.c */
/* Says why a bucket could not be opened. @err is a negative errno. */
int fail_to_open(const char *name, int err);
int open_bucket(const char *name);
int open_and_look(const char *name, struct bucket *bucket);
/* Looks at every node, and returns how many there are. The caller frees the array. */
size_t list_buckets(struct bucket **buckets);
void point_out_strays(void);

/* each.c */
/* Whether @err only means that a bucket has gone, or is not this user's to act on. */
bool is_out_of_reach(int err);
typedef int bucket_step(int fd, const struct leaky_info *info, void *context);
/* Opens each bucket that is within reach for @step, and goes on after a failure. */
int each_bucket(bucket_step *step, void *context);

/* create.c */
/* Passes on what make_bucket() or ensure_bucket() had to say. */
int report_creation(int err, const struct text *message);
int create_as_asked(struct bucket_spec *spec);

/* change.c */
/* Returns 0 if @err is zero, and otherwise says why @action, such as "reset", failed. */
int report_control(int fd, const char *action, int err);
int check_configurable(const struct leaky_info *info);
int check_authority(int fd);
/* Changes what @wanted gives: the node's group and mode, and the settings in its masks. */
int change_bucket(int fd, const struct bucket_spec *wanted);

/* retime.c */
/*
 * These make a change that gives a bucket, or a key of the bucket @name, its calendars anew
 * and nothing else. What it points to lasts until the next call.
 */
int time_bucket(const struct leaky_info *info, struct leaky_change *change);
int time_key(const char *name, const struct leaky_key_info *key, struct leaky_key_change *change);

/* note.c */
void start_note(int fd);
void stop_note(void);

/* describe.c */
struct ending {
	const char *name;
	size_t offset;
};

/* These are the ways in which a request can end. The table ends with an empty entry. */
extern const struct ending endings[];
unsigned long long ended(const struct leaky_info *info, const struct ending *ending);
const char *priority_name(enum leaky_priority priority);
const char *blocker_name(enum leaky_blocker blocker);
unsigned int depth(const struct leaky_info *info);
unsigned long long count_waits(const struct leaky_waits *waits);
/* The result is at most a microsecond under the true figure, and at most a quarter over it. */
unsigned long long percentile(const struct leaky_waits *waits, unsigned int percent);
/* Lists the limits of a bucket and of its keys, and whatever else stands for one. */
struct text describe_limits(const struct leaky_info *info);
/* Returns a text such as "held for 28 s more, by pid 812". */
struct text describe_state(const struct leaky_info *info);

/* stat.c */
int name_width(const struct bucket *buckets, size_t count);

/* json.c, prometheus.c */
void print_json(const struct bucket *bucket);
void print_metrics(const struct bucket *buckets, size_t count);

#endif
