// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading, and the module's parameters. Each test leaves the defaults loaded. */
#include <linux/capability.h>

#include "fixture.h"

static struct leaky_info default_bucket(void)
{
	int fd = client_of("default");
	struct leaky_info in = info(fd);

	close(fd);
	return in;
}

TEST_F(leaky, parameters_shape_the_default_bucket)
{
	struct leaky_info in;

	reload_leaky("capacity=4096 period_ms=250 handler=");
	in = default_bucket();
	EXPECT_EQ(4096, in.settings.capacity);
	EXPECT_EQ(250 * MS, in.settings.limits[0].window_ns / in.settings.limits[0].amount);
	EXPECT_TRUE(in.flags & LEAKY_INFO_GATE);

	reload_leaky("");
	in = default_bucket();
	EXPECT_EQ(5, in.settings.capacity);
	EXPECT_EQ(100 * MS, in.settings.limits[0].window_ns / in.settings.limits[0].amount);
	EXPECT_STREQ("echo", in.handler);
	EXPECT_EQ(0, node_of("default").st_uid);
	EXPECT_EQ(0600, node_of("default").st_mode & ALLPERMS);
}

TEST_F(leaky, bad_parameters_load_nothing)
{
	static const char *const bad[] = {
		"capacity=0", "capacity=4097", "capacity=-1", "period_ms=0", "period_ms=1s",
		"handler=none", "max_buckets=-1", "major=512", "major=-1",
	};

	ASSERT_EQ(0, unload_module("leaky"));
	for (int i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_EQ(-EINVAL, try_module("leaky", bad[i]))
			TH_LOG("%s", bad[i]);
		EXPECT_TRUE(leaky_is_gone());
	}
	/* This major is that of /dev/null. */
	EXPECT_EQ(-EBUSY, try_module("leaky", "major=1"));
	EXPECT_TRUE(leaky_is_gone());
	load_module("leaky");
}

TEST_F(leaky, each_user_has_max_buckets)
{
	reload_leaky("max_buckets=2");
	ASSERT_EQ(0, chmod(CONTROL, 0666));
	for (int uid = ALICE; uid <= BOB; uid++) {
		as_user(uid) {
			int first = make_from(numbered_plan("a", uid));

			EXPECT_EQ(-EEXIST, create(numbered_plan("a", uid)));
			EXPECT_EQ(0, create(numbered_plan("b", uid)));
			EXPECT_EQ(-EDQUOT, create(numbered_plan("c", uid)));
			EXPECT_EQ(0, ctl(first, LEAKY_IOC_REMOVE, NULL));
			EXPECT_EQ(0, create(numbered_plan("c", uid)));
		}
	}
	reload_leaky("");
}

static int create_for(uid_t account, const char *name)
{
	struct leaky_create wish = plan(name);

	wish.flags = LEAKY_CREATE_ACCOUNT;
	wish.account = account;
	return create(wish);
}

TEST_F(leaky, bucket_can_count_against_another_user)
{
	reload_leaky("max_buckets=1");
	ASSERT_EQ(0, chmod(CONTROL, 0666));
	EXPECT_EQ(-EINVAL, create_for(-1, NAME));
	as_user(BOB) {
		EXPECT_EQ(-EPERM, create_for(ALICE, NAME));
		use_capabilities(1 << CAP_SETUID);
		EXPECT_EQ(0, create_for(ALICE, NAME));
		EXPECT_EQ(BOB, info(client_of(NAME)).uid);
		EXPECT_EQ(ALICE, info(client_of(NAME)).account);
		EXPECT_EQ(-EDQUOT, create_for(ALICE, "second"));
		EXPECT_EQ(0, create(plan("own")));
	}
	as_user(ALICE)
		EXPECT_EQ(-EDQUOT, create(plan("second")));
	reload_leaky("");
}

TEST_F(leaky, only_open_files_and_other_modules_keep_it_loaded)
{
	int fd = make_from(plan("removed"));

	remove_buckets();
	EXPECT_EQ(-EWOULDBLOCK, unload_module("leaky"));
	close(fd);
	load_module("leaky_driver");
	EXPECT_EQ(-EWOULDBLOCK, unload_module("leaky"));
	EXPECT_EQ(0, unload_module("leaky_driver"));

	fd = GATE(.limits = { EVERY(HOUR) });
	ENQUEUE(fd, 3);
	hold(fd, HOUR);
	close(fd);
	ASSERT_EQ(0, unload_module("leaky"));
	EXPECT_TRUE(leaky_is_gone());
	load_module("leaky");
}

TEST_HARNESS_MAIN
