// SPDX-License-Identifier: MIT
/* What the command shows of how far a bucket's use is on the disk. */
#include "show.h"

bool is_unsaved(const struct leaky_info *info)
{
	return info->flags & LEAKY_INFO_UNSAVED;
}

bool has_margin_in(const struct leaky_info *info, enum unit unit)
{
	return info->margin_serial && amount_in(&info->margin, unit) != UINT64_MAX;
}

struct text describe_margin(const struct leaky_info *info)
{
	struct text text = {};

	for (enum unit unit = 0; unit < UNITS; unit++)
		if (has_margin_in(info, unit))
			add_amount(&text, &info->margin, unit);
	return text;
}
