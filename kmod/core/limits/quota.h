/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_QUOTA_H
#define LEAKY_QUOTA_H

#include "calendar.h"

#define LEAKY_SLOTS_MAX	128

/* A limit on the units in any window, or between two moments of a calendar. */
struct leaky_quota {
	u64 amount;
	u64 window;
	u64 grain;		/* A slot stays open for this long. */
	u32 slots;		/* Enough to cover more than a window, as a power of two. */
	/* If this is not NULL, the next two are its set's offset and its shortest period. */
	const struct leaky_calendar *calendar;
	u64 offset, shortest;
};

/* Turns that came close together, and are forgotten together. */
struct leaky_slot {
	u64 used;
	u64 latest;		/* The moment of its last charge. Before the boot it is negative. */
	u64 first_turn;		/* Turns with a lower number are in older slots. */
};

/* What one bucket or key has used of a quota. All zero means nothing. */
struct leaky_record {
	u64 used;		/* The sum of all the slots, whether they have expired or not. */
	union {
		/* The time at which the newest slot was opened. */
		u64 opened;
		/* With a calendar, the Unix time at which that slot expires, or did. */
		u64 until;
	};
	u32 oldest, next;	/* These bound the slots in use, and only ever count up. */
	struct leaky_slot slots[];
};

/* What was saved of a quota that had this @window. */
struct leaky_saved {
	const struct leaky_use *uses;
	u32 count;
	u64 window;
};

void leaky_quota_init(struct leaky_quota *quota, const struct leaky_limit *limit, u32 grains,
		      const struct leaky_calendar_set *calendars);
void leaky_quota_inherit(const struct leaky_quota *quota, struct leaky_record *record,
			 const struct leaky_quota *old, struct leaky_record *old_record, u64 now);
u64 leaky_quota_due(const struct leaky_quota *quota, const struct leaky_record *record, u64 units);
void leaky_quota_charge(const struct leaky_quota *quota, struct leaky_record *record, u64 units,
			u64 turn, u64 plan, u64 now);
void leaky_quota_refund(const struct leaky_quota *quota, struct leaky_record *record, u64 units,
			u64 turn);
void leaky_quota_forbid_refunds(const struct leaky_quota *quota, struct leaky_record *record);
u64 leaky_quota_used(const struct leaky_quota *quota, const struct leaky_record *record, u64 now);
u64 leaky_quota_expect(const struct leaky_quota *quota, const struct leaky_record *record,
		       u64 units, u64 start);
u64 leaky_quota_period_end(const struct leaky_quota *quota, const struct leaky_record *record,
			   u64 moment);
u64 leaky_quota_refill(const struct leaky_quota *quota, const struct leaky_record *record, u64 now);
u32 leaky_quota_save(const struct leaky_quota *quota, const struct leaky_record *record,
		     struct leaky_use *uses, u64 now);
void leaky_quota_restore(const struct leaky_quota *quota, struct leaky_record *record,
			 struct leaky_record *scratch, struct leaky_saved saved, u64 next_turn,
			 u64 now);

#endif /* LEAKY_QUOTA_H */
