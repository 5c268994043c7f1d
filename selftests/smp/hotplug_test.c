// SPDX-License-Identifier: GPL-2.0
/* The CPU that armed a bucket's timer, and ran its worker, goes offline. */
#include "fixture.h"

#define ONLINE "/sys/devices/system/cpu/cpu1/online"

static void check_pace(struct __test_metadata *_metadata, const char *handler)
{
	int fd = make(handler, SETTINGS(.mask = LEAKY_SET_SLACK, .limits = { EVERY(50 * MS) }));

	pin_to_cpu(1);
	ENQUEUE(fd, 20);
	ASSERT_EQ(0, write_file(ONLINE, "0"));
	/* Only the timer can give these turns: a reader that is asleep gives none. */
	EXPECT_TRUE(spaced(fd, 20, 50 * MS));
	ENQUEUE(fd, 10);
	EXPECT_EQ(0, write_file(ONLINE, "1"));
	EXPECT_TRUE(spaced(fd, 10, 50 * MS));
}

TEST_F_TIMEOUT(leaky, gate_keeps_its_pace, 300)
{
	check_pace(_metadata, "");
}

TEST_F_TIMEOUT(leaky, handler_keeps_its_pace, 300)
{
	check_pace(_metadata, "echo");
}

TEST_HARNESS_MAIN
