// SPDX-License-Identifier: GPL-2.0
/* leaky_parse_reply(): the table of cases, and what a table cannot hold. It needs no module. */
#include <kselftest_harness.h>
#include <leaky.h>

#define NOW_NS		(1800000000 * LEAKY_SEC)
#define FACTS_MAX	(LEAKY_ALLOWANCES_MAX + 2)
#define FACT_SIZE	256

struct facts {
	int count;
	char lines[FACTS_MAX][FACT_SIZE];
};

struct reply_case {
	char title[256];
	char headers[4096];
	struct facts wanted;
};

static struct leaky_follow reply;
static char message[LEAKY_MESSAGE_SIZE];

#define add_fact(facts, ...) snprintf((facts)->lines[(facts)->count++], FACT_SIZE, __VA_ARGS__)

static int parse(unsigned int status, const char *headers)
{
	return leaky_parse_reply(&reply, status, headers, strlen(headers), NOW_NS, message);
}

static struct facts facts_found(void)
{
	static const char * const units[] = {
		"cost", [LEAKY_LIMIT_REQUESTS] = "requests", [LEAKY_LIMIT_OUTPUT] = "output"
	};
	struct facts found = {};
	char header[64] = "";

	if (reply.flags || reply.retry_ns)
		add_fact(&found, "%s %.15g", reply.flags ? "refused" : "accepted",
			 (double)reply.retry_ns / 1e9);
	for (unsigned int i = 0; i < reply.count; i++) {
		const struct leaky_allowance *a = &reply.allowances[i];

		add_fact(&found, "%s %llu/%llu %.15g %.15g [%s]", units[a->unit],
			 (unsigned long long)a->left, (unsigned long long)a->of,
			 (double)a->ends_ns / 1e9, (double)a->steady_ns / 1e9, a->name);
	}
	if (*message)
		add_fact(&found, "unread %s",
			 sscanf(message, "the header %63s", header) == 1 ? header : "?");
	return found;
}

/* Prints the lines of @some that @others lacks, and returns how many. */
static int missing(const char *title, const char *verb, const struct facts *some,
		   const struct facts *others)
{
	int count = 0;

	for (int i = 0; i < some->count; i++) {
		bool found = false;

		for (int j = 0; j < others->count; j++)
			found |= !strcmp(some->lines[i], others->lines[j]);
		if (!found)
			printf("# case %s: %s '%s'\n", title, verb, some->lines[i]);
		count += !found;
	}
	return count;
}

static void check_case(struct __test_metadata *_metadata, const struct reply_case *one)
{
	struct facts found;

	ASSERT_EQ(0, parse(strtoul(one->title, NULL, 10), one->headers));
	found = facts_found();
	EXPECT_EQ(0, missing(one->title, "wanted", &one->wanted, &found) +
		     missing(one->title, "saw", &found, &one->wanted));
	EXPECT_EQ(one->wanted.count, found.count);
}

static void check_table(struct __test_metadata *_metadata, const char *line_end)
{
	FILE *table = fopen(REPLY_CASES, "r");
	struct reply_case one = {};
	char line[256];
	int count = 0;

	ASSERT_NE(NULL, table);
	while (fgets(line, sizeof(line), table)) {
		size_t len = strlen(one.headers);

		line[strcspn(line, "\n")] = '\0';
		if (!strncmp(line, "case ", 5)) {
			if (count++)
				check_case(_metadata, &one);
			one = (struct reply_case){};
			snprintf(one.title, sizeof(one.title), "%s", line + 5);
		} else if (line[0] == '>') {
			snprintf(one.headers + len, sizeof(one.headers) - len, "%s%s",
				 line[1] ? line + 2 : "", line_end);
		} else if (line[0] == '=') {
			ASSERT_LT(one.wanted.count, FACTS_MAX);
			add_fact(&one.wanted, "%s", line + 2);
		}
	}
	ASSERT_GT(count, 0);
	check_case(_metadata, &one);
	printf("# %d cases\n", count);
	fclose(table);
}

TEST(the_table_with_lf)
{
	check_table(_metadata, "\n");
}

TEST(the_table_with_crlf)
{
	check_table(_metadata, "\r\n");
}

TEST(only_what_the_reply_says_is_written)
{
	struct leaky_follow wanted;

	memset(&reply, 0xff, sizeof(reply));
	wanted = (struct leaky_follow){ .id = reply.id, .key = reply.key, .longest_ns = ~0ULL };
	message[0] = 'x';
	ASSERT_EQ(0, leaky_parse_reply(&reply, 200, NULL, 0, NOW_NS, message));
	EXPECT_EQ(0, memcmp(&wanted, &reply, sizeof(reply)));
	EXPECT_STREQ("", message);
}

TEST(bad_arguments_are_refused)
{
	EXPECT_EQ(-EINVAL, leaky_parse_reply(NULL, 200, "", 0, NOW_NS, NULL));
	EXPECT_EQ(-EINVAL, leaky_parse_reply(&reply, 200, NULL, 1, NOW_NS, NULL));
	EXPECT_EQ(-EINVAL, parse(1000, ""));
	EXPECT_EQ(-EINVAL, leaky_parse_reply_sized(&reply, LEAKY_FOLLOW_SIZE_VER0 - 1, 200, "", 0,
						   NOW_NS, NULL));
}

TEST(the_text_ends_at_its_length_and_not_at_a_zero)
{
	static const char text[] = "\xef\xbb\xbfHTTP/2 429\nServer: \0\nRetry-After: 12345";

	ASSERT_EQ(0, leaky_parse_reply(&reply, 0, text, sizeof(text) - 4, NOW_NS, NULL));
	EXPECT_EQ(12 * LEAKY_SEC, reply.retry_ns);
}

TEST(a_message_is_printable)
{
	ASSERT_EQ(0, parse(429, "Retry-After: \033[2j\xff"));
	EXPECT_STREQ("the header retry-after is ignored: '?[2j?' is not a usable time", message);
}

TEST(a_long_value_is_ignored_whole)
{
	char text[1024];

	snprintf(text, sizeof(text), "Retry-After: %0510d", 7);
	ASSERT_EQ(0, parse(429, text));
	EXPECT_EQ(7 * LEAKY_SEC, reply.retry_ns);

	snprintf(text, sizeof(text), "Retry-After: %0511d\nRetry-After: 1", 7);
	ASSERT_EQ(0, parse(429, text));
	EXPECT_EQ(0, reply.retry_ns);
	EXPECT_STREQ("the header retry-after is ignored: it is too long", message);
}

TEST(only_headers_about_limits_use_up_the_room)
{
	char text[8192];
	int len = 0;

	for (int i = 0; i < 100; i++)
		len += sprintf(text + len, "X-Other-%d: 1\n", i);
	len += sprintf(text + len, "Retry-After: 7\n");
	for (int i = 0; i < 100; i++)
		len += sprintf(text + len, "X-Limit-%d: 1\n", i);
	ASSERT_EQ(0, parse(429, text));
	EXPECT_EQ(7 * LEAKY_SEC, reply.retry_ns);
	EXPECT_STREQ("some headers are ignored: more than 48 are about limits", message);
}

TEST(a_refusal_counts_although_its_headers_are_too_long)
{
	static char text[(1 << 20) + 2];

	snprintf(text, sizeof(text), "%-*s", 1 << 20, "Retry-After: 7\n");
	ASSERT_EQ(0, parse(429, text));
	EXPECT_EQ(7 * LEAKY_SEC, reply.retry_ns);

	text[1 << 20] = ' ';
	ASSERT_EQ(0, parse(429, text));
	EXPECT_EQ(LEAKY_FOLLOW_REFUSED, reply.flags);
	EXPECT_EQ(0, reply.retry_ns);
	EXPECT_STREQ("the headers are ignored: they are longer than 1 MiB", message);
}

TEST_HARNESS_MAIN
