// SPDX-License-Identifier: GPL-2.0
/* The promises are worked out afresh here, in floating point, and share no code with the module. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "ledger.h"
#include "system.h"

/* Above the error of a long double, and far below the module's nanosecond. */
#define ROUNDING 0.01L

/* An entry counts once its bucket is set, which is done last. */
static struct {
	size_t nr_turns, max_turns, nr_eras, max_eras;
	struct turn *turns;
	struct era *eras;
} *ledger;

/* The turns of one era, and one of its limits. */
struct span {
	const struct turn *first, *end;
	const struct leaky_limit *limit;
	struct audit *audit;
};

static void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	must(memory != MAP_FAILED);
	return memory;
}

void open_ledger(size_t max_turns, size_t max_eras)
{
	ledger = shared_memory(sizeof(*ledger));
	ledger->turns = shared_memory(2 * max_turns * sizeof(struct turn));
	ledger->eras = shared_memory(max_eras * sizeof(struct era));
	ledger->max_turns = 2 * max_turns;
	ledger->max_eras = max_eras;
}

/* A key's turns are recorded a second time, as those of a bucket with this id. */
static __u64 id_of_key(__u64 bucket, __u64 key)
{
	return bucket | key << 48;
}

static void add_turn(struct turn turn)
{
	size_t i = __atomic_fetch_add(&ledger->nr_turns, 1, __ATOMIC_RELAXED);
	__u64 bucket = turn.bucket;

	must(i < ledger->max_turns);
	turn.bucket = 0;
	ledger->turns[i] = turn;
	__atomic_store_n(&ledger->turns[i].bucket, bucket, __ATOMIC_RELEASE);
}

void record_turn(struct turn turn)
{
	add_turn(turn);
	turn.bucket = id_of_key(turn.bucket, turn.key);
	if (turn.key && turn.key <= KEYS_AUDITED)
		add_turn(turn);
}

struct era era_of(const struct leaky_info *in)
{
	struct era era = { in->id, in->now_ns, 0, in->settings, in->extras.keys };

	era.max_lease = in->extras.max_lease_ns;
	for (int i = 0; i < LEAKY_LIMITS_MAX; i++) {
		if (in->refills[i].calendar[0])
			era.resets[i] = in->now_ns + in->refills[i].in_ns;
		/* A snapshot does not tell when the keys' calendars reset. */
		if (in->key_calendars[i][0])
			era.keys.limits[i].kind = 0;
		/* Nor does it tell when one that has run out did. */
		if (in->refills[i].in_ns == ~0ULL)
			era.settings.limits[i].kind = 0;
	}
	return era;
}

struct era creditless(const struct leaky_info *in)
{
	return (struct era){ in->id, in->now_ns, .shared = true };
}

void add_credit(struct era *era, const struct leaky_credit *credit, __u64 when)
{
	era->credit[0] = (struct leaky_units){
		credit->amount.cost, credit->amount.requests,
		credit->flags & LEAKY_CREDIT_OUTPUT ? credit->output : ~0ULL,
	};
	era->credit_from = when;
	era->credit_to = era->from + credit->life_ns;
}

void record_era(struct era era)
{
	size_t i = __atomic_fetch_add(&ledger->nr_eras, 1, __ATOMIC_RELAXED);
	__u64 bucket = era.bucket;

	must(i < ledger->max_eras);
	era.bucket = 0;
	ledger->eras[i] = era;
	__atomic_store_n(&ledger->eras[i].bucket, bucket, __ATOMIC_RELEASE);
}

static int order(__u64 a, __u64 b)
{
	return (a > b) - (a < b);
}

/* The order within a moment is not known. It is kindest to a rate if the dearest was last. */
static int compare_turns(const void *left, const void *right)
{
	const struct turn *a = left, *b = right;

	return order(a->bucket, b->bucket) ?: order(a->at, b->at) ?: order(a->cost, b->cost);
}

static const struct turn *first_from(__u64 bucket, __u64 moment)
{
	const struct turn key = { .bucket = bucket, .at = moment };
	size_t low = 0, high = ledger->nr_turns;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_turns(&ledger->turns[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return &ledger->turns[low];
}

/* @spare is by how much @turn kept the promise, and @unit what one unit takes of that. */
static void judge(const struct span *span, const struct turn *turn, long double spare,
		  long double unit)
{
	const struct leaky_limit *limit = span->limit;

	span->audit->tight[limit->kind] += spare < unit;
	if (spare >= -ROUNDING)
		return;

	span->audit->broken++;
	fprintf(stderr, "# bucket %llu: the turn at %llu broke a limit by %.2Lf\n", turn->bucket,
		turn->at, -spare);
	fprintf(stderr, "# kind %u, flags %u, %llu in %llu ns, burst %llu\n", limit->kind,
		limit->flags, limit->amount, limit->window_ns, limit->burst);
}

static __u32 units(const struct span *span, __u32 cost)
{
	return span->limit->flags & LEAKY_LIMIT_REQUESTS ? 1 : cost;
}

/* @paid is the greatest, over earlier turns i, of t[i] + (cost[i] + ...) x period. */
static void audit_rate(const struct span *span, __u64 slack)
{
	long double period = (long double)span->limit->window_ns / span->limit->amount;
	long double late = slack == LEAKY_SLACK_AUTO ? MIN(MAX(period / 2, 100 * US), MS) : slack;
	long double paid = 0;
	__u64 burst = MAX(span->limit->burst, 1);

	for (const struct turn *turn = span->first; turn < span->end; turn++) {
		long double spare = (burst - MIN(units(span, turn->cost), burst)) * period;
		long double at = turn->at - span->first->at;

		if (turn != span->first)
			judge(span, turn, at - paid + spare + late, period);
		paid = MAX(paid, at) + units(span, turn->cost) * period;
	}
}

/* Whether the turn at @then no longer counts at @later. A calendar @resets at that moment. */
static bool forgotten(__u64 window, __u64 resets, __u64 then, __u64 later)
{
	__u64 shift = window - resets % window;

	return resets ? (then + shift) / window < (later + shift) / window : later - then >= window;
}

static __u32 units_kept(const struct span *span, const struct turn *turn)
{
	return turn->given_back ? 0 : units(span, turn->kept);
}

static void audit_quota(const struct span *span, __u64 resets)
{
	const struct turn *oldest = span->first;
	__u64 used = 0;

	span->audit->calendar_turns += resets ? span->end - span->first : 0;
	for (const struct turn *turn = span->first; turn < span->end; turn++) {
		used += units_kept(span, turn);
		for (; forgotten(span->limit->window_ns, resets, oldest->at, turn->at); oldest++)
			used -= units_kept(span, oldest);
		judge(span, turn, (long double)span->limit->amount - used, 1);
	}
}

static void audit_gap(const struct span *span, __u64 max_lease)
{
	long double gap = span->limit->window_ns;

	for (const struct turn *turn = span->first + 1; turn < span->end; turn++) {
		__u64 until = max_lease ? MIN(turn[-1].until, turn[-1].at + max_lease) :
					  turn[-1].until;
		long double rest = (long double)turn->at - MAX(turn[-1].at, until);

		judge(span, turn, rest - gap, gap);
	}
}

static void audit_hold(const struct span *span, const struct era *era)
{
	span->audit->holds++;
	if (span->first == span->end)
		return;

	span->audit->broken++;
	fprintf(stderr, "# bucket %llu: the turn at %llu came during a hold from %llu to %llu\n",
		era->bucket, span->first->at, era->from, era->to);
}

static void audit_credit(const struct span *span, const struct era *era, __u64 key)
{
	size_t *output = key ? &span->audit->key_credit_output : &span->audit->credit_output;
	struct leaky_units left = era->credit[key];

	for (const struct turn *turn = span->first; turn < span->end; turn++) {
		if (turn->cost > left.cost || !left.requests || turn->output > left.output ||
		    turn->at < era->credit_from || turn->at >= era->credit_to) {
			span->audit->broken++;
			fprintf(stderr, "# bucket %llu: the turn at %llu had no credit\n",
				turn->bucket, turn->at);
			return;
		}
		left.cost -= turn->cost;
		left.requests--;
		left.output -= turn->output;
		*output += era->credit[key].output == ~0ULL ? 0 : turn->output;
		span->audit->credit_turns += !key;
		span->audit->credits_spent += !key && (!left.cost || !left.requests);
	}
}

/* Audits the turns of one key in @era, or with zero all of the bucket's. */
static void audit_era(const struct era *era, __u64 key, struct audit *audit)
{
	const struct leaky_limit *limits = key ? era->keys.limits : era->settings.limits;
	struct span span = {
		.first = first_from(id_of_key(era->bucket, key), era->from + 1),
		.end = first_from(id_of_key(era->bucket, key), era->to),
		.audit = audit,
	};

	if (era->shared) {
		if (!key || era->keys_need_credit)
			audit_credit(&span, era, key);
		return;
	}

	*(key ? &audit->key_turns : &audit->turns) += span.end - span.first;
	if (era->held && !key)
		audit_hold(&span, era);

	for (span.limit = limits; span.limit < limits + LEAKY_LIMITS_MAX; span.limit++) {
		/* Output is charged when a lease ends, which only KUnit knows to the nanosecond. */
		if (span.limit->flags == LEAKY_LIMIT_OUTPUT)
			continue;
		if (span.limit->kind == LEAKY_RATE)
			audit_rate(&span, era->settings.slack_ns);
		else if (span.limit->kind == LEAKY_QUOTA)
			audit_quota(&span, key ? 0 : era->resets[span.limit - limits]);
		else if (span.limit->kind == LEAKY_GAP)
			audit_gap(&span, era->max_lease);
	}
}

void audit_ledger(struct audit *audit)
{
	qsort(ledger->turns, ledger->nr_turns, sizeof(struct turn), compare_turns);

	while (ledger->nr_eras) {
		struct era *era = &ledger->eras[--ledger->nr_eras];

		for (int key = 0; key <= KEYS_AUDITED && era->bucket && era->from < era->to; key++)
			audit_era(era, key, audit);
		era->bucket = 0;
	}
	while (ledger->nr_turns)
		ledger->turns[--ledger->nr_turns].bucket = 0;
}
