// SPDX-License-Identifier: MIT
/* What the command says of a shared bucket's credit and its agent. */
#include "show.h"

/* An idle agent reports every 4 s. */
#define SILENCE_NS (15 * LEAKY_SEC)

struct leaky_units credit_of(const struct leaky_info *info)
{
	return (struct leaky_units){ .cost = info->credit.cost, .requests = info->credit.requests };
}

bool has_had_agent(const struct leaky_info *info)
{
	return is_shared(info) && info->report_age_ns != UINT64_MAX;
}

bool agent_is_missing(const struct leaky_info *info)
{
	return is_shared(info) && info->report_age_ns > SILENCE_NS;
}

struct text describe_agent(const struct leaky_info *info)
{
	if (!has_had_agent(info))
		return textf("no agent has ever reported; start leaky-share");
	if (agent_is_missing(info))
		return textf("no agent has reported for %s; check leaky-share",
			     rough_time(info->report_age_ns).s);
	return textf("its agent reported %s ago", rough_time(info->report_age_ns).s);
}

/* An agent may give any amount of a unit that no limit counts, so that is left out. */
struct text describe_credit(const struct leaky_info *info)
{
	struct leaky_units credit = credit_of(info);
	struct text amounts = {};

	for (enum unit unit = 0; unit < CREDIT_UNITS; unit++)
		if (counts_unit(&info->settings, unit))
			add_amount(&amounts, &credit, unit);
	if (!info->credit_ns)
		return textf("no credit");
	return textf("credit%s%s", amounts.s[0] ? " " : "", amounts.s);
}

struct text describe_wait_for_credit(uint64_t blocked_ns, unsigned int waiting)
{
	if (blocked_ns)
		return textf("no more credit for at least %s", rough_time(blocked_ns).s);
	return textf(waiting ? "waiting for credit" : "no credit in hand");
}

struct text describe_lack_of_credit(const struct leaky_info *info)
{
	if (agent_is_missing(info))
		return textf("no credit, as %s", describe_agent(info).s);
	return describe_wait_for_credit(info->blocked_ns, depth(info));
}
