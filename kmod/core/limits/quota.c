// SPDX-License-Identifier: GPL-2.0
/*
 * Quotas need constant memory. A slot counts until a whole window
 * after its last charge, so room comes back late by at most the time that a slot
 * stays open, and never early. With a calendar, a slot instead stays open and counts
 * until the next moment.
 */
#include <linux/log2.h>
#include <linux/string.h>

#include "exact.h"
#include "quota.h"

#define slot_at(quota, record, i)	(&(record)->slots[(i) & ((quota)->slots - 1)])

/* Room comes back late by at most the window divided by @grains. */
void leaky_quota_init(struct leaky_quota *quota, const struct leaky_limit *limit, u32 grains,
		      const struct leaky_calendar_set *calendars)
{
	quota->amount = limit->amount;
	quota->window = limit->window_ns;
	quota->grain = div_u64(limit->window_ns, grains);
	quota->slots = roundup_pow_of_two(grains + 2);
	quota->calendar = leaky_calendar_of(calendars, limit);
	if (quota->calendar) {
		quota->offset = calendars->offset;
		quota->shortest = leaky_calendar_shortest(quota->calendar);
	}
}

static bool is_empty(const struct leaky_record *record)
{
	return record->oldest == record->next;
}

/* A moment that would be before the clock began counts as zero. */
static u64 not_negative(u64 moment)
{
	return max_t(s64, moment, 0);
}

static u64 to_unix_time(const struct leaky_quota *quota, u64 moment)
{
	return not_negative(moment + quota->offset);
}

static u64 from_unix_time(const struct leaky_quota *quota, u64 time)
{
	return time == LEAKY_NEVER ? time : min(not_negative(time - quota->offset), LEAKY_NEVER);
}

static u64 slot_expiry(const struct leaky_quota *quota, const struct leaky_record *record, u32 i)
{
	if (quota->calendar && i + 1 == record->next)
		return from_unix_time(quota, record->until);
	return not_negative(slot_at(quota, record, i)->latest + quota->window);
}

static void forget_oldest(const struct leaky_quota *quota, struct leaky_record *record)
{
	record->used -= slot_at(quota, record, record->oldest++)->used;
}

static void forget_expired(const struct leaky_quota *quota, struct leaky_record *record, u64 moment)
{
	while (!is_empty(record) && slot_expiry(quota, record, record->oldest) <= moment)
		forget_oldest(quota, record);
}

/* Returns the Unix time until which use at @moment counts. No moment resets a quota twice. */
u64 leaky_quota_period_end(const struct leaky_quota *quota, const struct leaky_record *record,
			   u64 moment)
{
	u64 time = to_unix_time(quota, moment);

	if (!is_empty(record) && time < record->until)
		return record->until;
	return leaky_calendar_next(quota->calendar, max(time, record->until));
}

/* Returns the time just before @until, or zero if that names no moment. */
static u64 just_before(u64 until)
{
	return until && until != LEAKY_NEVER ? until - 1 : 0;
}

/* Makes the newest slot count at least until the first reset at or after the Unix time @until. */
static void keep_until(const struct leaky_quota *quota, struct leaky_record *record, u64 until)
{
	if (just_before(until) >= record->until)
		record->until = leaky_calendar_next(quota->calendar, just_before(until));
}

/*
 * Notes that a new slot begins at @moment, or returns false if the newest is still open.
 * It searches the calendar at most once, since a restore calls it for every saved use.
 */
static bool starts_slot(const struct leaky_quota *quota, struct leaky_record *record, u64 moment,
			u64 until)
{
	u64 time;

	if (!quota->calendar) {
		if (!is_empty(record) && moment - record->opened <= quota->grain)
			return false;
		record->opened = moment;
		return true;
	}

	time = to_unix_time(quota, moment);
	if (!is_empty(record)) {
		if (time < record->until) {
			keep_until(quota, record, until);
			return false;
		}
		/* The slot that ends is dated so that it keeps its expiry. */
		slot_at(quota, record, record->next - 1)->latest =
			from_unix_time(quota, record->until) - quota->window;
	}
	record->until = leaky_calendar_next(quota->calendar,
					    max3(time, record->until, just_before(until)));
	return true;
}

/* @until is as for keep_until(), or zero. It matters only with a calendar. */
static void record_use(const struct leaky_quota *quota, struct leaky_record *record, u64 units,
		       u64 turn, u64 moment, u64 until)
{
	struct leaky_slot *slot;

	if (starts_slot(quota, record, moment, until)) {
		if (record->next - record->oldest == quota->slots)
			forget_oldest(quota, record);
		*slot_at(quota, record, record->next++) = (struct leaky_slot){ .first_turn = turn };
	}

	slot = slot_at(quota, record, record->next - 1);
	/* Charges and restores have no bound. A cap above any amount keeps sums from wrapping. */
	units = min(units, LEAKY_USE_MAX - 1 - slot->used);
	slot->used += units;
	slot->latest = moment;
	record->used += units;
}

/* Slots that expired after @plan are kept, since they show when the next request first fitted. */
void leaky_quota_charge(const struct leaky_quota *quota, struct leaky_record *record, u64 units,
			u64 turn, u64 plan, u64 now)
{
	forget_expired(quota, record, plan);
	record_use(quota, record, units, turn, now, 0);
}

/* Gives back part of what @turn was charged, if that is still on record. */
void leaky_quota_refund(const struct leaky_quota *quota, struct leaky_record *record, u64 units,
			u64 turn)
{
	u32 i = record->next;

	while (i != record->oldest) {
		struct leaky_slot *slot = slot_at(quota, record, --i);

		if (slot->first_turn <= turn) {
			slot->used -= units;
			record->used -= units;
			return;
		}
	}
}

/* Makes sure that no refund finds any of what is on record now. */
void leaky_quota_forbid_refunds(const struct leaky_quota *quota, struct leaky_record *record)
{
	u32 i;

	for (i = record->oldest; i != record->next; i++)
		slot_at(quota, record, i)->first_turn = U64_MAX;
}

static void copy_record(const struct leaky_quota *quota, struct leaky_record *to,
			const struct leaky_record *from)
{
	u32 i;

	*to = *from;
	for (i = from->oldest; i != from->next; i++)
		*slot_at(quota, to, i) = *slot_at(quota, from, i);
}

/* The wall clock may have been set back, and a moment that has passed must not come again. */
static void inherit_moment(const struct leaky_quota *quota, struct leaky_record *record,
			   const struct leaky_quota *old, const struct leaky_record *old_record,
			   u64 now)
{
	if (!quota->calendar || !old->calendar ||
	    strcmp(quota->calendar->text, old->calendar->text))
		return;

	if (is_empty(old_record))
		record->until = max(old_record->until, to_unix_time(old, now));
	else
		keep_until(quota, record, old_record->until);
}

/* Fills an empty @record with what still counts at @now in @old, which has as many slots. */
void leaky_quota_inherit(const struct leaky_quota *quota, struct leaky_record *record,
			 const struct leaky_quota *old, struct leaky_record *old_record, u64 now)
{
	u32 i;

	forget_expired(old, old_record, now);

	/* Copy if possible. Recording anew may merge slots, and so delay their expiry each time. */
	if (quota->window == old->window && !quota->calendar && !old->calendar) {
		copy_record(quota, record, old_record);
		return;
	}

	for (i = old_record->oldest; i != old_record->next; i++) {
		const struct leaky_slot *slot = slot_at(old, old_record, i);

		record_use(quota, record, slot->used, slot->first_turn, slot->latest, 0);
	}
	inherit_moment(quota, record, old, old_record, now);
}

/* Returns when @units will fit, or came to fit. They must be at most the amount. */
u64 leaky_quota_due(const struct leaky_quota *quota, const struct leaky_record *record, u64 units)
{
	u64 used = record->used;
	u32 i = record->oldest;

	while (used + units > quota->amount && i != record->next)
		used -= slot_at(quota, record, i++)->used;
	return i == record->oldest ? 0 : slot_expiry(quota, record, i - 1);
}

u64 leaky_quota_used(const struct leaky_quota *quota, const struct leaky_record *record, u64 now)
{
	u64 used = record->used;
	u32 i;

	for (i = record->oldest; i != record->next && slot_expiry(quota, record, i) <= now; i++)
		used -= slot_at(quota, record, i)->used;
	return used;
}

static u64 expect_by_calendar(const struct leaky_quota *quota, const struct leaky_record *record,
			      u64 units, u64 start)
{
	u64 used = min(leaky_quota_used(quota, record, start), quota->amount);
	u64 resets = div64_u64(used + units - 1, quota->amount);

	if (!resets)
		return leaky_quota_due(quota, record, units);
	return from_unix_time(quota, leaky_quota_period_end(quota, record, start)) +
	       exact_mul(exact_int(quota->shortest), resets - 1, 1).whole;
}

/* Returns the earliest that the last of @units can pass, if none does before @start. */
u64 leaky_quota_expect(const struct leaky_quota *quota, const struct leaky_record *record,
		       u64 units, u64 start)
{
	struct leaky_exact windows;
	u64 due;

	if (quota->calendar)
		return expect_by_calendar(quota, record, units, start);

	windows = exact_div(units - 1, quota->amount);
	due = leaky_quota_due(quota, record, windows.part + 1);
	if (!windows.whole)
		return due;
	return max(due, start) + exact_mul(exact_int(quota->window), windows.whole, 1).whole;
}

/* Returns when room next comes back, or @now if the quota slides and nothing is used. */
u64 leaky_quota_refill(const struct leaky_quota *quota, const struct leaky_record *record, u64 now)
{
	u64 used = leaky_quota_used(quota, record, now);

	if (quota->calendar)
		return from_unix_time(quota, leaky_quota_period_end(quota, record, now));
	if (!used)
		return now;
	return leaky_quota_due(quota, record, quota->amount - min(used, quota->amount) + 1);
}

/* Fills in all but the limit of a use for each slot that counts, and returns how many. */
u32 leaky_quota_save(const struct leaky_quota *quota, const struct leaky_record *record,
		     struct leaky_use *uses, u64 now)
{
	u32 i, count = 0;

	for (i = record->oldest; i != record->next; i++) {
		const struct leaky_slot *slot = slot_at(quota, record, i);

		if (slot->used && slot_expiry(quota, record, i) > now)
			uses[count++] = (struct leaky_use){
				.amount = slot->used,
				.age_ns = now - slot->latest,
				.until_ns = quota->calendar ? record->until : 0,
			};
	}
	return count;
}

/* Records a saved use, unless its own quota would have forgotten it. @turn is the next slot's. */
static void restore_use(const struct leaky_quota *quota, struct leaky_record *record,
			const struct leaky_use *use, u64 window, u64 turn, u64 now)
{
	if (!use->until_ns && use->age_ns >= window)
		return;

	record_use(quota, record, use->amount, turn, now - use->age_ns, use->until_ns);
}

/*
 * Adds what was @saved to @record, by recording both anew in the order of their times.
 * A saved use takes the turn number of the slot after it, so no refund ever finds it.
 */
void leaky_quota_restore(const struct leaky_quota *quota, struct leaky_record *record,
			 struct leaky_record *scratch, struct leaky_saved saved, u64 next_turn,
			 u64 now)
{
	const struct leaky_use *use = saved.uses, *end = use + saved.count;
	u32 i;

	forget_expired(quota, record, now);
	*scratch = (struct leaky_record){};
	for (i = record->oldest; i != record->next; i++) {
		const struct leaky_slot *slot = slot_at(quota, record, i);

		for (; use < end && use->age_ns >= now - slot->latest; use++)
			restore_use(quota, scratch, use, saved.window, slot->first_turn, now);
		record_use(quota, scratch, slot->used, slot->first_turn, slot->latest,
			   record->until);
	}
	for (; use < end; use++)
		restore_use(quota, scratch, use, saved.window, next_turn, now);

	/* An empty record knows which moments have passed, in case the clock was set back. */
	if (quota->calendar && is_empty(scratch))
		scratch->until = record->until;
	else if (quota->calendar && is_empty(record) && record->until > to_unix_time(quota, now))
		keep_until(quota, scratch, record->until + 1);
	copy_record(quota, record, scratch);
}
