// SPDX-License-Identifier: GPL-2.0
/*
 * Quotas slide, and need constant memory. A slot counts until a whole window
 * after its last charge, so room comes back late by at most the time that a slot
 * stays open, and never early.
 */
#include <linux/log2.h>

#include "exact.h"
#include "quota.h"

#define slot_at(quota, record, i)	(&(record)->slots[(i) & ((quota)->slots - 1)])

/* Room comes back late by at most the window divided by @grains. */
void leaky_quota_init(struct leaky_quota *quota, const struct leaky_limit *limit, u32 grains)
{
	quota->amount = limit->amount;
	quota->window = limit->window_ns;
	quota->grain = div_u64(limit->window_ns, grains);
	quota->slots = roundup_pow_of_two(grains + 2);
}

static u64 slot_expiry(const struct leaky_quota *quota, const struct leaky_record *record, u32 i)
{
	return slot_at(quota, record, i)->latest + quota->window;
}

static void forget_oldest(const struct leaky_quota *quota, struct leaky_record *record)
{
	record->used -= slot_at(quota, record, record->oldest++)->used;
}

static void forget_expired(const struct leaky_quota *quota, struct leaky_record *record, u64 moment)
{
	while (record->oldest != record->next &&
	       slot_expiry(quota, record, record->oldest) <= moment)
		forget_oldest(quota, record);
}

static void record_use(const struct leaky_quota *quota, struct leaky_record *record, u64 units,
		       u64 turn, u64 moment)
{
	struct leaky_slot *slot;

	if (record->oldest == record->next || moment - record->opened > quota->grain) {
		if (record->next - record->oldest == quota->slots)
			forget_oldest(quota, record);
		*slot_at(quota, record, record->next++) = (struct leaky_slot){ .first_turn = turn };
		record->opened = moment;
	}

	slot = slot_at(quota, record, record->next - 1);
	slot->used += units;
	slot->latest = moment;
	record->used += units;
}

/* Slots that expired after @plan stay, as they tell when the next request came to fit. */
void leaky_quota_charge(const struct leaky_quota *quota, struct leaky_record *record, u64 units,
			u64 turn, u64 plan, u64 now)
{
	forget_expired(quota, record, plan);
	record_use(quota, record, units, turn, now);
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

/* Fills an empty @record with what the quota @old, of as many slots, still held at @now. */
void leaky_quota_inherit(const struct leaky_quota *quota, struct leaky_record *record,
			 const struct leaky_quota *old, struct leaky_record *old_record, u64 now)
{
	u32 i;

	forget_expired(old, old_record, now);

	/* Recording anew may join neighbours, which would delay them at every change. */
	if (quota->window == old->window) {
		*record = *old_record;
		for (i = record->oldest; i != record->next; i++)
			*slot_at(quota, record, i) = *slot_at(old, old_record, i);
		return;
	}

	for (i = old_record->oldest; i != old_record->next; i++) {
		const struct leaky_slot *slot = slot_at(old, old_record, i);

		record_use(quota, record, slot->used, slot->first_turn, slot->latest);
	}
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

/* Returns the earliest that the last of @units can pass, if none does before @start. */
u64 leaky_quota_expect(const struct leaky_quota *quota, const struct leaky_record *record,
		       u64 units, u64 start)
{
	struct leaky_exact windows = exact_div(units - 1, quota->amount);
	u64 due = leaky_quota_due(quota, record, windows.part + 1);

	if (!windows.whole)
		return due;
	return max(due, start) + exact_mul(exact_int(quota->window), windows.whole, 1).whole;
}
