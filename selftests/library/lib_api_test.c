// SPDX-License-Identifier: GPL-2.0
/* Every function of libleaky. */
#include <leaky.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "fixture.h"

static int open_gate(struct leaky_settings settings)
{
	close(make("", settings));
	return leaky_open(NAME, O_RDWR);
}

#define OPEN_GATE(...) open_gate(SETTINGS(__VA_ARGS__))

TEST_F(leaky, names_become_paths)
{
	static const char *const bad[] = {
		"", ".", "..", "../leaky", "a/b", "-a", "a b", "a\n", "\u00e9",
		"01234567890123456789012345678901",
	};
	char path[LEAKY_PATH_SIZE];

	EXPECT_EQ(0, leaky_path("default", path, sizeof(path)));
	EXPECT_STREQ("/dev/leaky", path);
	EXPECT_EQ(0, leaky_path("0123456789012345678901234567_.-", path, sizeof(path)));
	EXPECT_STREQ("/dev/leaky.d/0123456789012345678901234567_.-", path);
	EXPECT_EQ(-ERANGE, leaky_path("b", path, strlen("/dev/leaky.d/b")));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(-EINVAL, leaky_open(bad[i], O_WRONLY));
	EXPECT_EQ(2, count_of(leaky_version(), "."));
}

TEST_F(leaky, open_gives_the_flags_asked_for)
{
	int fd = leaky_open("default", O_WRONLY);

	EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
	EXPECT_EQ(O_WRONLY, fcntl(fd, F_GETFL) & (O_ACCMODE | O_NONBLOCK));
	fd = leaky_open("default", O_RDWR | O_NONBLOCK);
	EXPECT_EQ(O_RDWR | O_NONBLOCK, fcntl(fd, F_GETFL) & (O_ACCMODE | O_NONBLOCK));
	EXPECT_EQ(-EINVAL, leaky_open("absent", O_WRONLY | O_CREAT));
	EXPECT_EQ(-ENOENT, leaky_open("absent", O_WRONLY));
}

static int open_impostor(mode_t type, dev_t device)
{
	int ret;

	must(!mknod(NODES "impostor", type | 0600, device));
	ret = leaky_open("impostor", O_WRONLY);
	must(!unlink(NODES "impostor"));
	return ret;
}

TEST_F(leaky, open_takes_nothing_but_the_bucket_named)
{
	dev_t gone;
	int fd;

	close(GATE(.limits = { EVERY(SEC) }));
	fd = make_from(plan("gone"));
	gone = node_of("gone").st_rdev;
	ASSERT_EQ(0, leaky_remove(fd));

	for (int sysfs = 1; sysfs >= 0; sysfs--) {
		if (!sysfs) {
			ASSERT_EQ(0, unshare(CLONE_NEWNS));
			ASSERT_EQ(0, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
			ASSERT_EQ(0, mount("none", "/sys", "tmpfs", 0, NULL));
		}
		EXPECT_LE(0, leaky_open(NAME, O_WRONLY));
		EXPECT_EQ(-ENOTTY, open_impostor(S_IFREG, 0));
		EXPECT_EQ(-ENOTTY, open_impostor(S_IFIFO, 0));
		EXPECT_EQ(-ENOTTY, open_impostor(S_IFCHR, makedev(1, 3)));
		EXPECT_EQ(-ESTALE, open_impostor(S_IFCHR, node_of(NAME).st_rdev));
		EXPECT_EQ(-ENODEV, open_impostor(S_IFCHR, gone));
	}
}

TEST_F(leaky, shortest_timeout_takes_a_free_turn_after_a_wait)
{
	int fd = OPEN_GATE(.limits = { EVERY(100 * MS) });

	start_clock();
	EXPECT_EQ(0, leaky_wait(fd, 1, LEAKY_FOREVER));
	EXPECT_EQ(0, leaky_wait(fd, 1, LEAKY_FOREVER));
	sleep_to(300);
	EXPECT_EQ(0, leaky_wait(fd, 1, 1));
}

TEST_F(leaky, wait_counts_its_timeout_from_now)
{
	int fd = OPEN_GATE(.limits = { EVERY(100 * MS) });

	start_clock();
	EXPECT_EQ(0, leaky_wait(fd, 3, 0));
	EXPECT_EQ(-EAGAIN, leaky_wait(fd, 1, 0));
	sleep_to(100);
	EXPECT_EQ(-ETIMEDOUT, leaky_wait(fd, 1, 50 * LEAKY_MSEC));
	EXPECT_AT(150, now());
	EXPECT_EQ(0, leaky_wait(fd, 0, LEAKY_FOREVER));
	EXPECT_AT(300, now());
	EXPECT_EQ(0, leaky_wait(fd, 1, LEAKY_FOREVER - 1));
	EXPECT_AT(400, now());
}

TEST_F(leaky, wait_runs_a_handler)
{
	int fd = HANDLED("echo", .limits = { EVERY(HOUR) });

	EXPECT_EQ(0, leaky_wait(fd, 1, LEAKY_SEC));
	EXPECT_EQ(1, info(fd).counters.submitted);
	EXPECT_EQ(1, info(fd).counters.served);
}

TEST_F(leaky, a_signal_ends_do_but_not_wait)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR2 };
	struct itimerspec often = { { 0, 30 * MS }, { 0, 30 * MS } };
	int fd = OPEN_GATE(.limits = { EVERY(HOUR) });
	struct leaky_call call = {};
	timer_t timer;

	ASSERT_EQ(0, leaky_do(fd, &call));
	ASSERT_EQ(0, timer_create(CLOCK_MONOTONIC, &event, &timer));
	ASSERT_EQ(0, timer_settime(timer, 0, &often, NULL));
	start_clock();
	EXPECT_EQ(-ETIMEDOUT, leaky_wait(fd, 1, 100 * MS));
	EXPECT_AT(100, now());
	EXPECT_EQ(-EINTR, leaky_do(fd, &call));
	EXPECT_EQ(4, info(fd).counters.interrupted);
}

TEST_F(leaky, set_timeout_replaces_an_earlier_one)
{
	struct leaky_call call = { .flags = LEAKY_LEASE };

	leaky_set_timeout(&call, 0);
	EXPECT_EQ(LEAKY_LEASE | LEAKY_TRY, call.flags);
	start_clock();
	leaky_set_timeout(&call, LEAKY_SEC);
	EXPECT_EQ(LEAKY_LEASE, call.flags);
	EXPECT_AT(1000, call.deadline_ns);
	leaky_set_timeout(&call, LEAKY_FOREVER);
	EXPECT_EQ(0, call.deadline_ns);
}

TEST_F(leaky, leases_end_at_their_true_cost)
{
	int fd = OPEN_GATE(.limits = { QUOTA(100, HOUR) }, .max_active = 1);
	uint64_t lease, none;

	EXPECT_EQ(0, leaky_acquire(fd, 10, 0, &lease));
	EXPECT_EQ(-EAGAIN, leaky_acquire(fd, 10, 0, &none));
	EXPECT_EQ(0, none);
	EXPECT_EQ(0, leaky_finish(fd, lease));
	EXPECT_EQ(-ENOENT, leaky_finish(fd, lease));
	EXPECT_EQ(0, leaky_acquire(fd, 50, LEAKY_FOREVER, &lease));
	EXPECT_EQ(0, leaky_finish_cost(fd, lease, 3));
	EXPECT_EQ(13, info(fd).used[0]);
}

TEST_F(leaky, completions_come_in_a_batch)
{
	uint64_t batch[LEAKY_COMPLETION_MAX / sizeof(uint64_t)];
	struct leaky_call call = { PAYLOAD("hello", 5), .reply_size = 16, .tag = 1 };
	int fd = leaky_open("default", O_RDWR | O_NONBLOCK);
	const struct leaky_completion *done;
	ssize_t len = leaky_read(fd, batch, sizeof(batch));

	EXPECT_EQ(-EAGAIN, len);
	EXPECT_EQ(NULL, leaky_next(batch, len, NULL));
	ASSERT_EQ(0, leaky_submit(fd, &call));
	sleep_for(50 * MS);
	call.tag = 2;
	ASSERT_EQ(0, leaky_submit(fd, &call));
	EXPECT_EQ(0, leaky_cancel(fd, call.outcome.id));

	len = leaky_read(fd, batch, sizeof(batch));
	done = leaky_next(batch, len, NULL);
	ASSERT_NE(NULL, done);
	EXPECT_EQ(1, done->tag);
	EXPECT_EQ(0, memcmp("hello", leaky_reply(done), 5));
	done = leaky_next(batch, len, done);
	ASSERT_NE(NULL, done);
	EXPECT_EQ(-ECANCELED, done->outcome.result);
	EXPECT_EQ(NULL, leaky_next(batch, len, done));
}

TEST_F(leaky, a_bucket_is_made_changed_and_removed)
{
	struct leaky_settings change = SETTINGS(.capacity = 7);
	struct leaky_create wanted = plan(NAME);
	struct leaky_info in;
	int fd;

	ASSERT_EQ(0, leaky_create(&wanted));
	EXPECT_EQ(-EEXIST, leaky_create(&wanted));
	fd = leaky_open(NAME, O_WRONLY);
	EXPECT_EQ(0, leaky_configure(fd, &change));
	EXPECT_EQ(0, leaky_hold(fd, HOUR));
	EXPECT_EQ(0, leaky_info(fd, &in));
	EXPECT_EQ(7, in.settings.capacity);
	EXPECT_EQ(LEAKY_BLOCKED_HOLD, in.blocked_by);
	EXPECT_EQ(0, leaky_resume(fd));
	EXPECT_EQ(0, leaky_wait(fd, 1, 0));
	EXPECT_EQ(0, leaky_reset(fd));
	EXPECT_EQ(0, leaky_wait(fd, 1, 0));
	EXPECT_EQ(0, leaky_remove(fd));
	EXPECT_EQ(-ENODEV, leaky_wait(fd, 1, 0));
}

TEST_F(leaky, a_newer_programs_structs_are_understood)
{
	struct {
		struct leaky_call call;
		__u64 future;
	} newer = {};
	int fd = OPEN_GATE(.limits = { EVERY(HOUR) });

	EXPECT_EQ(0, leaky_do_sized(fd, &newer.call, sizeof(newer)));
	newer.future = 1;
	EXPECT_EQ(-E2BIG, leaky_do_sized(fd, &newer.call, sizeof(newer)));
	EXPECT_EQ(-E2BIG, leaky_do_sized(fd, &newer.call, 1 << 20));
}

/* Returns a copy of @size bytes that ends where an inaccessible page begins. */
static void *at_end_of_page(const void *data, size_t size)
{
	size_t page = getpagesize();
	char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	must(pages != MAP_FAILED && !mprotect(pages + page, page, PROT_NONE));
	return memcpy(pages + page - size, data, size);
}

TEST_F(leaky, each_struct_works_at_its_first_size_and_no_smaller)
{
	struct leaky_settings change = SETTINGS(.capacity = 7);
	struct leaky_create wanted = plan(NAME);
	struct leaky_create *create = at_end_of_page(&wanted, LEAKY_CREATE_SIZE_VER0);
	struct leaky_settings *settings = at_end_of_page(&change, LEAKY_SETTINGS_SIZE_VER0);
	struct leaky_call *call = at_end_of_page(&(struct leaky_call){}, LEAKY_CALL_SIZE_VER0);
	struct leaky_info *in = at_end_of_page(&(struct leaky_info){}, LEAKY_INFO_SIZE_VER0);
	int fd;

	EXPECT_EQ(-EINVAL, leaky_create_sized(create, LEAKY_CREATE_SIZE_VER0 - 1));
	ASSERT_EQ(0, leaky_create_sized(create, LEAKY_CREATE_SIZE_VER0));
	fd = leaky_open(NAME, O_RDWR);
	EXPECT_EQ(-EINVAL, leaky_configure_sized(fd, settings, LEAKY_SETTINGS_SIZE_VER0 - 1));
	EXPECT_EQ(0, leaky_configure_sized(fd, settings, LEAKY_SETTINGS_SIZE_VER0));
	leaky_set_timeout(call, LEAKY_FOREVER);
	EXPECT_EQ(-EINVAL, leaky_do_sized(fd, call, LEAKY_CALL_SIZE_VER0 - 1));
	EXPECT_EQ(0, leaky_do_sized(fd, call, LEAKY_CALL_SIZE_VER0));
	EXPECT_EQ(-EINVAL, leaky_submit_sized(fd, call, LEAKY_CALL_SIZE_VER0 - 1));
	EXPECT_EQ(0, leaky_submit_sized(fd, call, LEAKY_CALL_SIZE_VER0));
	EXPECT_EQ(-EINVAL, leaky_info_sized(fd, in, LEAKY_INFO_SIZE_VER0 - 1));
	EXPECT_EQ(0, leaky_info_sized(fd, in, LEAKY_INFO_SIZE_VER0));
	EXPECT_EQ(7, in->settings.capacity);
	EXPECT_EQ(2, in->counters.submitted);
}

static char message[LEAKY_MESSAGE_SIZE];

#define OPTIONS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define OPEN_WITH(...) leaky_open_with(NAME, O_RDWR, OPTIONS(__VA_ARGS__), message, sizeof(message))
#define EXPECT_SAID(text) EXPECT_STREQ(text, strstr(message, text) ? (text) : message)

TEST_F(leaky, open_with_creates_a_bucket_or_checks_it)
{
	int fd = OPEN_WITH("burst=5", "rate=10 per minute", "quota=9/h; 99/d", "mode=666");

	ASSERT_LE(0, fd);
	EXPECT_STREQ("", message);
	EXPECT_EQ(5, info(fd).settings.limits[0].burst);
	EXPECT_EQ(99, info(fd).settings.limits[2].amount);
	EXPECT_EQ(0666, node_of(NAME).st_mode & 0777);
	EXPECT_EQ(0, leaky_wait(fd, 1, 0));

	fd = OPEN_WITH("period=6s", "burst=5", "quota=99/d", "quota=9/h");
	EXPECT_STREQ("", message);
	EXPECT_EQ(1, info(fd).counters.turns);
	EXPECT_EQ(-EEXIST, OPEN_WITH("rate=1/s"));
	EXPECT_SAID("it has rate 10/min burst 5, not rate 1/s");
	EXPECT_LE(0, OPEN_WITH("rate=1/s", "if-missing"));
	EXPECT_LE(0, leaky_open_with(NAME, O_RDONLY, NULL, NULL, 0));
}

TEST_F(leaky, open_with_can_follow_and_count_output)
{
	int fd = OPEN_WITH("follow", "rate=8k otpm");

	ASSERT_LE(0, fd);
	EXPECT_EQ(1, info(fd).extras.follow);
	EXPECT_EQ(LEAKY_LIMIT_OUTPUT, info(fd).settings.limits[0].flags);
	EXPECT_EQ(-EEXIST, OPEN_WITH("follow=yes", "rate=8k/min"));
	EXPECT_SAID("it has rate 8000 output/min, not rate 8000/min");
}

TEST_F(leaky, open_with_does_not_trust_a_strangers_bucket)
{
	ASSERT_EQ(0, seteuid(1001));
	ASSERT_LE(0, OPEN_WITH("rate=1/s"));
	ASSERT_EQ(0, seteuid(0));
	EXPECT_EQ(-EEXIST, OPEN_WITH("rate=1/s"));
	EXPECT_SAID("belongs to 1001");
}

TEST_F(leaky, open_with_explains_each_failure)
{
	char cut[5];

	EXPECT_EQ(-ENOENT, leaky_open_with(NAME, O_RDWR, NULL, message, sizeof(message)));
	EXPECT_SAID("(there is only default); make it with 'leaky create");
	EXPECT_EQ(-EINVAL, OPEN_WITH("rate=1,500/h"));
	EXPECT_SAID("write 1500 or 1.5");
	EXPECT_EQ(-EINVAL, OPEN_WITH("rat=1/s"));
	EXPECT_SAID("unknown option 'rat'");
	EXPECT_EQ(-EINVAL, OPEN_WITH("rate"));
	EXPECT_SAID("needs a value");
	EXPECT_EQ(-EINVAL, OPEN_WITH("capacity=5"));
	EXPECT_SAID("needs a limit");
	EXPECT_EQ(-EINVAL, OPEN_WITH("rate=1/s", "group=absent"));
	EXPECT_SAID("no group 'absent'");
	EXPECT_EQ(-ENOENT, OPEN_WITH("rate=1/s", "handler=absent"));
	EXPECT_SAID("no handler 'absent'");
	EXPECT_EQ(-EINVAL, leaky_open_with(NAME, O_CREAT, OPTIONS("rate=1/s"), NULL, 0));
	EXPECT_EQ(-EINVAL, leaky_open_with("../b", O_RDWR, NULL, cut, sizeof(cut)));
	EXPECT_STREQ("bad ", cut);
	EXPECT_EQ(-ENOENT, leaky_open(NAME, O_RDWR));
}

TEST_F(leaky, text_is_checked_with_no_bucket)
{
	uint64_t ns;

	EXPECT_EQ(0, leaky_check_options(NAME, OPTIONS("rate=60rpm"), message, sizeof(message)));
	EXPECT_EQ(-ENOENT, leaky_open(NAME, O_RDWR));
	EXPECT_EQ(-EINVAL, leaky_check_options(NAME, OPTIONS("gap=0"), message, sizeof(message)));
	EXPECT_SAID("from 1ns");

	snprintf(message, sizeof(message), "%lld", (long long)time(NULL) + 31);
	EXPECT_EQ(0, leaky_parse_delay(message, &ns, NULL, 0));
	EXPECT_TRUE(ns > 29 * SEC && ns <= 31 * SEC);
	EXPECT_EQ(-EINVAL, leaky_parse_delay("2033-11-06T08:49", &ns, message, sizeof(message)));
	EXPECT_SAID("zone is missing");
}

TEST_F(leaky, a_shared_bucket_gives_turns_for_the_credit_that_answers_its_report)
{
	struct leaky_credit credit = { .amount = { 5, 5 }, .life_ns = SEC };
	struct leaky_report report;
	int fd = OPEN_WITH("rate=1000/s", "burst=9", "shared");

	ASSERT_LE(0, fd);
	EXPECT_SAID("give it --burst 200");
	EXPECT_EQ(-EAGAIN, leaky_wait(fd, 3, 0));
	ASSERT_EQ(0, leaky_report(fd, &report));
	EXPECT_STREQ(NAME, report.shared);
	EXPECT_EQ(3, report.need);

	credit.serial = report.serial;
	EXPECT_EQ(0, leaky_give_credit(fd, &credit));
	EXPECT_EQ(-ESTALE, leaky_give_credit(fd, &credit));
	EXPECT_EQ(0, leaky_wait(fd, 3, 0));
	EXPECT_EQ(-EAGAIN, leaky_wait(fd, 3, 0));

	EXPECT_EQ(-EEXIST, OPEN_WITH("rate=1000/s", "burst=9", "shared=other"));
	EXPECT_SAID("not shared record other");
	EXPECT_EQ(0, leaky_check_options(NAME, OPTIONS("rate=50/s", "shared"), message,
					 sizeof(message)));
	EXPECT_SAID("give it --burst 10");
}

static int open_keyed(void)
{
	const char *const options[] = { "key-quota=2/h", "quota=9req/h", NULL };

	return leaky_open_with(NAME, O_WRONLY, options, NULL, 0);
}

TEST_F(leaky, each_key_waits_is_held_and_is_charged_by_itself)
{
	struct leaky_info info;
	int fd = open_keyed();
	uint64_t lease;

	EXPECT_EQ(0, leaky_wait_key(fd, "a\0a", 3, 2, 0));
	EXPECT_EQ(-ETIMEDOUT, leaky_wait_key(fd, "a\0a", 3, 1, LEAKY_MSEC));
	EXPECT_EQ(0, leaky_hold_key(fd, "a\0b", 3, LEAKY_SEC));
	EXPECT_EQ(-EAGAIN, leaky_acquire_key(fd, "a\0b", 3, 1, 0, &lease));
	EXPECT_EQ(0, leaky_wait_key(fd, NULL, 0, 1, 0));
	EXPECT_EQ(0, leaky_resume_key(fd, "a\0b", 3));
	EXPECT_EQ(0, leaky_acquire_key(fd, "a\0b", 3, 1, 0, &lease));
	EXPECT_EQ(0, leaky_finish(fd, lease));
	EXPECT_EQ(0, leaky_charge(fd, "a\0b", 3, 1, 4));
	EXPECT_EQ(-EAGAIN, leaky_wait_key(fd, "a\0b", 3, 1, 0));
	ASSERT_EQ(0, leaky_info(fd, &info));
	EXPECT_EQ(7, info.used[0]);
}

TEST_F(leaky, a_key_of_a_bad_length_is_refused)
{
	static const char key[LEAKY_KEY_MAX + 1];
	int fd = open_keyed();

	EXPECT_EQ(0, leaky_wait_key(fd, key, LEAKY_KEY_MAX, 1, 0));
	EXPECT_EQ(-EINVAL, leaky_wait_key(fd, key, 0, 1, 0));
	EXPECT_EQ(-EINVAL, leaky_wait_key(fd, key, sizeof(key), 1, 0));
	/* Cut to 32 bits, this length would be 1. */
	EXPECT_EQ(-EINVAL, leaky_wait_key(fd, key, SIZE_MAX / 2 + 2, 1, 0));
	EXPECT_EQ(-EINVAL, leaky_wait_key(leaky_open("default", O_WRONLY), key, 1, 1, 0));
}

TEST_F(leaky, keys_are_changed_and_listed)
{
	struct leaky_change change = { .extras = { .mask = LEAKY_EXTRA_MAX_KEYS, .max_keys = 2 } };
	struct leaky_key_change own = {
		.key = { .name = (uintptr_t)"own", .len = 3 },
		.settings = { .mask = LEAKY_SET_CAPACITY, .capacity = 5 },
	};
	struct leaky_key_info key = { .flags = LEAKY_KEY_FIRST };
	int fd = open_keyed(), capacities = 0, err;

	ASSERT_EQ(0, leaky_change(fd, &change));
	EXPECT_EQ(0, leaky_change_key(fd, &own));
	EXPECT_EQ(0, leaky_wait_key(fd, "a", 1, 1, 0));
	EXPECT_EQ(-EBUSY, leaky_wait_key(fd, "b", 1, 1, 0));
	while (!(err = leaky_key_info(fd, &key)))
		capacities += (int)key.settings.capacity;
	EXPECT_EQ(-ENOENT, err);
	EXPECT_EQ(5 + LEAKY_KEY_CAPACITY_DEFAULT, capacities);
}

TEST_HARNESS_MAIN
