/* SPDX-License-Identifier: GPL-2.0 */
/* Keepers change their buckets while workers use them. Whoever sees a fault aborts. */
#ifndef TORTURE_H
#define TORTURE_H

#include <errno.h>
#include <fcntl.h>

#include "bucket.h"
#include "dice.h"
#include "ledger.h"

/* Each has a name and a keeper, and is made anew again and again. */
enum site {
	SITE_RATE,
	SITE_QUOTA,
	SITE_GAP,
	SITE_HANDLER,		/* whose module comes and goes */
	SITE_DRIVER,
	SITE_WILD,		/* changed by anyone, so it promises nothing */
	SITES,
};

#define HANDLER_MODULE	"leaky_torture_handler"
#define ERRNOS		128

/* Shared by every process. */
struct tally {
	unsigned long requests, kernel_requests, text_requests, tickets;
	unsigned long endings[ERRNOS];
	unsigned long changes, restores, removals, unloads, expired_leases;
	unsigned long given_back, stalls, margin_turns, late_watchers, replies, shared_key_turns;
	unsigned long listed_keys, unanswered_keys, text_replies, moves;
	bool workers_stop, keepers_stop;
};

extern struct tally *tally;
extern const char *const site_names[SITES];

#define count(total, n)	__atomic_add_fetch(&(total), n, __ATOMIC_RELAXED)
#define peek(shared)	__atomic_load_n(&(shared), __ATOMIC_RELAXED)

/* The sleep of those who only look on. With checkers, even waking up takes real time. */
static inline void nap(void)
{
	sleep_for(instrumented() ? 40 * MS : 5 * MS);
}

/* The name of one of the keys that requests use. It lasts for good. */
static inline const char *any_key(void)
{
	static const char *const names[KEYS] = { "k1", "k2", "k3", "k4", "k5", "k6", "k7", "k8" };

	return names[roll(KEYS)];
}

/* keeper.c */
void keep(enum site site);
struct leaky_change any_change(enum site site, bool gate, bool keyed);
/* Returns zero if the charge was made, or was refused for a reason that is to be expected. */
int charge_some(int fd, bool keyed);
/* Checks a snapshot. Returns false if the bucket has been removed. */
bool look(int fd, struct leaky_info *in);

/* agent.c: the credit that a keeper gave last, and the bucket's counts before it. */
struct grant {
	struct era era;
	__u64 turns, used;
	__u64 key_requests[KEYS + 1];	/* what each key "kN" was given; [0] is for all others */
};

void serve(int fd, bool wild, struct grant *grant);
void list_shared_keys(int fd);
/* Call this before anything else is done to the bucket. */
void end_grant(struct grant *grant);

/* watcher.c */
void be_watcher(enum site site);
void answer_news(int fd, struct leaky_info *answered);

/* client.c: one open file, from start to close. */
void be_client(enum site site);

/* text.c: the same in text, on a gate that is open already. */
void use_text(int client, bool keyed, bool follows);

/* driver.c: the same in the kernel. */
void be_driver(enum site site);
/* Has the driver make @calls calls, and collects its turns. */
void run_driver(int fd, unsigned long calls);

#endif
