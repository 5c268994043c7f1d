/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A program is a list of operations, and an operation a string of genes. Each gene picks the
 * next field of a call from values that matter, so any mutation is again a sensible program.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include "bucket.h"
#include "dice.h"
#include "ledger.h"

#define GENES		48
#define OPS_MAX		64
/* Bounds the time of a program, and the ids of a file. */
#define CALLS_MAX	600

struct op {
	__u8 genes[GENES];
};

struct program {
	unsigned int count;
	struct op ops[OPS_MAX];
};

/* What is known of a request that has an id. */
struct job {
	struct leaky_call call;
	struct turn turn;
	bool unread, stalled, finished;
};

/* What is known of a bucket. */
struct watch {
	struct leaky_info info;
	__u64 since;		/* the start of its era */
	struct era grant;	/* while it is shared, the time since the last report */
	__u64 turns_before;	/* those before that time */
	__u64 serial;		/* of the last report */
	bool answered;
	__u32 reported_keys, unanswered_keys, funded_keys;	/* since then, by key_number() */
	struct leaky_margin margin;	/* the last that it was given */
	bool new_margin;	/* that was since the last snapshot */
};

struct client {
	int fd;
	struct watch *watch;	/* NULL while it is closed */
	__u64 last_id;
	unsigned int unread;
	bool agent, watcher;
	struct job jobs[CALLS_MAX + 1];
};

/* genes.c: each of these uses up genes of the current operation. */
void map_buffers(void);
void express(const struct op *op);
__u32 gene(__u32 sides);
#define PICK(...) CHOOSE(gene, __VA_ARGS__)
bool rarely(void);
__u64 pick_time(void);
__u64 pick_amount(void);
__u32 pick_cost(void);
__u32 pick_length(void);
const void *pick_input(size_t len);
void *pick_output(size_t len);
struct leaky_settings pick_settings(bool whole);
struct leaky_settings pick_key_settings(void);
/* These may point to calendars, which last until the next call. */
struct leaky_calendars pick_calendars(const struct leaky_settings *s, int slot);
struct leaky_extras pick_extras(__u32 key_by, const struct leaky_settings *bucket);
struct leaky_key_ref pick_key(unsigned int first);
struct leaky_key_ref named_key(unsigned int index);
/* N for the key "kN", and zero for any other. */
unsigned int key_number(struct leaky_key_ref key);
struct leaky_call pick_call(const struct leaky_info *info, bool blocking);
int mangled_ioctl(int fd, unsigned int cmd, void *arg);

/* text.c */
void op_text(struct client *client);

/* credit.c */
void op_report(struct client *client);
void op_credit(struct client *client);
void op_grant(struct client *client);
void check_credit(struct watch *watch, const struct leaky_info *in);
void end_grant(struct watch *watch);

/* key_credit.c */
void op_key_report(struct client *client);
void op_key_credit(struct client *client);
void serve_keys(struct client *client);
void check_key_credit(struct client *client);
/* How many reports of keys have been answered. */
extern size_t key_answers;

/* follow.c */
void op_follow(struct client *client);
void check_following(const struct leaky_following *following, __u32 active, __u64 max_stall);

/* margin.c */
void op_watch(struct client *client);
void op_unwatch(struct client *client);
void op_margin(struct client *client);
void op_hang(struct client *client);
void check_margin(struct watch *watch, const struct leaky_info *in);
/* How many turns have been counted against a margin. */
extern size_t margin_turns;

/* ops.c */
void prepare_ops(void);
__u64 pick_id(const struct client *client);
/* Returns the number of calls it made. */
unsigned int run_program(const struct program *program);

/* oracle.c: these abort if the module has broken its word. */
long documented(long ret);
void adopt(struct client *client, int fd);
void inspect(struct client *client, bool new_era);
void note_call(struct client *client, const struct leaky_call *call, int ret, bool blocking);
void note_completions(struct client *client, const char *records, long len);
void note_finish(struct client *client, const struct leaky_finish *finish, int ret, __u64 when);
void drain(struct client *client);
void disown(struct client *client);
void close_books(void);
extern struct audit audit;

/* cover.c */
void open_coverage(void);
void start_coverage(void);
void collect_coverage(void);
void save_coverage(const char *path);
extern unsigned int nr_blocks, nr_features;

#endif
