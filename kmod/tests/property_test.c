// SPDX-License-Identifier: GPL-2.0
/*
 * Seeded random histories, each checked against every promise as it unfolds.
 * Times are a few nanoseconds, so that periods are fractions and ties are common.
 */
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "model.h"

static unsigned int seed = 1, histories = 150;
module_param(seed, uint, 0444);
MODULE_PARM_DESC(seed, "of the first random history");
module_param(histories, uint, 0444);
MODULE_PARM_DESC(histories, "how many each property test runs; a quarter with an agent or watcher");

/* No history lasts this long. */
#define HORIZON	(1000ULL * NSEC_PER_SEC)

static const char *name_of(const struct model *model, const struct party *key)
{
	return key ? model_key_names[key - model->keys] : NULL;
}

/* Returns NULL if the bucket has no keys. */
static struct party *random_key(struct sim *sim)
{
	struct model *model = sim->context;

	return sim->line.keys ? &model->keys[sim_random(sim, KEYS)] : NULL;
}

/* Each position has its own range of windows, so no two limits have the same. */
static struct leaky_limit random_limit(struct sim *sim, u32 kind, u32 flags, unsigned int position)
{
	const struct model *model = sim->context;
	u32 window = (position + 1) * 100 + sim_random(sim, 100);
	struct leaky_limit limit = { .kind = kind, .amount = 1, .window_ns = window / 8 };

	if (kind == LEAKY_GAP)
		return limit;

	limit.flags = flags;
	limit.amount = kind == LEAKY_RATE ? 1 + sim_random(sim, 30) : 2 + sim_random(sim, 200);
	limit.window_ns = kind == LEAKY_RATE ? window : 8 * window;
	if (kind == LEAKY_RATE)
		limit.burst = 1 + sim_random(sim, 2) * sim_random(sim, 12);
	/* It has room for a whole history, so that turns wait for its margin instead. */
	if (kind == LEAKY_QUOTA && model->watched && sim_random(sim, 4)) {
		limit.amount += 2 * EVENTS * COST_MAX;
		limit.window_ns += LASTING;
	}
	return limit;
}

static u64 forecast(struct sim *sim, const struct sim_terms *terms)
{
	struct leaky_waiter w = { .cost = terms->cost, .priority = terms->priority };

	if (sim->line.keys) {
		w.key = sim_key(sim, terms->key);
		if (!w.key)
			return 0;
	}
	return leaky_forecast_turn(&sim->line, w.key,
				   leaky_line_ahead(&sim->line, &w, terms->since),
				   leaky_need_of(&w), sim->now).turn;
}

static void submit(struct sim *sim, struct party *key, struct sim_terms terms)
{
	struct model *model = sim->context;
	const struct party *bucket = &model->bucket;
	u32 capacity = model_unreserved(bucket, bucket->settings.capacity, terms.priority);
	bool key_full = key && key->waiting >= key->settings.capacity;
	bool full = key_full || bucket->waiting >= capacity ||
		    terms.client->load.count >= (bucket->settings.per_client ?: U32_MAX);
	const struct leaky_waiter *w = &(struct leaky_waiter){ .cost = terms.cost,
							       .priority = terms.priority };
	bool free = model_surely_free(sim, key, w);

	terms.key = name_of(model, key);
	model->records[sim->count] = (struct record){
		.returned = terms.since,
		.since = terms.since ?: sim->now,
		.forecast = forecast(sim, &terms),
		.key = key,
	};

	w = &sim_ask(sim, 1, terms)->w;
	if (w->refusal & LEAKY_OUTCOME_KEY_FULL)
		model_check(sim, key_full || model_keys_may_be_full(sim), "no key is falsely full");
	else
		model_check(sim, w->result != -EBUSY || full, "no false EBUSY");
	model_check(sim, w->state != LEAKY_WAITING || !full || !sim->line.gate,
		    "no place too many");
	model_check(sim, w->result != -EAGAIN || !free, "a try waits for the watcher's write");
}

static bool take_short_path(struct sim *sim, struct party *key, const struct sim_terms *terms)
{
	struct model *model = sim->context;
	const char *name = name_of(model, key);

	if (!model->short_path || terms->flags & LEAKY_LEASE ||
	    terms->priority != LEAKY_PRIORITY_NORMAL)
		return false;
	if (!key)
		return leaky_line_pass(&sim->line, terms->cost, sim->now);
	return leaky_line_pass_key(&sim->line, (struct leaky_key_name){ name, strlen(name) },
				   terms->cost, sim->now);
}

static void arrive(struct sim *sim)
{
	struct model *model = sim->context;
	struct party *key = random_key(sim);
	struct sim_terms terms = {
		.cost = 1 + sim_random(sim, 2) * sim_random(sim, COST_MAX),
		.timeout = sim_random(sim, 2) * sim_random(sim, 400),
		.work = sim_random(sim, 2) * sim_random(sim, 60),
		.flags = sim_random(sim, 4) ? 0 : sim_random(sim, 4),
		.client = &model->clients[sim_random(sim, 2)],
	};

	if (model->features != RATES_ONLY) {
		terms.priority = sim_random(sim, 2) * sim_random(sim, LEAKY_PRIORITIES);
		/* Unfair shares show only while dear keys and cheap ones wait side by side. */
		if (key && !model->true_costs && model->seed % 3 == 0) {
			terms.cost = (key - model->keys) % 2 ? COST_MAX : 1;
			terms.priority = LEAKY_PRIORITY_NORMAL;
			terms.timeout = 0;
		}
		if (sim->line.gate &&
		    (sim_random(sim, 2) || model_max_active(sim, &model->bucket, 0) != U32_MAX ||
		     (key && model_max_active(sim, key, 0) != U32_MAX)))
			terms.flags |= LEAKY_LEASE;
	}

	if (take_short_path(sim, key, &terms)) {
		model_check(sim, !model->bucket.waiting, "the short path overtakes nobody");
		model_turn(sim, key, terms.cost, terms.priority, NULL);
		model->seen.passes++;
	} else {
		submit(sim, key, terms);
	}
}

/* Returns some request in @state, or NULL. */
static struct sim_request *pick(struct sim *sim, enum leaky_state state)
{
	struct model *model = sim->context;
	struct sim_request *choice = NULL;
	unsigned int i, seen = 0;

	while (model->oldest < sim->count && sim->requests[model->oldest].ended)
		model->oldest++;
	for (i = model->oldest; i < sim->count; i++)
		if (model->records[i].state == state && !sim_random(sim, ++seen))
			choice = &sim->requests[i];
	return choice;
}

/* Cancels a waiter, or interrupts it and has it return. */
static void leave(struct sim *sim)
{
	struct sim_request *r = pick(sim, LEAKY_WAITING);
	struct model *model = sim->context;

	if (!r)
		return;

	sim_withdraw(sim, r, sim_random(sim, 2) ? -EINTR : -ECANCELED);
	if (r->w.result == -EINTR)
		submit(sim, model->records[r - sim->requests].key, (struct sim_terms){
			.flags = r->w.flags, .cost = r->w.cost, .priority = r->w.priority,
			.since = r->w.since, .client = r->w.client });
}

/* Tells the model of a charge, and returns what the line may say to it. */
static struct oracle_verdict charge_parties(struct sim *sim, struct party *key,
					    struct leaky_amount extra, struct leaky_amount whole)
{
	struct oracle_verdict verdict = { .may_pass = true };
	struct model *model = sim->context;
	u64 max_stall = model->bucket.settings.max_stall_ns;
	struct oracle *oracle;

	agent_spend(&model->agent, extra.cost, extra.requests);
	watcher_spend(&model->watcher, extra.cost, extra.requests);
	for_each_oracle(oracle, &model->bucket)
		oracle_charge(oracle, extra, whole, max_stall, model->slack, sim->now, &verdict);
	if (!key)
		return verdict;

	agent_key_spend(model, key, extra.cost, extra.requests);
	for_each_oracle(oracle, key)
		oracle_charge(oracle, extra, whole, max_stall, model->slack, sim->now, &verdict);
	return verdict;
}

/* Returns whether the charge was past max_stall. One that is not gives @usual. */
static bool check_verdict(struct sim *sim, struct oracle_verdict verdict, int err, int usual)
{
	struct model *model = sim->context;

	model_check(sim, err == -ERANGE ? verdict.may_stall : err == usual && verdict.may_pass,
		    "a charge gives ERANGE just if it is past max_stall");
	model->seen.stalls += err == -ERANGE;
	return err == -ERANGE;
}

/* Only where max_stall is short does a large charge leave the rest of a history some turns. */
static u32 random_charge(struct sim *sim, u32 usual)
{
	const struct model *model = sim->context;
	bool bounded = model->bucket.settings.max_stall_ns < NSEC_PER_SEC;

	return sim_random(sim, bounded && !sim_random(sim, 4) ? 250 : usual);
}

/* Ends a lease as it was asked for, at another cost, or by giving its turn back. */
static void finish(struct sim *sim)
{
	struct oracle_verdict verdict = { .may_pass = true };
	struct sim_request *r = pick(sim, LEAKY_LEASED);
	struct model *model = sim->context;
	struct leaky_load used;
	struct record *record;

	if (!r)
		return;

	record = &model->records[r - sim->requests];
	used = (struct leaky_load){ r->w.cost, 1 };
	if (model->true_costs && sim_random(sim, 2))
		used = sim_random(sim, 3) ? (struct leaky_load){ random_charge(sim, 10), 1 } :
					    (struct leaky_load){};
	if (used.cost > r->w.cost) {
		verdict = charge_parties(sim, record->key,
					 (struct leaky_amount){ used.cost - r->w.cost },
					 (struct leaky_amount){ used.cost });
	} else if (!record->stalled) {
		record->unused = (struct leaky_amount){ r->w.cost - used.cost, 1 - used.count };
		model->agent.refund.cost += record->unused.cost;
		model->agent.refund.requests += record->unused.requests;
		if (record->key_counted) {
			record->key->account.refund.cost += record->unused.cost;
			record->key->account.refund.requests += record->unused.requests;
		}
		model->seen.given_back += record->unused.requests;
		/* A forecast takes no account of turns that may be given back. */
		if (record->unused.requests)
			model_void_forecasts(model);
	}
	if (!check_verdict(sim, verdict, sim_finish_with(sim, r, used), 0))
		return;

	record->stalled = true;
	if (record->key)
		record->key->account.maybe_news = true;
	model_check(sim, r->w.state == LEAKY_LEASED && r->w.cost == used.cost,
		    "a lease is kept at a true cost past max_stall");
}

static void finish_expired(struct sim *sim)
{
	struct oracle_verdict verdict = { .may_pass = true };
	struct sim_request *r = pick(sim, LEAKY_EXPIRED);
	struct model *model = sim->context;
	struct record *record;
	u32 cost;

	if (!r)
		return;

	record = &model->records[r - sim->requests];
	cost = model->true_costs ? random_charge(sim, 10) : r->w.cost;
	if (cost > r->w.cost && record->resets == model->resets)
		verdict = charge_parties(sim, record->key,
					 (struct leaky_amount){ cost - r->w.cost },
					 (struct leaky_amount){ cost });
	if (check_verdict(sim, verdict, sim_finish(sim, r, cost), -ECANCELED))
		return;

	if (record->key)
		record->key->expired--;
	record->state = LEAKY_IDLE;
	r->ended = sim->now;
}

static void charge_elsewhere(struct sim *sim)
{
	struct leaky_load load = { random_charge(sim, 5), sim_random(sim, 2) };
	struct leaky_units used = { load.cost, load.count, load.cost };
	struct leaky_amount amount = { load.cost, load.count };
	struct model *model = sim->context;
	struct party *key = random_key(sim);
	struct leaky_key *real = key ? sim_key(sim, name_of(model, key)) : NULL;

	check_verdict(sim, charge_parties(sim, real ? key : NULL, amount, amount),
		      leaky_line_charge(&sim->line, real, used, used, sim->now), 0);
}

/* Changes one limit, or the caps. Those of a bucket leave something beside any reserve. */
static struct leaky_settings vary(struct sim *sim, const struct party *party,
				  struct leaky_settings s)
{
	unsigned int i = sim_random(sim, party->limits), least = party->reserve ? 2 : 1;

	/* A calendar belongs to one unit. */
	if (party->limits && s.limits[i].kind != LEAKY_GAP && !party->oracles[i].calendar &&
	    !sim_random(sim, 6)) {
		s.limits[i].flags ^= LEAKY_LIMIT_REQUESTS;
		return s;
	}
	if (party->limits && sim_random(sim, 2)) {
		u64 window = s.limits[i].window_ns;

		s.limits[i] = random_limit(sim, s.limits[i].kind, s.limits[i].flags, i);
		if (party->oracles[i].calendar)
			s.limits[i].window_ns = window;
		return s;
	}

	s.capacity = least + sim_random(sim, 20);
	if (s.mask & LEAKY_SET_PER_CLIENT)
		s.per_client = sim_random(sim, 2) * sim_random(sim, 10);
	if (sim->line.gate)
		s.max_active = sim_random(sim, 2) * (least + sim_random(sim, 4));
	return s;
}

static bool same_unit(const struct leaky_limit *a, const struct leaky_limit *b)
{
	return a->kind == b->kind && a->flags == b->flags;
}

/* Whether @new is @old with another amount, or in another unit. */
static bool succeeds(const struct leaky_limit *new, const struct leaky_limit *old)
{
	return new->window_ns == old->window_ns &&
	       (new->flags == old->flags || new->amount == old->amount);
}

/*
 * Returns which of the party's limits hands its record to @new, or -1 if none does. A quota
 * takes the longest of its unit. A rate or a gap takes the first that is not yet @taken.
 */
static int predecessor(const struct party *party, const struct leaky_limit *new,
		       unsigned long *taken)
{
	const struct leaky_limit *old = party->settings.limits;
	int i, longest = -1;

	for (i = 0; i < party->limits; i++) {
		if (!same_unit(new, &old[i]))
			continue;
		if (new->kind != LEAKY_QUOTA && !__test_and_set_bit(i, taken))
			return i;
		if (new->kind == LEAKY_QUOTA &&
		    (longest < 0 || old[i].window_ns > old[longest].window_ns))
			longest = i;
	}
	return longest;
}

static void adopt(struct sim *sim, struct party *party, const struct leaky_settings *settings)
{
	const struct leaky_limit *old = party->settings.limits, *new = settings->limits;
	struct model *model = sim->context;
	unsigned long kept = 0, taken;
	int i, from;

	for (i = 0; i < party->limits; i++)
		__assign_bit(i, &kept, succeeds(&new[i], &old[i]));
	taken = kept;
	memcpy(model->old_oracles, party->oracles, party->limits * sizeof(*party->oracles));

	for (i = 0; i < party->limits; i++) {
		if (!memcmp(&old[i], &new[i], sizeof(*new)))
			continue;

		from = test_bit(i, &kept) ? i : predecessor(party, &new[i], &taken);
		if (from < 0) {
			oracle_init(&party->oracles[i], &new[i], party->oracles[i].grains);
			continue;
		}
		model->seen.other_records += from != i || old[i].flags != new[i].flags;
		party->oracles[i] = model->old_oracles[from];
		oracle_change(&party->oracles[i], &new[i], model->slack, sim->now);
	}
	party->settings = *settings;
	party->account.maybe_news |= party->active;
}

/* Gives a key settings of its own, or takes them away. */
static void change_key(struct sim *sim, struct party *key)
{
	struct model *model = sim->context;
	struct leaky_settings own = vary(sim, key, key->settings);
	bool had_own = key->own;

	if (!sim_key(sim, name_of(model, key)))
		return;

	key->own = !sim_random(sim, 3);
	if (model->agent.shares_keys &&
	    (key->own != had_own || (key->own && memcmp(&own, &key->settings, sizeof(own)))))
		agent_void(&model->agent);
	adopt(sim, key, key->own ? &own : &model->extras.keys);
	model_check(sim, !sim_change_key(sim, name_of(model, key),
					 key->own ? own : (struct leaky_settings){},
					 LEAKY_KEY_REPLACE,
					 key->own ? model->calendars.keys : NULL),
		    "a key's valid settings are accepted");
}

static noinline_for_stack void change(struct sim *sim)
{
	struct model *model = sim->context;
	struct party *key = random_key(sim);
	unsigned int what = key ? sim_random(sim, 3) : 0;
	struct leaky_settings settings;
	u32 max_keys;

	model_void_forecasts(model);
	if (what == 2) {
		change_key(sim, key);
		return;
	}

	if (what) {
		max_keys = 2 + sim_random(sim, KEYS);
		settings = vary(sim, key, model->extras.keys);
		if (max_keys != model->extras.max_keys ||
		    memcmp(&settings, &model->extras.keys, sizeof(settings)))
			agent_void(&model->agent);
		model->extras.max_keys = max_keys;
		model->extras.keys = settings;
		for_each_key(key, model)
			if (!key->own)
				adopt(sim, key, &model->extras.keys);
	} else {
		settings = vary(sim, &model->bucket, model->bucket.settings);
		if (memcmp(&settings, &model->bucket.settings, sizeof(settings)))
			agent_void(&model->agent);
		if (memcmp(settings.limits, model->bucket.settings.limits, sizeof(settings.limits)))
			watcher_void(&model->watcher);
		adopt(sim, &model->bucket, &settings);
	}
	model_check(sim, !CHANGE_ALL(sim, model->bucket.settings, model->extras),
		    "valid settings are accepted");
}

static void reset_party(struct party *party)
{
	struct oracle *oracle;

	party->held_until = 0;
	for_each_oracle(oracle, party)
		oracle_reset(oracle);
}

static void control(struct sim *sim)
{
	struct model *model = sim->context;
	struct party *key = sim_random(sim, 2) ? random_key(sim) : NULL;
	struct leaky_key *real = key ? sim_key(sim, name_of(model, key)) : NULL;
	struct party *party = real ? key : &model->bucket;
	u64 duration = sim_random(sim, 300);
	u64 held = min(duration, model->bucket.settings.max_stall_ns);
	unsigned int what = sim_random(sim, 8);

	party->account.maybe_news = true;
	party->account.sure_news |= what < 5 ? held : what < 7;
	if (what < 5) {
		model_check(sim, leaky_line_hold(&sim->line, real, duration, sim->now) ==
			    (held < duration ? -ERANGE : 0), "a hold past max_stall says so");
		party->held_until = max(party->held_until, sim->now + held);
		return;
	}

	model_void_forecasts(model);
	if (what < 7) {
		leaky_line_resume(&sim->line, real, sim->now);
		party->held_until = 0;
		return;
	}

	model->resets++;
	leaky_line_reset(&sim->line, sim->now);
	reset_party(&model->bucket);
	for_each_key(key, model)
		reset_party(key);
}

static void note_restore(struct party *party, u64 now)
{
	struct oracle *oracle;

	if (party->active)
		model_start_gap(party, now);
	for_each_oracle(oracle, party)
		oracle_restored(oracle);
}

/* A handler call that ends before the restore starts a gap, to which the saved one is added. */
static void allow_second_gap(struct party *party)
{
	struct oracle *oracle;

	for_each_oracle(oracle, party)
		if (oracle->limit.kind == LEAKY_GAP)
			oracle->blur += oracle->limit.window_ns;
}

/* A use that a calendar has reset meanwhile is not to be restored. */
static void restore(struct sim *sim, struct sim_saved *saved, u64 elapsed)
{
	const struct model *model = sim->context;
	unsigned int i, kept = 0;

	for (i = 0; i < saved->usage.count; i++)
		if (!saved->uses[i].until_ns || saved->uses[i].until_ns > sim->now)
			saved->uses[kept++] = saved->uses[i];
	saved->usage.count = kept;
	saved->usage.instance = 2 * model->resets;
	model_check(sim, !sim_restore(sim, saved, elapsed), "what was saved can be restored");
}

/*
 * The line saves its usage, forgets it, stays closed for a while and gets it back.
 * The oracles forget nothing, so no turn may come earlier for all that.
 */
static void save_and_restore(struct sim *sim)
{
	u64 elapsed = sim_random(sim, 2) * sim_random(sim, 300);
	struct model *model = sim->context;
	u64 held_until = model->bucket.held_until;
	bool known[KEYS] = {}, running = sim->running;
	unsigned int i;

	model_check(sim, !sim_save(sim, NULL, &model->saved[KEYS]), "a bucket can be saved");
	note_restore(&model->bucket, sim->now);
	for (i = 0; sim->line.keys && i < KEYS; i++) {
		known[i] = !sim_save(sim, model_key_names[i], &model->saved[i]);
		note_restore(&model->keys[i], sim->now);
	}

	model->resets++;
	model_void_forecasts(model);
	model->bucket.held_until = LEAKY_NEVER;
	agent_void(&model->agent);
	leaky_line_reset(&sim->line, sim->now);
	leaky_line_set_closed(&sim->line, true, sim->now);
	sim_settle(sim);
	sim_run(sim, sim->now + elapsed);

	for (i = 0; running && i <= KEYS; i++)
		allow_second_gap(i < KEYS ? &model->keys[i] : &model->bucket);
	for (i = 0; i < KEYS; i++) {
		model->keys[i].account.maybe_news |= known[i];
		if (known[i])
			restore(sim, &model->saved[i], elapsed);
	}
	restore(sim, &model->saved[KEYS], elapsed);
	model->bucket.held_until = held_until;
	leaky_line_set_closed(&sim->line, false, sim->now);
}

static void random_event(struct sim *sim)
{
	const struct model *model = sim->context;
	unsigned int what = sim_random(sim, model->features == RATES_ONLY ? 60 : 100);

	if (what < 50)
		arrive(sim);
	else if (what < 60)
		leave(sim);
	else if (what < 87)
		finish(sim);
	else if (what < 90)
		finish_expired(sim);
	else if (what < 92)
		charge_elsewhere(sim);
	else if (what < 94)
		save_and_restore(sim);
	else if (what < 97)
		change(sim);
	else
		control(sim);
}

/* Adds @count limits to @s, or fewer if one is a gap. */
static void choose_limits(struct sim *sim, struct leaky_settings *s, unsigned int count)
{
	const struct model *model = sim->context;
	unsigned int i, kind = LEAKY_RATE;

	memset(s->limits, 0, sizeof(s->limits));
	for (i = 0; i < count && kind != LEAKY_GAP; i++) {
		if (model->features != RATES_ONLY && !sim_random(sim, model->watched ? 2 : 3))
			kind += sim_random(sim, 8) || kind == LEAKY_QUOTA ? 1 : 2;
		s->limits[i] = random_limit(sim, kind, !sim_random(sim, 3), i);
	}
}

static void init_party(struct party *party, const struct leaky_settings *s, struct oracle *oracles,
		       unsigned int grains, bool calendars)
{
	party->settings = *s;
	party->oracles = oracles;
	for (; party->limits < LEAKY_LIMITS_MAX && s->limits[party->limits].kind; party->limits++) {
		const struct leaky_limit *limit = &s->limits[party->limits];

		oracle_init(&oracles[party->limits], limit, grains);
		oracles[party->limits].calendar = calendars && limit->kind == LEAKY_QUOTA;
	}
}

/* The wall clock is the line's own, and each quota resets at the multiples of its window. */
static struct leaky_calendar_set *calendars_for(struct sim *sim, const struct leaky_settings *s)
{
	struct leaky_calendar_set *set = sim_calendars(sim, sim->now);
	const struct leaky_limit *limit;

	for (limit = s->limits; limit < s->limits + LEAKY_LIMITS_MAX; limit++)
		if (limit->kind == LEAKY_QUOTA)
			sim_add_calendar(set, limit, div64_u64(sim->now, limit->window_ns) *
					 limit->window_ns, div64_u64(HORIZON, limit->window_ns));
	return set;
}

static noinline_for_stack void choose_settings(struct sim *sim, struct model *model)
{
	struct leaky_change config = sim->line.config;
	struct leaky_extras *extras = &config.extras;
	unsigned int i, limits = 1 + sim_random(sim, 2) * sim_random(sim, LEAKY_LIMITS_MAX);

	if (model->features != RATES_ONLY && !model->agent.shared && !sim_random(sim, 3))
		extras->reserve = 1 + sim_random(sim, 50);
	config.settings.capacity = (extras->reserve ? 2 : 1) + sim_random(sim, 20);
	config.settings.slack_ns = sim_random(sim, 2) * sim_random(sim, 50);
	if (model->features != RATES_ONLY && !sim_random(sim, 3))
		config.settings.max_stall_ns = 150 + sim_random(sim, 1000);
	if (sim->line.keys) {
		limits -= !sim_random(sim, 6);
		extras->max_keys = 2 + sim_random(sim, 2 * KEYS);
		extras->keys.capacity = 1 + sim_random(sim, 10);
		choose_limits(sim, &extras->keys, sim_random(sim, 3));
	}
	choose_limits(sim, &config.settings, limits);
	if (model->agent.shared && sim->line.gate && !sim_random(sim, 5))
		extras->shared_max_active = 1 + sim_random(sim, 4);
	model->agent.shared &= model->agent.shares_keys || extras->shared_max_active ||
			       (limits && config.settings.limits[0].kind != LEAKY_GAP);
	if (model->agent.shared)
		extras->shared[0] = 'x';
	if (model->features != RATES_ONLY && sim->line.gate && !sim_random(sim, 3))
		extras->max_lease_ns = 1 + sim_random(sim, 200);
	if (!sim_random(sim, 3))
		model->calendars = (struct leaky_calendar_sets){
			calendars_for(sim, &config.settings), calendars_for(sim, &extras->keys),
		};
	KUNIT_ASSERT_EQ(sim->test, sim_change_with(sim, config, model->calendars), 0);

	model->extras = *extras;
	model->bucket.reserve = extras->reserve;
	model->bucket.shared_max_active = extras->shared_max_active;
	model->true_costs = !sim->line.keys || sim_random(sim, 2);
	init_party(&model->bucket, &config.settings, model->oracles[KEYS], 100,
		   model->calendars.bucket);
	for (i = 0; i < KEYS; i++)
		init_party(&model->keys[i], &extras->keys, model->oracles[i], 10,
			   model->calendars.keys);
}

/* Returns the line's counters at the end. */
static struct leaky_counters run_history(struct kunit *test, struct model *model)
{
	bool own_keys = model->agent.shared && !model->agent.shares_keys;
	u32 key_by = own_keys ? LEAKY_KEY_BY_USER : LEAKY_KEY_BY_REQUEST;
	struct leaky_change first = {
		.settings.limits = { RATE(1, 1) },
		.extras.key_by = model->features == WITH_KEYS ? key_by : 0,
	};
	struct sim *sim = sim_open_with(test, first, model->seed % 4, EVENTS);
	struct leaky_counters counters;
	unsigned int i, pause;

	prandom_seed_state(&sim->random, model->seed * 0x9e3779b97f4a7c15ULL);
	sim->context = model;
	choose_settings(sim, model);
	sim->moved = model_moved;
	sim->told = watcher_told;
	sim->jitter = sim_random(sim, 2) * sim_random(sim, 60);

	/* Slack repays only lateness and rounding. A worker's lateness can add up. */
	model->slack = model->bucket.settings.slack_ns;
	if (sim->line.gate || !sim->jitter)
		model->slack = min_t(u64, model->slack, sim->jitter + 1);

	pause = 2 + sim_random(sim, 40);
	for (i = 0; i < EVENTS; i++) {
		sim_run(sim, sim->now + sim_random(sim, sim_random(sim, 50) ? pause : 3000));
		sim_settle(sim);
		model_check_progress(sim);
		if (model->agent.shared)
			agent_act(sim, &model->agent);
		if (model->watched)
			watcher_act(sim);
		random_event(sim);
		sim_settle(sim);
		model_check_progress(sim);
	}
	counters = sim->line.counters;
	counters.turns = sim->line.limiter.turns;
	counters.cost = sim->line.limiter.cost;
	model_check(sim, counters.given_back == model->seen.given_back, "give-backs are counted");
	sim_exit(test);
	leaky_calendars_put(model->calendars.bucket);
	leaky_calendars_put(model->calendars.keys);
	cond_resched();
	return counters;
}

/* Who else takes part in a history. */
#define AGENT	BIT(0)
#define WATCHER	BIT(1)
/* The agent serves the keys too. Without this, those of a shared line are the kernel's. */
#define SHARED_KEYS	BIT(2)

static struct leaky_counters run_seed(struct kunit *test, struct model *model, unsigned int number,
				      enum features features, unsigned int others, bool short_path)
{
	memset(model, 0, offsetof(struct model, oracles));
	model->seed = number;
	model->features = features;
	model->agent.shared = others & AGENT;
	model->agent.shares_keys = others & SHARED_KEYS;
	model->watched = others & WATCHER;
	model->short_path = short_path;
	return run_history(test, model);
}

static void add_seen(struct seen *all, const struct seen *one)
{
	all->passes += one->passes;
	all->given_back += one->given_back;
	all->stalls += one->stalls;
	all->other_records += one->other_records;
	all->margin_waits += one->margin_waits;
	all->late_turns += one->late_turns;
	all->key_reports += one->key_reports;
	all->key_credit_turns += one->key_credit_turns;
	all->lapsed_leases += one->lapsed_leases;
}

static void expect_seen(struct kunit *test, const struct seen *seen, unsigned int others)
{
	kunit_info(test, "%llu given back, %llu charges past max_stall, %llu records handed on\n",
		   seen->given_back, seen->stalls, seen->other_records);
	KUNIT_EXPECT_TRUE(test, seen->given_back && seen->stalls && seen->other_records);
	if (!(others & WATCHER))
		return;

	kunit_info(test, "%llu waits for a margin, %llu turns while the watcher was late\n",
		   seen->margin_waits, seen->late_turns);
	KUNIT_EXPECT_TRUE(test, seen->margin_waits && seen->late_turns);
}

/* The short path repeats the line's logic, so some histories must come out the same without it. */
static void run_histories(struct kunit *test, enum features features, unsigned int others)
{
	unsigned int i, count = others ? DIV_ROUND_UP(histories, 4) : histories;
	struct model *model = kunit_kmalloc(test, sizeof(*model), GFP_KERNEL);
	struct leaky_counters with, without;
	struct seen seen = {};
	u64 turns = 0, digest;

	KUNIT_ASSERT_NOT_NULL(test, model);
	for (i = seed; i < seed + count; i++) {
		with = run_seed(test, model, i, features, others, true);
		turns += with.turns;
		add_seen(&seen, &model->seen);
		if (i % 4 != 1 || !model->seen.passes)
			continue;

		digest = model->digest;
		without = run_seed(test, model, i, features, others, false);
		KUNIT_ASSERT_EQ_MSG(test, model->digest, digest, "seed %u", i);
		KUNIT_ASSERT_EQ_MSG(test, memcmp(&with, &without, sizeof(with)), 0, "seed %u", i);
	}

	kunit_info(test, "%llu turns, %llu by the short path, in %u histories\n", turns,
		   seen.passes, count);
	KUNIT_EXPECT_GT(test, turns, 20ULL * count);
	/* A shared key takes the short path only if it has no limits, and most here have some. */
	KUNIT_EXPECT_GT(test, seen.passes, (u64)(others & SHARED_KEYS ? 0 : count));
	if (features != RATES_ONLY)
		expect_seen(test, &seen, others);
	if (!(others & SHARED_KEYS))
		return;

	kunit_info(test, "%llu reports of keys, %llu turns on their credit, %llu leases lapsed\n",
		   seen.key_reports, seen.key_credit_turns, seen.lapsed_leases);
	KUNIT_EXPECT_TRUE(test, seen.key_reports && seen.key_credit_turns && seen.lapsed_leases);
}

static void rates_keep_their_promise(struct kunit *test)
{
	run_histories(test, RATES_ONLY, 0);
}

static void all_features_together_keep_theirs(struct kunit *test)
{
	run_histories(test, NO_KEYS, 0);
}

static void keys_keep_theirs_too(struct kunit *test)
{
	run_histories(test, WITH_KEYS, 0);
}

static void shared_lines_keep_within_their_credit(struct kunit *test)
{
	run_histories(test, NO_KEYS, AGENT);
	run_histories(test, WITH_KEYS, AGENT);
}

static void shared_keys_keep_within_their_credit(struct kunit *test)
{
	run_histories(test, WITH_KEYS, AGENT | SHARED_KEYS);
}

static void watched_lines_keep_within_their_margin(struct kunit *test)
{
	run_histories(test, NO_KEYS, WATCHER);
	run_histories(test, WITH_KEYS, WATCHER);
}

static void credit_and_margin_work_together(struct kunit *test)
{
	run_histories(test, WITH_KEYS, AGENT | SHARED_KEYS | WATCHER);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(rates_keep_their_promise),
	KUNIT_CASE(all_features_together_keep_theirs),
	KUNIT_CASE(keys_keep_theirs_too),
	KUNIT_CASE(shared_lines_keep_within_their_credit),
	KUNIT_CASE(shared_keys_keep_within_their_credit),
	KUNIT_CASE(watched_lines_keep_within_their_margin),
	KUNIT_CASE(credit_and_margin_work_together),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_property",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
