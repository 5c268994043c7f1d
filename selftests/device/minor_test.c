// SPDX-License-Identifier: GPL-2.0
/* Containers copy nodes, so a number must never come to mean somebody else's bucket. */
#include <linux/capability.h>
#include <sys/sysmacros.h>

#include "fixture.h"

#define COPY "/run/leaky-test-copy"

/* Alice makes a bucket, its node is copied, and the bucket is removed. */
static dev_t leave_a_stale_copy(void)
{
	dev_t number;

	as_user(ALICE)
		must(!create(plan(NAME)));
	number = node_of(NAME).st_rdev;
	unlink(COPY);
	must(!mknod(COPY, S_IFCHR | 0600, number) && !close(open(COPY, O_RDWR)));
	remove_buckets();
	return number;
}

static long open_copy(void)
{
	return or_errno(open(COPY, O_RDWR));
}

TEST_F(leaky, stale_copy_opens_no_other_users_bucket)
{
	leave_a_stale_copy();
	EXPECT_EQ(-ENODEV, open_copy());
	as_user(BOB) {
		EXPECT_EQ(0, create(plan(NAME)));
		for (int i = 0; i < 8; i++)
			EXPECT_EQ(0, create(numbered_plan("bob", i)));
	}
	EXPECT_EQ(0, create(plan("root")));
	load_module("leaky_driver");
	EXPECT_EQ(-ENODEV, open_copy());
}

TEST_F(leaky, stale_copy_opens_nothing_made_with_the_capability)
{
	leave_a_stale_copy();
	as_user(ALICE) {
		use_capabilities(1U << CAP_SYS_ADMIN);
		EXPECT_EQ(0, create(plan(NAME)));
	}
	EXPECT_EQ(-ENODEV, open_copy());
}

TEST_F(leaky, copy_works_again_when_its_user_brings_the_name_back)
{
	dev_t number = leave_a_stale_copy();

	as_user(BOB)
		EXPECT_EQ(0, ctl(make_from(plan(NAME)), LEAKY_IOC_REMOVE, NULL));
	as_user(ALICE)
		EXPECT_EQ(0, create(plan("other")));
	EXPECT_EQ(-ENODEV, open_copy());

	as_user(ALICE)
		EXPECT_EQ(0, create(plan(NAME)));
	EXPECT_EQ(number, node_of(NAME).st_rdev);
	EXPECT_EQ(info(client_of(NAME)).id, info((int)open_copy()).id);
}

/* These two names have one hash. */
#define NAME_A "n259"
#define NAME_B "n536"

static void reload_with_major(void)
{
	reload_leaky("major=120");
	must(!chmod(CONTROL, 0666));
}

TEST_F(leaky, copy_of_roots_node_opens_the_same_name_after_a_reload)
{
	int fd;

	reload_with_major();
	must(!create(plan("slow")) && !create(plan("fast")));
	/* The number is spelled out, since users' containers depend on it. */
	EXPECT_EQ(makedev(120, 477019), node_of("slow").st_rdev);
	unlink(COPY);
	must(!mknod(COPY, S_IFCHR | 0600, node_of("slow").st_rdev));

	reload_with_major();
	must(!create(plan("fast")));
	as_user(ALICE)
		EXPECT_EQ(0, ctl(make_from(plan("slow")), LEAKY_IOC_REMOVE, NULL));
	EXPECT_EQ(-ENODEV, open_copy());
	must(!create(plan("slow")));
	fd = (int)open_copy();
	EXPECT_STREQ("slow", info(fd).name);
	close(fd);
	reload_leaky("");
}

TEST_F(leaky, later_of_two_names_with_one_hash_takes_another_minor)
{
	int first = make_from(plan(NAME_A)), second;
	dev_t number = node_of(NAME_A).st_rdev;

	EXPECT_FALSE(info(first).flags & LEAKY_INFO_OTHER_MINOR);
	/* Copies of the first node may outlive its bucket. */
	EXPECT_EQ(0, ctl(first, LEAKY_IOC_REMOVE, NULL));
	second = make_from(plan(NAME_B));
	EXPECT_TRUE(info(second).flags & LEAKY_INFO_OTHER_MINOR);
	EXPECT_NE(number, node_of(NAME_B).st_rdev);
	EXPECT_EQ(0, create(plan(NAME_A)));
	EXPECT_EQ(number, node_of(NAME_A).st_rdev);
}

/* Three loads give one minor by chance once in 2^38 runs. */
TEST_F(leaky, users_minors_start_elsewhere_at_each_load)
{
	unsigned int minors[3];

	for (int i = 0; i < ARRAY_SIZE(minors); i++) {
		reload_with_major();
		as_user(ALICE)
			EXPECT_EQ(0, create(plan(NAME)));
		minors[i] = minor(node_of(NAME).st_rdev);
		EXPECT_GE(minors[i], 1 << 19);
	}
	EXPECT_FALSE(minors[0] == minors[1] && minors[1] == minors[2]);
	reload_leaky("");
}

TEST_F(leaky, bucket_is_in_sysfs_while_it_exists)
{
	const char *path = "/sys/class/leaky/leaky.d!" NAME "/dev";
	dev_t number;

	EXPECT_EQ(0, create(plan(NAME)));
	number = node_of(NAME).st_rdev;
	EXPECT_EQ(major(node_of("default").st_rdev), major(number));
	EXPECT_EQ(major(number), read_number(path, ""));
	EXPECT_EQ(minor(number), read_number(path, ":"));
	remove_buckets();
	EXPECT_EQ(-ENOENT, or_errno(access(path, F_OK)));
}

/* udev would apply them at each event, undoing any chmod or chown since. */
TEST_F(leaky, events_name_the_node_but_no_permissions)
{
	const char *event;

	as_user(ALICE)
		EXPECT_EQ(0, create(plan(NAME)));
	event = read_file("/sys/class/leaky/leaky.d!" NAME "/uevent");
	EXPECT_EQ(1, count_of(event, "DEVNAME=leaky.d/" NAME "\n"));
	EXPECT_EQ(0, count_of(event, "DEVMODE") + count_of(event, "DEVUID") +
		     count_of(event, "DEVGID"));
}

TEST_HARNESS_MAIN
