/* SPDX-License-Identifier: MIT */
/*
 * The leaky command. Unless it says otherwise, a function that fails has told
 * the user why, and returns an exit status, or -1 in place of a descriptor.
 */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "options.h"

/* The name in ps of the keeper of "leaky run". "pkill leaky" does not match it. */
#define KEEPER_NAME "lease-keeper"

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
/* Prints the values that the completion offers for an @option such as "--slack". */
void print_values(const char *option);

int verb_wait(struct options *opts);
int verb_run(struct options *opts);
int verb_proxy(struct options *opts);
int verb_do(struct options *opts);
int verb_create(struct options *opts);
int verb_set(struct options *opts);
int verb_rm(struct options *opts);
int verb_apply(struct options *opts);
int verb_hold(struct options *opts);
int verb_follow(struct options *opts);
int verb_resume(struct options *opts);
int verb_reset(struct options *opts);
int verb_save(struct options *opts);
int verb_restore(struct options *opts);
int verb_retime(struct options *opts);
int verb_reload(struct options *opts);
int verb_charge(struct options *opts);
int verb_keys(struct options *opts);
int verb_ls(struct options *opts);
int verb_stat(struct options *opts);
int verb_who(struct options *opts);
int verb_top(struct options *opts);

/* message.c: what the command says on standard error */
#define EXIT_USAGE	2
#define EXIT_NO_TURN	75

__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
#define fail(...)	(say(__VA_ARGS__), EXIT_FAILURE)
#define misuse(...)	(say(__VA_ARGS__), EXIT_USAGE)

/*
 * After set_place(), messages name that line of a file, and only the first few are
 * printed. clear_place() ends that, and says how many were left out.
 */
void set_place(const char *file, unsigned int line);
void clear_place(void);

/* Prints text from outside, with escapes for whatever is not printable. */
void put_text(const char *text, FILE *out);
/* Returns @memory, or exits if its allocation failed. */
void *allocated(void *memory);
/* Returns @array, which has @count items and has only ever grown so, with room for one more. */
void *grown(void *array, size_t count, size_t size);

/* buckets.c */
/* Says why a bucket could not be opened. @err is a negative errno. */
int fail_to_open(const char *name, int err);
int open_bucket(const char *name);
/* Opens a bucket and takes a snapshot. It refuses a @key if the bucket has no keys. */
int open_and_look(const char *name, const struct key *key, struct bucket *bucket);
int check_has_keys(const struct leaky_info *info);
/* Refuses to state an output where the module is too old to count it. */
int check_takes_output(const struct leaky_info *info);
/* Says that there is no room for a new key, and what to do. */
struct text describe_keys_full(const struct leaky_info *info);
/* Returns 0 if @err is zero, and otherwise says why @action, such as "reset", failed. */
int report_control(int fd, const char *action, int err);
/* Looks at every node, and returns how many there are. The caller frees the array. */
size_t list_buckets(struct bucket **buckets);
/* Whether @err only means that a bucket has gone, or is not this user's to act on. */
bool is_out_of_reach(int err);
typedef int bucket_step(int fd, const struct leaky_info *info, void *context);
/* Opens each bucket that is within reach for @step, and goes on after a failure. */
int each_bucket(bucket_step *step, void *context);
void point_out_strays(void);
/* Removes a plain file that has the place of that bucket's node, with a warning. */
void remove_stray(const char *name);

/* key.c */
/* It is silent, and returns 0 or a negative errno. */
int look_at_key(int fd, const struct key *key, struct leaky_key_info *info);
/* Returns the rules in effect for a key, whether or not the bucket remembers it. */
struct rules rules_for_key(int fd, const struct leaky_info *bucket, const struct key *key);
/* Whether a limit or an allowance of the bucket, or of @key if that is one, may count @unit. */
bool is_counted(int fd, const struct leaky_info *bucket, const struct key *key, enum unit unit);

/* A walk through a bucket's keys. Setting @count to zero starts it again. */
struct key_walk {
	int fd;
	const struct key *only;		/* If this is a key, the walk sees no other. */
	size_t count;
	int err;			/* This negative errno cut the walk short. */
	struct leaky_key_info key;
};

bool next_key(struct key_walk *walk);

/* host.c */
/* Returns an empty text unless @key looks like a host that the adapters spell otherwise. */
struct text adapters_spelling(const struct key *key);
void warn_of_spelling(const struct key *key);

static inline bool is_shared(const struct leaky_info *info)
{
	return info->extras.shared[0];
}

static inline void close_if_open(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

/* A descriptor of this type is closed when it goes out of scope, unless it is negative. */
#define scoped_fd __attribute__((cleanup(close_if_open))) int

#endif
