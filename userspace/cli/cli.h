/* SPDX-License-Identifier: MIT */
/*
 * The leaky command. Unless it says otherwise, a function that fails has told
 * the user why, and returns an exit status, or -1 in place of a descriptor.
 */
#ifndef CLI_CLI_H
#define CLI_CLI_H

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
int verb_charge(struct options *opts);
int verb_keys(struct options *opts);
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
/* Removes a plain file that has the place of that bucket's node, with a warning. */
void remove_stray(const char *name);

/* each.c */
/* Whether @err only means that a bucket has gone, or is not this user's to act on. */
bool is_out_of_reach(int err);
typedef int bucket_step(int fd, const struct leaky_info *info, void *context);
/* Opens each bucket that is within reach for @step, and goes on after a failure. */
int each_bucket(bucket_step *step, void *context);

/* create.c */
/* Passes on what make_bucket() or ensure_bucket() had to say. */
int report_creation(const struct leaky_create *wanted, int result, const struct text *message);
int create_as_asked(struct bucket_spec *spec);

/* change.c */
/* Returns 0 if @err is zero, and otherwise says why @action, such as "reset", failed. */
int report_control(int fd, const char *action, int err);
int check_configurable(const struct leaky_info *info);
int check_authority(int fd);
/* Changes what @wanted gives: the node's group and mode, and the settings in its masks. */
int change_bucket(int fd, const struct bucket_spec *wanted);

/* one_key.c */
int check_has_keys(const struct leaky_info *info);
/* This is as open_and_look(), and also refuses a key on a bucket that has none. */
int open_for_key(const char *name, const struct key *key, struct bucket *bucket);
/* It is silent, and returns 0 or a negative errno. */
int look_at_key(int fd, const struct key *key, struct leaky_key_info *info);
/* Returns the rules in effect for a key, whether or not the bucket remembers it. */
struct rules rules_for_key(int fd, const struct leaky_info *bucket, const struct key *key);
/* Checks the rules of a key that gets @change, and has @rest for all that it does not name. */
bool check_key_result(const struct bucket_spec *change, const struct rules *rest, bool gate,
		      struct text *why);
/* Whether the key's own settings are exactly those in @spec. */
bool key_has_only(int fd, const struct key *key, const struct bucket_spec *spec);
/* Makes the --key-* of @spec the key's own. @flags may be LEAKY_KEY_REPLACE. */
int change_key(int fd, const struct key *key, const struct bucket_spec *spec, uint32_t flags);

/* key_walk.c */
/* A walk through a bucket's keys. Setting @count to zero starts it again. */
struct key_walk {
	int fd;
	const struct key *only;		/* If this is a key, the walk sees no other. */
	size_t count;
	int err;			/* This negative errno cut the walk short. */
	struct leaky_key_info key;
};

bool next_key(struct key_walk *walk);

/* set.c */
/* Warns if a line of the configuration file differs from the bucket, or from that key of it. */
void warn_if_undone(int fd, const struct key *key);

/* dropped.c */
/* Names each limit, burst and calendar of @old that @now lacks. */
void name_dropped(const struct rules *old, const struct rules *now);

/* host.c */
/* Returns an empty text unless @key looks like a host that the adapters spell otherwise. */
struct text adapters_spelling(const struct key *key);
void warn_of_spelling(const struct key *key);

/* charge.c */
/* Says what became of a charge or a true cost of @amount that gave ERANGE. */
struct text describe_overcharge(const struct leaky_info *info, const char *amount);

/* refusal.c */
/* Says why the request in @opts failed with @err, which is a negative errno. */
int explain_turn(int fd, const struct options *opts, int err);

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
unsigned int key_depth(const struct leaky_key_info *key);
unsigned long long left_of(const struct leaky_limit *quota, unsigned long long used);
/* Whether room will come back to a quota, after the time in @refill. */
bool will_refill(const struct leaky_refill *refill);
/* Returns a text such as ", 3 used, 2 left, all back in 5 h" for a quota, and else none. */
struct text describe_room(const struct leaky_limit *limit, unsigned long long used,
			  const struct leaky_refill *refill);
unsigned long long count_waits(const struct leaky_waits *waits);
/* The result is at most a microsecond under the true figure, and at most a quarter over it. */
unsigned long long percentile(const struct leaky_waits *waits, unsigned int percent);
/* Adds to a list that commas separate. */
void add_item(struct text *list, const char *item);
/* Lists the limits of a bucket and of its keys, and whatever else stands for one. */
struct text describe_limits(const struct leaky_info *info);
/* Returns a text such as "held for 28 s more, by pid 812". */
struct text describe_state(const struct leaky_info *info);
struct text describe_key_state(const struct leaky_key_info *key);
/* Says that there is no room for a new key, and what to do. */
struct text describe_keys_full(const struct leaky_info *info);

/* credit.c */
bool is_shared(const struct leaky_info *info);
bool has_had_agent(const struct leaky_info *info);
/* Whether the bucket is shared, and its agent has never reported or has not for long. */
bool agent_is_missing(const struct leaky_info *info);
struct text describe_agent(const struct leaky_info *info);
/* Returns a text such as "credit 40" or "no credit". */
struct text describe_credit(const struct leaky_info *info);
/* This is the state of a bucket that credit blocks. */
struct text describe_lack_of_credit(const struct leaky_info *info, bool anyone_waits);

/* unsaved.c */
bool is_unsaved(const struct leaky_info *info);
/* Whether the loaded module is that of release 1.1, which knows of no watcher. */
bool predates_margins(const struct leaky_info *info);
/* Whether @left, which is one unit of @info's margin, bounds anything. */
bool is_margin(const struct leaky_info *info, uint64_t left);
/* Returns a text such as "40 and 3req", or an empty one if the bucket has no margin. */
struct text describe_margin(const struct leaky_info *info);

/* sharing.c */
/* Says which of a shared bucket's settings stay each host's own, if it has any such. */
void note_unshared(const struct leaky_settings *settings, const struct leaky_extras *extras);
/* Gives the advice that a new bucket would get, unless it already applied before the change. */
void advise_on_change(const struct leaky_info *before, const struct leaky_info *after);
/* Says that a shared bucket's other hosts need the same @verb of leaky-share. */
void point_to_fleet(const struct leaky_info *info, const char *verb);

/* stat.c */
int name_width(const struct bucket *buckets, size_t count);

/* json.c, prometheus.c */
void print_json(const struct bucket *bucket);
/* Prints one member, with nothing around it. */
void print_priorities_json(const __u32 waiting[LEAKY_PRIORITIES]);
void print_keys_json(struct key_walk *walk);
void print_key_metrics(const char *name, struct key_walk *walk);
void print_metrics(const struct bucket *buckets, size_t count);

#endif
