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
	sim_report(sim, report);
	model_check(sim, report->used.cost == agent->used.cost &&
		    report->used.requests == agent->used.requests, "all use is reported");
	model_check(sim, report->refund == agent->refund.cost &&
		    report->refund_requests == agent->refund.requests, "a refund is reported once");
	model_check(sim, !leaky_credit_report_due(&sim->line.credit), "no report is due at once");
	agent->refund = (struct leaky_amount){};
	agent->asked = report->need;
}

/* It keeps its word about when there will be no more, so forecasts must still hold. */
static void answer(struct sim *sim, struct agent *agent)
{
	const struct model *model = sim->context;
	/* Only with ample credit is the queue often empty, as the short path needs. */
	u32 scale = model->seed / 4 % 2 ? 20 : 1;
	struct leaky_credit credit = {
		.serial = agent->report.serial,
		.life_ns = sim_random(sim, 600 * scale),
		.wait_ns = sim_random(sim, 4) ? 0 : sim_random(sim, 100),
	};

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
