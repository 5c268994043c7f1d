// SPDX-License-Identifier: GPL-2.0
/* Lease limits, calendars, closed buckets, charges and saved usage, through the device. */
#include <time.h>

#include "fixture.h"

static struct leaky_calendar calendar;
static struct saved saved, of_key;

static int charge(int fd, __u32 cost, __u32 requests, struct leaky_key_ref key)
{
	return ctl(fd, LEAKY_IOC_CHARGE, &(struct leaky_charge){ cost, requests, key });
}

TEST_F(leaky, stopped_holder_loses_its_lease)
{
	int fd = GATE(.max_active = 1, .limits = { QUOTA(100, DAY) });
	__u64 id;

	ASSERT_EQ(0, CHANGE_EXTRAS(fd, .max_lease_ns = 2 * SEC));
	start_clock();
	id = DO(fd, .flags = LEAKY_LEASE).id;
	EXPECT_AT(2000, DO(client_of(NAME), .flags = LEAKY_LEASE).turn_ns);
	EXPECT_EQ(1, info(fd).expired);
	EXPECT_EQ(-ECANCELED, finish_at_cost(fd, id, 9));
	EXPECT_EQ(-ENOENT, finish(fd, id));
	EXPECT_EQ(10, info(fd).used[0]);

	sleep_to(4100);
	EXPECT_EQ(2, info(fd).counters.revoked);
	EXPECT_EQ(-EINVAL, CHANGE_EXTRAS(fd, .max_lease_ns = LEAKY_WINDOW_MAX + 1));
	EXPECT_EQ(-EINVAL, CHANGE_EXTRAS(client_of("default"), .max_lease_ns = SEC));
}

TEST_F(leaky, text_learns_of_a_revoked_lease_wherever_the_line_is_in_a_write)
{
	int fd = KEYED(SETTINGS(.limits = { QUOTA(100, DAY) }), .max_lease_ns = SEC);

	EXPECT_LT(0, put(fd, "ask 1 lease\nask 2 lease\nask 3 lease\nask 4 lease\n"));
	for (int i = 0; i < 4; i++)
		next_answer(fd);
	sleep_for(2 * SEC);
	EXPECT_EQ(-EINVAL, put(fd, "ask 1\n"));
	EXPECT_EQ(-ECANCELED, put(fd, "done 1\n"));
	EXPECT_EQ(9, put(fd, "cancel 2\ndone 3 cost=5\n"));
	EXPECT_EQ(-ECANCELED, put(fd, "done 3 cost=5\n"));
	EXPECT_EQ(7, put(fd, "done 3\n"));
	EXPECT_EQ(8, info(fd).used[0]);

	/* The last still points to its key, which goes with the bucket. */
	remove_buckets();
	EXPECT_EQ(-ENOENT, put(fd, "done 4 cost=5\n"));
}

TEST_F(leaky, calendar_resets_the_quotas_of_a_bucket_and_its_keys)
{
	int fd = KEYED(SETTINGS(.limits = { QUOTA(4, DAY) }), .keys.limits = { QUOTA(3, DAY) });
	struct leaky_info in;

	start_clock_soon();
	calendar = every(DAY, at(10000));
	ASSERT_EQ(0,
		  CHANGE_EXTRAS(fd, .calendars = ONLY(calendar), .key_calendars = ONLY(calendar)));
	sleep_to(0);
	ENQUEUE(fd, 6, .key = KEY("A"));
	EXPECT_PACED(fd, 3, 0, 0);

	in = info(fd);
	EXPECT_STREQ(calendar.text, in.refills[0].calendar);
	EXPECT_STREQ(calendar.text, in.key_calendars[0]);
	EXPECT_STREQ(calendar.text, key_info(fd, "A").refills[0].calendar);
	EXPECT_AT(10000, in.now_ns + in.refills[0].in_ns + US);
	EXPECT_EQ(0, DO(fd, .key = KEY("B"), .flags = LEAKY_TRY).result);
	EXPECT_EQ(-EAGAIN, DO(fd, .key = KEY("B"), .flags = LEAKY_TRY).result);
	EXPECT_PACED(fd, 3, 10000, 0);
}

static void step_wall_clock(int seconds)
{
	struct timespec wall;

	clock_gettime(CLOCK_REALTIME, &wall);
	wall.tv_sec += seconds;
	must(!clock_settime(CLOCK_REALTIME, &wall));
}

TEST_F(leaky, moment_that_the_clock_passes_twice_resets_once)
{
	int fd = GATE(.limits = { QUOTA(3, DAY) });

	calendar = every(DAY, now() + SEC);
	ASSERT_EQ(0, CHANGE_EXTRAS(fd, .calendars = ONLY(calendar)));
	sleep_for(2 * SEC);
	step_wall_clock(-5);
	EXPECT_EQ(0, CHANGE_EXTRAS(fd, .calendars = ONLY(calendar)));
	EXPECT_EQ(0, DO(fd, .cost = 3).result);
	EXPECT_EQ(-ETIMEDOUT, DO(fd, .deadline_ns = now() + 10 * SEC).result);
	step_wall_clock(5);
}

TEST_F(leaky, own_quota_of_a_key_has_only_its_own_calendar)
{
	struct leaky_key_change change = {
		KEY("A"), .settings = SETTINGS(.limits = { QUOTA(1, DAY) }),
	};
	int fd = KEYED(NO_SETTINGS, .keys.limits = { QUOTA(3, DAY) });

	calendar = every(DAY, now() + HOUR);
	ASSERT_EQ(0, CHANGE_EXTRAS(fd, .key_calendars = ONLY(calendar)));
	ASSERT_EQ(0, CHANGE_KEY(fd, KEY("A"), .capacity = 1));
	EXPECT_STREQ(calendar.text, key_info(fd, "A").refills[0].calendar);
	ASSERT_EQ(0, ctl(fd, LEAKY_IOC_CHANGE_KEY, &change));
	EXPECT_STREQ("", key_info(fd, "A").refills[0].calendar);

	change.flags = LEAKY_KEY_CALENDARS;
	change.calendars = ONLY(calendar);
	ASSERT_EQ(0, ctl(fd, LEAKY_IOC_CHANGE_KEY, &change));
	ASSERT_EQ(0, CHANGE_EXTRAS(fd, .mask = LEAKY_EXTRA_KEY_CALENDARS));
	EXPECT_STREQ(calendar.text, key_info(fd, "A").refills[0].calendar);
	EXPECT_EQ(-EINVAL, CHANGE_KEY(fd, KEY("A"), .limits = { QUOTA(1, HOUR) }));
}

TEST_F(leaky, bad_calendar_changes_nothing)
{
	int fd = GATE(.limits = { QUOTA(3, DAY) });

	watch(fd);
	for (int fault = 0; fault < 11; fault++) {
		calendar = every(DAY, now());
		calendar.window_ns += fault == 0;
		calendar.flags = fault == 1;
		calendar.count = fault == 2 ? 0 : fault == 3 ? LEAKY_RUNS_MAX + 1 :
				 1 + (fault == 4);
		calendar.runs[1] = calendar.runs[0];
		calendar.runs[0].count *= fault != 5;
		calendar.runs[0].step_ns = fault == 6 ? 0 : fault == 7 ? 1ULL << 62 : DAY;
		calendar.runs[0].reserved = fault == 8;
		calendar.text[0] = fault == 9 ? '\n' : 'x';
		calendar.text[LEAKY_CALENDAR_TEXT_SIZE - 1] = (char)(fault == 10);
		EXPECT_EQ(-EINVAL, CHANGE_EXTRAS(fd, .calendars = ONLY(calendar)))
			TH_LOG("fault %d", fault);
	}
	calendar = every(DAY, now());
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(fd, .key_calendars = ONLY(calendar)));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(fd, .calendars = { (uintptr_t)&calendar, 5 }));
	EXPECT_REFUSED(-EFAULT, CHANGE_EXTRAS(fd, .calendars = { 0, 1 }));

	/* The struct of the first size cannot take a calendar's quota away. */
	ASSERT_EQ(0, CHANGE_EXTRAS(fd, .calendars = ONLY(calendar)));
	EXPECT_EQ(-EINVAL, CONFIGURE(fd, .limits = { QUOTA(3, HOUR) }));
	EXPECT_EQ(0, CONFIGURE(fd, .limits = { QUOTA(5, DAY) }));
	EXPECT_STREQ(calendar.text, info(fd).refills[0].calendar);
}

TEST_F(leaky, closed_bucket_gives_no_turn_until_it_is_opened)
{
	static const unsigned long openers[] = { LEAKY_IOC_OPEN, LEAKY_IOC_RESUME,
						 LEAKY_IOC_RESET };
	struct leaky_create create = plan(NAME);
	int fd;

	create.flags = LEAKY_CREATE_CLOSED;
	create.settings = SETTINGS(.limits = { EVERY(MS) });
	fd = make_from(create);
	for (int i = 0; i < ARRAY_SIZE(openers); i++) {
		start_clock();
		EXPECT_EQ(-EAGAIN, pass(fd, 1));
		ENQUEUE(fd, 1);
		EXPECT_EQ(LEAKY_BLOCKED_CLOSED, info(fd).blocker);
		EXPECT_EQ(LEAKY_BLOCKED_CLOSED, info(fd).blocked_by);
		as_user(ALICE)
			EXPECT_EQ(-EPERM, ctl(fd, openers[i], NULL));
		sleep_to(2000);
		EXPECT_EQ(0, ctl(fd, openers[i], NULL));
		EXPECT_TURN(fd, 0, 2000);
		EXPECT_EQ(0, ctl(fd, LEAKY_IOC_CLOSE, NULL));
	}
}

TEST_F(leaky, charge_needs_what_a_hold_needs_and_is_bounded_as_a_true_cost)
{
	int fd = KEYED(SETTINGS(.max_stall_ns = HOUR, .limits = {
				QUOTA(100, DAY), QUOTA(50, DAY, .flags = LEAKY_LIMIT_REQUESTS) }),
		       .keys.limits = { EVERY(SEC) });

	as_user(ALICE)
		EXPECT_EQ(0, charge(fd, 30, 0, NO_KEY));
	EXPECT_EQ(0, charge(fd, 10, 7, KEY("A")));
	EXPECT_EQ(40, info(fd).used[0]);
	EXPECT_EQ(7, info(fd).used[1]);
	EXPECT_EQ(10, key_info(fd, "A").used[0]);
	EXPECT_EQ(-ERANGE, charge(fd, 101, 0, NO_KEY));
	EXPECT_EQ(-ERANGE, charge(fd, 1, 51, KEY("A")));
	EXPECT_EQ(-EBADF, charge(open_bucket(NAME, O_RDONLY), 1, 0, NO_KEY));
	EXPECT_EQ(-EINVAL, charge(make_from(plan("plain")), 1, 0, KEY("A")));
	EXPECT_EQ(142, info(fd).used[0]);
	EXPECT_EQ(58, info(fd).used[1]);
}

static int keyed_daily(void)
{
	return KEYED(SETTINGS(.limits = { QUOTA(1000, DAY) }), .keys.limits = { EVERY(SEC) });
}

TEST_F(leaky, usage_goes_from_one_bucket_to_another_once)
{
	int fd = keyed_daily();
	__u64 instance = info(fd).instance;

	start_clock();
	DO(fd, .key = KEY("A"), .cost = 400);
	ASSERT_EQ(0, hold(fd, 5 * SEC));
	ASSERT_EQ(0, save(open_bucket(NAME, O_RDONLY), LEAKY_USAGE_BUCKET, &saved));
	ASSERT_EQ(0, save(fd, LEAKY_KEY_FIRST, &of_key));
	EXPECT_EQ(-ENOENT, save(fd, LEAKY_KEY_NEXT, &(struct saved){ of_key.usage }));
	EXPECT_EQ(-EALREADY, restore(fd, &saved));

	remove_buckets();
	fd = keyed_daily();
	DO(fd, .key = KEY("B"), .cost = 300);
	as_user(ALICE)
		EXPECT_EQ(-EPERM, restore(fd, &saved));
	/* A first attempt gets no further than the key. */
	EXPECT_EQ(0, restore(fd, &of_key));
	for (int round = 0; round < 2; round++) {
		EXPECT_EQ(round ? -EALREADY : 0, restore(fd, &of_key));
		EXPECT_EQ(round ? -EALREADY : 0, restore(fd, &saved));
	}
	EXPECT_EQ(700, info(fd).used[0]);
	EXPECT_EQ(instance, info(fd).restored[0]);
	EXPECT_EQ(400, key_info(fd, "A").used[0]);
	EXPECT_LE(at(5000), DO(fd).turn_ns);
}

TEST_F(leaky, bad_usage_adds_nothing)
{
	int fd = GATE(.limits = { EVERY(SEC), QUOTA(9, DAY) });

	watch(fd);
	for (int fault = 0; fault < 12; fault++) {
		ASSERT_EQ(0, save(fd, LEAKY_USAGE_BUCKET, &saved));
		saved.usage.instance = fault != 0;
		saved.usage.count = fault == 1 ? LEAKY_USES_MAX + 1 : 3;
		saved.usage.limits[1].amount *= fault != 2;
		saved.usage.flags = fault == 3 ? 0 : LEAKY_USAGE_BUCKET;
		saved.usage.reserved = fault == 4;
		saved.uses[0] = (struct leaky_use){ 0, fault == 5, SEC, .until_ns = fault == 6 };
		saved.uses[1] = (struct leaky_use){ fault != 7, 0, 1, fault == 8 ? 0 : 2 };
		saved.uses[2] = (struct leaky_use){ fault == 9 ? 2 : fault != 10, 0,
						    fault == 11 ? LEAKY_USE_MAX : 1, 1 };
		EXPECT_EQ(-EINVAL, restore(fd, &saved))
			TH_LOG("fault %d", fault);
	}
	EXPECT_TRUE(unchanged());
	saved.uses[2].amount = 1;
	EXPECT_EQ(0, restore(fd, &saved));

	saved.usage.room = LEAKY_USES_MAX - 1;
	EXPECT_EQ(-EMSGSIZE, ctl(fd, LEAKY_IOC_SAVE, &saved.usage));
	EXPECT_EQ(-EINVAL, save(fd, LEAKY_KEY_FIRST, &saved));
}

TEST_HARNESS_MAIN
