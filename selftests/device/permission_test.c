// SPDX-License-Identifier: GPL-2.0
/* Who may open a bucket, and who has authority over it. */
#include <linux/capability.h>

#include "fixture.h"

static struct leaky_create shared(__u32 mode, __u32 gid)
{
	struct leaky_create wish = plan(NAME);

	wish.mode = mode;
	wish.flags = gid ? LEAKY_CREATE_GID : 0;
	wish.gid = gid;
	return wish;
}

static bool node_is(uid_t uid, gid_t gid, mode_t mode)
{
	struct stat node = node_of(NAME);

	return node.st_uid == uid && node.st_gid == gid && (node.st_mode & ALLPERMS) == mode;
}

/* Whether all that needs authority is refused, with no effect. */
static bool powerless(int fd)
{
	struct leaky_report report;

	watch(fd);
	return CONFIGURE(fd, .capacity = 1) == -EPERM &&
	       ctl(fd, LEAKY_IOC_RESUME, NULL) == -EPERM &&
	       ctl(fd, LEAKY_IOC_RESET, NULL) == -EPERM &&
	       ctl(fd, LEAKY_IOC_REPORT, &report) == -EPERM &&
	       give_credit(fd, (struct leaky_credit){}) == -EPERM &&
	       ctl(fd, LEAKY_IOC_KEY_REPORT, &(struct leaky_key_report){}) == -EPERM &&
	       give_key_credit(fd, (struct leaky_key_credit){}) == -EPERM &&
	       ctl(fd, LEAKY_IOC_REMOVE, NULL) == -EPERM && unchanged();
}

/* Whether all of it works, which removes the bucket. */
static bool all_powerful(int fd)
{
	return !CONFIGURE(fd, .capacity = 1) && !ctl(fd, LEAKY_IOC_RESUME, NULL) &&
	       !share(fd, "api") &&
	       !give_credit(fd, (struct leaky_credit){ take_report(fd).serial }) &&
	       !ctl(fd, LEAKY_IOC_RESET, NULL) && !ctl(fd, LEAKY_IOC_REMOVE, NULL);
}

TEST_F(leaky, private_bucket_is_its_creators_alone)
{
	as_user(ALICE) {
		struct leaky_info in = info(make_from(plan(NAME)));

		EXPECT_EQ(ALICE, in.uid);
		EXPECT_EQ(LEAKY_INFO_GATE | LEAKY_INFO_UNSAVED, in.flags);
	}
	EXPECT_TRUE(node_is(ALICE, ALICE, 0600));
	as_user(BOB) {
		EXPECT_EQ(-EACCES, open_bucket(NAME, O_RDONLY));
		EXPECT_EQ(-EACCES, open_bucket(NAME, O_WRONLY));
		EXPECT_EQ(-EACCES, or_errno(unlink(NODES NAME)));
	}
	as_user(ALICE)
		EXPECT_TRUE(all_powerful(client_of(NAME)));
}

TEST_F(leaky, writers_share_a_pace_and_may_hold_but_have_no_authority)
{
	as_user(ALICE) {
		umask(077);
		EXPECT_EQ(0, DO(make_from(shared(0666, 0))).result);
	}
	/* Using a bucket needs only its own node. */
	ASSERT_EQ(0, chmod(CONTROL, 0600));
	as_user(BOB) {
		int fd = client_of(NAME);

		EXPECT_EQ(-EAGAIN, DO(fd, .flags = LEAKY_TRY).result);
		EXPECT_EQ(0, hold(fd, HOUR));
		EXPECT_TRUE(powerless(fd));
	}
	EXPECT_TRUE(all_powerful(client_of(NAME)));
}

TEST_F(leaky, authority_is_the_callers_and_not_the_openers)
{
	int fd;

	as_user(ALICE)
		EXPECT_EQ(0, create(plan(NAME)));
	fd = client_of(NAME);
	as_user(BOB) {
		EXPECT_EQ(0, DO(fd).result);
		EXPECT_TRUE(powerless(fd));
	}
	in_child() {
		use_capabilities(~(1U << CAP_SYS_ADMIN));
		EXPECT_TRUE(powerless(fd));
	}
	as_user(BOB) {
		use_capabilities(1U << CAP_SYS_ADMIN);
		EXPECT_TRUE(all_powerful(fd));
	}
}

TEST_F(leaky, owning_the_node_gives_no_authority)
{
	as_user(ALICE)
		EXPECT_EQ(0, create(plan(NAME)));
	ASSERT_EQ(0, chown(NODES NAME, BOB, BOB));
	as_user(BOB)
		EXPECT_TRUE(powerless(client_of(NAME)));
}

TEST_F(leaky, bucket_made_with_the_capability_needs_it)
{
	as_user(ALICE) {
		int fd;

		use_capabilities(1U << CAP_SYS_ADMIN);
		fd = make_from(plan(NAME));
		EXPECT_TRUE(info(fd).flags & LEAKY_INFO_ADMIN);
		use_capabilities(0);
		EXPECT_TRUE(powerless(fd));
	}
	use_capabilities(0);
	EXPECT_TRUE(powerless(client_of("default")));
}

TEST_F(leaky, default_bucket_can_be_changed_but_not_removed)
{
	int fd = client_of("default");

	as_user(ALICE)
		EXPECT_TRUE(powerless(fd));
	watch(fd);
	EXPECT_REFUSED(-EPERM, ctl(fd, LEAKY_IOC_REMOVE, NULL));
	EXPECT_EQ(0, CONFIGURE(fd, .capacity = 9));
	EXPECT_EQ(9, info(fd).settings.capacity);
	EXPECT_EQ(0, CONFIGURE(fd, .capacity = 5));
}

TEST_F(leaky, group_needs_membership_or_the_right_to_chown)
{
	as_user(BOB) {
		EXPECT_EQ(-EPERM, create(shared(0660, STAFF)));
		use_capabilities(1U << CAP_CHOWN);
		EXPECT_EQ(0, create(shared(0640, STAFF)));
	}
	EXPECT_TRUE(node_is(BOB, STAFF, 0640));
	as_user(ALICE) {
		EXPECT_EQ(BOB, info(open_bucket(NAME, O_RDONLY)).uid);
		EXPECT_EQ(-EACCES, open_bucket(NAME, O_WRONLY));
	}

	remove_buckets();
	as_user(ALICE)
		EXPECT_EQ(0, create(shared(0660, STAFF)));
	EXPECT_TRUE(node_is(ALICE, STAFF, 0660));
	as_user(BOB)
		EXPECT_EQ(-EACCES, open_bucket(NAME, O_RDONLY));
}

TEST_F(leaky, only_public_handlers_are_for_everyone)
{
	struct leaky_create wish = plan("private");

	load_module("leaky_driver");
	memcpy(wish.handler, "secret", sizeof("secret"));
	as_user(ALICE) {
		EXPECT_EQ(-EPERM, create(wish));
		EXPECT_TRUE(all_powerful(HANDLED("obey", .limits = { EVERY(SEC) })));
		EXPECT_TRUE(all_powerful(HANDLED("echo", .limits = { EVERY(SEC) })));
	}
	EXPECT_EQ(0, create(wish));
}

TEST_HARNESS_MAIN
