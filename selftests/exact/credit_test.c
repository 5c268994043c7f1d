// SPDX-License-Identifier: GPL-2.0
/* Shared buckets through the device. Each test is its own agent, and there is no store. */
#include <poll.h>
#include <sys/epoll.h>

#include "driver.h"
#include "fixture.h"

#define AMPLE	.limits = { QUOTA(1000, DAY) }
#define TRY(fd, ...) DO(fd, .flags = LEAKY_TRY, __VA_ARGS__).result
#define CREDIT(fd, ...) give_credit(fd, (struct leaky_credit){ __VA_ARGS__ })

static int shared(int fd)
{
	must(!share(fd, "api"));
	return fd;
}

TEST_F(leaky, no_way_in_gives_a_turn_without_credit)
{
	int fd = shared(GATE(AMPLE)), text = client_of(NAME);
	struct caller *writer;

	start_clock_soon();
	writer = WRITER(fd, 0, "\n");
	EXPECT_EQ(-EAGAIN, pass(fd, 1));
	EXPECT_EQ(-EAGAIN, TRY(fd, .priority = LEAKY_PRIORITY_HIGH));
	EXPECT_EQ(-EAGAIN, DO(fd, .flags = LEAKY_TRY | LEAKY_LEASE).result);
	EXPECT_EQ(-ETIMEDOUT, DO(fd, .deadline_ns = at(100)).result);
	put(text, "ask 1\n");
	ENQUEUE(fd, 1, .tag = 'A');
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESET, NULL));
	sleep_to(1000);
	EXPECT_EQ(0, info(fd).counters.turns);

	grant(fd, 3, 3, HOUR);
	EXPECT_TURN(fd, 'A', 1000);
	EXPECT_STREQ("1 ok", next_answer(text));
	EXPECT_EQ(0, result_of(writer));
	EXPECT_EQ(-EAGAIN, TRY(fd));
}

TEST_F(leaky, turn_needs_its_cost_and_a_request)
{
	int fd = shared(GATE(AMPLE));

	grant(fd, 10, 100, HOUR);
	EXPECT_EQ(0, pass(fd, 4));
	EXPECT_EQ(-EAGAIN, pass(fd, 7));
	EXPECT_EQ(-EAGAIN, TRY(fd, .cost = 7));
	EXPECT_EQ(6, info(fd).credit.cost);
	EXPECT_EQ(99, info(fd).credit.requests);
	EXPECT_EQ(0, TRY(fd, .cost = 6));
	EXPECT_EQ(-EAGAIN, TRY(fd));

	grant(fd, 100, 2, HOUR);
	EXPECT_EQ(1, put(fd, "\n"));
	EXPECT_EQ(1, put(fd, "\n"));
	EXPECT_EQ(-EAGAIN, pass(fd, 1));
	EXPECT_EQ(-EAGAIN, TRY(fd));
	EXPECT_EQ(12, take_report(fd).used.cost);
	EXPECT_EQ(4, take_report(fd).used.requests);
}

TEST_F(leaky, credit_expires_counting_from_the_report)
{
	int fd = shared(GATE(.limits = { EVERY(150 * MS) }));
	struct leaky_info in;
	__u64 serial;

	ENQUEUE(fd, 3);
	start_clock();
	serial = take_report(fd).serial;
	sleep_to(200);
	ASSERT_EQ(0, CREDIT(fd, serial, { 9, 9 }, 400 * MS));
	in = info(fd);
	EXPECT_AT(400, in.now_ns + in.credit_ns);
	EXPECT_AT(0, in.now_ns - in.report_age_ns);
	EXPECT_PACED(fd, 2, 200, 150);
	sleep_to(1000);
	EXPECT_EQ(1, depth(fd));
	EXPECT_EQ(0, info(fd).credit.cost + info(fd).credit_ns);

	/* Credit that comes after its end is accepted, and is worth nothing. */
	serial = take_report(fd).serial;
	sleep_to(1500);
	EXPECT_EQ(0, CREDIT(fd, serial, { 9, 9 }, 400 * MS));
	EXPECT_EQ(1, depth(fd));
}

TEST_F(leaky, report_takes_back_what_is_left)
{
	int fd = shared(GATE(AMPLE));

	EXPECT_EQ(UINT64_MAX, info(fd).report_age_ns);
	grant(fd, 9, 9, HOUR);
	watch(fd);
	EXPECT_REFUSED(-EFAULT, ctl(fd, LEAKY_IOC_REPORT, NULL));
	EXPECT_EQ(0, pass(fd, 1));
	take_report(fd);
	EXPECT_EQ(-EAGAIN, pass(fd, 1));
	EXPECT_EQ(-EAGAIN, TRY(fd));
	grant(fd, 2, 2, HOUR);
	EXPECT_EQ(2, info(fd).credit.cost);
}

TEST_F(leaky, only_the_latest_report_is_answered_and_only_once)
{
	int fd = shared(GATE(AMPLE));
	__u64 old, serial;

	watch(fd);
	for (serial = 0; serial < 4; serial++)
		EXPECT_REFUSED(-ESTALE, CREDIT(fd, serial, { 9, 9 }, HOUR));
	old = take_report(fd).serial;
	serial = take_report(client_of(NAME)).serial;
	EXPECT_LT(old, serial);
	EXPECT_REFUSED(-ESTALE, CREDIT(fd, old, { 9, 9 }, HOUR));
	EXPECT_REFUSED(-EINVAL, CREDIT(fd, serial, { 9, 9 }, LEAKY_WINDOW_MAX + 1));
	EXPECT_REFUSED(-EINVAL, CREDIT(fd, serial, { 9, 9 }, HOUR, LEAKY_WINDOW_MAX + 1));

	EXPECT_EQ(0, CREDIT(fd, serial, { 1, 1 }, LEAKY_WINDOW_MAX, LEAKY_WINDOW_MAX));
	EXPECT_EQ(0, TRY(fd));
	watch(fd);
	EXPECT_REFUSED(-ESTALE, CREDIT(fd, serial, { 9, 9 }, HOUR));
	EXPECT_REFUSED(-ESTALE, CREDIT(fd, serial + 1, { 9, 9 }, HOUR));
}

static void alter(int fd, int how)
{
	static __u32 capacity = 10;

	if (how == 0)
		must(!CONFIGURE(fd, .capacity = ++capacity));
	else if (how == 1)
		must(!share(fd, "other") && !share(fd, "api"));
	else
		must(!ctl(fd, LEAKY_IOC_CLOSE, NULL) && !ctl(fd, LEAKY_IOC_OPEN, NULL));
}

TEST_F(leaky, change_or_closing_voids_credit_and_its_report)
{
	int fd = shared(GATE(AMPLE));

	for (int how = 0; how < 3; how++) {
		__u64 serial = take_report(fd).serial;

		alter(fd, how);
		EXPECT_TRUE(report_due(fd));
		EXPECT_EQ(-ESTALE, CREDIT(fd, serial, { 9, 9 }, HOUR));
		grant(fd, 9, 9, HOUR);
		alter(fd, how);
		EXPECT_EQ(-EAGAIN, TRY(fd));
	}

	/* Saying the same again is no change. */
	grant(fd, 9, 9, HOUR);
	EXPECT_EQ(0, share(fd, "api") ?: ctl(fd, LEAKY_IOC_OPEN, NULL));
	EXPECT_FALSE(report_due(fd));
	EXPECT_EQ(0, TRY(fd));
	EXPECT_EQ(0, take_report(fd).flags);
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_CLOSE, NULL));
	EXPECT_EQ(LEAKY_REPORT_CLOSED, take_report(fd).flags);
}

TEST_F(leaky, report_is_due_when_credit_is_spent_and_only_on_the_agents_file)
{
	int fd = shared(GATE(AMPLE)), other = client_of(NAME);

	EXPECT_FALSE(report_due(fd));
	grant(fd, 9, 9, 10 * MS);
	sleep_for(SEC);
	EXPECT_FALSE(report_due(fd));

	grant(fd, 2, 9, HOUR);
	EXPECT_EQ(1, put(other, "\n"));
	EXPECT_FALSE(report_due(fd));
	EXPECT_EQ(1, put(other, "\n"));
	EXPECT_TRUE(report_due(fd));
	EXPECT_FALSE(report_due(other));
	EXPECT_EQ(0, take_report(fd).need);
	EXPECT_FALSE(report_due(fd));
}

TEST_F(leaky, agent_is_woken_once_the_head_lacks_only_credit)
{
	int fd = shared(GATE(.limits = { EVERY(500 * MS) })), poller = epoll_create1(0);
	struct epoll_event event = { .events = EPOLLPRI };

	/* An event loop may well have the file before its first report. */
	ASSERT_EQ(0, epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event));
	start_clock();
	grant(fd, 9, 9, 400 * MS);
	ENQUEUE(fd, 2);
	EXPECT_EQ(1, epoll_wait(poller, &event, 1, 2000));
	EXPECT_AT(500, now());
	EXPECT_EQ(1, take_report(fd).need);
	EXPECT_EQ(0, epoll_wait(poller, &event, 1, 100));

	EXPECT_EQ(0, share(fd, ""));
	EXPECT_EQ(1, epoll_wait(poller, &event, 1, 0));
	EXPECT_EQ(0, take_report(fd).shared[0]);
	EXPECT_EQ(0, epoll_wait(poller, &event, 1, 0));
	EXPECT_EQ(0, share(fd, "api"));
	EXPECT_EQ(1, epoll_wait(poller, &event, 1, 0));
}

TEST_F(leaky, need_that_was_not_met_does_not_wake_the_agent_again)
{
	int fd = shared(GATE(AMPLE));

	ENQUEUE(fd, 2, .cost = 5);
	for (__u64 cost = 0; cost < 5; cost += 4) {
		grant(fd, cost, 9, HOUR);
		EXPECT_EQ(-EAGAIN, TRY(fd, .cost = 5, .priority = LEAKY_PRIORITY_HIGH));
		EXPECT_FALSE(report_due(fd));
	}
	grant(fd, 6, 9, HOUR);
	EXPECT_EQ(1, depth(fd));
	EXPECT_TRUE(report_due(fd));
}

TEST_F(leaky, request_that_has_gone_still_asks_for_credit)
{
	int fd = shared(GATE(AMPLE));

	take_report(fd);
	EXPECT_EQ(-EAGAIN, TRY(fd, .cost = 7));
	EXPECT_TRUE(report_due(fd));
	EXPECT_EQ(7, take_report(fd).need);
	EXPECT_EQ(0, take_report(fd).need);

	EXPECT_EQ(-ETIMEDOUT, DO(fd, .cost = 3, .deadline_ns = now() + 50 * MS).result);
	EXPECT_TRUE(report_due(fd));
	EXPECT_EQ(3, take_report(fd).need);

	/* Credit would not have helped this one. */
	ASSERT_EQ(0, hold(fd, HOUR));
	take_report(fd);
	EXPECT_EQ(-EAGAIN, TRY(fd));
	EXPECT_FALSE(report_due(fd));
	EXPECT_EQ(0, take_report(fd).need);
}

TEST_F(leaky, report_has_holds_charges_and_true_costs)
{
	int fd = shared(GATE(AMPLE));
	struct leaky_report report;
	__u64 cheap, dear;

	grant(fd, 100, 100, HOUR);
	start_clock();
	cheap = DO(fd, .flags = LEAKY_LEASE, .cost = 10).id;
	dear = DO(fd, .flags = LEAKY_LEASE, .cost = 10).id;
	sleep_to(300);
	EXPECT_EQ(0, finish_at_cost(fd, cheap, 4) ?: finish_at_cost(fd, dear, 15));
	EXPECT_EQ(0, CHARGE(fd, 20, 3));
	EXPECT_EQ(55, info(fd).credit.cost);
	EXPECT_FALSE(report_due(fd));
	EXPECT_EQ(0, hold(fd, SEC));
	EXPECT_TRUE(report_due(fd));

	sleep_to(400);
	report = take_report(fd);
	EXPECT_EQ(45, report.used.cost);
	EXPECT_EQ(5, report.used.requests);
	EXPECT_EQ(6, report.refund);
	EXPECT_AT(0, now() - report.refund_age_ns);
	EXPECT_EQ(1, report.holds);
	EXPECT_AT(1300, now() + report.hold_ns);

	/* What has happened is charged with no credit too. Only a refund is told just once. */
	EXPECT_EQ(0, CHARGE(fd, 1, 0));
	EXPECT_TRUE(report_due(fd));
	report = take_report(fd);
	EXPECT_EQ(46, report.used.cost);
	EXPECT_EQ(1, report.holds);
	EXPECT_EQ(0, report.refund + report.refund_age_ns);
}

TEST_F(leaky, record_gets_no_refund_for_a_turn_that_it_never_had)
{
	int fd = GATE(AMPLE);
	__u64 unshared = DO(fd, .flags = LEAKY_LEASE, .cost = 10).id, first, second;

	grant(shared(fd), 100, 100, HOUR);
	first = DO(fd, .flags = LEAKY_LEASE, .cost = 10).id;
	second = DO(fd, .flags = LEAKY_LEASE, .cost = 10).id;
	EXPECT_EQ(0, finish_at_cost(fd, unshared, 1));
	EXPECT_EQ(0, take_report(fd).refund);
	EXPECT_EQ(0, finish_at_cost(fd, first, 1) ?: share(fd, "other") ?:
		     finish_at_cost(fd, second, 1));
	EXPECT_EQ(0, take_report(fd).refund);
	EXPECT_EQ(3, info(fd).used[0]);
}

TEST_F(leaky, report_describes_the_bucket)
{
	int fd = shared(GATE(.limits = { EVERY(SEC), QUOTA(100, DAY) }));
	static struct leaky_calendar calendar;
	struct leaky_report report;
	struct leaky_info in;

	calendar = every(DAY, now() + HOUR);
	ASSERT_EQ(0, CHANGE_EXTRAS(fd, .calendars = ONLY(calendar)));
	ENQUEUE(fd, 2, .cost = 3);
	ENQUEUE(fd, 1, .cost = 2, .priority = LEAKY_PRIORITY_HIGH);
	report = take_report(fd);
	in = info(fd);
	EXPECT_STREQ("api", report.shared);
	EXPECT_STREQ("api", in.extras.shared);
	EXPECT_EQ(in.instance, report.instance);
	EXPECT_EQ(2, report.need);
	EXPECT_EQ(8, report.waiting.cost);
	EXPECT_EQ(3, report.waiting.requests);
	EXPECT_EQ(0, memcmp(in.settings.limits, report.limits, sizeof(report.limits)));
	EXPECT_STREQ(calendar.text, report.refills[1].calendar);
	EXPECT_EQ(0, report.resets_ns[0]);
	EXPECT_EQ(calendar.runs[0].first_ns + DAY, report.resets_ns[1]);
}

TEST_F(leaky, snapshots_and_hints_tell_of_credit)
{
	int fd = shared(GATE(AMPLE));
	struct leaky_outcome out = DO(fd, .flags = LEAKY_TRY);
	struct leaky_info in = info(fd);

	EXPECT_EQ(1, out.retry_ns);
	EXPECT_EQ(LEAKY_OUTCOME_UNKNOWN, out.flags);
	EXPECT_EQ(LEAKY_BLOCKED_CREDIT, in.blocker);
	EXPECT_EQ(LEAKY_BLOCKED_CREDIT, in.blocked_by);
	EXPECT_TRUE(in.flags & LEAKY_INFO_UNKNOWN);

	start_clock();
	ASSERT_EQ(0, CREDIT(fd, take_report(fd).serial, { 1, 1 }, HOUR, 5 * SEC));
	EXPECT_EQ(LEAKY_BLOCKED_NONE, info(fd).blocker);
	EXPECT_EQ(0, TRY(fd));
	in = info(fd);
	EXPECT_AT(5000, in.now_ns + in.blocked_ns);
	EXPECT_AT(5000, in.now_ns + in.expected_ns);
	out = DO(fd, .flags = LEAKY_FAIL_FAST, .deadline_ns = at(1000));
	EXPECT_EQ(-ETIME, out.result);
	EXPECT_AT(5000, at(1000) + out.retry_ns);
}

TEST_F(leaky, keys_spend_the_buckets_credit)
{
	int fd = shared(KEYED(SETTINGS(AMPLE)));
	struct leaky_report report;

	grant(fd, 9, 9, HOUR);
	EXPECT_EQ(0, TRY(fd, .key = KEY("A")) ?: TRY(fd, .key = KEY("B")));
	EXPECT_EQ(0, pass_key(fd, KEY("A"), 1));
	EXPECT_EQ(6, info(fd).credit.cost);
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_HOLD, &(struct leaky_hold){ HOUR, KEY("A") }));
	take_report(fd);
	EXPECT_EQ(-EAGAIN, pass_key(fd, KEY("B"), 1));
	EXPECT_EQ(1, key_info(fd, "B").turns);

	/* A key that blocks itself needs nothing yet. */
	ENQUEUE(fd, 1, .key = KEY("A"), .cost = 2);
	EXPECT_FALSE(report_due(fd));
	ENQUEUE(fd, 1, .key = KEY("B"), .tag = 'B');
	EXPECT_TRUE(report_due(fd));
	report = take_report(fd);
	EXPECT_EQ(1, report.need);
	EXPECT_EQ(3, report.waiting.cost);
	EXPECT_EQ(0, report.holds);
	start_clock();
	grant(fd, 9, 9, HOUR);
	EXPECT_TURN(fd, 'B', 0);
}

TEST_F(leaky, handler_and_driver_wait_for_credit)
{
	int fd = shared(HANDLED("echo", AMPLE));
	pid_t driver;

	load_module("leaky_driver");
	EXPECT_EQ(-EAGAIN, TRY(fd));
	driver = spawn();
	if (!driver)
		_exit(put(open(DRIVER_TAKE, O_WRONLY), NAME) < 0);
	await_depth(fd, 1);
	ENQUEUE(fd, 2);
	start_clock();
	sleep_to(100);
	grant(fd, 2, 2, HOUR);
	EXPECT_TURN(fd, 0, 100);
	join(driver);
	sleep_to(1000);
	EXPECT_EQ(1, depth(fd));
	EXPECT_TRUE(report_due(fd));
}

TEST_F(leaky, what_cannot_be_shared)
{
	static const char *const names[] = {
		"-api", "a/b", "a b", "caf\xe9", "a234567890123456789012345678901x",
	};
	struct leaky_create wish = plan("other");
	int fd = GATE(AMPLE, .capacity = 10);

	watch(fd);
	for (int i = 0; i < ARRAY_SIZE(names); i++)
		EXPECT_REFUSED(-EINVAL, share(fd, names[i]));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(fd, .shared = "a\0b"));
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_CHANGE,
				    &(struct leaky_change){ .extras.shared = "unmasked" }));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(fd, .shared = "api", .reserve = 10));
	EXPECT_REFUSED(-ESTALE, CREDIT(fd, take_report(fd).serial, { 9, 9 }, HOUR));

	EXPECT_EQ(0, share(fd, "a234567890123456789012345678901") ?: share(fd, "default"));
	watch(fd);
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(fd, .reserve = 10));
	EXPECT_REFUSED(-EINVAL, CONFIGURE(fd, .mask = LEAKY_SET_QUOTAS, .max_active = 1));
	EXPECT_REFUSED(-EINVAL, CONFIGURE(fd, .mask = LEAKY_SET_QUOTAS, .limits = { GAP(SEC) }));

	wish.extras = with_extra_masks((struct leaky_extras){ .shared = "api" });
	EXPECT_EQ(-EAGAIN, TRY(make_from(wish)));
	wish = keyed_plan(NO_SETTINGS, (struct leaky_extras){
		.key_by = LEAKY_KEY_BY_CGROUP, .keys = { AMPLE }, .shared = "api" });
	wish.name[0] = 'k';
	EXPECT_EQ(-EINVAL, create(wish));
}

TEST_F(leaky, live_bucket_is_shared_and_unshared)
{
	int fd = GATE(.limits = { EVERY(100 * MS) });

	start_clock();
	ENQUEUE(fd, 4);
	EXPECT_PACED(fd, 2, 0, 100);
	EXPECT_EQ(0, share(fd, "api"));
	sleep_to(1000);
	EXPECT_EQ(2, depth(fd));
	EXPECT_EQ(0, share(fd, ""));
	EXPECT_PACED(fd, 2, 1000, 100);
	EXPECT_EQ(0, info(fd).report_age_ns);
	EXPECT_EQ(0, take_report(fd).used.requests);
}

TEST_F(leaky, removal_ends_the_waiters_and_tells_the_agent)
{
	int fd = shared(GATE(AMPLE));
	struct pollfd wait = { .fd = fd, .events = POLLPRI };
	struct leaky_report report = take_report(fd);

	ENQUEUE(fd, 1);
	remove_buckets();
	EXPECT_EQ(-ENODEV, reap(fd).outcome.result);
	EXPECT_EQ(1, poll(&wait, 1, 0));
	EXPECT_EQ(POLLHUP, wait.revents);
	EXPECT_EQ(-ENODEV, CREDIT(fd, report.serial, { 9, 9 }, HOUR));
	EXPECT_EQ(-ENODEV, ctl(fd, LEAKY_IOC_REPORT, &report));
}

TEST_HARNESS_MAIN
