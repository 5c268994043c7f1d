// SPDX-License-Identifier: GPL-2.0
/* Margins and news, with the test as the watcher. */
#include <poll.h>

#include "driver.h"
#include "fixture.h"
#include "watcher.h"

#define DAILY		.limits = { QUOTA(1000, DAY) }
#define TRY		.flags = LEAKY_TRY
#define LATE_MS		(LEAKY_WATCHER_LATE_NS / MS)
#define MINUTE		(60 * SEC)

static bool has_news(int fd)
{
	struct pollfd wait = { .fd = fd, .events = POLLPRI };

	must(poll(&wait, 1, 0) >= 0);
	return wait.revents & POLLPRI;
}

static bool unsaved(int fd)
{
	return info(fd).flags & LEAKY_INFO_UNSAVED;
}

/* Returns the watcher, which has given the bucket this margin and has no news. */
static int watcher_of(int fd, __u64 cost, __u64 requests)
{
	int watcher = become_watcher();

	write_margin(watcher, fd, cost, requests);
	return watcher;
}

/* Returns the news that is there, and answers it. */
static __u32 answer(int watcher, int fd)
{
	__u32 news = take_news(watcher, 0);

	write_margin(watcher, fd, 100, 100);
	return news;
}

TEST_F(leaky, no_way_in_gives_a_turn_past_the_ceiling)
{
	int fd = GATE(DAILY), text = client_of(NAME), watcher = watcher_of(fd, 3, 0);
	struct caller *waiter, *writer;

	load_module("leaky_driver");
	EXPECT_EQ(0, DO(fd, .cost = 3).result);
	EXPECT_EQ(-EAGAIN, pass(fd, 1));
	EXPECT_EQ(-EAGAIN, write_file(DRIVER_TRY, NAME));
	write_margin(watcher, fd, 0, 0);

	start_clock_soon();
	waiter = CALLER(fd, 0);
	writer = WRITER(fd, 100, "\n");
	sleep_to(200);
	ENQUEUE(fd, 1);
	EXPECT_LT(0, put(text, "ask 1\n"));
	sleep_to(500);
	EXPECT_EQ(3, info(fd).used[0]);
	EXPECT_EQ(LEAKY_BLOCKED_MARGIN, info(fd).blocker);

	write_margin(watcher, fd, 2, 0);
	EXPECT_RETURN(waiter, 0, 500);
	EXPECT_EQ(0, result_of(writer));
	EXPECT_EQ(5, info(fd).used[0]);
	sleep_to(900);
	write_margin(watcher, fd, 2, 0);
	EXPECT_TURN(fd, 0, 900);
	EXPECT_STREQ("1 ok", next_answer(text));
}

TEST_F(leaky, margin_bounds_only_the_units_that_last)
{
	int fd = GATE(.limits = { QUOTA(99, DAY, .flags = LEAKY_LIMIT_REQUESTS),
				  QUOTA(999, MINUTE) });

	watcher_of(fd, 0, 2);
	EXPECT_EQ(UNBOUNDED, info(fd).margin.cost);
	EXPECT_EQ(2, info(fd).margin.requests);
	ENQUEUE(fd, 3, .cost = 100);
	EXPECT_EQ(1, depth(fd));
	EXPECT_EQ(200, info(fd).spent.cost);
	EXPECT_EQ(2, info(fd).spent.requests);
}

TEST_F(leaky, handler_and_keys_wait_for_the_margin)
{
	int fd = HANDLED("echo", DAILY), watcher = watcher_of(fd, 0, 0);

	for (int keyed = 0; keyed < 2; keyed++) {
		start_clock();
		ENQUEUE(fd, 2, .key = keyed ? KEY("A") : NO_KEY);
		for (int ms = 500; ms <= 1000; ms += 500) {
			sleep_to(ms);
			write_margin(watcher, fd, 1, 0);
			EXPECT_TURN(fd, 0, ms);
		}
		remove_buckets();
		fd = KEYED(SETTINGS(DAILY));
	}
}

TEST_F(leaky, try_waits_for_the_write_but_for_nothing_else)
{
	int fd = GATE(.limits = { QUOTA(5, DAY) }), watcher = watcher_of(fd, 0, 0);

	start_clock();
	EXPECT_EQ(0, SUBMIT(fd, TRY, .cost = 3, .tag = 1).result);
	EXPECT_EQ(0, SUBMIT(fd, TRY, .cost = 3, .tag = 2).result);
	EXPECT_EQ(3, info(fd).margin_need);
	sleep_to(300);
	write_margin(watcher, fd, 3, 0);
	EXPECT_TURN(fd, 1, 300);
	EXPECT_END(fd, 2, -EAGAIN, 300);
	EXPECT_EQ(-EAGAIN, SUBMIT(fd, TRY, .cost = 3).result);

	EXPECT_EQ(0, SUBMIT(fd, TRY, .tag = 3).result);
	sleep_to(600);
	EXPECT_EQ(0, hold(fd, SEC));
	EXPECT_END(fd, 3, -EAGAIN, 600);
}

TEST_F(leaky, deadline_passes_while_the_margin_is_awaited)
{
	int fd = GATE(DAILY);

	watcher_of(fd, 0, 0);
	start_clock();
	ENQUEUE(fd, 1, .deadline_ns = at(500));
	EXPECT_END(fd, 0, -ETIMEDOUT, 500);
}

TEST_F(leaky, late_watcher_holds_nobody_until_it_answers)
{
	int fd = GATE(DAILY), watcher = watcher_of(fd, 1, 0);

	EXPECT_FALSE(unsaved(fd));
	start_clock();
	DO(fd);
	/* To take the news is not to answer it. */
	sleep_to(1000);
	take_news(watcher, LEAKY_WATCH_BEGIN);
	EXPECT_AT(LATE_MS, DO(fd, TRY).turn_ns);
	for (int i = 0; i < 300; i++)
		ASSERT_EQ(0, DO(fd, TRY).result);
	EXPECT_LT(now(), at(2 * LATE_MS));
	EXPECT_TRUE(unsaved(fd));

	write_margin(watcher, fd, 1, 0);
	EXPECT_FALSE(unsaved(fd));
	ENQUEUE(fd, 2);
	EXPECT_EQ(1, depth(fd));
}

TEST_F(leaky, watcher_that_goes_holds_nobody)
{
	int fd = GATE(DAILY), watcher = watcher_of(fd, 0, 0);

	start_clock();
	ENQUEUE(fd, 1);
	sleep_to(500);
	close(watcher);
	EXPECT_TURN(fd, 0, 500);
	EXPECT_TRUE(unsaved(fd));
	EXPECT_EQ(UNBOUNDED, info(fd).margin.cost);
}

TEST_F(leaky, wait_for_the_watcher_is_not_made_up)
{
	int fd = GATE(.limits = { EVERY(100 * MS), QUOTA(99, DAY) });
	int watcher = become_watcher();

	start_clock();
	write_margin(watcher, fd, 0, 0);
	ENQUEUE(fd, 4);
	sleep_to(500);
	write_margin(watcher, fd, 2, 0);
	EXPECT_PACED(fd, 2, 500, 100);
	/* The second of those went past half of the margin. */
	EXPECT_PACED(fd, 2, 600 + LATE_MS, 100);
}

TEST_F(leaky, unsaved_is_said_only_of_limits_that_last)
{
	int fd = KEYED(SETTINGS(.limits = { QUOTA(9, MINUTE), EVERY(MINUTE) }));

	EXPECT_FALSE(unsaved(fd));
	ASSERT_EQ(0, CHANGE_KEY(fd, KEY("A"), DAILY));
	EXPECT_TRUE(unsaved(fd));
	ASSERT_EQ(0, CHANGE_KEY(fd, KEY("A"), .limits = { QUOTA(9, SEC) }));
	EXPECT_FALSE(unsaved(fd));
	ASSERT_EQ(0, CHANGE_EXTRAS(fd, .keys.limits = { EVERY(HOUR) }));
	EXPECT_TRUE(unsaved(fd));
	watcher_of(fd, 0, 0);
	EXPECT_FALSE(unsaved(fd));
}

TEST_F(leaky, watcher_is_woken_once_when_half_is_gone)
{
	int fd = GATE(DAILY), watcher = watcher_of(fd, 10, 0);
	struct pollfd wait = { .fd = watcher, .events = POLLPRI };
	struct caller *caller;

	for (int i = 0; i < 5; i++)
		EXPECT_EQ(0, pass(fd, 1));
	start_clock_soon();
	caller = CALLER(fd, 10000, .cost = 2);
	EXPECT_EQ(1, poll(&wait, 1, -1));
	EXPECT_AT(10000, now());
	EXPECT_EQ(0, result_of(caller));
	EXPECT_FALSE(has_news(client_of("default")));
	EXPECT_EQ(2, info(fd).margin_need);
	EXPECT_EQ(LEAKY_NEWS_MARGIN, take_news(watcher, 0));
	EXPECT_EQ(0, DO(fd).result);
	EXPECT_FALSE(has_news(watcher));
}

TEST_F(leaky, charge_passes_the_ceiling_and_needs_no_margin_of_its_size)
{
	int fd = GATE(DAILY), watcher = watcher_of(fd, 10, 0);
	__u64 id = DO(fd, .flags = LEAKY_LEASE).id;

	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_CHARGE, &(struct leaky_charge){ .cost = 1 }));
	EXPECT_EQ(LEAKY_NEWS_BUCKET, take_news(watcher, 0));
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_CHARGE, &(struct leaky_charge){ .cost = 300 }));
	EXPECT_EQ(0, finish_at_cost(fd, id, 200));
	EXPECT_EQ(LEAKY_NEWS_MARGIN, take_news(watcher, 0));
	EXPECT_EQ(501, info(fd).spent.cost);
	EXPECT_EQ(0, info(fd).margin.cost);
	EXPECT_EQ(0, info(fd).margin_need);
}

TEST_F_TIMEOUT(leaky, only_what_outlasts_a_minute_is_news, 200)
{
	int fd = KEYED(SETTINGS(.limits = { EVERY(MS) }), .keys.limits = { QUOTA(99999, SEC) });
	struct leaky_hold pause = { MINUTE, KEY("A") };
	int watcher = watcher_of(fd, 0, 0);

	EXPECT_EQ(0, DO(fd, .key = KEY("A"), .cost = 60000).result);
	EXPECT_EQ(0, hold(fd, MINUTE));
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_HOLD, &pause));
	EXPECT_EQ(0, answer(watcher, fd));

	EXPECT_EQ(0, DO(fd, .key = KEY("A"), .cost = 60001).result);
	EXPECT_EQ(LEAKY_NEWS_BUCKET, answer(watcher, fd));
	EXPECT_EQ(0, hold(fd, HOUR));
	EXPECT_EQ(LEAKY_NEWS_BUCKET, answer(watcher, fd));
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESUME, NULL));
	EXPECT_EQ(LEAKY_NEWS_BUCKET, answer(watcher, fd));
	pause.duration_ns = HOUR;
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_HOLD, &pause));
	EXPECT_EQ(LEAKY_NEWS_KEYS, answer(watcher, fd));
}

TEST_F(leaky, making_changing_and_removing_are_news)
{
	int watcher = watcher_of(client_of("default"), 0, 0);
	int fd = KEYED(NO_SETTINGS, .keys = { DAILY });

	EXPECT_TRUE(answer(watcher, fd) & LEAKY_NEWS_BUCKET);
	EXPECT_EQ(0, CONFIGURE(fd, .capacity = 9));
	EXPECT_TRUE(answer(watcher, fd) & LEAKY_NEWS_BUCKET);
	EXPECT_EQ(0, CHANGE_KEY(fd, KEY("A"), .capacity = 9));
	EXPECT_EQ(LEAKY_NEWS_KEYS, answer(watcher, fd));
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESET, NULL));
	EXPECT_EQ(LEAKY_NEWS_BUCKET | LEAKY_NEWS_KEYS, answer(watcher, fd));
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_REMOVE, NULL));
	EXPECT_EQ(LEAKY_NEWS_BUCKET | LEAKY_NEWS_KEYS, take_news(watcher, 0));
}

TEST_F(leaky, use_of_a_key_during_a_write_is_news_for_the_next)
{
	int fd = KEYED(NO_SETTINGS, .keys = { DAILY }), watcher = watcher_of(fd, 0, 0);
	struct leaky_margin margin;

	DO(fd, .key = KEY("A"));
	EXPECT_EQ(LEAKY_NEWS_KEYS, take_news(watcher, 0));
	EXPECT_EQ(0, pass_key(fd, KEY("A"), 1));
	EXPECT_EQ(0, take_news(watcher, LEAKY_WATCH_BEGIN));
	margin = margin_for(fd, 0, 0);
	EXPECT_EQ(0, DO(fd, .key = KEY("A")).result);
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_MARGIN, &margin));
	EXPECT_EQ(LEAKY_NEWS_KEYS, take_news(watcher, 0));
	sleep_for(LEAKY_WATCHER_LATE_NS);
	EXPECT_TRUE(unsaved(fd));
}

TEST_F(leaky, new_limits_need_a_new_margin)
{
	int fd = GATE(DAILY), watcher = watcher_of(fd, 9, 0);
	struct leaky_margin old = margin_for(fd, 9, 0);

	EXPECT_EQ(0, CONFIGURE(fd, .capacity = 9, DAILY));
	EXPECT_EQ(9, info(fd).margin.cost);
	EXPECT_EQ(0, CONFIGURE(fd, .limits = { QUOTA(50, DAY) }));
	EXPECT_TRUE(take_news(watcher, 0) & LEAKY_NEWS_MARGIN);
	EXPECT_EQ(-ESTALE, ctl(fd, LEAKY_IOC_MARGIN, &old));
	EXPECT_EQ(0, info(fd).margin.cost);
}

TEST_F(leaky, margin_is_refused_unless_it_answers_this_bucket_and_watcher)
{
	int fd = GATE(DAILY), watcher = become_watcher();
	struct leaky_margin margin = margin_for(fd, 9, 0), other = margin;

	other.instance++;
	EXPECT_EQ(-ESTALE, ctl(fd, LEAKY_IOC_MARGIN, &other));
	EXPECT_EQ(-EBADF, ctl(open_bucket(NAME, O_RDONLY), LEAKY_IOC_MARGIN, &margin));
	as_user(ALICE)
		EXPECT_EQ(-EPERM, ctl(fd, LEAKY_IOC_MARGIN, &margin));
	close(watcher);
	EXPECT_EQ(-ESTALE, ctl(fd, LEAKY_IOC_MARGIN, &margin));
	become_watcher();
	EXPECT_EQ(-ESTALE, ctl(fd, LEAKY_IOC_MARGIN, &margin));
	EXPECT_EQ(0, info(fd).margin.cost);
	remove_buckets();
	EXPECT_EQ(-ENODEV, ctl(fd, LEAKY_IOC_MARGIN, &margin));
}

TEST_F(leaky, who_may_watch)
{
	int fd = GATE(DAILY), control = client_of("default"), watcher;
	struct leaky_watch wish = {};

	EXPECT_EQ(-ENOTTY, ctl(fd, LEAKY_IOC_WATCH, &wish));
	EXPECT_EQ(-EINVAL, ctl(control, LEAKY_IOC_WATCH, &(struct leaky_watch){ 2 }));
	EXPECT_EQ(-EBADF, ctl(open_bucket("default", O_RDONLY), LEAKY_IOC_WATCH, &wish));
	as_user(ALICE)
		EXPECT_EQ(-EPERM, ctl(control, LEAKY_IOC_WATCH, &wish));
	EXPECT_EQ(UNBOUNDED, info(fd).margin.cost);

	watcher = become_watcher();
	EXPECT_EQ(-EBUSY, ctl(control, LEAKY_IOC_WATCH, &wish));
	close(watcher);
	EXPECT_EQ(0, ctl(control, LEAKY_IOC_WATCH, &wish));
	EXPECT_TRUE(wish.news & LEAKY_NEWS_MARGIN);
}

TEST_HARNESS_MAIN
