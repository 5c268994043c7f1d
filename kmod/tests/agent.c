// SPDX-License-Identifier: GPL-2.0
/* The agent of a shared line in a property test. It keeps its own account of the credit. */
#include "model.h"

/* A line that is not shared needs none. */
bool agent_covers(const struct agent *agent, u32 cost, u64 moment)
{
	return !agent->shared ||
	       (moment < agent->until && cost <= agent->left.cost && agent->left.requests);
}

void agent_spend(struct agent *agent, u32 cost, u32 requests)
{
	agent->used.cost += cost;
	agent->used.requests += requests;
	agent->left.cost -= min_t(u64, agent->left.cost, cost);
	agent->left.requests -= min_t(u64, agent->left.requests, requests);
}

void agent_void(struct agent *agent)
{
	agent->until = 0;
	agent->answerable = false;
}

static void take_report(struct sim *sim, struct agent *agent)
{
	struct leaky_report *report = &agent->report;

	agent->until = 0;
	agent->reported_at = sim->now;
	agent->answerable = true;
	agent_take_back_keys(sim->context);
	sim_report(sim, report);
	model_check(sim, report->used.cost == agent->used.cost &&
		    report->used.requests == agent->used.requests, "all use is reported");
	model_check(sim, report->refund == agent->refund.cost &&
		    report->refund_requests == agent->refund.requests, "a refund is reported once");
	/* A key that went unanswered is needy again only now. */
	model_check(sim, !leaky_credit_report_due(&sim->line.credit) || agent->shares_keys,
		    "no report is due at once");
	agent->refund = (struct leaky_amount){};
	agent->asked = report->need;
	if (agent->shares_keys)
		agent_report_keys(sim);
}

/* It keeps its word about when there will be no more, so forecasts must still hold. */
static void answer(struct sim *sim, struct agent *agent)
{
	struct model *model = sim->context;
	/* Only with ample credit is the queue often empty, as the short path needs. */
	u32 scale = model->seed / 4 % 2 ? 20 : 1;
	struct leaky_credit credit = {
		.serial = agent->report.serial,
		.life_ns = sim_random(sim, 600 * scale),
		.wait_ns = sim_random(sim, 4) ? 0 : sim_random(sim, 100),
	};
	bool all_keys = sim_random(sim, 8) ? agent->all_keys : !sim_random(sim, 3);

	if (agent->shares_keys)
		agent_answer_keys(sim, scale);
	credit.flags = all_keys ? LEAKY_CREDIT_ALL_KEYS : 0;
	if (model->bucket.shared_max_active ? sim_random(sim, 8) : !sim_random(sim, 4))
		credit.lease_ns = 1 + sim_random(sim, 900 * scale);
	if (sim->now >= agent->none_until)
		credit.amount = (struct leaky_amount){ sim_random(sim, 40 * scale),
						       sim_random(sim, 12 * scale) };
	if (!agent->answerable) {
		model_check(sim, sim_credit(sim, credit) == -ESTALE, "stale credit is refused");
		return;
	}

	agent->answerable = false;
	agent->left = credit.amount;
	agent->until = agent->reported_at + credit.life_ns;
	agent->leases_until = 0;
	if (credit.lease_ns)
		agent->leases_until = max(agent->reported_at + credit.lease_ns, sim->now);
	if (credit.lease_ns || model->bucket.shared_max_active)
		agent->until = min(agent->until, agent->reported_at + credit.lease_ns);
	if (agent->all_keys && !all_keys)
		model_void_forecasts(model);
	agent->all_keys = all_keys;
	agent->none_until = max(agent->none_until, agent->reported_at + credit.wait_ns);
	if (agent_covers(agent, agent->asked, sim->now))
		agent->asked = 0;
	model_check(sim, !sim_credit(sim, credit), "fresh credit is accepted");
}

/* Now and then it takes a report, answers the last one, or does both. */
void agent_act(struct sim *sim, struct agent *agent)
{
	unsigned int what = sim_random(sim, 32);

	if (what < 5)
		take_report(sim, agent);
	if (what > 0 && what < 8)
		answer(sim, agent);
}
