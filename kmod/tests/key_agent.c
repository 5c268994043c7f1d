// SPDX-License-Identifier: GPL-2.0
/* The agent's work for shared keys in a property test. It keeps its own account of each key. */
#include "model.h"

/* @party may be the bucket, which is not a key that needs credit. */
bool agent_key_needs_credit(const struct model *model, const struct party *party)
{
	return model->agent.shares_keys && party != &model->bucket &&
	       (party->limits || party->settings.max_active || model->agent.all_keys);
}

bool agent_key_covers(const struct model *model, const struct party *party, u32 cost)
{
	return !agent_key_needs_credit(model, party) ||
	       (cost <= party->account.left.cost && party->account.left.requests);
}

void agent_key_spend(const struct model *model, struct party *key, u32 cost, u32 requests)
{
	struct account *account = &key->account;

	if (!agent_key_needs_credit(model, key))
		return;

	account->used.cost += cost;
	account->used.requests += requests;
	account->left.cost -= min_t(u64, account->left.cost, cost);
	account->left.requests -= min_t(u64, account->left.requests, requests);
	account->sure_news = true;
	account->maybe_news = true;
}

/* Call this just before the bucket's report. */
void agent_take_back_keys(struct model *model)
{
	struct party *key;

	for_each_key(key, model) {
		struct account *account = &key->account;

		account->sure_news |= account->unanswered;
		account->maybe_news |= account->unanswered;
		account->overdue |= account->unanswered;
		account->left = (struct leaky_amount){};
		account->reported = false;
		account->unanswered = false;
	}
}

static struct party *reported_key(struct model *model)
{
	unsigned int i = 0;

	while (strcmp(model_key_names[i], model->key_report.name))
		i++;
	return &model->keys[i];
}

static void check_choice(struct sim *sim, const struct party *key, u32 question)
{
	const struct model *model = sim->context;
	const struct party *other;

	model_check(sim, !key->account.reported, "no report has a key twice");
	if (question == LEAKY_KEY_NEEDY)
		model_check(sim, model_key_may_ask(sim, key, model->key_report.need),
			    "a needy key lacks nothing of its own but credit");
	if (question != LEAKY_KEY_NEWS)
		return;

	model_check(sim, key->account.maybe_news, "no news is made up");
	for_each_key(other, model)
		model_check(sim, key->account.overdue || !other->account.overdue,
			    "keys that went unanswered come first");
}

/* Returns false if there was no such key. */
static bool report_key(struct sim *sim, u32 question, const char *name)
{
	struct model *model = sim->context;
	struct leaky_key_report *report = &model->key_report;
	struct account *account;
	struct party *key;

	if (sim_report_key(sim, question, name, report))
		return false;

	key = reported_key(model);
	account = &key->account;
	check_choice(sim, key, question);
	account->first_serial = account->first_serial ?: model->agent.report.serial;
	model_check(sim, report->used.cost == account->used.cost &&
		    report->used.requests == account->used.requests &&
		    report->first_serial == account->first_serial,
		    "a key's use is reported until it is answered");
	model_check(sim, report->refund.cost == account->refund.cost &&
		    report->refund.requests == account->refund.requests,
		    "a key's refund is reported once");
	model_check(sim, report->underway.active == key->active &&
		    report->waiting.requests == key->waiting, "a key's work is reported");

	*account = (struct account){
		.used = account->used, .told = account->used, .first_serial = account->first_serial,
		.none_until = account->none_until, .reported = true, .unanswered = true,
	};
	model->seen.key_reports++;
	return true;
}

/* As a rule it takes every key that there is to take, and then none may have been left out. */
void agent_report_keys(struct sim *sim)
{
	struct model *model = sim->context;
	unsigned int room = sim_random(sim, 4) ? KEYS + 1 : sim_random(sim, KEYS);
	const struct party *key;

	while (room && report_key(sim, LEAKY_KEY_NEEDY, ""))
		room--;
	for_each_key(key, model)
		model_check(sim, !room || !model_key_surely_asks(sim, key),
			    "every needy key is reported");

	while (room && report_key(sim, LEAKY_KEY_NEWS, ""))
		room--;
	for_each_key(key, model)
		model_check(sim, !room || !key->account.sure_news, "all news is reported");
	report_key(sim, LEAKY_KEY_NAMED, model_key_names[sim_random(sim, KEYS)]);
}

/* It keeps its word about a key's wait, as it does about the bucket's. */
static void answer_key(struct sim *sim, struct party *key, u32 scale)
{
	struct model *model = sim->context;
	struct account *account = &key->account;
	const char *name = model_key_names[key - model->keys];
	struct leaky_key_credit credit = {
		.serial = model->agent.report.serial,
		.wait_ns = sim_random(sim, 6) ? 0 : sim_random(sim, 100),
	};

	if (sim->now >= account->none_until && sim_random(sim, 4))
		credit.amount = (struct leaky_units){ sim_random(sim, 30 * scale),
						      sim_random(sim, 8 * scale) };
	if (!model->agent.answerable || !account->unanswered) {
		model_check(sim, sim_key_credit(sim, name, credit) == -ESTALE,
			    "a key's stale credit is refused");
		return;
	}

	account->unanswered = false;
	account->left = (struct leaky_amount){ credit.amount.cost, credit.amount.requests };
	account->used.cost -= account->told.cost;
	account->used.requests -= account->told.requests;
	account->first_serial = 0;
	account->none_until = max(account->none_until, sim->now + credit.wait_ns);
	account->sure_news |= !!credit.amount.requests;
	account->maybe_news |= !!credit.amount.requests;
	model_check(sim, !sim_key_credit(sim, name, credit), "a key's fresh credit is accepted");
}

/* Now and then it leaves a key out. */
void agent_answer_keys(struct sim *sim, u32 scale)
{
	struct model *model = sim->context;
	struct party *key;

	for_each_key(key, model)
		if (sim_random(sim, 10))
			answer_key(sim, key, scale);
}
