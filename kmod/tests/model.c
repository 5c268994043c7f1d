// SPDX-License-Identifier: GPL-2.0
/* Checks each move of a line against every promise. */
#include "model.h"

const char *const model_key_names[KEYS] = { "", "a", "b", "ab" };

void model_check(struct sim *sim, bool holds, const char *promise)
{
	const struct model *model = sim->context;

	if (!holds)
		KUNIT_ASSERT_TRUE_MSG(sim->test, holds, "seed %u, at %llu: %s", model->seed,
				      sim->now - SIM_START, promise);
}

static int rank(enum leaky_priority priority)
{
	return priority == LEAKY_PRIORITY_HIGH ? -1 : priority;
}

static u32 reserve_for(const struct party *party, enum leaky_priority priority)
{
	return priority == LEAKY_PRIORITY_HIGH ? 0 : party->reserve;
}

u32 model_unreserved(const struct party *party, u32 amount, enum leaky_priority priority)
{
	return amount * (100 - reserve_for(party, priority)) / 100;
}

u32 model_max_active(struct sim *sim, const struct party *party, enum leaky_priority priority)
{
	if (!sim->line.gate ||
	    (party->limits && party->settings.limits[party->limits - 1].kind == LEAKY_GAP))
		return 1;
	return min(model_unreserved(party, party->settings.max_active, priority) ?: U32_MAX,
		   party->shared_max_active ?: U32_MAX);
}

static bool held_or_busy(struct sim *sim, const struct party *party, enum leaky_priority priority,
			 u64 moment)
{
	return moment < party->held_until ||
	       party->active >= model_max_active(sim, party, priority);
}

/* Between the next two lie the slack and a quota's grain, where either answer is right. */
static bool surely_forbids(struct sim *sim, const struct party *party, u32 cost,
			   enum leaky_priority priority, u64 moment)
{
	const struct model *model = sim->context;
	const struct oracle *oracle;

	if (held_or_busy(sim, party, priority, moment))
		return true;
	for_each_oracle(oracle, party)
		if (oracle_forbids(oracle, cost, reserve_for(party, priority), model->slack,
				   moment))
			return true;
	return false;
}

static bool limits_surely_allow(struct sim *sim, const struct party *party,
				const struct leaky_waiter *w, u64 moment)
{
	const struct oracle *oracle;

	if (held_or_busy(sim, party, w->priority, moment))
		return false;
	for_each_oracle(oracle, party)
		if (!oracle_allows(oracle, w->cost, reserve_for(party, w->priority), moment))
			return false;
	return true;
}

/* For a key this includes its own credit. */
static bool surely_allows(struct sim *sim, const struct party *party, const struct leaky_waiter *w,
			  u64 moment)
{
	return agent_key_covers(sim->context, party, w->cost) &&
	       limits_surely_allow(sim, party, w, moment);
}

/* Those that arrived at one moment may go in either order if one of them has been away. */
static bool goes_before(struct sim *sim, unsigned int i, unsigned int j, bool surely)
{
	const struct model *model = sim->context;
	const struct record *a = &model->records[i], *b = &model->records[j];
	int order = rank(sim->requests[i].w.priority) - rank(sim->requests[j].w.priority);

	if (order || a->since != b->since)
		return order ? order < 0 : a->since < b->since;
	return i < j && !(surely && (a->returned || b->returned));
}

/* Returns the first waiter of @key, or of a bucket without keys if that is NULL. */
static const struct leaky_waiter *head_of(struct sim *sim, const struct party *key)
{
	const struct model *model = sim->context;
	unsigned int i, first = EVENTS;

	if (!key)
		return sim->line.queue.head;
	for (i = model->oldest; key->waiting && i < sim->count; i++)
		if (model->records[i].state == LEAKY_WAITING && model->records[i].key == key &&
		    (first == EVENTS || goes_before(sim, i, first, false)))
			first = i;
	return first == EVENTS ? NULL : &sim->requests[first].w;
}

static void forget_leads_over(struct model *model, const struct party *key, int priority)
{
	unsigned int i;

	for (i = 0; i < KEYS; i++)
		model->lead[priority][i][key - model->keys] = 0;
}

/* The turn of @key must be fair to each other key whose own limits would allow it now. */
static void check_fairness(struct sim *sim, const struct party *key, u32 cost,
			   enum leaky_priority priority)
{
	struct model *model = sim->context;
	const struct party *other;

	for_each_key(other, model) {
		u32 *lead = &model->lead[priority][key - model->keys][other - model->keys];
		u32 *lag = &model->lead[priority][other - model->keys][key - model->keys];
		const struct leaky_waiter *head = other == key ? NULL : head_of(sim, other);

		*lag -= min(*lag, cost);
		if (other == key)
			continue;
		if (head && surely_allows(sim, other, head, sim->now)) {
			model_check(sim, rank(head->priority) >= rank(priority),
				    "priority is strict among keys");
			*lead += cost;
			if (head->priority == priority) {
				model_check(sim, model->true_costs || *lead <= 2 * COST_MAX,
					    "keys share equally by cost");
				continue;
			}
		}
		forget_leads_over(model, other, priority);
	}
}

static void charge(struct sim *sim, struct party *party, u32 cost, enum leaky_priority priority,
		   const void *lease)
{
	struct oracle *oracle;

	model_check(sim, !surely_forbids(sim, party, cost, priority, sim->now),
		    "no turn past a limit, a reserve, a hold or the cap on leases");
	for_each_oracle(oracle, party)
		oracle_turn(oracle, cost, lease, sim->now);
}

void model_turn(struct sim *sim, struct party *key, u32 cost, enum leaky_priority priority,
		const void *lease)
{
	struct model *model = sim->context;

	model->digest = (model->digest * 31 + sim->now) * 31 + cost;
	model_check(sim, agent_covers(&model->agent, cost, sim->now), "no turn without credit");
	agent_spend(&model->agent, cost, 1);
	watcher_turn(sim, key, cost);
	charge(sim, &model->bucket, cost, priority, lease);
	if (key) {
		model_check(sim, agent_key_covers(model, key, cost),
			    "no turn without the key's credit");
		model->seen.key_credit_turns += agent_key_needs_credit(model, key);
		agent_key_spend(model, key, cost, 1);
		charge(sim, key, cost, priority, lease);
		check_fairness(sim, key, cost, priority);
	}
}

static void check_order(struct sim *sim, unsigned int i)
{
	const struct model *model = sim->context;
	const struct record *records = model->records;
	unsigned int j;

	model_check(sim, sim->now <= sim->requests[i].w.deadline,
		    "no turn after the deadline");
	model_check(sim, sim->now >= records[i].forecast, "a forecast is a lower bound");
	for (j = model->oldest; j < sim->count; j++)
		if (j != i && records[j].state == LEAKY_WAITING && records[j].key == records[i].key)
			model_check(sim, !goes_before(sim, j, i, true),
				    "by priority, then by arrival");
}

void model_void_forecasts(struct model *model)
{
	unsigned int i;

	for (i = model->oldest; i < EVENTS; i++)
		model->records[i].forecast = 0;
}

static bool is_active(enum leaky_state state)
{
	return state == LEAKY_RUNNING || state == LEAKY_LEASED;
}

void model_start_gap(struct party *party, u64 moment)
{
	struct oracle *oracle;

	for_each_oracle(oracle, party)
		oracle_end(oracle, party, (struct leaky_amount){}, moment);
}

static u64 lease_limit(const struct model *model, const struct leaky_waiter *w)
{
	u64 longest = model->extras.max_lease_ns;

	return min(longest ? w->turn_ns + longest : LEAKY_NEVER,
		   model->agent.leases_until ?: LEAKY_NEVER);
}

static void count_move(struct sim *sim, struct party *party, const struct record *record,
		       const struct sim_request *r)
{
	struct oracle *oracle;

	if (is_active(record->state) && r->w.state == LEAKY_IDLE)
		for_each_oracle(oracle, party)
			oracle_end(oracle, r, record->unused, sim->now);
	if (r->w.state == LEAKY_EXPIRED) {
		model_start_gap(party, lease_limit(sim->context, &r->w));
		party->expired++;
	}
	party->waiting += (r->w.state == LEAKY_WAITING) - (record->state == LEAKY_WAITING);
	party->active += is_active(r->w.state) - is_active(record->state);
}

void model_moved(struct sim *sim, struct sim_request *r)
{
	struct model *model = sim->context;
	struct record *record = &model->records[r - sim->requests];
	const struct leaky_waiter *w = &r->w;

	if (w->turn_ns && !is_active(record->state)) {
		record->resets = model->resets;
		record->key_counted = record->key && agent_key_needs_credit(model, record->key);
		check_order(sim, r - sim->requests);
		model_turn(sim, record->key, w->cost, w->priority, r);
	} else if (record->state == LEAKY_WAITING) {
		model_void_forecasts(model);
		if (record->key)
			forget_leads_over(model, record->key, w->priority);
	}
	if (w->result == -ETIMEDOUT)
		model_check(sim, sim->now >= w->deadline, "no timeout is early");
	if (w->state == LEAKY_EXPIRED) {
		model_check(sim, sim->now >= lease_limit(model, w), "no lease is revoked early");
		model->seen.lapsed_leases += lease_limit(model, w) == model->agent.leases_until;
	}

	count_move(sim, &model->bucket, record, r);
	if (record->key) {
		count_move(sim, record->key, record, r);
		record->key->account.maybe_news = true;
	}
	record->state = w->state;
}

/* Whether as many keys as the bucket may remember can still matter. */
bool model_keys_may_be_full(struct sim *sim)
{
	const struct model *model = sim->context;
	const struct oracle *oracle;
	const struct party *key;
	unsigned int count = 0;

	for_each_key(key, model) {
		bool matters = key->waiting || key->active || key->expired || key->own ||
			       key->held_until > sim->now;

		if (model->agent.shares_keys)
			matters |= key->account.maybe_news || key->account.unanswered;
		for_each_oracle(oracle, key)
			matters |= !oracle_rested(oracle, sim->now);
		count += matters;
	}
	return count >= model->extras.max_keys;
}

/* Whether a new request would have its turn at once, or at most wait for the watcher's write. */
bool model_surely_free(struct sim *sim, const struct party *key, const struct leaky_waiter *w)
{
	const struct model *model = sim->context;

	return !model->bucket.waiting && surely_allows(sim, &model->bucket, w, sim->now) &&
	       agent_covers(&model->agent, w->cost, sim->now) &&
	       (!key || surely_allows(sim, key, w, sim->now));
}

/* Whether it can be right to report @key as needy, with this @need. */
bool model_key_may_ask(struct sim *sim, const struct party *key, u32 need)
{
	const struct leaky_waiter *head = head_of(sim, key);

	if (!head || head->cost != need || agent_key_covers(sim->context, key, need))
		return false;
	/* It is the bucket that takes one handler call at a time, so the key may already ask. */
	return (!sim->line.gate && key->active) ||
	       !surely_forbids(sim, key, need, head->priority, sim->now);
}

bool model_key_surely_asks(struct sim *sim, const struct party *key)
{
	const struct leaky_waiter *head = head_of(sim, key);

	return head && !agent_key_covers(sim->context, key, head->cost) &&
	       !key->account.unanswered && sim->now >= key->account.none_until &&
	       limits_surely_allow(sim, key, head, sim->now);
}

/* The first thing that a turn lacks, apart from what the limits ask for. */
enum lack { NOTHING, CREDIT, MARGIN };

static bool bucket_allows(struct sim *sim, const struct leaky_waiter *w, enum lack lack, u64 moment)
{
	const struct model *model = sim->context;

	if (!surely_allows(sim, &model->bucket, w, moment))
		return false;
	if (!agent_covers(&model->agent, w->cost, moment))
		return lack == CREDIT;
	return lack == (watcher_covers(model, w->cost, moment) ? NOTHING : MARGIN);
}

/* Whether some key surely allows its head, and the bucket would allow any that may be chosen. */
static bool some_key_could_go(struct sim *sim, enum lack lack, u64 moment)
{
	const struct model *model = sim->context;
	const struct party *key;
	bool found = false;

	for_each_key(key, model) {
		const struct leaky_waiter *head = head_of(sim, key);

		if (!head || surely_forbids(sim, key, head->cost, head->priority, moment))
			continue;
		/* A needy key keeps its place only while the bucket's limits block it. */
		if (!agent_key_covers(model, key, head->cost)) {
			if (!surely_allows(sim, &model->bucket, head, moment))
				return false;
			found |= lack == CREDIT && model_key_surely_asks(sim, key);
			continue;
		}
		if (!bucket_allows(sim, head, lack, moment))
			return false;
		found |= surely_allows(sim, key, head, moment);
	}
	return found;
}

/* Whether the limits surely allow the next turn, and it has just this @lack. */
static bool head_could_go(struct sim *sim, enum lack lack, u64 moment)
{
	return sim->line.keys ? some_key_could_go(sim, lack, moment) :
				bucket_allows(sim, head_of(sim, NULL), lack, moment);
}

/* Nobody waits, or will wait, for even a nanosecond that no limit asks for. */
void model_check_progress(struct sim *sim)
{
	struct model *model = sim->context;
	u64 due = leaky_line_due(&sim->line, sim->now);
	u64 last = min(due, sim->now + 2 * LEAKY_WATCHER_LATE_NS) - 1;
	unsigned int i;

	for (i = model->oldest; i < sim->count; i++)
		if (model->records[i].state == LEAKY_LEASED)
			model_check(sim, sim->now < lease_limit(model, &sim->requests[i].w),
				    "no lease outlasts the limit");
	model_check(sim, sim->line.queue.depth == model->bucket.waiting &&
		    sim->line.limiter.active == model->bucket.active,
		    "the line counts as the model does");
	model_check(sim, due > sim->now || !sim->line.gate, "a gate gives a turn that is due");
	watcher_check_news(sim);
	if (!model->bucket.waiting || due <= sim->now)
		return;

	if (model->agent.until > sim->now)
		last = min(last, model->agent.until - 1);
	model_check(sim, !head_could_go(sim, NOTHING, last),
		    "no request waits when every limit allows it");
	if (model->agent.shared && !model->agent.asked && head_could_go(sim, CREDIT, sim->now))
		model_check(sim, leaky_credit_report_due(&sim->line.credit),
			    "the agent hears of a need");
	if (head_could_go(sim, MARGIN, sim->now)) {
		model_check(sim, model->watcher.news & LEAKY_NEWS_MARGIN &&
			    due <= model->watcher.late_at,
			    "the watcher hears of a need, and stalls nobody once it is late");
		model->seen.margin_waits++;
	}
}
