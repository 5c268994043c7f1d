/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The fixture of every C test: TEST_F(leaky, name). A test starts as root, with no bucket but
 * the default, /dev/leaky open to all, and SIGUSR1 (which restarts calls) and SIGUSR2 (which
 * does not) handled. It may leave anything behind, even as another user.
 */
#ifndef SELFTESTS_FIXTURE_H
#define SELFTESTS_FIXTURE_H

#include <fcntl.h>
#include <kselftest_harness.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "bucket.h"

#define EXPECT_AT(ms, ns) EXPECT_TRUE(is_at(ms, ns))
#define EXPECT_TURN(fd, tag, ms) EXPECT_TRUE(ends(fd, tag, 0, ms))
#define EXPECT_END(fd, tag, result, ms) EXPECT_TRUE(ends(fd, tag, result, ms))
#define EXPECT_PACED(fd, count, ms, period_ms) EXPECT_TRUE(paced(fd, count, ms, period_ms))
#define EXPECT_RETURN(caller, result, ms) EXPECT_TRUE(returns(caller, result, ms))

/* @seen is @error, and the watched bucket shows no trace of the attempt. */
#define EXPECT_REFUSED(error, seen) do { \
	EXPECT_EQ(error, seen); \
	EXPECT_TRUE(unchanged()); \
} while (0)

/* Reads the program and libc from the host now, rather than on some test's timeline. */
static void __attribute__((constructor)) page_in(void)
{
	must(!mlockall(MCL_CURRENT) && !munlockall());
}

static void on_signal(int number)
{
}

static void clean_up(void)
{
	remove_cgroup();
	remove_buckets();
	unload_module("leaky_driver");
	unload_module("leaky_i2c");
	unload_module("leaky_upper");
}

FIXTURE(leaky) {
};

FIXTURE_SETUP(leaky)
{
	struct sigaction action = { .sa_handler = on_signal };

	/* The harness skips the teardown of a test that timed out. */
	clean_up();
	sigaction(SIGUSR2, &action, NULL);
	action.sa_flags = SA_RESTART;
	sigaction(SIGUSR1, &action, NULL);
	prctl(PR_SET_TIMERSLACK, 1);
	ASSERT_EQ(0, chmod(CONTROL, 0666));
	/* The first call opens files, which must not happen on a test's timeline. */
	instrumented();
}

FIXTURE_TEARDOWN_PARENT(leaky)
{
	clean_up();
	EXPECT_EQ(0, chmod(CONTROL, 0600));
}

#endif
