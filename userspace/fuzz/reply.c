// SPDX-License-Identifier: MIT
/* A reply's headers. The module takes whatever is read from them, and case changes nothing. */
#include "fuzz.h"

#define NOW_NS (1800000000 * LEAKY_SEC)

/* Returns the length of @text, which must be printable and end within @size. */
static size_t printable_len(const char *text, size_t size)
{
	size_t len = strnlen(text, size);

	assert(len < size);
	for (size_t i = 0; i < len; i++)
		assert(text[i] >= ' ' && text[i] <= '~');
	return len;
}

static void check_allowance(const struct leaky_allowance *allowance)
{
	size_t size = sizeof(allowance->name);

	for (size_t i = printable_len(allowance->name, size); i < size; i++)
		assert(!allowance->name[i]);
	assert(!allowance->unit || allowance->unit == LEAKY_LIMIT_REQUESTS ||
	       allowance->unit == LEAKY_LIMIT_OUTPUT);
	assert(allowance->left <= LEAKY_AMOUNT_MAX && allowance->of <= LEAKY_AMOUNT_MAX);
	assert(!allowance->steady_ns ||
	       (allowance->steady_ns == allowance->ends_ns && allowance->left < allowance->of));
}

int fuzz_one(const uint8_t *data, size_t size)
{
	char message[LEAKY_MESSAGE_SIZE], *text = terminated(data, size);
	struct leaky_follow reply = {}, again = {};
	int err = leaky_parse_reply(&reply, 0, (const char *)data, size, NOW_NS, message);

	assert(!err);
	printable_len(message, sizeof(message));
	assert(reply.flags == LEAKY_FOLLOW_REFUSED || (!reply.flags && !reply.retry_ns));
	assert(reply.count <= LEAKY_ALLOWANCES_MAX);
	for (unsigned int i = 0; i < reply.count; i++) {
		const struct leaky_allowance *one = &reply.allowances[i];

		check_allowance(one);
		for (const struct leaky_allowance *other = reply.allowances; other < one; other++)
			assert(one->unit != other->unit || one->of != other->of ||
			       strcmp(one->name, other->name) != 0);
	}

	swap_case(text);
	err = leaky_parse_reply(&again, 0, text, size, NOW_NS, NULL);
	assert(!err && !memcmp(&reply, &again, sizeof(reply)));
	free(text);
	return 0;
}
