// SPDX-License-Identifier: MIT
/* What the command shows of how far a bucket's use is on the disk. */
#include "../cli.h"

bool is_unsaved(const struct leaky_info *info)
{
	return info->flags & LEAKY_INFO_UNSAVED;
}

/* A later module has either a watcher, and so a serial, or a margin with no bound. */
bool predates_margins(const struct leaky_info *info)
{
	return !info->margin_serial && !info->margin.cost;
}

bool is_margin(const struct leaky_info *info, uint64_t left)
{
	return info->margin_serial && left != UINT64_MAX;
}

struct text describe_margin(const struct leaky_info *info)
{
	struct text text = {};

	if (is_margin(info, info->margin.cost))
		append(&text, "%llu", info->margin.cost);
	if (is_margin(info, info->margin.requests))
		append(&text, "%s%llureq", text.s[0] ? " and " : "", info->margin.requests);
	return text;
}
