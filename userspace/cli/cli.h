/* SPDX-License-Identifier: MIT */
/*
 * The leaky command. Unless it says otherwise, a function that fails has told
 * the user why, and returns an exit status, or -1 in place of a descriptor.
 */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <stdio.h>

#include "options.h"

#define EXIT_USAGE	2
#define EXIT_NO_TURN	75
#define DEFAULT_MODE	0600

#define __always_unused	__attribute__((unused))

struct verb {
	const char *name;
	int (*run)(struct options *opts);
	struct syntax syntax;
	const char *usage;
	const char *summary;
	const char *details;
	const char *examples;
};

/* verbs.c; the table ends with an empty entry */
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
int verb_ls(struct options *opts);
int verb_stat(struct options *opts);
int verb_who(struct options *opts);
int verb_top(struct options *opts);

/* message.c */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
#define fail(...)	(say(__VA_ARGS__), EXIT_FAILURE)
#define misuse(...)	(say(__VA_ARGS__), EXIT_USAGE)
/* Later messages are about this line of a file, or with NULL about none. */
void set_place(const char *file, unsigned int line);
/* Prints text from outside, with escapes for whatever is not printable. */
void put_text(const char *text, FILE *out);
/* Exits if an allocation failed. */
void *allocated(void *memory);

/* node.c */
struct bucket {
	char name[LEAKY_NAME_SIZE];
	int err;			/* if not zero, a negative errno, and no more is known */
	mode_t mode;
	gid_t gid;
	struct leaky_info info;
};

/* These three are silent, and return a negative errno. */
int try_open(const char *name, int flags);
int snapshot(int fd, struct bucket *bucket);
int look_at(const char *name, struct bucket *bucket);
/* Says why one of them failed. */
int explain_open(const char *name, int err);
/* For a bucket that exists although its node does not. */
int explain_no_node(const char *name);
int open_bucket(const char *name);
/* Silent. Returns the length, which is zero for a file that cannot be read. */
size_t read_text(const char *path, char *text, size_t size);
/* Looks at every node. Returns how many, in an array to free(); silent. */
size_t list_buckets(struct bucket **buckets);
void point_out_strays(void);

/* settings.c */
int resolve_group(struct options *opts);
/* Fills in the default of every setting that is absent. */
struct leaky_settings with_defaults(struct leaky_settings settings);
/* Counts the differences, with the node's only where @wanted has a mode or a group. */
unsigned int differences(const struct bucket *bucket, const struct leaky_create *wanted, bool show);
bool in_group(gid_t gid);
bool made_by_us_or_root(const struct leaky_info *info);

/* create.c */
/* Returns 0, -EEXIST in silence, or an exit status. */
int make_bucket(const struct leaky_create *wanted);
int create_as_asked(struct options *opts);

/* control.c */
int check_configurable(const struct leaky_info *info);
int configure(int fd, const struct leaky_settings *settings);
int change_bucket(int fd, const struct leaky_create *wanted);

/* apply.c */
void warn_if_undone(const struct bucket *bucket);

/* child.c */
/* Returns the exit status of the command, or dies of the signal that it died of. */
int run_command(char **argv);

/* note.c */
void start_note(int fd);
void stop_note(void);

/* describe.c */
struct ending {
	const char *name;
	size_t offset;
};

/* The ways in which a request ends, up to an empty entry. */
extern const struct ending endings[];
unsigned long long ended(const struct leaky_info *info, const struct ending *ending);
const char *kind_name(enum leaky_kind kind);
const char *priority_name(enum leaky_priority priority);
const char *blocker_name(enum leaky_blocker blocker);
unsigned int depth(const struct leaky_info *info);
unsigned long long count_waits(const struct leaky_waits *waits);
/* Never under the true figure by a microsecond, nor over it by more than a quarter. */
unsigned long long percentile(const struct leaky_waits *waits, unsigned int percent);
struct text user_text(uid_t uid);
struct text group_text(gid_t gid);
/* Such as "rate 10/s burst 5". */
struct text describe_limit(const struct leaky_limit *limit);
/* Those of one kind, or with zero all. */
struct text describe_limits(const struct leaky_settings *settings, unsigned int kind);
/* Such as "held for 28 s more, by pid 812". */
struct text describe_state(const struct leaky_info *info);

/* stat.c */
int name_width(const struct bucket *buckets, size_t count);

/* json.c, prometheus.c */
void print_json(const struct bucket *bucket);
void print_metrics(const struct bucket *buckets, size_t count);

#endif
