// SPDX-License-Identifier: MIT
/* The header RateLimit with its RateLimit-Policy, as in the IETF's drafts 07 to 12. */
#include <string.h>

#include "reply.h"

/* Draft 07 has one limit: "limit=80, remaining=12, reset=25". */
static void read_dictionary(struct http_reply *reply, const struct http_header *header,
			    const char *left)
{
	struct http_limit limit = {};
	struct text value;

	if (http_parameter(header->value, "limit", &value))
		limit.has_of = http_count(reply, header, value.s, &limit.of);
	if (http_parameter(header->value, "reset", &value))
		limit.has_reset = http_delay(reply, header, value.s, &limit.reset_ns);
	if (http_count(reply, header, left, &limit.left))
		http_add_limit(reply, &limit);
}

/* The name should come first, but Hugging Face puts a description before it. */
static bool has_name(const char *policy, const char *name)
{
	struct text part;

	while (http_next(&policy, ";", &part))
		if (!strcmp(http_unquote(part.s).s, name))
			return true;
	return false;
}

static enum http_unit unit_named(const char *name)
{
	if (is_word(name, "request requests"))
		return HTTP_REQUESTS;
	if (is_word(name, "tokens"))
		return HTTP_TOKENS;
	return http_has_word(name, "concurrent") ? HTTP_AT_ONCE : HTTP_OTHER;
}

/* Adds to @limit what the policy of its name says, as in "min";q=80;w=60. */
static void read_policy(struct http_reply *reply, const struct http_header *header,
			struct http_limit *limit)
{
	const char *list = header->value;
	struct text policy, value;

	do {
		if (!http_next(&list, ",", &policy))
			return;
	} while (!has_name(policy.s, limit->name.s));

	if (http_parameter(policy.s, "q", &value))
		limit->has_of = http_count(reply, header, value.s, &limit->of);
	if (http_parameter(policy.s, "w", &value))
		http_delay(reply, header, value.s, &limit->window_ns);
	if (http_parameter(policy.s, "qu", &value))
		limit->unit = unit_named(value.s);
}

/* Reads "min";r=12;t=25, which draft 12 spells "min";a=12;w=25. */
static void read_item(struct http_reply *reply, const struct http_header *header,
		      const struct http_header *policies, const char *item)
{
	struct http_limit limit = {};
	struct text value;
	uint64_t cost;

	if (!http_next(&item, ";", &value))
		return;
	limit.name = http_unquote(value.s);
	if (!*item) {
		value = textf("'%.40s' does not say what is left", limit.name.s);
		http_complain(reply, header, &value);
	}
	/* Atlassian leaves the count out while much is left. */
	if (!http_parameter(item, "r a", &value) ||
	    !http_count(reply, header, value.s, &limit.left))
		return;
	if (http_parameter(item, "t w", &value))
		limit.has_reset = http_delay(reply, header, value.s, &limit.reset_ns);
	if (policies)
		read_policy(reply, policies, &limit);
	if (http_parameter(item, "pk", &value))
		append(&limit.name, "%s", value.s);
	/* The server has counted this request several times, so the next may cost as much. */
	if (limit.unit == HTTP_REQUESTS && http_parameter(item, "c", &value) &&
	    http_count(reply, header, value.s, &cost) && cost) {
		limit.left /= cost;
		limit.of /= cost;
	}
	http_add_limit(reply, &limit);
}

void http_read_ietf(struct http_reply *reply, const struct http_header *header)
{
	const struct http_header *policies;
	const char *list = header->value;
	struct text part;

	if (strcmp(header->name, "ratelimit") != 0 && strcmp(header->name, "beta-ratelimit") != 0)
		return;
	if (http_parameter(list, "remaining", &part)) {
		read_dictionary(reply, header, part.s);
		return;
	}
	policies = http_find(reply, textf("%s-policy", header->name).s);
	while (http_next(&list, ",", &part))
		read_item(reply, header, policies, part.s);
}
