// SPDX-License-Identifier: MIT
/* What a reply says as a whole: whether it is news, whether it refuses, and for how long. */
#include <string.h>

#include "reply.h"

static bool is_from_cache(const struct http_reply *reply)
{
	static const struct {
		const char *name;
		const char *words;
	} hits[] = {
		{ "cache-status", "hit" },
		{ "x-cache", "hit" },
		{ "x-cache-status", "hit stale updating" },
		{ "cf-cache-status", "hit stale updating" },
	};
	const struct http_header *header = http_find(reply, "age");

	/* A cache gives an age of zero to what it has just fetched. */
	if (header && starts_number(header->value) && strpbrk(header->value, "123456789"))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(hits); i++) {
		header = http_find(reply, hits[i].name);
		if (header && http_has_word(header->value, hits[i].words))
			return true;
	}
	return false;
}

/* Date is rounded down, so a time that is measured from it is never too short. */
static uint64_t date_of(const struct http_reply *reply, uint64_t now_ns)
{
	const struct http_header *header = http_find(reply, "date");
	const char *list = header ? header->value : "";
	struct text date, why;
	uint64_t date_ns;

	if (http_next(&list, ",", &date) && strchr(date.s, ':') &&
	    parse_delay(date.s, 0, &date_ns, &why))
		return date_ns;
	return now_ns;
}

static void read_limits(struct http_reply *reply)
{
	for (unsigned int i = 0; i < reply->count; i++) {
		const struct http_header *header = &reply->headers[i];

		if (header->too_long && !strstr(header->name, "cache")) {
			struct text why = textf("it is too long");

			http_complain(reply, header, &why);
		}
		http_read_separate(reply, header);
		http_read_ietf(reply, header);
	}
}

static void read_refusal(struct http_reply *reply, struct leaky_follow *follow)
{
	const struct http_header *precise = http_find(reply, "retry-after-ms");
	const struct http_header *plain = http_find(reply, "retry-after");
	bool for_rate = precise || plain || reply->spent;
	uint64_t ns = 0;

	if (reply->status != 429 && reply->status != 503 &&
	    !((reply->status == 403 || reply->status == 418) && for_rate))
		return;
	if (!http_longest_delay(reply, precise, "ms", &ns) || !ns)
		http_longest_delay(reply, plain, "", &ns);
	follow->flags = LEAKY_FOLLOW_REFUSED;
	follow->retry_ns = ns ?: reply->spent_ns;
}

struct text http_parse(struct leaky_follow *follow, unsigned int status, const char *text,
		       size_t len, uint64_t now_ns)
{
	struct http_reply reply = {};

	follow->flags = 0;
	follow->retry_ns = 0;
	follow->count = 0;
	memset(follow->allowances, 0, sizeof(follow->allowances));

	if (len > HTTP_TEXT_MAX)
		reply.message = textf("the headers are ignored: they are longer than 1 MiB");
	else if (len)
		http_split(&reply, text, len);
	if (is_from_cache(&reply))
		return (struct text){};
	if (status)
		reply.status = status;
	reply.date_ns = date_of(&reply, now_ns);

	read_limits(&reply);
	read_refusal(&reply, follow);
	follow->count = reply.kept;
	memcpy(follow->allowances, reply.allowances, reply.kept * sizeof(*reply.allowances));
	return reply.message;
}
