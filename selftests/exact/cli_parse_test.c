// SPDX-License-Identifier: GPL-2.0
/* The command's parsers, called directly: a process for each case would take minutes. */
#include <kselftest_harness.h>

#undef ARRAY_SIZE
/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "../../userspace/cli/conf.c"
#undef BLANKS
#include "../../userspace/cli/options.c"
#include "../../userspace/lib/common/units.c"
/* NOLINTEND(bugprone-suspicious-include) */

#define SEC LEAKY_SEC

static bool says(const char *input, const char *seen, const char *wanted)
{
	if (seen && wanted ? !!strstr(seen, wanted) : seen == wanted)
		return true;
	printf("# '%s': wanted '%s', saw '%s'\n", input, wanted ?: "success", seen ?: "success");
	return false;
}

static bool is_time(const char *text, uint64_t wanted)
{
	uint64_t ns;

	return says(text, parse_time(text, &ns), NULL) && ns == wanted;
}

static bool bad_time(const char *text, const char *why)
{
	uint64_t ns;

	return says(text, parse_time(text, &ns), why);
}

static bool is_rate(const char *text, uint64_t amount, uint64_t window_ns, uint32_t flags)
{
	struct leaky_limit rate;

	return says(text, parse_limit(text, LEAKY_RATE, &rate), NULL) && rate.amount == amount &&
	       rate.window_ns == window_ns && rate.flags == flags;
}

static bool bad_limit(const char *text, const char *why)
{
	struct leaky_limit limit;

	return says(text, parse_limit(text, LEAKY_RATE, &limit), why);
}

TEST(times_are_exact)
{
	EXPECT_TRUE(is_time("30", 30 * SEC));
	EXPECT_TRUE(is_time(".1", SEC / 10));
	EXPECT_TRUE(is_time("010", 10 * SEC));
	EXPECT_TRUE(is_time("0", 0));
	EXPECT_TRUE(is_time("250US", 250000));
	EXPECT_TRUE(is_time("250\u00b5s", 250000));
	EXPECT_TRUE(is_time("100MS", SEC / 10));
	EXPECT_TRUE(is_time("5m", 300 * SEC));
	EXPECT_TRUE(is_time("1h30Min", 5400 * SEC));
	EXPECT_TRUE(is_time(" 2 Days\r", 172800 * SEC));
	EXPECT_TRUE(is_time("1.500000000000000000000000000h", 5400 * SEC));
	EXPECT_TRUE(is_time("18446744073.709551615", UINT64_MAX));
}

TEST(bad_times_are_refused_by_name)
{
	EXPECT_TRUE(bad_time("", "expected a number"));
	EXPECT_TRUE(bad_time("inf", "expected a number"));
	EXPECT_TRUE(bad_time("-1", "negative"));
	EXPECT_TRUE(bad_time("1,5", "comma"));
	EXPECT_TRUE(bad_time("1e3", "unknown unit"));
	EXPECT_TRUE(bad_time("1:30", "unknown unit"));
	EXPECT_TRUE(bad_time("1h30", "needs a unit"));
	EXPECT_TRUE(bad_time("1 000ms", "needs a unit"));
	EXPECT_TRUE(bad_time("1.2.3s", "needs a unit"));
	EXPECT_TRUE(bad_time("5M", "minutes or months"));
	EXPECT_TRUE(bad_time("1month", "vary in length"));
	EXPECT_TRUE(bad_time("1.5ns", "finer than a nanosecond"));
	EXPECT_TRUE(bad_time("18446744074", "too large"));
	EXPECT_TRUE(bad_time("18446744073s1s", "too large"));
	EXPECT_TRUE(bad_time("18446744073709551616ns", "too large"));
}

TEST(amounts_are_exact)
{
	EXPECT_TRUE(is_rate("3/second", 3, SEC, 0));
	EXPECT_TRUE(is_rate("0.5/s", 1, 2 * SEC, 0));
	EXPECT_TRUE(is_rate("0.3/S", 3, 10 * SEC, 0));
	EXPECT_TRUE(is_rate("100/15min", 100, 900 * SEC, 0));
	EXPECT_TRUE(is_rate("100 / 60", 100, 60 * SEC, 0));
	EXPECT_TRUE(is_rate("200K/MIN", 200000, 60 * SEC, 0));
	EXPECT_TRUE(is_rate("1.1k/h", 1100, 3600 * SEC, 0));
	EXPECT_TRUE(is_rate("300M/s", 300000000, SEC, 0));
	EXPECT_TRUE(is_rate("1MiB/s", 1048576, SEC, 0));
	EXPECT_TRUE(is_rate("1mib/s", 1048576, SEC, 0));
	EXPECT_TRUE(is_rate("500REQ/min", 500, 60 * SEC, LEAKY_LIMIT_REQUESTS));
	EXPECT_TRUE(is_rate("2kreq/d", 2000, 86400 * SEC, LEAKY_LIMIT_REQUESTS));
	EXPECT_TRUE(is_rate("256Ti/366d", LEAKY_AMOUNT_MAX, LEAKY_WINDOW_MAX, 0));
}

TEST(bad_amounts_are_refused_by_name)
{
	struct leaky_limit quota;

	EXPECT_TRUE(bad_limit("10", "AMOUNT/TIME"));
	EXPECT_TRUE(bad_limit("1 000/s", "AMOUNT/TIME"));
	EXPECT_TRUE(bad_limit("10/", "after the slash"));
	EXPECT_TRUE(bad_limit("10/s/s", "expected a number"));
	EXPECT_TRUE(bad_limit("0/s", "above zero"));
	EXPECT_TRUE(bad_limit("1/0s", "1ns to 366d"));
	EXPECT_TRUE(bad_limit("1/366d1ns", "1ns to 366d"));
	EXPECT_TRUE(bad_limit("281474976710657/s", "2^48"));
	EXPECT_TRUE(bad_limit("99999999T/s", "too large"));
	EXPECT_TRUE(bad_limit("0.333333333/s", "too fine"));
	EXPECT_TRUE(bad_limit("1,000/h", "comma"));
	EXPECT_TRUE(bad_limit("500m/s", "milli or mega"));
	EXPECT_TRUE(bad_limit("10Mb/s", "bits or bytes"));
	EXPECT_TRUE(bad_limit("1000/M", "minutes or months"));
	EXPECT_TRUE(bad_limit("5x/s", "unknown suffix"));
	EXPECT_TRUE(says("2.5/s", parse_limit("2.5/s", LEAKY_QUOTA, &quota), "must be whole"));
}

TEST(a_hold_takes_every_http_date)
{
	static const char *const dates[] = {
		"Sun, 06 Nov 1994 08:49:37 GMT", " SUN, 06 NOV 1994 08:49:37 gmt\r",
		"Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994",
	};
	struct timespec now = { 784111777 - 10, 250000000 };
	uint64_t ns = 0;

	for (size_t i = 0; i < ARRAY_SIZE(dates); i++) {
		EXPECT_TRUE(says(dates[i], parse_delay(dates[i], &now, &ns), NULL));
		EXPECT_EQ(9750000000, ns);
	}
	EXPECT_TRUE(says("past", parse_delay("Sat, 05 Nov 1994 08:49:37 GMT", &now, &ns), NULL));
	EXPECT_EQ(0, ns);
	EXPECT_NE(NULL, parse_delay("Sun, 06 Nov 1994 08:49:37 EST", &now, &ns));
	EXPECT_NE(NULL, parse_delay("Sun, 06 Nov 95 08:49:37 GMT", &now, &ns));
	EXPECT_NE(NULL, parse_delay("Thu, 31 Nov 1994 08:49:37 GMT", &now, &ns));
}

/* The result lasts until the next call. */
static const struct options *parsed(const char *line, const struct syntax *syntax)
{
	static char *words[WORDS_MAX + 1];
	static struct options opts;
	static struct text copy;
	int count = 1;

	copy = textf("%s", line);
	split(copy.s, words, &count);
	words[0] = "verb";
	words[count] = NULL;
	parse_options(count, words, syntax, &opts);
	return &opts;
}

static const struct syntax run = { TURN_OPTIONS | CREATE_OPTIONS, { "NAME", "COMMAND" },
				   .command = true };

static bool bad_run(const char *line, const char *why)
{
	return says(line, parsed(line, &run)->error.s, why);
}

TEST(options_go_either_side_of_the_name_and_stop_at_the_command)
{
	const struct options *opts = parsed("-w2 b --cost=3k curl -n --cost 4 -- x", &run);

	EXPECT_STREQ("", opts->error.s);
	EXPECT_EQ(OPT(TIMEOUT) | OPT(COST), opts->given);
	EXPECT_EQ(2 * SEC, opts->timeout_ns);
	EXPECT_EQ(3000, opts->call.cost);
	EXPECT_STREQ("curl", opts->operands[1]);
	EXPECT_STREQ("--", opts->operands[5]);
	EXPECT_EQ(NULL, opts->operands[7]);

	opts = parsed("b --rate 1/s --burst 2 --rate 9/h --burst 3 -- -x", &run);
	EXPECT_EQ(2, opts->bucket.settings.limits[0].burst);
	EXPECT_EQ(3, opts->bucket.settings.limits[1].burst);
	EXPECT_STREQ("-x", opts->operands[1]);
	EXPECT_EQ(366, parsed("b --burst 366 --rate 1/d x", &run)->bucket.settings.limits[0].burst);
}

TEST(bad_options_are_refused_by_name)
{
	EXPECT_TRUE(bad_run("--rate 1/s -- curl x", "missing NAME"));
	EXPECT_TRUE(bad_run("b --", "missing COMMAND"));
	EXPECT_TRUE(bad_run("../b x", "bad name '../b'"));
	EXPECT_TRUE(bad_run("b --json x", "unknown option '--json'"));
	EXPECT_TRUE(bad_run("b -w", "-w needs a value"));
	EXPECT_TRUE(bad_run("b -w 1 -w 2 x", "given twice"));
	EXPECT_TRUE(bad_run("b --fail-fast x", "needs a deadline"));
	EXPECT_TRUE(bad_run("b --cost 0 x", "from 1 to"));
	EXPECT_TRUE(bad_run("b --cost 4Gi x", "from 1 to"));
	EXPECT_TRUE(bad_run("b --cost 1.5 x", "whole number"));
	EXPECT_TRUE(bad_run("b --capacity 4097 x", "from 1 to 4096"));
	EXPECT_TRUE(bad_run("b --max-active 0 x", "'none' for no cap"));
	EXPECT_TRUE(bad_run("b --period 0 x", "1ns to 366d"));
	EXPECT_TRUE(bad_run("b --slack 367d x", "at most 366d"));
	EXPECT_TRUE(bad_run("b --mode 755 x", "such as 660"));
	EXPECT_TRUE(bad_run("b --priority urgent x", "high, normal or low"));
	EXPECT_TRUE(bad_run("b --rate 1/d --burst 367 x", "over 366 days"));
	EXPECT_TRUE(bad_run("b --burst 2 --rate 1/s --rate 2/h x", "must follow"));
	EXPECT_TRUE(bad_run("b --rate none --rate 1/s x", "contradicts"));
	EXPECT_TRUE(bad_run("b --gap 1 --period 1 --period 2 --period 3 --period 4 x", "four"));
}

/* Each entry as "LINE NAME LIMIT;" or "LINE ERROR;". */
static struct text summary(struct text text, size_t len)
{
	struct text result = {};
	struct conf conf;

	parse_conf(text.s, len, &conf);
	for (size_t i = 0; i < conf.count; i++) {
		const struct conf_entry *entry = &conf.entries[i];
		const struct leaky_create *bucket = &entry->opts.bucket;

		if (entry->valid)
			append(&result, "%u %s %s;", entry->line, bucket->name,
			       limit_text(bucket->settings.limits).s);
		else
			append(&result, "%u %s;", entry->line, entry->opts.error.s);
	}
	free(conf.entries);
	return result;
}

static bool reads_as(const char *file, const char *wanted)
{
	return says(file, summary(textf("%s", file), strlen(file)).s, wanted);
}

TEST(a_file_as_people_save_it_reads_like_a_clean_one)
{
	const char *clean = "2 web 10/s;4 llm 200k/min;";

	EXPECT_TRUE(reads_as("# limits\nweb --rate 10/s\n\nllm --quota 200k/min\n", clean));
	EXPECT_TRUE(reads_as("\xef\xbb\xbf# a\r\nweb --rate 10/s\r\n\r\nllm --quota 200k/min\r\n",
			     clean));
	EXPECT_TRUE(reads_as("# limits\rweb --rate 10/s\r\rllm --quota 200k/min", clean));
	EXPECT_TRUE(reads_as(" # Jos\xe9's\n\tweb\t--rate=10/S # it's\n\t\nllm  --quota 200K/MIN ",
			     clean));
	EXPECT_TRUE(reads_as("\n'web' --rate \"10 / s\"\n\n--quota '200k/min' llm\n\n", clean));
}

TEST(a_bad_file_is_reported_by_line_and_cause)
{
	EXPECT_TRUE(reads_as("a --gap 1\na --gap 2\n", "2 'a' is already on line 1"));
	EXPECT_TRUE(reads_as("\na\n", "2 a bucket needs a limit"));
	EXPECT_TRUE(reads_as("default --gap 1", "1 'default' is the module's own"));
	EXPECT_TRUE(reads_as("a --gap '1", "1 a quote is not closed"));
	EXPECT_TRUE(reads_as("a --gap 1 \\\n --capacity 2", "1 unexpected '\\'"));
	EXPECT_TRUE(reads_as("a --rate 1/s \u2013quota 5/h", "1 unexpected '\u2013quota'"));
	EXPECT_TRUE(reads_as("a --gap 1 --help", "1 unknown option '--help'"));
	EXPECT_TRUE(reads_as("leaky create a --gap 1", "1 leave out 'leaky create'"));
	EXPECT_TRUE(says("UTF-16", summary((struct text){ "\xff\xfe#" }, 4).s, "1 a NUL byte"));
}

TEST_HARNESS_MAIN
