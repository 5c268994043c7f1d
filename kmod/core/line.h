/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The state of a line, which is a bucket's whole logic: its queue, its pace, and
 * every change of a request's state. The core reads no clock, takes no lock and
 * wakes nobody, so the tests can run it on a clock of their own. Its caller
 * serialises all calls, and passes a "now" that is not zero and never goes back.
 * Other layers may read these fields, but only the core changes them.
 *
 *	IDLE -+-> WAITING -+-> IDLE		a gate's turn, or it left early
 *	      |            +-> RUNNING -+-> IDLE
 *	      |            |            +-> ABANDONED -> IDLE
 *	      +------------+-> LEASED --+-> IDLE
 *	                                +-> REVOKED -> IDLE
 *	                                +-> EXPIRED -> IDLE
 */
#ifndef LEAKY_LINE_H
#define LEAKY_LINE_H

#include "keys/shared.h"
#include "margin.h"
#include "queue.h"

/* A state is set with WRITE_ONCE(), since a request's owner may read it without the lock. */
enum leaky_state {
	LEAKY_IDLE,		/* It is new or has ended, and belongs to its owner. */
	LEAKY_WAITING,
	LEAKY_RUNNING,		/* The handler is working on it. */
	LEAKY_ABANDONED,	/* The handler is working on it, and its caller has gone. */
	LEAKY_LEASED,
	LEAKY_REVOKED,		/* Its lease has ended, but its owner has yet to learn that. */
	LEAKY_EXPIRED,		/* Likewise, for lasting too long. It can still be charged. */
};

/* What the line knows of one client. It must outlive the client's waiters and leases. */
struct leaky_line_client {
	struct leaky_load load;
	u32 waiting[LEAKY_PRIORITIES];
	u32 leases;
	bool closed;		/* Its requests are to have no more turns. */
};

/* A lease is young until LEAKY_YOUNG_NS, and old from LEAKY_OUT_NS. */
enum leaky_age { LEAKY_YOUNG, LEAKY_MIDDLE, LEAKY_OLD, LEAKY_AGES };

struct leaky_line {
	struct leaky_limiter limiter;
	bool gate;		/* This never changes. */
	u8 key_by;		/* Nor does this. */
	bool removed;		/* This is set once, and may be read without the lock. */
	bool closed;
	bool shared;		/* Its turns need @credit. */
	bool shares_keys;	/* Each key that is up to date has credit. This implies @keys. */
	bool short_path;	/* It is a live and open gate whose limiter is simple. */
	bool leases_expire;	/* It has a max_lease, or its credit bounds its leases. */
	bool follows;		/* It or one of its keys may have a follow state. */
	u32 want_lease;		/* The number of waiters that ask for a lease. */
	/*
	 * A turn is never dated earlier than this, so that time spent held, empty or behind
	 * another request is not made up as if the timer had been late.
	 */
	u64 unblocked;
	/* How long after its planned moment the running handler call started. */
	u64 lateness;
	/* Leases with a turn number up to this one were revoked by a reset. */
	u64 revoked_up_to;
	/* Each list has its oldest lease first. Leases move on only while the line @follows. */
	struct list_head leases[LEAKY_AGES];
	u64 changed_at;			/* The moment of the last change of settings. */
	struct leaky_credit_state credit;
	struct leaky_margin_state margin;
	struct leaky_queue queue;
	/* This is NULL if the bucket has no keys, and once it has been drained. */
	struct leaky_keys *keys;
	/*
	 * Every waiter and lease is on one of these lists. A change that may end
	 * many of them only moves them to @unchecked, and later steps do the rest.
	 * @tries has the try-only requests that wait for the handler's worker or for
	 * the watcher's write, and @checked has all others.
	 */
	struct list_head checked, tries, unchecked;
	struct leaky_change config;	/* All of its settings. Only a change writes to these. */
	struct leaky_counters counters;	/* Its turns and cost are in @limiter instead. */
	u64 keys_full, expired;
	u64 instance;			/* This never changes. */
	u64 restored[LEAKY_RESTORED_MAX];
	struct leaky_waits waits;
	struct leaky_follow_state follow;	/* @limiter points to this once it is needed. */
};

/* Goes through the limiter of the bucket, and then that of @key unless it is NULL. */
#define for_each_limiter(each, line, key) \
	for ((each) = &(line)->limiter; (each); \
	     (each) = (each) == &(line)->limiter && (key) ? &(key)->limiter : NULL)

/* Returns the limiter of @key, or that of the bucket if it is NULL. */
static inline struct leaky_limiter *leaky_limiter_of(struct leaky_line *line, struct leaky_key *key)
{
	return key ? &key->limiter : &line->limiter;
}

/* Returns the LEAKY_PART_* that the lease @w has in one of its two limiters. */
static inline u8 *leaky_part_in(const struct leaky_line *line, struct leaky_waiter *w,
				const struct leaky_limiter *limiter)
{
	return &w->parts[limiter != &line->limiter];
}

/* Returns the key that the reply to @w is for, or NULL if that is for the bucket. */
static inline struct leaky_key *leaky_followed_key(const struct leaky_line *line,
						   const struct leaky_waiter *w)
{
	return line->key_by == LEAKY_KEY_BY_REQUEST && w->key->len ? w->key : NULL;
}

/*
 * Call this after anything but time has changed what a turn waits for, as of @moment.
 * @key is the key that the change touched, or NULL.
 */
static inline void leaky_line_unblock(struct leaky_line *line, struct leaky_key *key, u64 moment)
{
	line->unblocked = max(line->unblocked, moment);
	if (key)
		leaky_keys_place(line->keys, key, moment);
}

struct leaky_waiter *leaky_shared_head(const struct leaky_line *line, u64 now);

/*
 * Returns the waiter whose turn is next, and who waits only for the bucket's own
 * limits. It is NULL if nobody waits, or if each key that waits blocks itself.
 */
static inline struct leaky_waiter *leaky_line_head(const struct leaky_line *line, u64 now)
{
	if (!line->keys)
		return line->queue.head;
	return unlikely(line->shares_keys) ? leaky_shared_head(line, now) :
					     leaky_fair_head(&line->keys->fair, now);
}

/* Call this after changing anything that @short_path or @leases_expire depends on. */
static inline void leaky_line_choose_path(struct leaky_line *line)
{
	line->short_path = !line->removed && !line->closed &&
			   leaky_limiter_simple(&line->limiter) &&
			   !(line->shares_keys && line->keys->shared.all_keys);
	line->leases_expire = line->config.extras.max_lease_ns || line->credit.leases_until;
}

/* Makes later steps examine every waiter and lease, and end those that no longer belong. */
static inline void leaky_line_recheck(struct leaky_line *line)
{
	list_splice_tail_init(&line->checked, &line->unchecked);
	list_splice_tail_init(&line->tries, &line->unchecked);
}

/* Tells the watcher that @limiter has state that is not on the disk yet. */
static inline void leaky_line_raise(struct leaky_line *line, const struct leaky_limiter *limiter,
				    u64 now)
{
	leaky_margin_raise(&line->margin,
			   limiter == &line->limiter ? LEAKY_NEWS_BUCKET : LEAKY_NEWS_KEYS, now);
}

/* Whether @w waits behind the head, so that only its deadline can affect the next step. */
static inline bool leaky_line_is_behind(const struct leaky_line *line, const struct leaky_waiter *w)
{
	return w->state == LEAKY_WAITING && !w->key && w != line->queue.head;
}

/* Whether a lease was revoked or has expired, and its owner has yet to finish it. */
static inline bool leaky_lease_lost(const struct leaky_waiter *w)
{
	return w->state == LEAKY_REVOKED || w->state == LEAKY_EXPIRED;
}

/* line.c */
int leaky_line_check(const struct leaky_line *line, const struct leaky_waiter *w, u64 now);
int leaky_line_arrive(struct leaky_line *line, struct leaky_waiter *w, u64 now);
void leaky_line_withdraw(struct leaky_line *line, struct leaky_waiter *w, int result, u64 now);
u64 __leaky_line_due(const struct leaky_line *line, u64 now);
u64 leaky_line_next_expiry(struct leaky_line *line);
bool leaky_line_step(struct leaky_line *line, u64 now, struct leaky_waiter **moved);
struct leaky_waiter *leaky_line_start(struct leaky_line *line, u64 now);
void leaky_line_abandon(struct leaky_waiter *w);
void leaky_line_done(struct leaky_line *line, struct leaky_waiter *w, u64 now);
void leaky_line_close(struct leaky_line_client *client);

/*
 * Returns when the next turn may be due, or LEAKY_NEVER if time alone will not bring
 * one. If that is not after @now, the head's turn is due.
 */
static inline u64 leaky_line_due(const struct leaky_line *line, u64 now)
{
	return line->queue.depth ? __leaky_line_due(line, now) : LEAKY_NEVER;
}

/* active.c; all but the last two are only for line.c. */
void leaky_active_start(struct leaky_line *line, struct leaky_waiter *w);
void leaky_call_end(struct leaky_line *line, struct leaky_waiter *w, u64 now);
bool leaky_lease_revoke_if_due(struct leaky_line *line, struct leaky_waiter *w, u64 now);
u64 leaky_lease_next_expiry(const struct leaky_line *line);
struct leaky_waiter *leaky_lease_expire(struct leaky_line *line, u64 now);
int leaky_line_finish(struct leaky_line *line, struct leaky_waiter *w,
		      const struct leaky_finish *how, u64 now);
int leaky_line_follow_lease(struct leaky_line *line, struct leaky_waiter *w,
			    const struct leaky_follow *reply, struct leaky_follow_state **spare,
			    u64 now);

/* control.c; a @key must be up to date, and NULL stands for the bucket. */
int leaky_line_hold(struct leaky_line *line, struct leaky_key *key, u64 duration, u64 now);
void leaky_line_resume(struct leaky_line *line, struct leaky_key *key, u64 now);
int leaky_line_charge(struct leaky_line *line, struct leaky_key *key, struct leaky_units extra,
		      struct leaky_units whole, u64 now);
void leaky_line_set_closed(struct leaky_line *line, bool closed, u64 now);
void leaky_line_reset(struct leaky_line *line, u64 now);
void leaky_line_remove(struct leaky_line *line);

/* follow.c */
bool leaky_reply_valid(const struct leaky_follow *reply);
void leaky_line_start_following(struct leaky_line *line, u64 now);
void leaky_line_follow_turn(struct leaky_line *line, struct leaky_waiter *w, u64 now);
void leaky_lease_replied(struct leaky_line *line, struct leaky_waiter *w, bool accepted);
u64 leaky_line_next_ageing(const struct leaky_line *line);
bool leaky_line_follow_step(struct leaky_line *line, u64 now);
void leaky_line_follow(struct leaky_line *line, struct leaky_waiter *w, struct leaky_key *key,
		       const struct leaky_follow *reply, u64 now);

/* Whether a reply has anything to teach, so that its bucket or key needs a follow state. */
static inline bool leaky_reply_teaches(const struct leaky_follow *reply)
{
	return reply->flags || reply->count;
}

/* info.c */
void leaky_line_info(struct leaky_line *line, struct leaky_info *info, u64 now);
int leaky_line_key_info(struct leaky_line *line, struct leaky_key_info *info, u64 now);

/* credit.c */
const struct leaky_waiter *leaky_line_short_of_credit(const struct leaky_line *line, u64 now);
void leaky_line_check_credit(struct leaky_line *line, u64 now);
void leaky_line_report(struct leaky_line *line, struct leaky_report *report, u64 now);
bool leaky_line_credit_step(struct leaky_line *line, u64 now);
int leaky_line_give_credit(struct leaky_line *line, const struct leaky_credit *credit, u64 now);
int leaky_line_report_key(struct leaky_line *line, struct leaky_key_report *report, u64 now);
int leaky_line_give_key_credit(struct leaky_line *line, struct leaky_key_name name,
			       const struct leaky_key_credit *given, u64 now);

/* spend.c; these are for a line that is shared, and the last for one that shares its keys. */
void leaky_shared_turn(struct leaky_line *line, struct leaky_waiter *w, u64 now);
void leaky_shared_try_refused(struct leaky_line *line, const struct leaky_waiter *w, u64 now);
void leaky_shared_charge(struct leaky_line *line, struct leaky_key *key, struct leaky_units extra,
			 u64 now);
void leaky_shared_refund(struct leaky_line *line, const struct leaky_waiter *w,
			 struct leaky_units unused, u64 now);
void leaky_shared_work_ended(struct leaky_line *line, const struct leaky_waiter *w, u64 output,
			     u64 now);
void leaky_shared_reply(struct leaky_line *line, struct leaky_key *key,
			const struct leaky_follow *reply, u64 now);
void leaky_shared_key_event(struct leaky_line *line, struct leaky_key *key, u8 event, u64 now);

/* margin.c */
void leaky_line_check_margin(struct leaky_line *line, u64 now);
void leaky_line_set_watched(struct leaky_line *line, bool watched, u64 now);
int leaky_line_give_margin(struct leaky_line *line, const struct leaky_margin *given, u64 now);
bool leaky_line_unsaved(const struct leaky_line *line, u64 now);

#endif /* LEAKY_LINE_H */
