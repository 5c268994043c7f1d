// SPDX-License-Identifier: GPL-2.0
/* The credit and the news of shared keys. Each test is its own agent, and there is no store. */
#include <poll.h>

#include "fixture.h"

#define AMPLE		.limits = { QUOTA(1000, DAY) }
#define SHARED(settings, ...) KEYED(settings, .shared = "api", __VA_ARGS__)
#define TRY(fd, name, ...) DO(fd, .flags = LEAKY_TRY, .key = KEY(name), __VA_ARGS__).result
#define WAIT(fd, name, ...) ENQUEUE(fd, 1, .key = KEY(name), .tag = (name)[0], __VA_ARGS__)
#define LEASE(fd, name, ...) DO(fd, .flags = LEAKY_TRY | LEAKY_LEASE, .key = KEY(name), __VA_ARGS__)
#define NEEDY(fd)	names_of(fd, LEAKY_KEY_NEEDY)
#define NEWS(fd)	names_of(fd, LEAKY_KEY_NEWS)

static __u64 serial;		/* of the last report */
static struct leaky_key_report told;	/* the last report of a key */

static struct leaky_report report(int fd)
{
	struct leaky_report taken = take_report(fd);

	serial = taken.serial;
	return taken;
}

/* Reports keys until there are no more, and returns the first letter of each. */
static const char *names_of(int fd, __u32 question)
{
	static char names[64];
	struct leaky_key_report next;
	int count = 0;

	while (!report_key(fd, question, "", &next)) {
		told = next;
		must(count < sizeof(names) - 1);
		names[count++] = (char)told.name[0];
	}
	names[count] = '\0';
	return names;
}

static int answer(int fd, const char *name, __u64 turns, __u64 wait_ns)
{
	return give_key_credit(fd, (struct leaky_key_credit){
		KEY(name), serial, { 10 * turns, turns }, wait_ns });
}

static void credit(int fd, __u32 flags)
{
	must(!give_credit(fd, (struct leaky_credit){ serial, { 999, 99 }, HOUR, .flags = flags }));
}

/* One whole round for one key, which need not have been known. */
static void fund(int fd, const char *name, __u64 turns)
{
	must(!CHARGE(fd, .key = KEY(name)));
	report(fd);
	must(!report_key(fd, LEAKY_KEY_NAMED, name, &told) && !answer(fd, name, turns, 0));
	credit(fd, 0);
}

static int hold_key(int fd, const char *name, __u64 ns)
{
	return ctl(fd, LEAKY_IOC_HOLD, &(struct leaky_hold){ ns, KEY(name) });
}

TEST_F(leaky, no_way_in_gives_a_key_a_turn_without_its_own_credit)
{
	int fd = SHARED(NO_SETTINGS, .keys = { AMPLE }), text = client_of(NAME);

	grant(fd, 99, 99, HOUR);
	EXPECT_EQ(-EAGAIN, TRY(fd, "A"));
	EXPECT_EQ(-EAGAIN, pass_key(fd, KEY("A"), 1));
	EXPECT_EQ(-EAGAIN, DO(fd, .flags = LEAKY_TRY).result);
	put(text, "ask 1 key=A\n");
	WAIT(fd, "A");
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESET, NULL));
	sleep_for(SEC);
	EXPECT_EQ(0, info(fd).counters.turns);
	EXPECT_EQ(1, info(fd).keys_waiting);
	EXPECT_EQ(LEAKY_BLOCKED_CREDIT, info(fd).blocker);
	EXPECT_EQ(LEAKY_BLOCKED_CREDIT, key_info(fd, "A").blocked_by);

	EXPECT_EQ(LEAKY_REPORT_KEYS, report(fd).flags);
	EXPECT_STREQ("A", NEEDY(fd));
	EXPECT_EQ(LEAKY_BLOCKED_CREDIT, info(fd).blocker);
	EXPECT_EQ(0, answer(fd, "A", 3, 0));
	EXPECT_EQ(2, depth(fd));
	start_clock();
	credit(fd, 0);
	EXPECT_STREQ("1 ok", next_answer(text));
	EXPECT_TURN(fd, 'A', 0);
	EXPECT_EQ(-EAGAIN, TRY(fd, "A", .cost = 29));
	EXPECT_EQ(-EAGAIN, TRY(fd, "B"));
	EXPECT_EQ(0, TRY(fd, "A"));
	EXPECT_EQ(-EAGAIN, TRY(fd, "A"));
}

TEST_F(leaky, report_takes_back_the_credit_of_every_key)
{
	int fd = SHARED(NO_SETTINGS, .keys.limits = { EVERY(100 * MS) });

	fund(fd, "A", 9);
	start_clock();
	ENQUEUE(fd, 3, .key = KEY("A"));
	EXPECT_PACED(fd, 2, 0, 100);
	grant(fd, 99, 99, HOUR);
	sleep_to(1000);
	EXPECT_EQ(1, depth(fd));
	EXPECT_EQ(1, report(fd).need);
	EXPECT_STREQ("A", NEEDY(fd));
	EXPECT_EQ(2, told.used.requests);
}

TEST_F(leaky, needy_keys_are_reported_in_fair_order)
{
	int fd = SHARED(NO_SETTINGS, .keys = { AMPLE });

	start_clock();
	WAIT(fd, "A", .cost = 7);
	WAIT(fd, "A");
	WAIT(fd, "B");
	WAIT(fd, "B");
	WAIT(fd, "L", .priority = LEAKY_PRIORITY_LOW);
	WAIT(fd, "X");
	ASSERT_EQ(0, hold_key(fd, "X", HOUR));
	WAIT(fd, "H", .priority = LEAKY_PRIORITY_HIGH, .cost = 2);
	EXPECT_EQ(2, report(fd).need);
	EXPECT_STREQ("HABL", NEEDY(fd));
	EXPECT_STREQ("X", NEWS(fd));
	EXPECT_EQ(0, answer(fd, "A", 1, 0) ?: answer(fd, "B", 1, 0) ?: answer(fd, "H", 0, HOUR));
	credit(fd, 0);
	EXPECT_TURN(fd, 'A', 0);
	EXPECT_TURN(fd, 'B', 0);
	EXPECT_TRUE(report_due(fd));

	sleep_to(300);
	report(fd);
	ASSERT_EQ(0, report_key(fd, LEAKY_KEY_NEEDY, "", &told));
	EXPECT_STREQ("B", (char *)told.name);
	EXPECT_EQ(1, told.need);
	EXPECT_EQ(1, told.waiting.requests);
	EXPECT_AT(0, now() - told.waited_ns);
	EXPECT_EQ(1000, told.settings.limits[0].amount);
	EXPECT_STREQ("AL", NEEDY(fd));
}

TEST_F(leaky, agent_is_woken_when_a_keys_own_limit_or_its_wait_ends)
{
	int fd = SHARED(NO_SETTINGS, .keys.limits = { EVERY(500 * MS) });
	struct pollfd wait = { .fd = fd, .events = POLLPRI };
	struct leaky_outcome out;

	fund(fd, "A", 1);
	start_clock();
	ENQUEUE(fd, 2, .key = KEY("A"));
	EXPECT_EQ(1, poll(&wait, 1, 2000));
	EXPECT_AT(500, now());

	EXPECT_EQ(1, report(fd).need);
	EXPECT_STREQ("A", NEEDY(fd));
	EXPECT_EQ(0, answer(fd, "A", 0, 700 * MS));
	credit(fd, 0);
	EXPECT_AT(1200, now() + key_info(fd, "A").blocked_ns);
	out = DO(fd, .flags = LEAKY_FAIL_FAST, .key = KEY("A"), .deadline_ns = at(1100));
	EXPECT_EQ(-ETIME, out.result);
	EXPECT_EQ(LEAKY_OUTCOME_UNKNOWN, out.flags);
	EXPECT_AT(1200, at(1100) + out.retry_ns);
	EXPECT_EQ(0, report(fd).need);
	EXPECT_STREQ("", NEEDY(fd));
	EXPECT_EQ(1, poll(&wait, 1, 2000));
	EXPECT_AT(1200, now());
}

TEST_F(leaky, key_with_no_limits_needs_credit_only_if_all_keys_do)
{
	int fd = SHARED(NO_SETTINGS);

	ASSERT_EQ(0, CHANGE_KEY(fd, KEY("L"), AMPLE));
	grant(fd, 99, 99, HOUR);
	WAIT(fd, "L");
	EXPECT_EQ(0, TRY(fd, "A"));
	report(fd);
	EXPECT_STREQ("", NEWS(fd));
	WAIT(fd, "A");
	credit(fd, LEAKY_CREDIT_ALL_KEYS);
	EXPECT_EQ(2, depth(fd));

	report(fd);
	EXPECT_STREQ("LA", NEEDY(fd));
	EXPECT_EQ(0, answer(fd, "A", 0, HOUR));
	credit(fd, LEAKY_CREDIT_ALL_KEYS);
	EXPECT_EQ(2, depth(fd));
	report(fd);
	start_clock();
	credit(fd, 0);
	EXPECT_TURN(fd, 'A', 0);
}

TEST_F(leaky, short_path_serves_only_keys_that_need_no_credit)
{
	int fd = SHARED(NO_SETTINGS);

	grant(fd, 99, 99, HOUR);
	EXPECT_EQ(0, TRY(fd, "A") ?: pass_key(fd, KEY("A"), 1));
	report(fd);
	credit(fd, LEAKY_CREDIT_ALL_KEYS);
	EXPECT_EQ(-EAGAIN, pass_key(fd, KEY("A"), 1));
	grant(fd, 99, 99, HOUR);
	EXPECT_EQ(0, pass_key(fd, KEY("A"), 1));
}

TEST_F(leaky, needy_key_is_not_starved_by_keys_that_need_no_credit)
{
	int fd = SHARED(SETTINGS(.limits = { RATE(10, SEC, .burst = 5) }));

	ASSERT_EQ(0, CHANGE_KEY(fd, KEY("D"), AMPLE));
	grant(fd, 99, 99, HOUR);
	start_clock();
	EXPECT_EQ(0, TRY(fd, "c", .cost = 5));
	WAIT(fd, "D", .cost = 5);
	ENQUEUE(fd, 20, .key = KEY("c"));
	sleep_to(450);
	EXPECT_EQ(21, depth(fd));
	EXPECT_FALSE(report_due(fd));

	/* The others do not wait for its call, but it asks as they overtake it. */
	sleep_to(550);
	EXPECT_EQ(20, depth(fd));
	EXPECT_TRUE(report_due(fd));
	EXPECT_EQ(5, report(fd).need);
	EXPECT_STREQ("D", NEEDY(fd));
	EXPECT_EQ(0, answer(fd, "D", 1, 0));
	credit(fd, 0);
	EXPECT_TURN(fd, 0, 500);
	EXPECT_TURN(fd, 'D', 600);
}

TEST_F(leaky, hold_resume_and_refused_try_are_told_at_once)
{
	int fd = SHARED(NO_SETTINGS, .keys = { AMPLE });
	struct leaky_key_ref unknown = KEY("R");

	grant(fd, 99, 99, HOUR);
	start_clock();
	EXPECT_EQ(0, hold_key(fd, "H", 5 * SEC));
	EXPECT_TRUE(report_due(fd));
	EXPECT_EQ(0, report(fd).holds);
	EXPECT_STREQ("H", NEWS(fd));
	EXPECT_AT(5000, now() + told.hold_ns);
	EXPECT_EQ(LEAKY_KEY_HELD, told.events);
	EXPECT_EQ(0, answer(fd, "H", 0, 0));
	credit(fd, 0);

	/* Credit would not have helped this one. */
	EXPECT_EQ(-EAGAIN, TRY(fd, "H"));
	EXPECT_FALSE(report_due(fd));
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESUME_KEY, &unknown));
	EXPECT_TRUE(report_due(fd));
	report(fd);
	EXPECT_STREQ("R", NEWS(fd));
	EXPECT_EQ(LEAKY_KEY_RESUMED, told.events);
	EXPECT_EQ(0, answer(fd, "R", 0, 0));
	credit(fd, 0);

	EXPECT_EQ(-EAGAIN, TRY(fd, "T", .cost = 4));
	EXPECT_EQ(-EAGAIN, TRY(fd, "T", .cost = 2));
	EXPECT_TRUE(report_due(fd));
	report(fd);
	EXPECT_STREQ("T", NEWS(fd));
	EXPECT_EQ(LEAKY_KEY_TRIED, told.events);
	EXPECT_EQ(4, told.need);
	report(fd);
	EXPECT_STREQ("T", NEWS(fd));
	EXPECT_EQ(0, told.events + told.need);
}

TEST_F(leaky, hold_and_resume_are_told_until_they_are_answered)
{
	int fd = SHARED(NO_SETTINGS, .keys = { AMPLE });

	start_clock();
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESUME_KEY, &KEY("A")) ?: hold_key(fd, "A", HOUR));
	for (int i = 0; i < 2; i++) {
		sleep_for(SEC);
		report(fd);
		EXPECT_STREQ("A", NEWS(fd));
		EXPECT_EQ(LEAKY_KEY_HELD | LEAKY_KEY_RESUMED, told.events);
		EXPECT_AT(0, now() - told.resumed_ns);
	}
	EXPECT_EQ(0, hold_key(fd, "A", DAY) ?: answer(fd, "A", 0, 0));
	report(fd);
	EXPECT_STREQ("A", NEWS(fd));
	EXPECT_EQ(LEAKY_KEY_HELD, told.events);
	EXPECT_EQ(0, answer(fd, "A", 0, 0) ?: CHARGE(fd, 1, 0, KEY("A")));
	report(fd);
	EXPECT_STREQ("A", NEWS(fd));
	EXPECT_EQ(0, told.events);
}

TEST_F(leaky, tries_make_no_report_due_that_cannot_help)
{
	static const struct {
		__u64 turns, wait_ns, bucket;
		bool due;
	} answers[] = { { 9, 0, 99 }, { 0, 0, 0 }, { 0, 0, 99, true }, { 0, HOUR, 99 } };
	int fd = SHARED(NO_SETTINGS, .keys = { AMPLE });

	for (int i = 0; i < ARRAY_SIZE(answers); i++) {
		__u64 bucket = answers[i].bucket;

		report(fd);
		EXPECT_EQ(-EAGAIN, TRY(fd, "A"));
		report(fd);
		EXPECT_EQ(-EAGAIN, TRY(fd, "A"));
		EXPECT_STREQ("A", NEWS(fd));
		EXPECT_EQ(-EAGAIN, TRY(fd, "A"));
		EXPECT_EQ(0, answer(fd, "A", answers[i].turns, answers[i].wait_ns));
		EXPECT_EQ(0, give_credit(fd, (struct leaky_credit){
			serial, { bucket, bucket }, HOUR }));
		EXPECT_EQ(answers[i].due, report_due(fd));
		EXPECT_EQ(answers[i].turns ? 0 : -EAGAIN, TRY(fd, "A"));
		EXPECT_EQ(answers[i].due, report_due(fd));
	}

	/* This key came too late for the call. */
	report(fd);
	EXPECT_STREQ("A", NEWS(fd));
	EXPECT_EQ(-EAGAIN, TRY(fd, "B"));
	credit(fd, 0);
	EXPECT_TRUE(report_due(fd));
}

TEST_F(leaky, leases_are_told_when_their_key_gets_a_cap)
{
	int fd = SHARED(NO_SETTINGS);

	grant(fd, 99, 99, HOUR);
	EXPECT_EQ(0, LEASE(fd, "A").result ?: LEASE(fd, "B").result ?: TRY(fd, "C"));
	EXPECT_EQ(0, CHANGE_KEY(fd, KEY("A"), .max_active = 1));
	report(fd);
	EXPECT_STREQ("A", NEWS(fd));
	EXPECT_EQ(1, told.underway.active);
	EXPECT_EQ(0, CHANGE_EXTRAS(fd, .keys.max_active = 2));
	report(fd);
	EXPECT_STREQ("AB", NEWS(fd));
}

TEST_F(leaky, other_news_waits_while_credit_is_left)
{
	int fd = SHARED(NO_SETTINGS, .keys = { AMPLE });
	__u64 lease;

	fund(fd, "A", 9);
	start_clock();
	lease = LEASE(fd, "A", .cost = 10).id;
	sleep_to(200);
	EXPECT_EQ(0, finish_at_cost(fd, lease, 4) ?: CHARGE(fd, 5, 2, KEY("A")));
	EXPECT_FALSE(report_due(fd));
	sleep_to(300);
	report(fd);
	EXPECT_STREQ("A", NEWS(fd));
	EXPECT_EQ(15, told.used.cost);
	EXPECT_EQ(3, told.used.requests);
	EXPECT_EQ(6, told.refund.cost);
	EXPECT_AT(0, now() - told.refund_age_ns);
	EXPECT_AT(200, now() - told.idle_ns);

	EXPECT_FALSE(report_due(fd));
	EXPECT_EQ(0, FOLLOW(fd, .key = KEY("B"), .count = 1, .allowances = { LEFT(7, HOUR) }));
	EXPECT_TRUE(report_due(fd));
	EXPECT_STREQ("B", NEWS(fd));
	EXPECT_EQ(7, told.underway.allowances[0].left);
	EXPECT_EQ(UINT64_MAX, told.idle_ns);
}

TEST_F(leaky, use_is_told_again_until_it_is_answered)
{
	int fd = SHARED(NO_SETTINGS, .keys = { AMPLE });
	__u64 first;

	EXPECT_EQ(0, CHARGE(fd, 1, 1, KEY("A")) ?: CHARGE(fd, 2, 1, KEY("B")));
	EXPECT_EQ(0, CHARGE(fd, 3, 1, KEY("C")));
	first = report(fd).serial;
	EXPECT_EQ(0, report_key(fd, LEAKY_KEY_NAMED, "C", &told));
	EXPECT_EQ(0, report_key(fd, LEAKY_KEY_NAMED, "B", &told));
	EXPECT_EQ(-ENOENT, report_key(fd, LEAKY_KEY_NAMED, "B", &told));
	EXPECT_EQ(-ENOENT, report_key(fd, LEAKY_KEY_NAMED, "Z", &told));
	EXPECT_EQ(0, CHARGE(fd, 10, 1, KEY("C")));

	report(fd);
	EXPECT_EQ(0, report_key(fd, LEAKY_KEY_NEWS, "", &told));
	EXPECT_STREQ("C", (char *)told.name);
	EXPECT_EQ(13, told.used.cost);
	EXPECT_EQ(first, told.first_serial);
	EXPECT_STREQ("BA", NEWS(fd));
	EXPECT_EQ(0, CHARGE(fd, 100, 1, KEY("C")));
	EXPECT_STREQ("", NEWS(fd));
	EXPECT_EQ(0, answer(fd, "A", 0, 0) ?: answer(fd, "B", 0, 0) ?: answer(fd, "C", 0, 0));

	report(fd);
	EXPECT_STREQ("C", NEWS(fd));
	EXPECT_EQ(100, told.used.cost);
	EXPECT_EQ(serial, told.first_serial);
}

TEST_F(leaky, news_that_was_left_untaken_makes_a_report_due)
{
	int fd = SHARED(NO_SETTINGS);

	EXPECT_EQ(0, hold_key(fd, "A", HOUR) ?: hold_key(fd, "B", HOUR));
	for (int left = 1; left >= 0; left--) {
		report(fd);
		EXPECT_EQ(0, report_key(fd, LEAKY_KEY_NEWS, "", &told));
		EXPECT_EQ(0, answer(fd, (char *)told.name, 0, 0));
		credit(fd, 0);
		EXPECT_EQ(left, report_due(fd));
	}
}

TEST_F(leaky, key_with_news_is_not_forgotten)
{
	int fd = SHARED(NO_SETTINGS, .max_keys = 1, .keys.limits = { EVERY(MS) });

	fund(fd, "A", 1);
	EXPECT_EQ(0, TRY(fd, "A"));
	sleep_for(SEC);
	EXPECT_EQ(-EBUSY, TRY(fd, "B"));
	report(fd);
	EXPECT_STREQ("A", NEWS(fd));
	EXPECT_EQ(-EBUSY, TRY(fd, "B"));
	EXPECT_EQ(0, answer(fd, "A", 0, 0));
	EXPECT_EQ(-EAGAIN, TRY(fd, "B"));
}

TEST_F(leaky, end_of_work_that_was_reported_is_news)
{
	int fd = SHARED(NO_SETTINGS);
	__u64 seen, unseen;

	grant(fd, 99, 99, HOUR);
	seen = LEASE(fd, "S").id;
	unseen = LEASE(fd, "U").id;
	EXPECT_EQ(0, report_key(fd, 0, "S", &told));
	EXPECT_EQ(1, told.underway.active);
	EXPECT_EQ(0, finish_at_cost(fd, unseen, 0) ?: finish_at_cost(fd, seen, 0));
	report(fd);
	EXPECT_STREQ("S", NEWS(fd));
	EXPECT_EQ(0, told.underway.active);
	/* Its turn was never counted. */
	EXPECT_EQ(0, told.used.requests + told.refund.cost);
}

TEST_F(leaky, output_of_a_key_needs_credit_and_counts_as_its_lease_ends)
{
	int fd = SHARED(NO_SETTINGS,
			.keys.limits = { QUOTA(1000, DAY, .flags = LEAKY_LIMIT_OUTPUT) });
	struct leaky_call call = { .flags = LEAKY_LEASE | LEAKY_OUTPUT, .output = 60 };

	call.key = KEY("A");
	enqueue(fd, 2, call);
	report(fd);
	EXPECT_STREQ("A", NEEDY(fd));
	EXPECT_EQ(60, told.need_output);
	EXPECT_EQ(0, give_key_credit(fd, (struct leaky_key_credit){
		KEY("A"), serial, { 9, 9, 119 } }));
	credit(fd, 0);
	EXPECT_EQ(1, depth(fd));
	report(fd);
	EXPECT_STREQ("A", NEWS(fd));
	EXPECT_EQ(60, told.underway.reserved_output);
	EXPECT_EQ(0, told.used.output);

	EXPECT_EQ(0, FINISH(fd, reap(fd).outcome.id, LEAKY_FINISH_OUTPUT, .output = 25));
	report(fd);
	EXPECT_STREQ("A", NEWS(fd));
	EXPECT_EQ(0, told.underway.reserved_output + told.refund.output);
	EXPECT_EQ(25, told.used.output);
}

TEST_F(leaky, change_keeps_news_and_ends_credit)
{
	int fd = SHARED(NO_SETTINGS, .keys = { AMPLE });

	for (int own = 0; own < 2; own++) {
		fund(fd, "A", 9);
		EXPECT_EQ(0, TRY(fd, "A", .cost = 3));
		EXPECT_EQ(0, own ? CHANGE_KEY(fd, KEY("A"), .limits = { QUOTA(70, DAY) }) :
				   CHANGE_EXTRAS(fd, .keys.limits = { QUOTA(50, DAY), EVERY(1) }));
		EXPECT_TRUE(report_due(fd));
		EXPECT_EQ(-EAGAIN, TRY(fd, "A"));
		report(fd);
		EXPECT_STREQ("A", NEWS(fd));
		EXPECT_EQ(3, told.used.cost);
		EXPECT_EQ(own ? 70 : 50, told.settings.limits[1].amount);
	}
	EXPECT_EQ(0, CHANGE_KEY(fd, KEY("A"), .limits = { QUOTA(80, DAY) }));
	EXPECT_EQ(-ESTALE, answer(fd, "A", 9, 0));
}

TEST_F(leaky, keys_are_shared_and_unshared_while_they_wait)
{
	int fd = KEYED(NO_SETTINGS, .keys.limits = { EVERY(100 * MS) });

	start_clock();
	ENQUEUE(fd, 4, .key = KEY("A"));
	EXPECT_PACED(fd, 2, 0, 100);
	EXPECT_EQ(0, hold_key(fd, "H", HOUR) ?: share(fd, "api") ?: CHARGE(fd, 1, 0, KEY("C")));
	report(fd);
	EXPECT_STREQ("HC", NEWS(fd));
	credit(fd, 0);
	sleep_to(1000);
	EXPECT_EQ(2, depth(fd));

	/* Another record is owed none of the use, but must hear of the hold. */
	EXPECT_EQ(0, share(fd, "other"));
	report(fd);
	EXPECT_STREQ("H", NEWS(fd));
	EXPECT_EQ(LEAKY_KEY_HELD, told.events);
	EXPECT_EQ(0, share(fd, ""));
	EXPECT_PACED(fd, 2, 1000, 100);
	EXPECT_EQ(0, report(fd).flags);
	EXPECT_STREQ("", NEWS(fd));
}

TEST_F(leaky, keys_that_the_kernel_names_stay_the_hosts_own)
{
	int fd = SHARED(SETTINGS(AMPLE), .key_by = LEAKY_KEY_BY_USER, .keys = { AMPLE });

	EXPECT_EQ(0, report(fd).flags);
	credit(fd, LEAKY_CREDIT_ALL_KEYS);
	EXPECT_EQ(0, DO(fd, .flags = LEAKY_TRY).result ?: hold_key(fd, "0", HOUR));
	EXPECT_FALSE(report_due(fd));
	report(fd);
	EXPECT_EQ(-ENOENT, report_key(fd, LEAKY_KEY_NAMED, "0", &told));
	EXPECT_EQ(-ENOENT, report_key(fd, LEAKY_KEY_FIRST, "", &told));
	EXPECT_EQ(-EINVAL, CONFIGURE(fd, .mask = LEAKY_SET_QUOTAS));
}

TEST_F(leaky, listing_needs_no_answer)
{
	int fd = SHARED(NO_SETTINGS, .keys = { AMPLE }), count = 0;
	struct leaky_key_report each = { LEAKY_KEY_FIRST };

	EXPECT_EQ(0, FOLLOW(fd, .key = KEY("A"), .count = 1, .allowances = { LEFT(7, HOUR) }));
	fund(fd, "A", 9);
	EXPECT_EQ(0, TRY(fd, "A") ?: CHARGE(fd, 1, 1, KEY("B")));
	for (; !ctl(fd, LEAKY_IOC_KEY_REPORT, &each); count++) {
		EXPECT_EQ(each.name[0] == 'A', each.underway.count);
		EXPECT_EQ(0, each.used.requests);
	}
	EXPECT_EQ(2, count);
	EXPECT_EQ(0, TRY(fd, "A"));
	report(fd);
	EXPECT_STREQ("BA", NEWS(fd));
	EXPECT_EQ(2, told.used.requests);
	EXPECT_EQ(0, told.underway.count);
}

TEST_F(leaky, bad_questions_and_answers)
{
	int fd = SHARED(NO_SETTINGS, .keys = { AMPLE }), plain = client_of("default");
	struct leaky_key_report bad = { LEAKY_KEY_NEWS, .reserved = 1 };

	EXPECT_EQ(0, CHARGE(fd, 1, 1, KEY("A")) ?: CHARGE(fd, 1, 1, KEY("B")));
	watch(fd);
	EXPECT_REFUSED(-ENOENT, report_key(fd, LEAKY_KEY_NEWS, "", &told));
	report(fd);
	watch(fd);
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_KEY_REPORT, &bad));
	bad = (struct leaky_key_report){ LEAKY_KEY_NAMED, LEAKY_KEY_MAX + 1 };
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_KEY_REPORT, &bad));
	EXPECT_REFUSED(-EINVAL, report_key(fd, LEAKY_KEY_NEWS | LEAKY_KEY_NEEDY, "", &told));
	EXPECT_REFUSED(-EINVAL, report_key(fd, 1U << 6, "", &told));
	EXPECT_EQ(-EINVAL, report_key(plain, LEAKY_KEY_NEWS, "", &told));
	EXPECT_EQ(-EINVAL, answer(plain, "A", 1, 0));

	EXPECT_REFUSED(-ESTALE, answer(fd, "A", 1, 0));
	EXPECT_REFUSED(-ESTALE, answer(fd, "unknown", 1, 0));
	EXPECT_STREQ("AB", NEWS(fd));
	EXPECT_REFUSED(-EINVAL, answer(fd, "A", 1, LEAKY_WINDOW_MAX + 1));
	EXPECT_REFUSED(-EFAULT, give_key_credit(fd, (struct leaky_key_credit){ { 8, 1 }, serial }));
	EXPECT_REFUSED(-ESTALE,
		       give_key_credit(fd, (struct leaky_key_credit){ KEY("A"), serial - 1 }));
	EXPECT_EQ(0, answer(fd, "A", 0, LEAKY_WINDOW_MAX));
	EXPECT_REFUSED(-ESTALE, answer(fd, "A", 1, 0));
	credit(fd, 0);
	EXPECT_EQ(-ESTALE, answer(fd, "B", 1, 0));
	EXPECT_EQ(-EAGAIN, TRY(fd, "B"));
}

TEST_F(leaky, handler_calls_need_their_keys_credit)
{
	struct leaky_create wish = keyed_plan(NO_SETTINGS, (struct leaky_extras){
		.shared = "api", .keys.limits = { GAP(MS) } });
	int fd;

	snprintf(wish.handler, sizeof(wish.handler), "echo");
	fd = make_from(wish);
	fund(fd, "A", 1);
	start_clock();
	WAIT(fd, "A");
	WAIT(fd, "A");
	EXPECT_TURN(fd, 'A', 0);
	sleep_to(500);
	EXPECT_EQ(1, report(fd).need);
	EXPECT_STREQ("A", NEEDY(fd));
	EXPECT_AT(0, now() - told.idle_ns);
}

TEST_HARNESS_MAIN
