// SPDX-License-Identifier: GPL-2.0
/*
 * Sliding-window quotas in constant memory. A slot counts until a whole window
 * after its last charge, so room comes back late by at most a hundredth of the
 * window, and never early.
 */
#include "exact.h"
#include "quota.h"

#define quota_slot(quota, i)	(&(quota)->slots[(i) % LEAKY_QUOTA_SLOTS])

void leaky_quota_reset(struct leaky_quota *quota)
{
	quota->used = 0;
	quota->oldest = 0;
	quota->next = 0;
}

void leaky_quota_init(struct leaky_quota *quota, const struct leaky_limit *limit)
{
	quota->amount = limit->amount;
	quota->window = limit->window_ns;
	quota->grain = div_u64(limit->window_ns, 100);
	leaky_quota_reset(quota);
}

static u64 slot_expiry(const struct leaky_quota *quota, u32 i)
{
	return quota_slot(quota, i)->latest + quota->window;
}

static void forget_oldest(struct leaky_quota *quota)
{
	quota->used -= quota_slot(quota, quota->oldest++)->used;
}

static void forget_expired(struct leaky_quota *quota, u64 moment)
{
	while (quota->oldest != quota->next && slot_expiry(quota, quota->oldest) <= moment)
		forget_oldest(quota);
}

static void record_use(struct leaky_quota *quota, u64 units, u64 turn, u64 moment)
{
	struct leaky_quota_slot *slot;

	if (quota->oldest == quota->next || moment - quota->opened > quota->grain) {
		if (quota->next - quota->oldest == LEAKY_QUOTA_SLOTS)
			forget_oldest(quota);
		*quota_slot(quota, quota->next++) = (struct leaky_quota_slot){ .first_turn = turn };
		quota->opened = moment;
	}

	slot = quota_slot(quota, quota->next - 1);
	slot->used += units;
	slot->latest = moment;
	quota->used += units;
}

/* Slots that expired after @plan stay, as they tell when the next request came to fit. */
void leaky_quota_charge(struct leaky_quota *quota, u64 units, u64 turn, u64 plan, u64 now)
{
	forget_expired(quota, plan);
	record_use(quota, units, turn, now);
}

/* Gives back part of what @turn was charged, if that is still on record. */
void leaky_quota_refund(struct leaky_quota *quota, u64 units, u64 turn)
{
	u32 i = quota->next;

	while (i != quota->oldest) {
		struct leaky_quota_slot *slot = quota_slot(quota, --i);

		if (slot->first_turn <= turn) {
			slot->used -= units;
			quota->used -= units;
			return;
		}
	}
}

void leaky_quota_inherit(struct leaky_quota *quota, struct leaky_quota *old, u64 now)
{
	u64 amount = quota->amount;
	u32 i;

	forget_expired(old, now);

	/* Recording anew may join neighbours, which would delay them at every change. */
	if (quota->window == old->window) {
		*quota = *old;
		quota->amount = amount;
		return;
	}

	for (i = old->oldest; i != old->next; i++) {
		const struct leaky_quota_slot *slot = quota_slot(old, i);

		record_use(quota, slot->used, slot->first_turn, slot->latest);
	}
}

/* When @units, at most the amount, fit or came to fit. */
u64 leaky_quota_due(const struct leaky_quota *quota, u64 units)
{
	u64 used = quota->used;
	u32 i = quota->oldest;

	while (used + units > quota->amount && i != quota->next)
		used -= quota_slot(quota, i++)->used;
	return i == quota->oldest ? 0 : slot_expiry(quota, i - 1);
}

u64 leaky_quota_used(const struct leaky_quota *quota, u64 now)
{
	u64 used = quota->used;
	u32 i;

	for (i = quota->oldest; i != quota->next && slot_expiry(quota, i) <= now; i++)
		used -= quota_slot(quota, i)->used;
	return used;
}

/* The earliest that the last of @units can pass, if none does before @start. */
u64 leaky_quota_expect(const struct leaky_quota *quota, u64 units, u64 start)
{
	struct leaky_exact windows = exact_div(units - 1, quota->amount);
	u64 due = leaky_quota_due(quota, windows.part + 1);

	if (!windows.whole)
		return due;
	return max(due, start) + exact_mul(exact_int(quota->window), windows.whole, 1).whole;
}
