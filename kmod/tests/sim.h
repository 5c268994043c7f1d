/* SPDX-License-Identifier: GPL-2.0 */
/* A real line on a test clock, with a timer and a worker as late as a test likes. */
#ifndef LEAKY_TESTS_SIM_H
#define LEAKY_TESTS_SIM_H

#include <kunit/test.h>
#include <linux/prandom.h>

#include "core/admit.h"
#include "core/change.h"
#include "core/short_path.h"

/* Times in scenarios count from here. Zero is not a moment. */
#define SIM_START	(1000ULL * NSEC_PER_SEC)
#define MS(n)		((u64)(n) * NSEC_PER_MSEC)
#define SECONDS(n)	MS(1000ULL * (n))
#define AT(ms)		(SIM_START + MS(ms))

#define RATE(n, ns, ...)	{ .kind = LEAKY_RATE, .amount = n, .window_ns = ns, __VA_ARGS__ }
#define QUOTA(n, ns, ...)	{ .kind = LEAKY_QUOTA, .amount = n, .window_ns = ns, __VA_ARGS__ }
#define GAP(ns)			{ .kind = LEAKY_GAP, .amount = 1, .window_ns = ns }
#define PERIOD(ms)		.limits = { RATE(1, MS(ms)) }

struct sim_request {
	struct leaky_waiter w;
	u64 work;		/* how long the handler takes */
	u64 ended;		/* when; zero until then */
};

/* What a test asks for. All zero is a plain request. */
struct sim_terms {
	u32 flags;
	u32 cost, output;
	enum leaky_priority priority;
	u64 timeout;
	u64 since;
	u64 work;
	struct leaky_line_client *client;
	const char *key;
};

/* The test's priv, made by sim_init() and freed by sim_exit(). */
struct sim {
	struct kunit *test;
	struct leaky_line line;
	u64 now;
	u64 late;		/* of the timer and the worker, plus up to @jitter */
	u32 jitter;
	struct rnd_state random;
	/* Called after each change of a request's state. */
	void (*moved)(struct sim *sim, struct sim_request *r);
	/* Called when the watcher would be woken, with the LEAKY_NEWS_*. */
	void (*told)(struct sim *sim, u8 news);
	void *context;

	u64 armed, fires;	/* what the timer was set for, and when it goes off */
	u64 worker;		/* when it starts, or ends the call of @running */
	struct sim_request *running;
	struct sim_request *requests;
	unsigned int count, room;
	struct leaky_following following;	/* what sim_following() gave last */
};

#define NO_CALENDARS	((struct leaky_calendar_sets){})

struct sim_saved {
	struct leaky_usage usage;
	struct leaky_use uses[LEAKY_USES_MAX];
};

int sim_init(struct kunit *test);
void sim_exit(struct kunit *test);
struct sim *sim_open(struct kunit *test, struct leaky_settings settings, bool gate,
		     unsigned int requests);
struct sim *sim_open_with(struct kunit *test, struct leaky_change config, bool gate,
			  unsigned int requests);
struct leaky_key *sim_key(struct sim *sim, const char *name);
u32 sim_random(struct sim *sim, u32 bound);
void sim_settle(struct sim *sim);
void sim_run(struct sim *sim, u64 until);
int sim_submit(struct sim *sim, struct sim_request *r, struct sim_terms terms);
struct sim_request *sim_ask(struct sim *sim, unsigned int count, struct sim_terms terms);
void sim_withdraw(struct sim *sim, struct sim_request *r, int result);
int sim_finish_as(struct sim *sim, struct sim_request *r, struct leaky_finish how);
int sim_finish_with(struct sim *sim, struct sim_request *r, struct leaky_load used);
int sim_finish(struct sim *sim, struct sim_request *r, u32 cost);
int sim_follow(struct sim *sim, struct sim_request *r, const char *key,
	       const struct leaky_follow *reply);
struct leaky_following *sim_following(struct sim *sim, const char *key);
int sim_change(struct sim *sim, struct leaky_settings change);
int sim_change_all(struct sim *sim, struct leaky_change change);
int sim_change_key(struct sim *sim, const char *name, struct leaky_settings change, u32 flags,
		   struct leaky_calendar_set *calendars);
int sim_change_with(struct sim *sim, struct leaky_change change, struct leaky_calendar_sets sets);
struct leaky_calendar_set *sim_calendars(struct sim *sim, u64 unix_time);
void sim_add_calendar(struct leaky_calendar_set *set, const struct leaky_limit *quota, u64 first,
		      u32 count);
u64 sim_used(struct sim *sim);
int sim_save(struct sim *sim, const char *key, struct sim_saved *saved);
int sim_restore(struct sim *sim, struct sim_saved *saved, u64 elapsed);
void sim_report(struct sim *sim, struct leaky_report *report);
int sim_credit(struct sim *sim, struct leaky_credit credit);
int sim_report_key(struct sim *sim, u32 question, const char *name,
		   struct leaky_key_report *report);
int sim_key_credit(struct sim *sim, const char *name, struct leaky_key_credit credit);
void sim_expect_balance(struct sim *sim);

/* These take designated initialisers. Every kind of limit that is named is in the mask. */
#define GATE(test, ...)		sim_open(test, (struct leaky_settings){ __VA_ARGS__ }, true, 64)
#define SERVER(test, ...)	sim_open(test, (struct leaky_settings){ __VA_ARGS__ }, false, 64)
#define CHANGE(sim, ...)	sim_change(sim, (struct leaky_settings){ __VA_ARGS__ })
#define OPEN(test, ...)	sim_open_with(test, (struct leaky_change){ __VA_ARGS__ }, true, 300)
#define KEYED(test, ...)	OPEN(test, .extras.key_by = LEAKY_KEY_BY_REQUEST, __VA_ARGS__)
#define CHANGE_ALL(sim, ...)	sim_change_all(sim, (struct leaky_change){ __VA_ARGS__ })
#define ASK(sim, count, ...)	sim_ask(sim, count, (struct sim_terms){ __VA_ARGS__ })

/* An allowance of requests. */
#define LEFT(n, ms, ...)	{ .left = n, .ends_ns = MS(ms), .unit = LEAKY_LIMIT_REQUESTS, \
				  __VA_ARGS__ }

void sim_expect_turns(struct sim *sim, const struct sim_request *r, const u32 *ms,
		      unsigned int count, int line);
void sim_expect_end(struct sim *sim, const struct sim_request *r, unsigned int count, int result,
		    u32 ms, int line);

/* The requests from @r on had their turns at exactly these milliseconds. */
#define EXPECT_TURNS(sim, r, ...) \
	sim_expect_turns(sim, r, (u32[]){ __VA_ARGS__ }, \
			 ARRAY_SIZE(((u32[]){ __VA_ARGS__ })), __LINE__)
#define EXPECT_END(sim, r, count, result, ms)	sim_expect_end(sim, r, count, result, ms, __LINE__)

#endif /* LEAKY_TESTS_SIM_H */
