// SPDX-License-Identifier: GPL-2.0
/* The parameter that keeps other processes out during a reload. */
#include <poll.h>

#include "fixture.h"
#include "watcher.h"

static pid_t start_idler(void)
{
	pid_t pid = spawn();

	if (pid)
		return pid;
	for (;;)
		pause();
}

static long long is_service(int fd)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	return read_number(path, "leaky-service:\t");
}

TEST_F(leaky, only_the_reloader_may_open_a_node)
{
	ASSERT_EQ(0, create(plan(NAME)));
	ASSERT_EQ(0, set_reloader(getpid()));
	EXPECT_EQ(getpid(), read_number(RELOADER, ""));
	EXPECT_EQ(0, DO(client_of(NAME)).result);
	in_child() {
		EXPECT_EQ(-EBUSY, open_bucket(NAME, O_RDONLY));
		EXPECT_EQ(-EBUSY, open_bucket("default", O_RDWR));
	}
	EXPECT_EQ(0, set_reloader(0));
	in_child()
		EXPECT_LE(0, open_bucket(NAME, O_RDWR));
}

TEST_F(leaky, reloader_that_dies_keeps_nobody_out)
{
	pid_t reloader = start_idler();

	ASSERT_EQ(0, set_reloader(reloader));
	EXPECT_EQ(-EBUSY, open_bucket("default", O_RDWR));
	/* It is not yet waited for. */
	kill(reloader, SIGKILL);
	sleep_for(SEC);
	EXPECT_LE(0, open_bucket("default", O_RDWR));
}

TEST_F(leaky, reloader_holds_from_the_load)
{
	char parameter[32];

	snprintf(parameter, sizeof(parameter), "reloader=%d", getpid());
	reload_leaky(parameter);
	in_child()
		EXPECT_EQ(-EBUSY, open_bucket("default", O_RDWR));
	EXPECT_LE(0, open_bucket("default", O_RDWR));
}

TEST_F(leaky, refused_reloader_keeps_nobody_out)
{
	pid_t reloader = start_idler(), dead = start_idler();
	int fd = open_bucket("default", O_RDONLY);

	EXPECT_EQ(-EBUSY, set_reloader(reloader));
	close(fd);
	kill_and_join(dead);
	EXPECT_EQ(-ESRCH, set_reloader(dead));
	EXPECT_EQ(-ESRCH, set_reloader(-1));
	EXPECT_EQ(-EINVAL, write_file(RELOADER, "me"));
	as_user(ALICE)
		EXPECT_EQ(-EACCES, or_errno(open(RELOADER, O_WRONLY)));
	EXPECT_LE(0, open_bucket("default", O_RDWR));
}

TEST_F(leaky, watcher_and_agent_do_not_prevent_it_and_are_told_to_close)
{
	pid_t reloader = start_idler();
	int agent = GATE(.limits = { EVERY(SEC) }), watcher = become_watcher();
	struct pollfd waits[] = { { .fd = watcher }, { .fd = agent } };

	EXPECT_EQ(0, is_service(agent));
	ASSERT_EQ(0, share(agent, "api"));
	take_report(agent);
	EXPECT_EQ(1, is_service(agent));
	EXPECT_EQ(1, is_service(watcher));

	start_clock_soon();
	if (!spawn()) {
		sleep_to(100);
		_exit(set_reloader(reloader));
	}
	EXPECT_EQ(2, poll(waits, 2, -1));
	EXPECT_LT(now(), at(200));
	EXPECT_EQ(POLLHUP, waits[0].revents);
	EXPECT_EQ(POLLHUP, waits[1].revents);
	EXPECT_EQ(-ENODEV, ctl(watcher, LEAKY_IOC_WATCH, &(struct leaky_watch){}));
	EXPECT_EQ(-ENODEV, ctl(agent, LEAKY_IOC_REPORT, &(struct leaky_report){}));
	EXPECT_EQ(-ENODEV, hold(agent, SEC));

	EXPECT_EQ(0, set_reloader(0));
	EXPECT_EQ(0, poll(waits, 2, 0));
}

TEST_HARNESS_MAIN
