// SPDX-License-Identifier: MIT
/* What the command says of a shared bucket's credit and its agent. */
#include "../cli.h"

/* An idle agent reports every 4 s. */
#define SILENCE_NS (15 * LEAKY_SEC)

bool is_shared(const struct leaky_info *info)
{
	return info->extras.shared[0];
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

static bool shares_limit_of(const struct leaky_settings *settings, uint32_t flags)
{
	for (unsigned int i = 0; i < count_limits(settings); i++)
		if (settings->limits[i].kind != LEAKY_GAP && settings->limits[i].flags == flags)
			return true;
	return false;
}

/* An agent may give any amount of a unit that no limit counts, so that is left out. */
struct text describe_credit(const struct leaky_info *info)
{
	bool cost = shares_limit_of(&info->settings, 0);
	struct text text = textf("credit ");

	if (!info->credit_ns)
		return textf("no credit");
	if (cost)
		append(&text, "%llu", info->credit.cost);
	if (shares_limit_of(&info->settings, LEAKY_LIMIT_REQUESTS))
		append(&text, "%s%llureq", cost ? " and " : "", info->credit.requests);
	return text;
}

struct text describe_lack_of_credit(const struct leaky_info *info, bool anyone_waits)
{
	if (agent_is_missing(info))
		return textf("no credit, as %s", describe_agent(info).s);
	if (info->blocked_ns)
		return textf("no more credit for at least %s", rough_time(info->blocked_ns).s);
	return textf(anyone_waits ? "waiting for credit" : "no credit in hand");
}
