// SPDX-License-Identifier: MIT
/* A bucket and its keys as JSON. Members may be added, but none may go or change its meaning. */
#include "show.h"

/* Prints the numbers of a struct of the kind that @home names. */
static void print_numbers(enum home home, const void *base)
{
	for (const struct setting *row = setting_table; row->usage.name; row++) {
		uint64_t value;

		if (!row->type || !row->json || row->home != home)
			continue;
		value = read_field(base, row->field);
		if (row->type == &flag_type)
			json_bool(row->json, value);
		else
			json_number_if(row->json, !is_unset(row, value), value);
	}
}

/* @used and @refills are NULL for the rules that are common to all keys. */
static void print_rules(struct rules rules, const __u64 *used, const struct leaky_refill *refills)
{
	json_array("limits");
	if (rules.level == OF_BUCKET)
		json_break_lines();
	for (unsigned int i = 0; i < count_limits(&rules.settings); i++) {
		const struct leaky_limit *limit = &rules.settings.limits[i];

		json_object(NULL);
		json_string("kind", kind_name(limit->kind));
		json_string("counts", units[unit_counted_by(limit)].name);
		json_number("amount", limit->amount);
		json_number("window_ns", limit->window_ns);
		json_number_if("burst", limit->kind == LEAKY_RATE, limit->burst);
		json_string_if_any("resets", rules.resets.text[i]);
		if (used) {
			json_number("used", used[i]);
			json_number_if("left", limit->kind == LEAKY_QUOTA, left_of(limit, used[i]));
			json_number_if("refill_ns", will_refill(&refills[i]), refills[i].in_ns);
		}
		json_end();
	}
	json_end();
	print_numbers(rules.level == OF_KEYS ? IN_KEY_SETTINGS : IN_SETTINGS, &rules.settings);
}

void print_priorities_json(const __u32 waiting[LEAKY_PRIORITIES])
{
	json_object("waiting_by_priority");
	json_number("high", waiting[LEAKY_PRIORITY_HIGH]);
	json_number("normal", waiting[LEAKY_PRIORITY_NORMAL]);
	json_number("low", waiting[LEAKY_PRIORITY_LOW]);
	json_end();
}

/* The caller ends the object. */
static void start_blocked(enum leaky_blocker blocker, uint64_t ns, unsigned int limit)
{
	json_object("blocked");
	json_string("by", blocker_name(blocker));
	json_number_if("for_ns", ns, ns);
	json_number_if("limit", blocker == LEAKY_BLOCKED_LIMIT, limit);
	json_number_if("allowance", blocker == LEAKY_BLOCKED_ALLOWANCE, limit);
}

static void print_following(const struct leaky_following *following)
{
	json_object("following");
	json_number("refusals", following->refusals);
	json_number("held_ns", following->held_ns);
	json_number_if("spacing_ns", following->spacing_ns, following->spacing_ns);
	json_number_if("spacing_ends_ns", following->spacing_ns, following->spacing_ends_ns);
	json_number("out", following->out);
	json_number_if("slow_start", following->slow_start, following->slow_start);
	json_array("allowances");
	for (unsigned int i = 0; i < following->count; i++) {
		const struct leaky_allowance *allowance = &following->allowances[i];

		json_object(NULL);
		json_string_if_any("name", allowance->name);
		json_string("counts", units[unit_with(allowance->unit)].name);
		json_number("left", allowance->left);
		json_number_if("of", allowance->of, allowance->of);
		json_number("ends_ns", allowance->ends_ns);
		json_bool("steady", allowance->steady_ns);
		json_end();
	}
	json_end();
	json_end();
}

static void print_identity(const struct bucket *bucket)
{
	const struct leaky_info *info = &bucket->info;

	json_string("name", bucket->name);
	json_number("id", info->id);
	json_number("now_ns", info->now_ns);
	json_number("uid", info->uid);
	json_number("gid", bucket->gid);
	json_string("mode", mode_type.show(bucket->mode).s);
	json_bool("gate", info->flags & LEAKY_INFO_GATE);
	json_bool("driver", info->flags & LEAKY_INFO_DRIVER);
	json_string_if_any("handler", info->handler);
}

static void print_state(const struct leaky_info *info)
{
	json_number("waiting", depth(info));
	print_priorities_json(info->waiting);
	json_number("active", info->active);
	start_blocked(info->blocker, info->blocked_ns, info->blocked_limit);
	json_number_if("pid", info->hold_pid, info->hold_pid);
	json_end();
	json_number_if("expected_wait_ns", !(info->flags & LEAKY_INFO_UNKNOWN), info->expected_ns);
}

static void print_keys(const struct leaky_info *info)
{
	if (!info->extras.key_by) {
		json_null("keys");
		return;
	}
	json_object("keys");
	json_break_line();
	json_string("by", key_by_name(info->extras.key_by));
	json_number("count", info->keys);
	json_number("max", info->extras.max_keys);
	json_number("waiting", info->keys_waiting);
	json_break_line();
	print_rules(rules_of_bucket(info, OF_KEYS), NULL, NULL);
	json_end();
}

static void print_credit(const struct leaky_info *info)
{
	struct leaky_units credit = credit_of(info);

	if (!is_shared(info)) {
		json_null("shared");
		return;
	}
	json_object("shared");
	json_break_line();
	json_string("record", info->extras.shared);
	json_number_if("report_age_ns", has_had_agent(info), info->report_age_ns);
	json_bool("agent_missing", agent_is_missing(info));
	json_number_if("lease_ns", info->lease_ns, info->lease_ns);
	json_break_line();
	json_object("credit");
	for (enum unit unit = 0; unit < CREDIT_UNITS; unit++)
		json_number(units[unit].name, amount_in(&credit, unit));
	json_number("for_ns", info->credit_ns);
	json_end();
	json_end();
}

static void print_margin(const struct leaky_info *info)
{
	json_bool("unsaved", is_unsaved(info));
	json_object("margin");
	for (enum unit unit = 0; unit < UNITS; unit++)
		json_number_if(units[unit].name, has_margin_in(info, unit),
			       amount_in(&info->margin, unit));
	json_end();
}

static void print_history(const struct leaky_info *info)
{
	json_object("counters");
	json_break_lines();
	json_number("submitted", info->counters.submitted);
	for (const struct ending *ending = endings; ending->name; ending++)
		json_number(ending->name, read_field(info, ending->field));
	json_number("given_back", info->counters.given_back);
	json_number("turns", info->counters.turns);
	json_number("cost", info->counters.cost);
	json_end();
	json_number("leases_expired", info->expired);
	json_number("keys_refused", info->keys_full);

	json_object("waits");
	json_number("p50_ns", percentile(&info->waits, 50));
	json_number("p90_ns", percentile(&info->waits, 90));
	json_number("p99_ns", percentile(&info->waits, 99));
	json_number("max_ns", info->waits.max_ns);
	json_number("total_ns", info->waits.total_ns);
	json_end();
}

void print_json(const struct bucket *bucket)
{
	const struct leaky_info *info = &bucket->info;

	json_object(NULL);
	json_break_lines();
	print_identity(bucket);
	print_rules(rules_of_bucket(info, OF_BUCKET), info->used, info->refills);
	print_state(info);
	print_numbers(IN_EXTRAS, &info->extras);
	print_following(&info->following);
	print_keys(info);
	print_credit(info);
	print_margin(info);
	print_history(info);
	json_end();
}

static void print_key(const struct leaky_key_info *key)
{
	json_object(NULL);
	json_string_if_any("key", escape_bytes(key->name, key->len, false).s);
	json_number("waiting", key_depth(key));
	print_priorities_json(key->waiting);
	json_number("active", key->active);
	json_number("turns", key->turns);
	json_number("cost", key->cost);
	start_blocked(key->blocked_by, key->blocked_ns, key->blocked_limit);
	json_end();
	print_rules(rules_of_key(key), key->used, key->refills);
	print_following(&key->following);
	json_array("own");
	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (row->home == IN_KEY_SETTINGS && key->own & row->bit)
			json_string(NULL, row->json);
	json_end();
	json_end();
}

void print_keys_json(struct key_walk *walk)
{
	putchar('[');
	while (next_key(walk)) {
		puts(walk->count > 1 ? "," : "");
		print_key(&walk->key);
	}
	puts(walk->count ? "\n]" : "]");
}
