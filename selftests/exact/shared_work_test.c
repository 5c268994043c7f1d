// SPDX-License-Identifier: GPL-2.0
/* The leases, output and allowances of a shared bucket. Each test is its own agent. */
#include "fixture.h"

#define AMPLE		.limits = { QUOTA(1000, DAY) }
#define OUTPUT_QUOTA	.limits = { QUOTA(1000, DAY, .flags = LEAKY_LIMIT_OUTPUT) }
#define TRY(fd, ...)	DO(fd, .flags = LEAKY_TRY, __VA_ARGS__).result
#define LEASE(fd)	DO(fd, .flags = LEAKY_TRY | LEAKY_LEASE)
#define STATING(fd, n)	DO(fd, .flags = LEAKY_TRY | LEAKY_LEASE | LEAKY_OUTPUT, .output = (n))
#define ONE(...)	.count = 1, .allowances = { __VA_ARGS__ }
#define GRANT(fd, ...) \
	give_credit(fd, (struct leaky_credit){ take_report(fd).serial, { 99, 99 }, HOUR, \
					       __VA_ARGS__ })

static int shared_gate(struct leaky_settings settings, struct leaky_extras extras)
{
	struct leaky_create wish = plan(NAME);

	snprintf(extras.shared, sizeof(extras.shared), "api");
	wish.settings = settings;
	wish.extras = with_extra_masks(extras);
	return make_from(wish);
}

#define SHARED(settings, ...) shared_gate(settings, (struct leaky_extras){ __VA_ARGS__ })

TEST_F(leaky, stated_output_needs_credit_and_counts_as_its_lease_ends)
{
	int fd = SHARED(SETTINGS(OUTPUT_QUOTA));
	struct leaky_report report;
	__u64 less, more;

	ASSERT_EQ(0, GRANT(fd, .output = 100, .flags = LEAKY_CREDIT_OUTPUT));
	less = STATING(fd, 60).id;
	EXPECT_EQ(-EAGAIN, STATING(fd, 41).result);
	EXPECT_TRUE(report_due(fd));
	more = STATING(fd, 40).id;
	report = take_report(fd);
	EXPECT_EQ(41, report.need_output);
	EXPECT_EQ(0, report.used_output);
	EXPECT_EQ(2, report.underway.active);
	EXPECT_EQ(100, report.underway.reserved_output);

	EXPECT_EQ(0, FINISH(fd, less, LEAKY_FINISH_OUTPUT, .output = 7));
	EXPECT_TRUE(report_due(fd));
	EXPECT_EQ(0, FINISH(fd, more, LEAKY_FINISH_OUTPUT, .output = 50));
	report = take_report(fd);
	EXPECT_EQ(57, report.used_output);
	EXPECT_EQ(0, report.refund_output + report.underway.reserved_output);
}

TEST_F(leaky, cost_counts_as_output_only_under_a_limit_of_output)
{
	int fd = SHARED(SETTINGS(AMPLE));
	struct leaky_report report;

	ASSERT_EQ(0, GRANT(fd, .flags = LEAKY_CREDIT_OUTPUT));
	EXPECT_EQ(0, TRY(fd, .cost = 5));
	EXPECT_EQ(-EAGAIN, STATING(fd, 1).result);
	EXPECT_EQ(0, take_report(fd).used_output);

	ASSERT_EQ(0, CONFIGURE(fd, OUTPUT_QUOTA));
	ASSERT_EQ(0, GRANT(fd, .output = 9, .flags = LEAKY_CREDIT_OUTPUT));
	EXPECT_EQ(-EAGAIN, TRY(fd, .cost = 10));
	EXPECT_EQ(0, FINISH(fd, DO(fd, .flags = LEAKY_LEASE, .cost = 9).id, LEAKY_FINISH_OUTPUT,
			    .output = 2));
	report = take_report(fd);
	EXPECT_EQ(10, report.need_output);
	EXPECT_EQ(9, report.used_output);
	EXPECT_EQ(7, report.refund_output);
	EXPECT_EQ(0, report.refund);
}

TEST_F(leaky, agent_that_counts_no_output_allows_none_to_be_stated_under_a_limit)
{
	const unsigned long first = _IOC(_IOC_WRITE, LEAKY_IOC_TYPE, _IOC_NR(LEAKY_IOC_CREDIT),
					 LEAKY_CREDIT_SIZE_VER0);
	int fd = SHARED(SETTINGS(OUTPUT_QUOTA));
	struct leaky_credit credit = { 0, { 99, 99 }, HOUR, .reserved = 1 };

	ENQUEUE(fd, 1, .flags = LEAKY_OUTPUT, .output = 1, .priority = LEAKY_PRIORITY_LOW);
	credit.serial = take_report(fd).serial;
	ASSERT_EQ(0, ctl(fd, first, &credit));
	EXPECT_EQ(0, TRY(fd, .cost = 5));
	EXPECT_EQ(1, depth(fd));
	EXPECT_FALSE(report_due(fd));

	ASSERT_EQ(0, CONFIGURE(fd, AMPLE));
	grant(fd, 9, 9, HOUR);
	EXPECT_EQ(0, depth(fd));
}

TEST_F(leaky, leases_are_revoked_when_other_hosts_stop_counting_them)
{
	int fd = SHARED(SETTINGS(AMPLE, .max_active = 2));
	struct leaky_info in;
	__u64 lease;

	EXPECT_EQ(0, info(fd).lease_ns);
	start_clock();
	ASSERT_EQ(0, GRANT(fd, .lease_ns = 500 * MS));
	lease = LEASE(fd).id;
	sleep_to(400);
	ASSERT_EQ(0, GRANT(fd, .lease_ns = 500 * MS));
	ASSERT_EQ(0, LEASE(fd).result);

	/* A report that is not answered extends nothing. */
	sleep_to(800);
	take_report(fd);
	in = info(fd);
	EXPECT_AT(900, in.now_ns + in.lease_ns);
	EXPECT_EQ(2, in.active);
	sleep_to(910);
	EXPECT_TRUE(report_due(fd));
	EXPECT_EQ(2, info(fd).expired);
	EXPECT_EQ(1, info(fd).lease_ns);
	EXPECT_EQ(-ECANCELED, finish(fd, lease));
}

TEST_F(leaky, bound_on_leases_ends_credit_and_goes_with_the_record)
{
	int fd = SHARED(SETTINGS(AMPLE));

	ASSERT_EQ(0, GRANT(fd, .lease_ns = 100 * MS));
	sleep_for(200 * MS);
	EXPECT_EQ(-EAGAIN, LEASE(fd).result);

	for (int unshare = 0; unshare < 2; unshare++) {
		ASSERT_EQ(0, GRANT(fd, .lease_ns = 100 * MS) ?: LEASE(fd).result);
		ASSERT_EQ(0, unshare ? share(fd, "") : GRANT(fd));
		sleep_for(200 * MS);
		EXPECT_EQ(1 + unshare, info(fd).active);
	}
}

TEST_F(leaky, shared_max_active_caps_this_host_and_needs_counted_leases)
{
	int fd = SHARED(NO_SETTINGS, .shared_max_active = 2);

	EXPECT_EQ(2, info(fd).extras.shared_max_active);
	EXPECT_EQ(-EINVAL, TRY(fd));
	ASSERT_EQ(0, GRANT(fd));
	EXPECT_EQ(-EAGAIN, LEASE(fd).result);
	ASSERT_EQ(0, GRANT(fd, .lease_ns = HOUR));
	EXPECT_EQ(0, LEASE(fd).result ?: LEASE(fd).result);
	EXPECT_EQ(-EAGAIN, LEASE(fd).result);
	EXPECT_EQ(LEAKY_BLOCKED_LEASES, info(fd).blocker);

	ASSERT_EQ(0, CHANGE_EXTRAS(fd, .shared_max_active = 9) ?: CONFIGURE(fd, .max_active = 3));
	ASSERT_EQ(0, GRANT(fd, .lease_ns = HOUR));
	EXPECT_EQ(0, LEASE(fd).result);
	EXPECT_EQ(-EAGAIN, LEASE(fd).result);
}

TEST_F(leaky, end_of_a_lease_that_nobody_counts_makes_no_report_due)
{
	int fd = SHARED(SETTINGS(AMPLE));

	for (int counted = 0; counted < 2; counted++) {
		__u64 lease;

		ASSERT_EQ(0, GRANT(fd, .lease_ns = counted * HOUR));
		lease = LEASE(fd).id;
		take_report(fd);
		EXPECT_EQ(0, finish(fd, lease));
		EXPECT_EQ(counted, report_due(fd));
	}
}

TEST_F(leaky, allowance_is_reported_until_it_is_answered)
{
	int fd = SHARED(NO_SETTINGS, .follow = 1);
	struct leaky_underway underway;
	__u64 lease;

	ASSERT_EQ(0, GRANT(fd));
	start_clock();
	lease = STATING(fd, 30).id;
	underway = take_report(fd).underway;
	EXPECT_EQ(1, underway.out.requests);
	EXPECT_EQ(30, underway.out.output);
	sleep_to(200);
	ASSERT_EQ(0, FOLLOW(fd, lease, ONE(LEFT(7, HOUR))));
	EXPECT_TRUE(report_due(fd));

	take_report(fd);
	underway = take_report(fd).underway;
	EXPECT_EQ(0, underway.out.requests);
	EXPECT_EQ(30, underway.out.output);
	EXPECT_EQ(1, underway.count);
	EXPECT_EQ(7, underway.allowances[0].left);
	EXPECT_AT(0, now() - underway.turn_ages_ns[0]);
	ASSERT_EQ(0, GRANT(fd));
	EXPECT_EQ(0, take_report(fd).underway.count);

	ASSERT_EQ(0, FOLLOW(fd, ONE(LEFT(3, HOUR))));
	EXPECT_EQ(UINT64_MAX, take_report(fd).underway.turn_ages_ns[0]);
}

TEST_F(leaky, leases_from_before_any_reply_are_out_at_the_mean_cost)
{
	int fd = SHARED(SETTINGS(AMPLE));

	ASSERT_EQ(0, GRANT(fd) ?: TRY(fd, .cost = 9));
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(0, DO(fd, .flags = LEAKY_LEASE, .cost = 3).result);
	EXPECT_EQ(10, take_report(fd).underway.out.cost);
	ASSERT_EQ(0, FOLLOW(fd, ONE(LEFT(7, HOUR))));
	EXPECT_EQ(10, take_report(fd).underway.out.cost);
}

TEST_F(leaky, stated_output_is_out_before_any_reply)
{
	int fd = SHARED(SETTINGS(AMPLE));

	ASSERT_EQ(0, GRANT(fd) ?: STATING(fd, 30).result);
	EXPECT_EQ(30, take_report(fd).underway.out.output);
}

TEST_F(leaky, term_changes_with_the_record_and_earlier_leases_still_count)
{
	int fd = GATE(OUTPUT_QUOTA);
	__u64 lease = STATING(fd, 60).id, term = take_report(fd).term;
	struct leaky_report report;

	ASSERT_EQ(0, share(fd, "api"));
	report = take_report(fd);
	EXPECT_NE(term, report.term);
	EXPECT_EQ(60, report.underway.reserved_output);
	ASSERT_EQ(0, CONFIGURE(fd, .capacity = 3) ?: finish(fd, lease));
	term = report.term;
	report = take_report(fd);
	EXPECT_EQ(term, report.term);
	EXPECT_EQ(0, report.underway.reserved_output);
	EXPECT_EQ(60, report.used_output);
}

TEST_F(leaky, bad_credit_and_caps)
{
	struct leaky_create wish = plan("other");
	int fd = SHARED(NO_SETTINGS, .shared_max_active = 2);

	EXPECT_EQ(-EINVAL, GRANT(fd, .lease_ns = LEAKY_WINDOW_MAX + 1));
	EXPECT_EQ(-EINVAL, GRANT(fd, .output = 1));
	EXPECT_EQ(-EINVAL, GRANT(fd, .flags = 1U << 2));
	EXPECT_EQ(-EINVAL, GRANT(fd, .reserved = 1));
	watch(fd);
	EXPECT_REFUSED(-EINVAL, share(fd, ""));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(fd, LEAKY_EXTRA_SHARED_MAX_ACTIVE));
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_CHANGE,
				    &(struct leaky_change){ .extras.shared_max_active = 1 }));

	wish.extras = with_extra_masks((struct leaky_extras){ .shared_max_active = 1 });
	EXPECT_EQ(-EINVAL, create(wish));
	wish.extras = with_extra_masks((struct leaky_extras){
		.shared = "api", .shared_max_active = 1 });
	snprintf(wish.handler, sizeof(wish.handler), "echo");
	EXPECT_EQ(-EINVAL, create(wish));
}

TEST_HARNESS_MAIN
