// SPDX-License-Identifier: MIT
/* The verbs ls and stat. */
#include <errno.h>
#include <string.h>

#include "show.h"

int name_width(const struct bucket *buckets, size_t count)
{
	size_t width = strlen("NAME");

	for (size_t i = 0; i < count; i++)
		if (strlen(buckets[i].name) > width)
			width = strlen(buckets[i].name);
	return (int)width;
}

static bool forbidden(const struct bucket *bucket)
{
	return bucket->err == -EACCES || bucket->err == -EPERM;
}

static const char *why_unseen(const struct bucket *bucket)
{
	if (bucket->err == -EBUSY)
		return "a reload is in progress";
	return forbidden(bucket) ? "no permission" : "not a live bucket";
}

static void print_row(const struct bucket *bucket, int width)
{
	const struct leaky_info *info = &bucket->info;

	if (bucket->err) {
		printf("%-*s  %-8s  %4s  %7s  %6s  (%s)\n", width, bucket->name, "?", "?", "?", "?",
		       why_unseen(bucket));
		return;
	}
	printf("%-*s  %-8s   %03o  %7u  %6u  %s", width, bucket->name, user_text(info->uid).s,
	       bucket->mode, depth(info), info->active, describe_limits(info).s);
	if (info->handler[0])
		printf(", handler %s", info->handler);
	if (info->blocker == LEAKY_BLOCKED_HOLD)
		printf(" (held)");
	else if (info->blocker == LEAKY_BLOCKED_CLOSED)
		printf(" (closed)");
	else if (info->blocker == LEAKY_BLOCKED_MARGIN)
		printf(" (margin used up)");
	if (agent_is_missing(info))
		printf(" (%s)", describe_agent(info).s);
	else if (info->blocker == LEAKY_BLOCKED_CREDIT)
		printf(" (%s)", describe_lack_of_credit(info).s);
	else if (info->credit_ns)
		printf(" (%s)", describe_credit(info).s);
	putchar('\n');
}

int verb_ls(struct options *opts __always_unused)
{
	struct bucket *buckets;
	size_t count = list_buckets(&buckets);
	int width = name_width(buckets, count);

	if (count)
		printf("%-*s  OWNER     MODE  WAITING  ACTIVE  LIMITS\n", width, "NAME");
	for (size_t i = 0; i < count; i++)
		print_row(&buckets[i], width);
	free(buckets);
	point_out_strays();
	return count ? 0 : fail_to_open(LEAKY_DEFAULT_NAME, -ENOENT);
}

/* Lists the numbers of the bucket or of its keys. One whose default is zero shows only if set. */
static struct text describe_numbers(const struct leaky_info *info, bool of_keys)
{
	struct bucket_spec spec = spec_of_bucket(info);
	struct text list = {};

	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (row->type && row->json && is_for_keys(row) == of_keys &&
		    (row->initial || get_value(&spec, row)))
			add_item(&list, describe_setting(row, get_value(&spec, row)).s);
	return list;
}

static void print_settings(const struct leaky_info *info)
{
	struct rules rules = rules_of_bucket(info, OF_BUCKET);

	for (unsigned int i = 0; i < count_limits(&rules.settings); i++)
		printf("  limit     %s%s\n", describe_rule(&rules, i).s,
		       describe_room(&rules.settings.limits[i], info->used[i],
				     &info->refills[i]).s);
	printf("  settings  %s\n", describe_numbers(info, false).s);
}

static void print_following(const struct leaky_following *following)
{
	struct text learning = describe_learning(following);

	for (unsigned int i = 0; i < following->count; i++)
		printf("  server    %s\n", describe_allowance(&following->allowances[i]).s);
	if (learning.s[0])
		printf("  learning  %s\n", learning.s);
}

static void print_keys(const struct leaky_info *info)
{
	struct rules rules = rules_of_bucket(info, OF_KEYS);

	printf("  keys      by %s: %u of at most %u, %u waiting", key_by_name(info->extras.key_by),
	       info->keys, info->extras.max_keys, info->keys_waiting);
	if (info->keys_full)
		printf("; no room for a new one %llu times", info->keys_full);
	printf("\n  each key  %s, %s\n", describe_rules(&rules, 0).s,
	       describe_numbers(info, true).s);
}

static void print_credit(const struct leaky_info *info)
{
	printf("  shared    as %s, with %s", info->extras.shared, describe_credit(info).s);
	if (info->credit_ns)
		printf(" for %s more", rough_time(info->credit_ns).s);
	printf("; %s\n", describe_agent(info).s);
	if (info->lease_ns && info->active)
		printf("  leases    revoked in %s, unless its agent reaches the store again\n",
		       rough_time(info->lease_ns).s);
}

static void print_margin(const struct leaky_info *info)
{
	struct text margin = describe_margin(info);

	if (is_unsaved(info))
		printf("  unsaved   no watcher answers, so a power cut would forget its use; %s\n",
		       info->margin_serial ? "see 'journalctl -u leaky-watch.service'" :
					     "start leaky-watch.service");
	else if (margin.s[0])
		printf("  margin    %s more before its use must be saved again\n", margin.s);
}

static void print_line(const struct leaky_info *info)
{
	printf("  line      %u waiting", depth(info));
	if (depth(info) != info->waiting[LEAKY_PRIORITY_NORMAL])
		printf(" (%u high, %u low)", info->waiting[LEAKY_PRIORITY_HIGH],
		       info->waiting[LEAKY_PRIORITY_LOW]);
	printf(", %u active", info->active);
	if (info->blocker == LEAKY_BLOCKED_CLOSED)
		printf("; a newcomer waits until it is opened");
	else if (info->flags & LEAKY_INFO_UNKNOWN && is_shared(info) &&
		 info->blocker != LEAKY_BLOCKED_LEASES)
		printf("; a newcomer's wait depends on credit%s",
		       info->active && info->flags & LEAKY_INFO_GATE ? " or a lease" : "");
	else if (info->flags & LEAKY_INFO_UNKNOWN)
		printf("; a newcomer's wait depends on a lease");
	else if (info->expected_ns)
		printf("; a newcomer waits at least %s", rough_time(info->expected_ns).s);
	putchar('\n');
}

static void print_history(const struct leaky_info *info)
{
	const struct leaky_waits *waits = &info->waits;

	printf("  requests  %llu submitted", info->counters.submitted);
	for (const struct ending *ending = endings; ending->name; ending++) {
		unsigned long long count = read_field(info, ending->field);
		struct text words = textf("%s", ending->name);
		char *joint = strchr(words.s, '_');

		if (joint)
			*joint = ' ';
		if (count)
			printf(", %llu %s", count, words.s);
	}
	if (info->expired)
		printf(" (%llu for max-lease%s)", info->expired,
		       is_shared(info) ? " or a silent store" : "");
	printf("\n  turns     %llu, costing %llu", info->counters.turns, info->counters.cost);
	if (info->counters.given_back)
		printf("; %llu given back unused", info->counters.given_back);
	putchar('\n');
	if (info->counters.turns)
		printf("  waits     p50 %s, p90 %s, p99 %s, max %s\n",
		       rough_time(percentile(waits, 50)).s, rough_time(percentile(waits, 90)).s,
		       rough_time(percentile(waits, 99)).s, rough_time(waits->max_ns).s);
}

static void print_words(const struct bucket *bucket)
{
	const struct leaky_info *info = &bucket->info;

	printf("%s: %s\n", bucket->name, describe_state(info).s);
	printf("  owner     %s, group %s, mode %03o\n",
	       info->flags & LEAKY_INFO_DRIVER ? "a driver" : user_text(info->uid).s,
	       group_text(bucket->gid).s, bucket->mode);
	if (!(info->flags & LEAKY_INFO_GATE))
		printf("  handler   %s\n", info->handler[0] ? info->handler : "the driver's own");
	print_settings(info);
	print_following(&info->following);
	if (info->extras.key_by)
		print_keys(info);
	if (is_shared(info))
		print_credit(info);
	print_margin(info);
	print_line(info);
	print_history(info);
}

static void print_all(const struct bucket *buckets, size_t count, const bool *given)
{
	bool json = given[OPT_JSON];

	if (given[OPT_PROMETHEUS]) {
		print_metrics(buckets, count);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		if (i)
			puts(json ? "," : "");
		(json ? print_json : print_words)(&buckets[i]);
	}
}

/* It is normal to be denied other people's buckets, so that is an error only if all are. */
static int stat_all(const bool *given)
{
	struct bucket *buckets;
	size_t count = list_buckets(&buckets), kept = 0;
	int status = count ? 0 : fail_to_open(LEAKY_DEFAULT_NAME, -ENOENT);

	for (size_t i = 0; i < count; i++) {
		if (!buckets[i].err)
			buckets[kept++] = buckets[i];
		else if (!forbidden(&buckets[i]))
			status = fail_to_open(buckets[i].name, buckets[i].err);
	}
	if (!kept && !status)
		status = fail_to_open(buckets[0].name, buckets[0].err);
	if (kept && given[OPT_JSON])
		putchar('[');
	if (kept)
		print_all(buckets, kept, given);
	if (kept && given[OPT_JSON])
		puts("]");
	free(buckets);
	return status;
}

int verb_stat(struct options *opts)
{
	struct bucket bucket;

	if (!opts->operands[0])
		return stat_all(opts->given);
	if (look_at(opts->bucket.create.name, &bucket))
		return fail_to_open(bucket.name, bucket.err);
	print_all(&bucket, 1, opts->given);
	if (opts->given[OPT_JSON])
		putchar('\n');
	return 0;
}
