// SPDX-License-Identifier: MIT
/* What a bucket or a key has learnt from its server. The module takes only printable names. */
#include "show.h"

struct text name_allowance(const struct leaky_allowance *allowance)
{
	const struct unit_info *unit = &units[unit_with(allowance->unit)];
	struct text text = textf("allowance ");

	if (allowance->name[0])
		append(&text, "%s ", quoted(allowance->name).s);
	if (allowance->of)
		append(&text, "of %llu%s", allowance->of, unit->suffix);
	else
		append(&text, "of %s", unit->name);
	return text;
}

struct text describe_allowance(const struct leaky_allowance *allowance)
{
	if (!allowance->ends_ns)
		return textf("%s, ended", name_allowance(allowance).s);
	return textf("%s, %llu left%s for %s", name_allowance(allowance).s, allowance->left,
		     allowance->steady_ns ? " and rising" : "", rough_time(allowance->ends_ns).s);
}

struct text describe_learning(const struct leaky_following *following)
{
	struct text list = {};

	if (following->slow_start)
		add_item(&list, textf("slow start with %u of %u out", following->out,
				      following->slow_start).s);
	if (following->spacing_ns)
		add_item(&list, textf("spacing %s for %s more", rough_time(following->spacing_ns).s,
				      rough_time(following->spacing_ends_ns).s).s);
	if (following->refusals)
		add_item(&list, textf("%llu refused by the server, held for %s in all",
				      following->refusals, rough_time(following->held_ns).s).s);
	return list;
}

void add_following(struct text *line, const struct leaky_following *following)
{
	struct text learning = describe_learning(following);

	for (unsigned int i = 0; i < following->count; i++)
		append(line, "; %s", describe_allowance(&following->allowances[i]).s);
	if (learning.s[0])
		append(line, "; %s", learning.s);
}
