// SPDX-License-Identifier: GPL-2.0
/* Containers share the pace, and gain nothing by their own users, mounts, pids or clocks. */
#include <sched.h>
#include <sys/mount.h>

#include "fixture.h"

/* Makes Alice root of a user namespace, in which only her own ids are mapped. */
static void pretend_to_be_root(void)
{
	char map[32];

	snprintf(map, sizeof(map), "0 %d 1", ALICE);
	must(!unshare(CLONE_NEWUSER));
	must(!write_file("/proc/self/setgroups", "deny"));
	must(!write_file("/proc/self/uid_map", map));
	must(!write_file("/proc/self/gid_map", map));
	must(!geteuid());
}

TEST_F(leaky, root_of_a_user_namespace_is_no_administrator)
{
	struct leaky_create wish = plan("private");
	int fd = GATE(.limits = { EVERY(HOUR) });

	load_module("leaky_driver");
	memcpy(wish.handler, "secret", sizeof("secret"));
	watch(fd);
	as_user(ALICE) {
		pretend_to_be_root();
		EXPECT_EQ(-EACCES, open_bucket(NAME, O_WRONLY));
		EXPECT_EQ(-EPERM, CONFIGURE(fd, .capacity = 1));
		EXPECT_EQ(-EPERM, ctl(fd, LEAKY_IOC_REMOVE, NULL));
		EXPECT_EQ(-EPERM, create(wish));
		EXPECT_EQ(read_number("/proc/sys/kernel/overflowuid", ""), info(fd).uid);
	}
	EXPECT_TRUE(unchanged());
}

/* Creates two buckets, as two uids of a namespace that @owner makes. Returns the second result. */
static int create_as_two_uids(uid_t owner)
{
	pid_t child = spawn();
	char path[64];
	int status;

	if (!child) {
		must(!seteuid(owner) && !unshare(CLONE_NEWUSER) && !raise(SIGSTOP));
		must(!setuid(0) && !seteuid(1) && !create(plan("first")));
		must(!seteuid(0) && !seteuid(2));
		_exit(-create(plan("second")));
	}
	must(waitpid(child, &status, WUNTRACED) == child);
	snprintf(path, sizeof(path), "/proc/%d/uid_map", child);
	must(!write_file(path, "0 100000 3") && !kill(child, SIGCONT));
	must(waitpid(child, &status, 0) == child && WIFEXITED(status));
	remove_buckets();
	return -WEXITSTATUS(status);
}

TEST_F(leaky, uids_of_a_namespace_share_its_makers_limits_unless_root_made_it)
{
	const char *max_buckets = "/sys/module/leaky/parameters/max_buckets";

	ASSERT_EQ(0, write_file(max_buckets, "1"));
	EXPECT_EQ(-EDQUOT, create_as_two_uids(ALICE));
	EXPECT_EQ(0, create_as_two_uids(0));
	ASSERT_EQ(0, write_file(max_buckets, "256"));
}

TEST_F(leaky, ids_are_mapped_through_a_user_namespace)
{
	struct leaky_create wish = plan(NAME);

	wish.flags = LEAKY_CREATE_GID;
	as_user(ALICE) {
		struct leaky_info in;

		pretend_to_be_root();
		wish.gid = BOB;
		EXPECT_EQ(-EINVAL, create(wish));
		wish.gid = 0;
		in = info(make_from(wish));
		EXPECT_EQ(0, in.uid);
		EXPECT_EQ(LEAKY_INFO_GATE | LEAKY_INFO_UNSAVED, in.flags);
	}
	EXPECT_EQ(ALICE, node_of(NAME).st_uid);
	EXPECT_EQ(ALICE, node_of(NAME).st_gid);
	as_user(ALICE)
		EXPECT_EQ(0, ctl(client_of(NAME), LEAKY_IOC_REMOVE, NULL));
}

/* As newuidmap does, for a process that has stopped to wait for it. */
static void grant_subordinate_uids(pid_t pid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/uid_map", pid);
	must(waitpid(pid, NULL, WUNTRACED) == pid);
	must(!write_file(path, "0 100000 65536") && !kill(pid, SIGCONT));
}

TEST_F(leaky, subordinate_uids_share_their_owners_number_of_buckets)
{
	pid_t owner;

	ASSERT_EQ(0, write_file("/sys/module/leaky/parameters/max_buckets", "3"));
	owner = spawn();
	if (!owner) {
		become(ALICE);
		EXPECT_EQ(0, create(plan("own")));
		must(!unshare(CLONE_NEWUSER) && !raise(SIGSTOP));
		for (int uid = 1; uid <= 3; uid++) {
			must(!seteuid(uid));
			EXPECT_EQ(uid < 3 ? 0 : -EDQUOT, create(numbered_plan("sub", uid)));
		}
		_exit(0);
	}
	grant_subordinate_uids(owner);
	join(owner);
	EXPECT_EQ(100002, node_of("sub2").st_uid);
	EXPECT_EQ(0, write_file("/sys/module/leaky/parameters/max_buckets", "256"));
}

TEST_F(leaky, container_needs_only_its_copy_of_the_node)
{
	int fd = GATE(.limits = { EVERY(SEC) }), control = client_of("default");
	struct leaky_create wish = plan("inner");
	dev_t number = node_of(NAME).st_rdev;

	start_clock();
	DO(fd);
	in_child() {
		must(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
		must(!mount("dev", "/dev", "tmpfs", 0, NULL));
		must(!mknod("/dev/copy", S_IFCHR | 0600, number));
		EXPECT_AT(1000, DO(open("/dev/copy", O_WRONLY)).turn_ns);

		/* A new node appears in the host's /dev, wherever its creator is. */
		EXPECT_EQ(0, ctl(control, LEAKY_IOC_CREATE, &wish));
		EXPECT_EQ(-ENOENT, open_bucket("inner", O_RDWR));
	}
	EXPECT_GE(open_bucket("inner", O_RDWR), 0);
	EXPECT_AT(2000, DO(fd).turn_ns);
}

TEST_F(leaky, holder_is_named_as_the_readers_pid_namespace_knows_it)
{
	int fd = GATE(.limits = { EVERY(SEC) });
	pid_t init;

	hold(fd, HOUR);
	in_child() {
		must(!unshare(CLONE_NEWPID));
		init = spawn();
		if (!init) {
			EXPECT_EQ(0, info(fd).hold_pid);
			hold(fd, 2 * HOUR);
			EXPECT_EQ(1, info(fd).hold_pid);
			_exit(0);
		}
		must(!waitid(P_PID, init, &(siginfo_t){}, WEXITED | WNOWAIT));
		EXPECT_EQ(init, info(fd).hold_pid);
		join(init);
	}
}

/* For the caller's children from now on. */
static void shift_boottime(long long seconds)
{
	char offsets[64];

	snprintf(offsets, sizeof(offsets), "boottime %lld 0", seconds);
	must(!unshare(CLONE_NEWTIME));
	must(!write_file("/proc/self/timens_offsets", offsets));
}

static void check_moments(struct __test_metadata *_metadata, int fd)
{
	struct caller *interrupted;

	start_clock();
	EXPECT_AT(0, DO(fd, .deadline_ns = at(50)).turn_ns);
	EXPECT_AT(0, info(fd).now_ns);
	ENQUEUE(fd, 1, .deadline_ns = at(50));
	EXPECT_END(fd, 0, -ETIMEDOUT, 50);
	EXPECT_EQ(-ETIME, DO(fd, .flags = LEAKY_FAIL_FAST, .deadline_ns = at(900)).result);

	interrupted = CALLER(fd, 200);
	sleep_to(300);
	ENQUEUE(fd, 1, .deadline_ns = UINT64_MAX);
	kill(interrupted->pid, SIGUSR2);
	EXPECT_EQ(-EINTR, result_of(interrupted));
	EXPECT_AT(200, interrupted->call.since_ns);
	EXPECT_AT(1000, issue(fd, LEAKY_IOC_DO, &interrupted->call).turn_ns);
	EXPECT_TURN(fd, 0, 2000);
}

TEST_F(leaky, moments_follow_a_clock_that_is_ahead)
{
	const __u64 ahead = 1000 * DAY;
	int fd = GATE(.limits = { EVERY(SEC) });

	shift_boottime((long long)(ahead / SEC));
	in_child() {
		/* On the host's clock these are below zero, and zero, which would mean none. */
		EXPECT_EQ(-ETIMEDOUT, DO(fd, .deadline_ns = 1).result);
		EXPECT_EQ(-ETIMEDOUT, DO(fd, .deadline_ns = ahead).result);
		check_moments(_metadata, fd);
	}
}

TEST_F(leaky, moments_follow_a_clock_that_is_behind)
{
	int fd = GATE(.limits = { EVERY(SEC) });

	sleep_until(10 * SEC);
	shift_boottime(-9);
	in_child()
		check_moments(_metadata, fd);
}

TEST_HARNESS_MAIN
