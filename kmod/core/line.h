/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The line is a bucket's whole logic: its queue, its pace, and every change of
 * a request's state. It reads no clock, takes no lock and tells nobody, so the
 * tests can run it on a clock of their own. The caller serialises all calls,
 * and passes a "now" that is not zero and never goes back.
 *
 *	IDLE -+-> WAITING -+-> IDLE		a gate's turn, or it left early
 *	      |            +-> RUNNING -+-> IDLE
 *	      |            |            +-> ABANDONED -> IDLE
 *	      +------------+-> LEASED --+-> IDLE
 *	                                +-> REVOKED -> IDLE
 */
#ifndef LEAKY_LINE_H
#define LEAKY_LINE_H

#include "queue.h"

/* Written with WRITE_ONCE(), since a request's owner may look without the lock. */
enum leaky_state {
	LEAKY_IDLE,		/* new or ended: not the line's */
	LEAKY_WAITING,
	LEAKY_RUNNING,		/* in the handler */
	LEAKY_ABANDONED,	/* in the handler, and its caller has gone */
	LEAKY_LEASED,
	LEAKY_REVOKED,		/* its lease has ended, but its owner has yet to hear */
};

/* One client's part of a line. It outlives the requests that wait or lease through it. */
struct leaky_line_client {
	struct leaky_load load;
	u32 waiting[LEAKY_PRIORITIES];
	u32 leases;
	bool closed;			/* its requests are to have no more turns */
};

struct leaky_line {
	struct leaky_pace *pace;
	bool gate;			/* constant */
	bool removed;			/* set once; may be read without the lock */
	u32 active;			/* leases out, or the handler call */
	u32 max_active;			/* in effect; zero for no cap */
	u32 want_lease;			/* waiters that ask for one */
	u64 held_until;
	u64 unblocked;			/* when the head last had more than limits to wait for */
	u64 lateness;			/* of the handler call's start */
	u64 revoked_up_to;			/* leases up to this turn are */
	struct leaky_request *trying;	/* try-only, found free, and awaiting the worker */
	struct leaky_queue queue;
	/*
	 * Every waiter and lease is on one of these. A change that may end many
	 * of them only moves them to @unchecked, and steps do the rest.
	 */
	struct list_head checked, unchecked;
	struct leaky_settings settings;
	struct leaky_counters counters;
	struct leaky_waits waits;
};

/* When a request could have its turn, at the earliest. */
struct leaky_forecast {
	u64 turn;
	bool unknown;			/* it depends on a lease */
};

/* New settings with the memory they need, made ready without the lock. */
struct leaky_setup {
	struct leaky_settings settings;
	struct leaky_pace *pace;	/* NULL if nothing changes */
	struct leaky_rings rings;
};

static inline bool leaky_line_busy(const struct leaky_line *line)
{
	return line->max_active && line->active >= line->max_active;
}

/*
 * The whole life of a request that wants no lease and finds an empty gate free,
 * without a struct to describe it. Changes nothing in any other case.
 */
static __always_inline bool leaky_line_pass(struct leaky_line *line, u32 cost, u64 now)
{
	struct leaky_counters *counters = &line->counters;

	/* A handler's bucket has a max_active too. */
	if (line->queue.head || line->max_active || line->removed || line->held_until > now)
		return false;
	if (cost > line->pace->max_cost ||
	    !leaky_pace_take(line->pace, cost, counters->turns + 1, now))
		return false;

	counters->submitted++;
	counters->served++;
	counters->turns++;
	counters->cost += cost;
	line->waits.bins[0]++;
	return true;
}

/* line.c */
int leaky_line_check(const struct leaky_line *line, const struct leaky_request *req, u64 now);
int leaky_line_arrive(struct leaky_line *line, struct leaky_request *req, u64 now);
void leaky_line_withdraw(struct leaky_line *line, struct leaky_request *req, int result, u64 now);
u64 leaky_line_due(const struct leaky_line *line);
bool leaky_line_step(struct leaky_line *line, u64 now, struct leaky_request **moved);
struct leaky_request *leaky_line_start(struct leaky_line *line, u64 now);
void leaky_line_abandon(struct leaky_request *req);
void leaky_line_done(struct leaky_line *line, struct leaky_request *req, int status, u64 now);
int leaky_line_finish(struct leaky_line *line, struct leaky_request *req, u32 cost, u64 now);

/* forecast.c */
struct leaky_forecast leaky_line_forecast(const struct leaky_line *line, struct leaky_load ahead,
					  u32 cost, u64 now);
void leaky_line_describe(struct leaky_line *line, struct leaky_info *info, u64 now);

/* setup.c */
int leaky_line_init(struct leaky_line *line, const struct leaky_settings *settings, bool gate);
void leaky_line_free(struct leaky_line *line);
int leaky_setup_prepare(struct leaky_setup *setup, const struct leaky_line *line,
			const struct leaky_settings *change);
void leaky_setup_commit(struct leaky_setup *setup, struct leaky_line *line, u64 now);
void leaky_setup_free(struct leaky_setup *setup);
int leaky_line_hold(struct leaky_line *line, u64 duration, u64 now);
void leaky_line_resume(struct leaky_line *line, u64 now);
void leaky_line_reset(struct leaky_line *line, u64 now);
void leaky_line_remove(struct leaky_line *line);

#endif /* LEAKY_LINE_H */
