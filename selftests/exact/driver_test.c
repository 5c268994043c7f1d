// SPDX-License-Identifier: GPL-2.0
/* Drivers and programs together: published buckets, lookup, and handlers that go away. */
#include "driver.h"
#include "fixture.h"

TEST_F(leaky, published_bucket_is_for_its_group_to_use)
{
	load_module("leaky_driver");
	EXPECT_EQ(0, node_of(DRIVER_BUCKET).st_uid);
	EXPECT_EQ(DRIVER_GID, node_of(DRIVER_BUCKET).st_gid);
	EXPECT_EQ(DRIVER_MODE, node_of(DRIVER_BUCKET).st_mode & ALLPERMS);
	as_user(BOB)
		EXPECT_EQ(-EACCES, open_bucket(DRIVER_BUCKET, O_WRONLY));
	as_user(ALICE) {
		int fd = client_of(DRIVER_BUCKET);

		EXPECT_EQ(7, DO(fd, ORDER(.status = 7)).status);
		EXPECT_EQ(-EPERM, ctl(fd, LEAKY_IOC_RESET, NULL));
	}
}

TEST_F(leaky, even_root_cannot_configure_or_remove_a_drivers_bucket)
{
	int fd;

	load_module("leaky_driver");
	fd = client_of(DRIVER_BUCKET);
	EXPECT_EQ(LEAKY_INFO_ADMIN | LEAKY_INFO_DRIVER, info(fd).flags);
	EXPECT_EQ(0, info(fd).handler[0]);
	watch(fd);
	EXPECT_REFUSED(-EPERM, CONFIGURE(fd, .limits = { EVERY(US) }));
	EXPECT_REFUSED(-EPERM, ctl(fd, LEAKY_IOC_REMOVE, NULL));
	EXPECT_REFUSED(-EEXIST, create(plan(DRIVER_BUCKET)));
	EXPECT_EQ(0, hold(fd, HOUR));
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESUME, NULL));
	EXPECT_EQ(0, DO(fd, ORDER(), .flags = LEAKY_TRY).result);
}

TEST_F(leaky, driver_cannot_publish_over_another_bucket)
{
	int ret;

	watch(make_from(plan(DRIVER_BUCKET)));
	ret = try_module("leaky_driver", "");
	/* Newer kernels keep EEXIST for a module that is already loaded, and say EBUSY instead. */
	EXPECT_REFUSED(-EEXIST, ret == -EBUSY ? -EEXIST : ret);
}

static void check_unloading(struct __test_metadata *_metadata, int fd, const char *name)
{
	struct caller *waiting;

	start_clock();
	ENQUEUE(fd, 1, ORDER(.sleep_ms = 2000, .status = 7));
	waiting = CALLER(fd, 100, ORDER());
	sleep_to(200);
	EXPECT_EQ(0, unload_module("leaky_driver"));
	EXPECT_GE(now(), at(2000));

	EXPECT_EQ(-ENODEV, result_of(waiting));
	EXPECT_EQ(7, reap(fd).outcome.status);
	EXPECT_EQ(-ENODEV, DO(fd, ORDER()).result);
	EXPECT_EQ(-ENOENT, open_bucket(name, O_RDWR));
}

TEST_F(leaky, destroying_a_bucket_waits_for_its_handler)
{
	load_module("leaky_driver");
	check_unloading(_metadata, client_of(DRIVER_BUCKET), DRIVER_BUCKET);
}

TEST_F(leaky, unregistering_a_handler_removes_its_buckets_and_waits)
{
	struct leaky_create wish = plan("idle");
	int fd = OBEDIENT(.limits = { EVERY(MS) });

	memcpy(wish.handler, "obey", sizeof("obey"));
	EXPECT_EQ(0, create(wish));
	watch(make_from(plan("gate")));
	check_unloading(_metadata, fd, NAME);
	EXPECT_EQ(-ENOENT, open_bucket("idle", O_RDWR));
	EXPECT_REFUSED(-ENOENT, create(wish));
}

/* The handler's code must not go while a bucket that is already removed still runs it. */
TEST_F(leaky, unregistering_waits_for_a_bucket_that_is_being_removed)
{
	int fd = OBEDIENT(.limits = { EVERY(MS) });
	pid_t remover;

	start_clock();
	ENQUEUE(fd, 1, ORDER(.sleep_ms = 2000));
	remover = spawn();
	if (!remover) {
		sleep_to(100);
		_exit(ctl(fd, LEAKY_IOC_REMOVE, NULL));
	}
	sleep_to(500);
	EXPECT_EQ(0, unload_module("leaky_driver"));
	EXPECT_GE(now(), at(2000));
	join(remover);
}

TEST_F(leaky, kernel_shares_the_pace_of_a_bucket_it_looks_up)
{
	int fd = GATE(.limits = { EVERY(SEC) });

	load_module("leaky_driver");
	start_clock();
	DO(fd);
	ENQUEUE(fd, 1);
	EXPECT_EQ(0, write_file(DRIVER_TAKE, NAME));
	EXPECT_AT(2000, now());
	EXPECT_TURN(fd, 0, 1000);
	EXPECT_AT(3000, DO(fd).turn_ns);
	EXPECT_EQ(0, write_file(DRIVER_TAKE, DRIVER_BUCKET));
	EXPECT_EQ(0, write_file(DRIVER_TAKE, "default"));
}

TEST_F(leaky, kernel_finds_no_bucket_of_an_unprivileged_user)
{
	load_module("leaky_driver");
	EXPECT_EQ(-ENOENT, write_file(DRIVER_TAKE, NAME));
	as_user(ALICE)
		EXPECT_EQ(0, create(plan(NAME)));
	watch(client_of(NAME));
	EXPECT_REFUSED(-EPERM, write_file(DRIVER_TAKE, NAME));
}

TEST_F(leaky, signal_or_removal_ends_the_kernels_wait)
{
	int fd = GATE(.limits = { EVERY(HOUR) });
	pid_t taker;

	load_module("leaky_driver");
	DO(fd);
	taker = spawn();
	if (!taker) {
		EXPECT_EQ(-EINTR, write_file(DRIVER_TAKE, NAME));
		EXPECT_EQ(-ENODEV, write_file(DRIVER_TAKE, NAME));
		_exit(0);
	}
	await_depth(fd, 1);
	kill(taker, SIGUSR1);
	sleep_for(100 * MS);
	EXPECT_EQ(1, depth(fd));
	remove_buckets();
	join(taker);
}

TEST_F(leaky, upper_sample_answers_in_capitals)
{
	struct leaky_create wish = plan(NAME);
	char reply[16] = "";

	load_module("leaky_upper");
	memcpy(wish.handler, "upper", sizeof("upper"));
	as_user(ALICE)
		EXPECT_EQ(-EPERM, create(wish));
	EXPECT_EQ(7, DO(make_from(wish), PAYLOAD("Leak 1!", 7), REPLY(reply, 15)).reply_len);
	EXPECT_STREQ("LEAK 1!", reply);
	EXPECT_EQ(0, unload_module("leaky_upper"));
	EXPECT_EQ(-ENOENT, open_bucket(NAME, O_RDWR));
}

TEST_HARNESS_MAIN
