// SPDX-License-Identifier: GPL-2.0
/* The command's parsers, called directly: a process for each case would take minutes. */
#include <kselftest_harness.h>
#include <sys/ioctl.h>

#include "../../userspace/cli/manage/manage.h"

#define SEC	LEAKY_SEC
/* This is Sunday, 6 November 2033, 08:49:07 UTC, which is 30 s before the moments below. */
#define NOW_NS	(2014879747 * SEC)

static struct text why;

/* Checks that a parser succeeded if @wanted is NULL, and otherwise gave that in its reason. */
static bool says(const char *input, bool parsed, const char *wanted)
{
	if (wanted ? !parsed && strstr(why.s, wanted) : parsed)
		return true;
	printf("# '%s': wanted '%s', saw '%s'\n", input, wanted ?: "success",
	       parsed ? "success" : why.s);
	return false;
}

static bool same(const char *input, const char *seen, const char *wanted)
{
	if (!strcmp(seen, wanted))
		return true;
	printf("# '%s': wanted '%s', saw '%s'\n", input, wanted, seen);
	return false;
}

static bool is_time(const char *text, uint64_t wanted)
{
	uint64_t ns;

	return says(text, parse_time(text, &ns, &why), NULL) && ns == wanted;
}

static bool bad_time(const char *text, const char *reason)
{
	uint64_t ns;

	return says(text, parse_time(text, &ns, &why), reason);
}

static bool is_rate(const char *text, uint64_t amount, uint64_t window_ns, uint32_t flags)
{
	struct leaky_settings settings = {};
	const struct leaky_limit *rate = settings.limits;

	return says(text, parse_limits(text, LEAKY_RATE, &settings, &why), NULL) &&
	       rate->amount == amount && rate->window_ns == window_ns && rate->flags == flags;
}

static bool bad_limit(const char *text, const char *reason)
{
	return says(text, parse_limits(text, LEAKY_RATE, &(struct leaky_settings){}, &why), reason);
}

static bool is_delay(const char *text, uint64_t wanted)
{
	uint64_t ns;

	return says(text, parse_delay(text, NOW_NS, &ns, &why), NULL) &&
	       same(text, time_text(ns).s, time_text(wanted).s);
}

static bool bad_delay(const char *text, const char *reason)
{
	uint64_t ns;

	return says(text, parse_delay(text, NOW_NS, &ns, &why), reason);
}

TEST(times_are_exact)
{
	EXPECT_TRUE(is_time("30", 30 * SEC));
	EXPECT_TRUE(is_time(".1", SEC / 10));
	EXPECT_TRUE(is_time("010", 10 * SEC));
	EXPECT_TRUE(is_time("0", 0));
	EXPECT_TRUE(is_time("1e-05", 10000));
	EXPECT_TRUE(is_time("1.5E+3ms", 1500 * LEAKY_MSEC));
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
	EXPECT_TRUE(bad_time("1e", "unknown unit"));
	EXPECT_TRUE(bad_time("1e99", "too large"));
	EXPECT_TRUE(bad_time("1:30", "needs a unit"));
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
	struct leaky_settings quota = {};

	EXPECT_TRUE(bad_limit("10", "AMOUNT/TIME"));
	EXPECT_TRUE(bad_limit("1 000/s", "splits the number; write"));
	EXPECT_TRUE(bad_limit("10/", "the time is missing"));
	EXPECT_TRUE(bad_limit("10/s/s", "leave out '/s'"));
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
	EXPECT_TRUE(bad_limit("5x/s", "unknown word 'x'"));
	EXPECT_TRUE(says("2.5/s", parse_limits("2.5/s", LEAKY_QUOTA, &quota, &why), "be whole"));
}

TEST(limits_are_read_as_services_state_them)
{
	static const char *const cases[][2] = {
		{ "10 per minute", "10/min" },
		{ "100 requests per 15 minutes", "100req/15min" },
		{ "60rpm", "60req/min" },
		{ "1000 calls/day", "1000req/d" },
		{ "200k tokens/min", "200k/min" },
		{ "10/hour;100/day", "10/h, rate 100/d" },
		{ "10 per hour, 100 per day | 1/s", "10/h, rate 100/d, rate 1/s" },
		{ "10/s,100/m;", "10/s, rate 100/min" },
		{ "20 requests every 1 seconds and 100 every 2 minutes",
		  "20req/s, rate 100/2min" },
		{ "30 RPM, 14.4K RPD, 60K TPM", "30req/min, rate 14400req/d, rate 60k/min" },
		{ "10 Requests Per Second.", "10req/s" },
		{ "50 QPS", "50req/s" },
		{ "14 TPS", "14/s" },
		{ "1M TPD", "1M/d" },
		{ "200kTPM", "200k/min" },
		{ "30r/m", "30req/min" },
		{ "5 req/sec.", "5req/s" },
		{ "1000-H", "1000/h" },
		{ "100;w=60", "100/min" },
		{ "5 API calls a minute", "5req/min" },
		{ "5 times an hour", "5req/h" },
		{ "1 request every 3 seconds", "1req/3s" },
		{ "300 requests in any 5-minute window", "300req/5min" },
		{ "100 per rolling 24 hours", "100/d" },
		{ "10 requests-per-second", "10req/s" },
		{ "500 queries daily", "500req/d" },
		{ "2 million characters per day", "2M/d" },
		{ "1,000,000 tokens per day", "1M/d" },
		{ "10_000/h", "10k/h" },
		{ "1e6/day", "1M/d" },
		{ "40k input tokens per minute", "40k/min" },
		{ "8k output tokens per minute", "8000 output/min" },
		{ "8k output/min; 8k OTPM", "8000 output/min, rate 8000 output/min" },
		{ "5 output requests/s", "5req/s" },
		{ "6000 weight/1m", "6000/min" },
		{ "1 message per second", "1/s" },
		{ "0.5 requests per second", "1req/2s" },
		{ "10\u00a0per\u202fminute\r\n", "10/min" },
		{ "1Breq/s", "1req/s" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rules rules = {};
		const char *text = cases[i][0];

		EXPECT_TRUE(says(text, parse_limits(text, LEAKY_RATE, &rules.settings, &why),
				 NULL));
		EXPECT_TRUE(same(text, describe_rules(&rules, 0).s,
				 textf("rate %s", cases[i][1]).s));
	}
}

TEST(a_doubtful_limit_is_refused_with_its_cause_and_a_cure)
{
	static const char *const cases[][2] = {
		{ "1,500/h", "a comma is ambiguous; write 1500 or 1.5" },
		{ "10,000 per day", "write 10000 or 10" },
		{ "5 per", "the time is missing; write" },
		{ "10 bananas/s", "unknown word 'bananas'; write 10req/s" },
		{ "10 ttokens/s", "unknown word" },
		{ "10 requests", "AMOUNT/TIME" },
		{ "10 seconds", "AMOUNT/TIME" },
		{ "ten per minute", "AMOUNT/TIME" },
		{ "1B tokens/day", "bytes or billions; write G" },
		{ "1Botpm", "bytes or billions" },
		{ "1Btokens/day", "bytes or billions" },
		{ "5m requests/day", "milli or mega" },
		{ "10 Mbps", "write bytes" },
		{ "10-M", "minutes or months" },
		{ "10k per month", "vary in length" },
		{ "10k calls monthly", "vary in length" },
		{ "5 concurrent requests", "--max-active" },
		{ "10/s per user", "leave out 'per user'" },
		{ "60rpm/s", "one time" },
		{ "10/s, burst 20", "--burst 20" },
		{ "10/s 100/min", "semicolon" },
		{ "10/s;;1/h", "AMOUNT/TIME" },
		{ "10-20/s", "AMOUNT/TIME" },
		{ "1/s;1/m;1/h;1/d;1/w", "at most four" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_TRUE(bad_limit(cases[i][0], cases[i][1]));
}

TEST(a_hold_takes_every_usual_form_of_a_reset_time)
{
	static const char *const in_30_seconds[] = {
		"30", "30.0", " 30\r", "0m30s", "30000ms", "3e1", "PT30S", "pt0.5m", "P0DT0H0M30S",
		"Sun, 06 Nov 2033 08:49:37 GMT", " SUN, 06 NOV 2033 08:49:37 gmt\r",
		"Sunday, 06-Nov-33 08:49:37 GMT", "Sun Nov  6 08:49:37 2033",
		"Sun, 06 Nov 2033 08:49:37 UTC", "Sun, 06 Nov 2033 08:49:37 +0000",
		"6 Nov 2033 03:49:37 -0500", "Sun, 06-Nov-2033 08:49:37 GMT",
		"2033-11-06T08:49:37Z", "2033-11-06t08:49:37.000z", "2033-11-06T14:19:37+05:30",
		"2033-11-05T23:49:37-09", "2033-11-06 08:49:37 UTC", "2033-11-06 08:49:37+00:00",
		"2033-11-06 09:49:37 +0100 CET", "Sun Nov  6 08:49:37 UTC 2033",
		"Sun Nov 06 09:49:37 +0100 2033",
		"Sun Nov 06 2033 09:49:37 GMT+0100 (Central European Standard Time)",
		"2014879777", "@2014879777", "2014879777.000", "2014879777000", "2014879777000000",
		"2014879777000000000", "2.014879777e+09",
	};

	for (size_t i = 0; i < ARRAY_SIZE(in_30_seconds); i++)
		EXPECT_TRUE(is_delay(in_30_seconds[i], 30 * SEC));
	EXPECT_TRUE(is_delay("2033-11-06T08:50Z", 53 * SEC));
	EXPECT_TRUE(is_delay("2033-11-06T08:49:37.25Z", 30250 * LEAKY_MSEC));
	EXPECT_TRUE(is_delay("2014879777250", 30250 * LEAKY_MSEC));
}

TEST(a_moment_that_is_past_holds_nothing)
{
	EXPECT_TRUE(is_delay("Sat, 05 Nov 1994 08:49:37 GMT", 0));
	EXPECT_TRUE(is_delay("1960-01-01T00:00:00Z", 0));
	EXPECT_TRUE(is_delay("2014879746", 0));
	EXPECT_TRUE(is_delay("@30", 0));
}

TEST(a_hold_is_rounded_up_and_any_that_can_be_made_is_in_seconds)
{
	EXPECT_TRUE(is_delay("0.30000000000000004", 300 * LEAKY_MSEC + 1));
	EXPECT_TRUE(is_delay("0.000000000000000000000000000001", 1));
	EXPECT_TRUE(is_delay("2033-11-06T08:49:37.0000000001Z", 30 * SEC + 1));
	EXPECT_TRUE(is_delay("2.0", 2 * SEC));
	EXPECT_TRUE(is_delay("31622400", LEAKY_WINDOW_MAX));
	EXPECT_TRUE(is_delay("2014879777ns", 2014879777));
}

TEST(a_doubtful_moment_is_refused_by_name)
{
	EXPECT_TRUE(bad_delay("2033-11-06T08:49:37", "zone is missing"));
	EXPECT_TRUE(bad_delay("Sun, 06 Nov 2033 08:49:37", "zone is missing"));
	EXPECT_TRUE(bad_delay("Sun, 06 Nov 2033 08:49:37 EST", "zone is missing or ambiguous"));
	EXPECT_TRUE(bad_delay("Sun Nov  6 08:49:37 CST 2033", "zone is missing or ambiguous"));
	EXPECT_TRUE(bad_delay("2033-11-06 08:49:37 PM UTC", "24-hour"));
	EXPECT_TRUE(bad_delay("2033-11-06 08:49:37 +00 PM", "unexpected 'PM'"));
	EXPECT_TRUE(bad_delay("2033-11-06T08:49:37+25:00", "zone is missing"));
	EXPECT_TRUE(bad_delay("2033-11-06 08:49:37 GMT+1", "unexpected '+1'"));
	EXPECT_TRUE(bad_delay("Sun, 06 Nov 95 08:49:37 GMT", "four digits"));
	EXPECT_TRUE(bad_delay("Thu, 31 Nov 2033 08:49:37 GMT", "no such day"));
	EXPECT_TRUE(bad_delay("2033-11-06", "a moment such as"));
	EXPECT_TRUE(bad_delay("00:00:30", "a time such as 1h30min"));
	EXPECT_TRUE(bad_delay("P1M", "such as PT30S"));
	EXPECT_TRUE(bad_delay("9999-01-01T00:00:00Z", "too large"));
	EXPECT_TRUE(bad_delay("201487977700", "too large"));
}

static const struct syntax *syntax_of(const char *name)
{
	const struct verb *verb = verbs;

	while (strcmp(verb->name, name) != 0)
		verb++;
	return &verb->syntax;
}

static struct options opts;

/* Fills in opts from words that are separated by spaces. */
static bool parse(const struct syntax *syntax, const char *line)
{
	static char *words[32];
	static struct text copy;
	char *rest = copy.s;
	int count = 0;

	copy = textf("verb %s", line);
	while (rest)
		words[count++] = strsep(&rest, " ");
	words[count] = NULL;
	return parse_options(words, syntax, &opts, &why);
}

static bool bad_run(const char *line, const char *reason)
{
	return says(line, parse(syntax_of("run"), line), reason);
}

TEST(options_go_either_side_of_the_name_and_stop_at_the_command)
{
	const struct leaky_limit *limits = opts.bucket.create.settings.limits;
	const struct syntax *run = syntax_of("run");

	ASSERT_TRUE(parse(run, "-qw2 b --cost=3k curl -n --cost 4 -- x"));
	EXPECT_TRUE(opts.given[OPT_QUIET] && !opts.given[OPT_NONBLOCK]);
	EXPECT_EQ(2 * SEC, opts.timeout_ns);
	EXPECT_EQ(3000, opts.call.cost);
	EXPECT_STREQ("curl", opts.operands[1]);
	EXPECT_STREQ("--", opts.operands[5]);
	EXPECT_EQ(NULL, opts.operands[7]);

	ASSERT_TRUE(parse(run, "b --rate 1/s --burst 2 --rate 9/h --burst 3 -- -x"));
	EXPECT_EQ(2, limits[0].burst);
	EXPECT_EQ(3, limits[1].burst);
	EXPECT_STREQ("-x", opts.operands[1]);
	ASSERT_TRUE(parse(run, "b --burst 366 --rate 1/d x"));
	EXPECT_EQ(366, limits[0].burst);
}

TEST(bad_options_are_refused_by_name)
{
	EXPECT_TRUE(bad_run("--rate 1/s -- curl x", "missing NAME"));
	EXPECT_TRUE(bad_run("b --", "missing COMMAND"));
	EXPECT_TRUE(bad_run("../b x", "bad name '../b'"));
	EXPECT_TRUE(bad_run("b --json x", "unknown option '--json'"));
	EXPECT_TRUE(bad_run("b -w", "-w needs a value"));
	EXPECT_TRUE(bad_run("b --rate", "--rate needs a value"));
	EXPECT_TRUE(bad_run("b --quiet=no x", "--quiet takes no value"));
	EXPECT_TRUE(bad_run("b -nd x", "unknown option '-nd'"));
	EXPECT_TRUE(bad_run("b --max 1 x", "several options"));
	EXPECT_TRUE(bad_run("b --rate 10 per minute x", "in quotes"));
	EXPECT_TRUE(bad_run("b --rate 1/s;9/h --burst 2 x", "a --rate of its own"));
	EXPECT_TRUE(bad_run("b -w 1 -w 2 x", "given twice"));
	EXPECT_TRUE(bad_run("b --fail-fast x", "needs a deadline"));
	EXPECT_TRUE(bad_run("b --cost 0 x", "from 1 to"));
	EXPECT_TRUE(bad_run("b --cost 4Gi x", "from 1 to"));
	EXPECT_TRUE(bad_run("b --cost 1.5 x", "whole number"));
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

/* Checks a line as "leaky create" would. */
static bool bad_create(const char *line, const char *reason)
{
	return says(line, parse(syntax_of("create"), line) && check_new_bucket(&opts.bucket, &why),
		    reason);
}

TEST(settings_that_do_not_go_together_are_refused_by_name)
{
	static const char *const cases[][2] = {
		{ "b --max-active 1", NULL },
		{ "b --fair --capacity 65536 --per-client 65536", NULL },
		{ "b --quota 2/s --reserve 50%", NULL },
		{ "b --gap 1 --capacity 4097", "--capacity must be from 1 to 4096" },
		{ "b --fair --per-client 65537", "or to 65536" },
		{ "b --key-capacity 4097", "from 1 to 4096" },
		{ "b --max-keys 4194305", "from 1 to 4194304" },
		{ "b --key-by host", "user or cgroup" },
		{ "b --rate 1/s --key-burst 2", "--key-burst needs a --key-rate" },
		{ "b --key-max-active 1 --handler echo", "--key-max-active counts leases" },
		{ "b --gap 1 --max-lease 1 --handler echo", "--max-lease ends leases" },
		{ "b --gap 1 --max-lease 0", "'none' for no limit" },
		{ "b --quota 2/s --reserve 51%", "leaves nothing of quota 2/s" },
		{ "b --gap 1 --reserve 20", "such as 20%" },
		{ "b --gap 1 --reserve 0.2%", "whole percentage" },
		{ "b --gap 1 --reserve 100%", "to 99%" },
		{ "b --rate 1/d --resets 00:00Z", "must follow a --quota" },
		{ "b --quota 1/h;9/d --resets 00:00Z", "with one limit" },
		{ "b --quota 1/d --resets 00:00Z --resets 01:00Z", "of its own" },
		{ "b --quota 1/d --resets 00:00Z --quota 2/d", "the window of another quota" },
		{ "b --quota 10k/month --resets 00:00Z", "once each month" },
		{ "b --quota 9/h --shared --reserve none", NULL },
		{ "b --quota 9/h --shared --reserve 20%", "can have no --reserve" },
		{ "b --key-rate 1/s --shared", NULL },
		{ "b --follow --shared", NULL },
		{ "b --shared-max-active 2 --shared", NULL },
		{ "b --gap 1 --max-active 2 --shared", "nothing would be shared, since --gap" },
		{ "b --key-by user --key-rate 1/s --shared", "since the keys of --key-by stay" },
		{ "b --shared-max-active 2", "needs --shared" },
		{ "b --shared --shared-max-active 0", "'none' for no cap" },
		{ "b --shared --shared-max-active 2 --handler echo", "counts leases" },
		{ "b --rate 1/s --shared=a/b", "--shared 'a/b': a name is 1 to 31" },
		{ "b --rate 1/s --shared=", "a name is 1 to 31" },
		{ "b --rate 1/s --shared=False", "a record's name, 'none', or no value" },
		{ "b --rate 1/s --shared api", "write --shared=api, with no space" },
		{ "b --rate 1/s --shared --shared=api", "given twice" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_TRUE(bad_create(cases[i][0], cases[i][1]));
}

TEST(a_record_has_the_buckets_name_unless_it_is_given_one)
{
	static const char *const cases[][2] = {
		{ "b --shared -- x", "b" },
		{ "--shared --rate 1/s b x", "b" },
		{ "b --shared=api x", "api" },
		{ "b --shared=none x", "" },
		{ "b --s 1ms x --shared", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_TRUE(bad_run(cases[i][0], NULL));
		EXPECT_TRUE(same(cases[i][0], opts.bucket.create.extras.shared, cases[i][1]));
	}
	EXPECT_TRUE(bad_run("b --rate 1/s --shared api -- x", "write --shared=api"));
	EXPECT_TRUE(bad_run("b --rate 1/s --share -- x", "unknown option '--share'"));
}

TEST(a_shared_rate_needs_a_fifth_of_a_seconds_burst)
{
	static const char *const cases[][2] = {
		{ "b --shared --rate 3/s", NULL },
		{ "b --shared --rate 1000/s --burst 200", NULL },
		{ "b --shared --quota 1000/s", NULL },
		{ "b --rate 1000/s", NULL },
		{ "b --shared --key-rate 50/s", "key-rate 50/s; give it --key-burst 10," },
		{ "b --shared --key-rate 50/s --key-by user --follow", NULL },
		{ "b --shared --rate 1000/s --burst 199", "burst 199; give it --burst 200," },
		{ "b --shared --rate 1/s --rate 200k/min", "200k/min; give it --burst 666," },
		{ "b --shared --rate 256Ti/ns", "give it --burst 256Ti," },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ASSERT_TRUE(bad_create(cases[i][0], NULL));
		why = burst_warning(&opts.bucket.create.settings, &opts.bucket.create.extras);
		EXPECT_TRUE(says(cases[i][0], !why.s[0], cases[i][1]));
	}
}

TEST(a_burst_and_a_calendar_go_to_the_limit_of_their_own_level)
{
	struct rules rules;

	ASSERT_TRUE(parse(syntax_of("create"),
			  textf("b --key-burst 3 --rate 1/s --key-rate 2/s --burst 4 %s",
				"--quota 5/d --key-quota 6/month --resets 2nd,UTC").s));
	rules = rules_of_spec(&opts.bucket, OF_BUCKET);
	EXPECT_TRUE(same("bucket", describe_rules(&rules, 0).s, "rate 1/s burst 4, quota 5/d"));
	rules = rules_of_spec(&opts.bucket, OF_KEYS);
	EXPECT_TRUE(same("keys", describe_rules(&rules, 0).s,
			 "key-rate 2/s burst 3, key-quota 6/month resets 2nd 00:00 UTC"));
}

TEST(every_byte_of_a_key_prints_as_text_that_reads_back)
{
	struct key key = { .len = 3, .name = "%41" }, again;
	struct text text;

	for (int byte = 0; byte < 256; byte++) {
		key.name[0] = byte;
		text = key_text(&key);
		for (const char *c = text.s; *c; c++)
			ASSERT_TRUE(*c > ' ' && *c <= '~');
		ASSERT_TRUE(parse_key(text.s, &again, &why));
		ASSERT_EQ(0, memcmp(&key, &again, sizeof(key)));
	}
	ASSERT_TRUE(parse_key("5%,%4g%2f%4", &key, &why));
	EXPECT_TRUE(same("lone signs", key_text(&key).s, "5%25,%254g/%254"));
	EXPECT_TRUE(bad_run("b --key= x", "cannot be empty"));
	EXPECT_TRUE(bad_run(textf("b --key %0255d x", 0).s, NULL));
	EXPECT_TRUE(bad_run(textf("b --key %0256d x", 0).s, "at most 255 bytes"));
}

TEST(a_host_is_given_the_adapters_spelling_and_other_keys_none)
{
	static const char *const cases[][2] = {
		{ "Shop.Example", "shop.example" },
		{ "shop.example.:8443", "shop.example" },
		{ "HTTPS://me:pw@Shop.example:8443/a/b?c", "shop.example" },
		{ "http://intranet/", "intranet" },
		{ "localhost:8080", "localhost" },
		{ "192.0.2.1:80", "192.0.2.1" },
		{ "[2001:DB8::1]:443", "2001:db8::1" },
		{ "B\u00dccher.example", "xn--bcher-kva.example" },
		{ "\u043f\u0440\u0438\u043c\u0435\u0440.\u0440\u0444", "xn--e1afmkfd.xn--p1ai" },
		{ "XN--E1AFMKFD.XN--P1AI", "xn--e1afmkfd.xn--p1ai" },
	};
	static const char *const others[] = {
		"shop.example", "2001:db8::1", "192.0.2.1", "Acme", "Acme Inc.", "Jos\u00e9",
		"user:42", "Alice@Shop.Example", "GPT-4.1", "Qwen2.5-Coder", "llama3.1:70b", "U.S.",
		"/a.slice/B.scope", "shop.example/Cart", "s3://Logs", "A.example%00", "%FF.Example",
		".", ":1", "[", "http://",
	};
	struct key key;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ASSERT_TRUE(parse_key(cases[i][0], &key, &why));
		EXPECT_TRUE(same(cases[i][0], adapters_spelling(&key).s, cases[i][1]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		ASSERT_TRUE(parse_key(others[i], &key, &why));
		EXPECT_TRUE(same(others[i], adapters_spelling(&key).s, ""));
	}
}

/* The options that may be shortened, each with a value. Stored files and scripts rely on them. */
#define REQUEST	"nonblock", "timeout=1", "fail-fast", "cost=1", "priority=low", "quiet"
#define SET	"rate=1/s", "period=1", "burst=1", "slack=1", "quota=1/s", "gap=1", "capacity=1", \
		"per-client=1", "max-active=1", "max-stall=1", "mode=600", "group=g"
#define CREATE	SET, "handler=h", "if-missing"

static const struct old_verb {
	const char *name;
	const char *options[22];
} old_verbs[] = {
	{ "wait", { REQUEST, CREATE, "help" } },
	{ "run", { REQUEST, CREATE, "help" } },
	{ "do", { REQUEST, "help" } },
	{ "create", { CREATE, "help" } },
	{ "set", { SET, "help" } },
	{ "rm", { "help" } },
	{ "apply", { "check", "help" } },
	{ "hold", { "help" } },
	{ "resume", { "help" } },
	{ "reset", { "help" } },
	{ "ls", { "help" } },
	{ "stat", { "json", "prometheus", "help" } },
	{ "who", { "help" } },
	{ "top", { "interval=1", "count=1", "help" } },
}, old_conf = { "leaky.conf", { CREATE } };

static bool is_unique(const struct old_verb *verb, const char *prefix, int len)
{
	int count = 0;

	for (const char *const *option = verb->options; *option; option++)
		count += !strncmp(*option, prefix, len);
	return count == 1;
}

/* Returns the names of the options that were taken. Missing operands make no difference. */
static struct text options_taken(const struct syntax *syntax, const char *line)
{
	struct text names = {};

	parse(syntax, line);
	for (enum option_id id = 0; id < OPTION_COUNT; id++)
		append(&names, "%s", opts.given[id] ? command_options[id].usage.name : "");
	for (const struct setting *row = setting_table; row->usage.name; row++)
		append(&names, "%s", is_given(&opts.bucket, row) ? row->usage.name : "");
	return names;
}

/* Returns how many of the verb's unique prefixes still mean their option, or -1 if one does not. */
static int count_prefixes(const struct old_verb *verb, const struct syntax *syntax)
{
	int count = 0;

	for (const char *const *option = verb->options; *option; option++) {
		int whole = (int)strcspn(*option, "=");

		for (int len = whole; len && is_unique(verb, *option, len); len--, count++) {
			struct text word = textf("--%.*s%s", len, *option, *option + whole);

			if (!same(textf("%s %s", verb->name, word.s).s,
				  options_taken(syntax, word.s).s, textf("%.*s", whole, *option).s))
				return -1;
		}
	}
	return count;
}

TEST(every_prefix_that_was_unique_keeps_its_meaning)
{
	for (size_t i = 0; i < ARRAY_SIZE(old_verbs); i++)
		EXPECT_LE(4, count_prefixes(&old_verbs[i], syntax_of(old_verbs[i].name)));
	EXPECT_LE(4, count_prefixes(&old_conf, &conf_syntax));
}

/* Each is a prefix of one option that came later, and of none that may be shortened. */
TEST(a_newer_option_must_be_spelled_in_full)
{
	EXPECT_TRUE(bad_run("b --reser 20% x", "unknown option '--reser'"));
	EXPECT_TRUE(bad_run("b --max-l 1 x", "unknown option '--max-l'"));
	EXPECT_TRUE(bad_run("b --key-r 1/s x", "unknown option '--key-r'"));
}

TEST(every_number_that_the_module_keeps_has_a_place_of_its_own_in_the_saved_file)
{
	unsigned int count = 0;

	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (row->type && row->bit)
			EXPECT_NE(NULL, saved_setting(++count));
	EXPECT_EQ(NULL, saved_setting(count + 1));
}

/* A field or an ioctl that this module does not know is what an older one sees in ours. */
TEST(an_older_module_is_named_as_the_cause)
{
	struct {
		struct leaky_create create;
		__u64 future;
	} newer = { .future = 1 };
	int fd = leaky_open(LEAKY_DEFAULT_NAME, O_WRONLY);

	why = explain_ioctl(leaky_create_sized(&newer.create, sizeof(newer)));
	EXPECT_TRUE(says("a new field", false, "the loaded module is older"));
	ASSERT_EQ(-1, ioctl(fd, _IO(LEAKY_IOC_TYPE, 255), 0));
	why = explain_ioctl(-errno);
	EXPECT_TRUE(says("a new ioctl", false, "leaky reload"));
}

/* Gives each entry as "LINE NAME LIMIT;" or "LINE ERROR;". */
static struct text summary(const char *file, size_t len)
{
	struct conf_reader reader;
	struct conf_entry entry;
	struct text result = {};

	start_conf(&reader, memcpy(allocated(malloc(len + 1)), file, len + 1), len);
	while (next_entry(&reader, &entry, &why)) {
		if (entry.valid)
			append(&result, "%u %s %s;", entry.line, entry.spec.create.name,
			       limit_text(entry.spec.create.settings.limits).s);
		else
			append(&result, "%u %s;", entry.line, why.s);
	}
	close_conf(&reader);
	return result;
}

static bool reads_as(const char *file, const char *wanted)
{
	why = summary(file, strlen(file));
	return says(file, false, wanted);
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
	EXPECT_TRUE(reads_as("\u00a0\nweb\u00a0--rate '10 a second'\n\nllm --q 200kTPM", clean));
}

TEST(a_bad_file_is_reported_by_line_and_cause)
{
	EXPECT_TRUE(reads_as("a --gap 1\na --gap 2\n", "2 'a' is already on line 1"));
	EXPECT_TRUE(reads_as("a --fair\na --key A --key-gap 1\na --key %41 --key-gap 2\n",
			     "3 'a' with key 'A' is already on line 2"));
	EXPECT_TRUE(reads_as("a --key k", "1 --key needs a setting"));
	EXPECT_TRUE(reads_as("a --key k --gap 1", "1 --gap is for the whole bucket"));
	EXPECT_TRUE(reads_as("\na\n", "2 a bucket needs a limit"));
	EXPECT_TRUE(reads_as("a --follow=no", "1 a bucket needs a limit"));
	EXPECT_TRUE(reads_as("a --fol", "1 unknown option '--fol'"));
	EXPECT_TRUE(reads_as("default --gap 1", "1 'default' is the module's own"));
	EXPECT_TRUE(reads_as("a --gap '1", "1 a quote is not closed"));
	EXPECT_TRUE(reads_as("a --gap 1 \\\n --capacity 2", "1 unexpected '\\'"));
	EXPECT_TRUE(reads_as("a --rate 1/s \u2013quota 5/h", "1 unexpected '\u2013quota'"));
	EXPECT_TRUE(reads_as("a --gap 1 --help", "1 unknown option '--help'"));
	EXPECT_TRUE(reads_as("leaky create a --gap 1", "1 leave out 'leaky create'"));
	EXPECT_TRUE(reads_as("a --rate \u201c5 a day\u201d", "retype curly quotes"));
	EXPECT_NE(NULL, strstr(summary("\xff\xfe#\0", 4).s, "1 a NUL byte"));
}

TEST_HARNESS_MAIN
