// SPDX-License-Identifier: MIT
/* Why a request had no turn. */
#include <errno.h>
#include <string.h>

#include "turn.h"

/* On a shared bucket nearly every hint depends on credit, but is still worth giving. */
static struct text retry_text(const struct leaky_outcome *outcome, const struct leaky_info *info)
{
	if (outcome->flags & LEAKY_OUTCOME_UNKNOWN)
		return is_shared(info) && outcome->retry_ns >= LEAKY_MSEC ?
		       textf("try again in %s or later", rough_time(outcome->retry_ns).s) :
		       textf("try again later");
	if (outcome->retry_ns < LEAKY_MSEC)
		return textf("try again in a moment");
	return textf("try again in %s", rough_time(outcome->retry_ns).s);
}

static struct text describe_full(int fd, const struct options *opts, const struct leaky_info *info)
{
	struct leaky_key_info key;

	if (!(opts->call.outcome.flags & LEAKY_OUTCOME_KEY_FULL)) {
		if (!info->extras.reserve || opts->call.priority == LEAKY_PRIORITY_HIGH)
			return textf("full, at capacity %u", info->settings.capacity);
		return textf("full, at capacity %u less the %u%% reserved for high priority",
			     info->settings.capacity, info->extras.reserve);
	}
	/* The module chose the key, so the command cannot look up whether it is full or new. */
	if (info->extras.key_by != LEAKY_KEY_BY_REQUEST)
		return textf("your %s's key is full%s", key_by_name(info->extras.key_by),
			     info->keys < info->extras.max_keys ? "" :
			     ", or new while max-keys are in use");
	if (look_at_key(fd, &opts->key, &key))
		return describe_keys_full(info);
	return textf("%s is full, at key-capacity %u",
		     key.len ? textf("key '%s'", key_text(&opts->key).s).s :
			       "the key of requests without one", key.settings.capacity);
}

/* Names what blocks the request's own key, if anything does, and else what blocks the bucket. */
static struct text describe_obstacle(int fd, const struct key *key, const struct leaky_info *info)
{
	struct leaky_key_info own;

	if (info->extras.key_by != LEAKY_KEY_BY_REQUEST ||
	    info->blocker == LEAKY_BLOCKED_CLOSED || agent_is_missing(info) ||
	    look_at_key(fd, key, &own) || !own.blocked_by)
		return describe_state(info);
	return textf("its key: %s", describe_key_state(&own).s);
}

static bool key_lacks_credit(int fd, const struct key *key, const struct leaky_info *info)
{
	struct leaky_key_info own;

	return shares_keys(&info->extras) && !look_at_key(fd, key, &own) &&
	       own.blocked_by == LEAKY_BLOCKED_CREDIT;
}

static int explain_no_turn(int fd, const struct options *opts, const struct leaky_info *info,
			   int err)
{
	struct text retry = retry_text(&opts->call.outcome, info);
	const char *name = opts->bucket.create.name;

	if (opts->given[OPT_QUIET])
		return EXIT_NO_TURN;
	/* Trying again would not help. */
	if (info->blocker == LEAKY_BLOCKED_CLOSED)
		retry = textf("it is %s", describe_state(info).s);
	else if (agent_is_missing(info))
		retry = textf("it is shared, and %s", describe_agent(info).s);
	else if (info->blocker == LEAKY_BLOCKED_CREDIT)
		retry = textf("it lacks credit; %s", retry.s);
	else if (key_lacks_credit(fd, &opts->key, info))
		retry = textf("its key lacks credit; %s", retry.s);
	else if (info->blocker == LEAKY_BLOCKED_MARGIN)
		retry = textf("its margin is used up until its use is saved; %s", retry.s);
	if (err == -EBUSY)
		say("%s: %s; %s", name, describe_full(fd, opts, info).s, retry.s);
	else if (err == -EAGAIN)
		say("%s: no turn is free; %s", name, retry.s);
	else if (err == -ETIME)
		say("%s: the wait would be over %s; %s", name, rough_time(opts->timeout_ns).s,
		    retry.s);
	else
		say("%s: timed out after %s (%s)", name, rough_time(opts->timeout_ns).s,
		    describe_obstacle(fd, &opts->key, info).s);
	return EXIT_NO_TURN;
}

/* Lists the limits that a request with @key must pass. */
static struct text describe_limits_for(int fd, const struct key *key, struct leaky_info info)
{
	if (key->len) {
		struct rules rules = rules_for_key(fd, &info, key);

		info.extras.keys = rules.settings;
		memcpy(info.key_calendars, rules.resets.text, sizeof(info.key_calendars));
	}
	return describe_limits(&info);
}

static int explain_mismatch(const struct leaky_call *call, const struct leaky_info *info)
{
	if (call->key.len && check_has_keys(info))
		return EXIT_FAILURE;
	if (call->key.len && info->extras.key_by != LEAKY_KEY_BY_REQUEST)
		return fail("'%s' takes the caller's %s as the key; leave out --key", info->name,
			    key_by_name(info->extras.key_by));
	if (!(info->flags & LEAKY_INFO_GATE))
		return fail("'%s' has a handler, so gives no lease; use 'leaky do' or 'leaky wait'",
			    info->name);
	if (call->payload_len)
		return fail("'%s' has no handler for a payload; use 'leaky wait' or 'leaky run'",
			    info->name);
	return fail("'%s' has a gap or max-active, so must see the work end; use 'leaky run'",
		    info->name);
}

static int explain_unfit(int fd, const struct options *opts, const struct leaky_info *info)
{
	struct text size = textf("a cost of %u", opts->call.cost ?: 1);

	if (opts->given[OPT_OUTPUT])
		append(&size, " with an output of %u", opts->call.output);
	return fail("%s: %s can never fit (%s, max-stall %s); split the work", info->name, size.s,
		    describe_limits_for(fd, &opts->key, *info).s,
		    time_text(info->settings.max_stall_ns).s);
}

int explain_turn(int fd, const struct options *opts, int err)
{
	const char *name = opts->bucket.create.name;
	struct leaky_info info;

	if (leaky_info(fd, &info))
		return fail("'%s' was removed during the wait; create it again", name);
	switch (-err) {
	case EBUSY:
	case EAGAIN:
	case ETIME:
	case ETIMEDOUT:
		return explain_no_turn(fd, opts, &info, err);
	case EINPROGRESS:
		return fail("%s: timed out while the handler ran; it may yet take effect", name);
	case ERANGE:
		return explain_unfit(fd, opts, &info);
	case EINVAL:
		return explain_mismatch(&opts->call, &info);
	default:
		return fail("%s: %s", name, explain_ioctl(err).s);
	}
}
