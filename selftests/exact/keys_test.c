// SPDX-License-Identifier: GPL-2.0
/* Keys and the reserve, through the device. KUnit has the arithmetic and the fair shares. */
#include <sys/ioctl.h>

#include "fixture.h"

#define ONE_A_SECOND .keys.limits = { EVERY(SEC) }

static int hold_key(int fd, struct leaky_key_ref key, __u64 ns)
{
	return ctl(fd, LEAKY_IOC_HOLD, &(struct leaky_hold){ ns, key });
}

TEST_F(leaky, turn_needs_the_key_and_the_bucket)
{
	int fd = KEYED(SETTINGS(.limits = { EVERY(100 * MS) }), ONE_A_SECOND);
	struct leaky_info in;

	start_clock();
	ENQUEUE(fd, 3, .key = KEY("A"), .tag = 'A');
	ENQUEUE(fd, 1, .key = KEY("B"), .tag = 'B');
	ENQUEUE(fd, 1, .tag = '-');
	EXPECT_TURN(fd, 'A', 0);
	EXPECT_TURN(fd, 'B', 100);
	EXPECT_TURN(fd, '-', 200);

	in = info(fd);
	EXPECT_EQ(3, in.keys);
	EXPECT_EQ(1, in.keys_waiting);
	EXPECT_EQ(LEAKY_BLOCKED_KEYS, in.blocker);
	EXPECT_EQ(LEAKY_BLOCKED_KEYS, in.blocked_by);
	EXPECT_AT(1000, in.now_ns + in.blocked_ns);
	EXPECT_TURN(fd, 'A', 1000);
	/* A write brings no key, so it shares that of the third request. */
	EXPECT_EQ(1, put(fd, "\n"));
	EXPECT_AT(1200, now());
	EXPECT_TURN(fd, 'A', 2000);
	EXPECT_EQ(0, armed_timers());
}

TEST_F(leaky, blocked_keys_leave_places_for_a_free_one_by_default)
{
	int fd = KEYED(NO_SETTINGS, .keys.limits = { EVERY(SEC) });

	EXPECT_EQ(65536, info(fd).settings.capacity);
	for (int key = 0; key < 20; key++) {
		ASSERT_EQ(0, hold_key(fd, BYTES(&key, sizeof(key)), HOUR));
		ENQUEUE(fd, LEAKY_KEY_CAPACITY_DEFAULT, .key = BYTES(&key, sizeof(key)));
	}
	EXPECT_EQ(0, DO(fd, .key = KEY("free")).result);
	EXPECT_EQ(0, DO(fd, .key = KEY("free")).result);
}

TEST_F(leaky, keys_that_wait_share_equally_by_cost)
{
	int fd = KEYED(SETTINGS(.limits = { QUOTA(16, DAY) }));

	ASSERT_EQ(0, ctl(fd, LEAKY_IOC_CLOSE, NULL));
	ENQUEUE(fd, 4, .key = KEY("dear"), .cost = 4);
	ENQUEUE(fd, 16, .key = KEY("cheap"));
	ASSERT_EQ(0, ctl(fd, LEAKY_IOC_OPEN, NULL));
	sleep_for(SEC);
	EXPECT_EQ(8, key_info(fd, "dear").cost);
	EXPECT_EQ(8, key_info(fd, "cheap").cost);
}

TEST_F(leaky, key_in_debt_is_not_forgotten_to_make_room)
{
	int fd = KEYED(NO_SETTINGS, .max_keys = 1, .keys.limits = { EVERY(SEC) });

	start_clock();
	EXPECT_EQ(0, DO(fd, .key = KEY("A")).result);
	sleep_to(900);
	EXPECT_EQ(-EBUSY, DO(fd, .key = KEY("B")).result);
	sleep_to(1100);
	EXPECT_EQ(0, DO(fd, .key = KEY("B")).result);
}

TEST_F(leaky, keys_are_any_bytes_compared_in_full)
{
	int fd = KEYED(NO_SETTINGS, .keys.limits = { EVERY(HOUR) });
	char name[LEAKY_KEY_MAX + 1] = {};

	for (int round = 0; round < 2; round++) {
		int wanted = round ? -EAGAIN : 0;

		name[LEAKY_KEY_MAX - 1] = 0;
		EXPECT_EQ(wanted, DO(fd, .flags = LEAKY_TRY, .key = BYTES(name, 1)).result);
		EXPECT_EQ(wanted, DO(fd, .flags = LEAKY_TRY, .key = BYTES(name, 2)).result);
		EXPECT_EQ(wanted, DO(fd, .flags = LEAKY_TRY, .key = BYTES(name, 255)).result);
		name[LEAKY_KEY_MAX - 1] = '\xff';
		EXPECT_EQ(wanted, DO(fd, .flags = LEAKY_TRY, .key = BYTES(name, 255)).result);
	}
}

TEST_F(leaky, bad_key_does_nothing)
{
	static char name[LEAKY_KEY_MAX + 1];
	const struct leaky_key_ref bad[] = {
		BYTES(name, 0), BYTES(name, 256), BYTES(name, UINT32_MAX),
		{ (uintptr_t)name, 1, 1 },
	};
	int plain = make_from(plan("plain")), fd = KEYED(NO_SETTINGS, ONE_A_SECOND);

	watch(fd);
	for (int i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_REFUSED(-EINVAL, DO(fd, .key = bad[i]).result);
		EXPECT_REFUSED(-EINVAL, SUBMIT(fd, .key = bad[i]).result);
		EXPECT_REFUSED(-EINVAL, hold_key(fd, bad[i], SEC));
		EXPECT_REFUSED(-EINVAL, CHANGE_KEY(fd, bad[i], .capacity = 1));
		EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_RESUME_KEY, &bad[i]));
	}
	EXPECT_REFUSED(-EFAULT, DO(fd, .key = BYTES(NULL, 1)).result);
	EXPECT_REFUSED(-EINVAL, CHANGE_KEY(fd, BYTES(NULL, 0), .capacity = 1));
	EXPECT_REFUSED(-EINVAL, CHANGE_KEY(fd, KEY("A"), .per_client = 1));
	EXPECT_REFUSED(-EINVAL, CHANGE_KEY(fd, KEY("A"), .capacity = 4097));
	EXPECT_REFUSED(-EINVAL, put(fd, "ask 1 key=\n"));
	EXPECT_REFUSED(-EINVAL, put(fd, "ask 1 key=%4\n"));
	EXPECT_REFUSED(-EINVAL, put(fd, "ask 1 key=%zz\n"));
	EXPECT_REFUSED(-EINVAL, or_errno(dprintf(fd, "ask 1 key=%0256d\n", 0)));

	watch(plain);
	EXPECT_REFUSED(-EINVAL, DO(plain, .key = KEY("A")).result);
	EXPECT_REFUSED(-EINVAL, hold_key(plain, KEY("A"), SEC));
	EXPECT_REFUSED(-EINVAL, CHANGE_KEY(plain, KEY("A"), .capacity = 1));
	EXPECT_REFUSED(-EINVAL, ctl(plain, LEAKY_IOC_KEY_INFO, &(struct leaky_key_info){}));
	EXPECT_REFUSED(-EAGAIN, pass_key(plain, KEY("A"), 1));
	EXPECT_REFUSED(-EINVAL, put(plain, "ask 1 key=A\n"));
}

TEST_F(leaky, what_a_bucket_may_have)
{
	int plain = make_from(plan("plain")), fd = KEYED(NO_SETTINGS);
	struct leaky_info in = info(fd);

	EXPECT_EQ(65536, in.extras.max_keys);
	EXPECT_EQ(64, in.extras.keys.capacity);
	watch(fd);
	EXPECT_REFUSED(0,
		       ctl(fd, LEAKY_IOC_CHANGE, &(struct leaky_change){ in.settings, in.extras }));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(fd, .key_by = LEAKY_KEY_BY_USER));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(fd, .mask = LEAKY_EXTRA_KEY_BY));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(fd, .mask = LEAKY_EXTRA_MAX_KEYS));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(fd, .mask = 1U << 31));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(fd, .max_keys = (1 << 22) + 1));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(fd, .keys.slack_ns = 1));
	EXPECT_REFUSED(-EINVAL, CONFIGURE(fd, .capacity = 65537));
	EXPECT_EQ(0, CHANGE_EXTRAS(fd, .max_keys = 1 << 22));
	EXPECT_EQ(0, CONFIGURE(fd, .capacity = 65536));

	in = info(plain);
	watch(plain);
	EXPECT_REFUSED(0,
		       ctl(plain, LEAKY_IOC_CHANGE, &(struct leaky_change){ .extras = in.extras }));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(plain, .key_by = LEAKY_KEY_BY_REQUEST));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(plain, .max_keys = 1));
	EXPECT_REFUSED(-EINVAL, CHANGE_EXTRAS(plain, ONE_A_SECOND));
	EXPECT_EQ(0, CONFIGURE(plain, .mask = LEAKY_SET_RATES, .max_active = 1));
	EXPECT_EQ(-EINVAL, CONFIGURE(plain, .mask = LEAKY_SET_MAX_ACTIVE));
}

TEST_F(leaky, configure_of_the_first_size_leaves_the_extras_alone)
{
	int fd = KEYED(SETTINGS(.limits = { EVERY(SEC) }), .reserve = 20, .max_keys = 9,
		       ONE_A_SECOND);
	struct leaky_info before = info(fd), after;

	EXPECT_EQ(0, CONFIGURE(fd, .limits = { RATE(5, SEC) }));
	after = info(fd);
	EXPECT_EQ(5, after.settings.limits[0].amount);
	EXPECT_EQ(0, memcmp(&before.extras, &after.extras, sizeof(after.extras)));
}

TEST_F(leaky, hold_of_a_key_stops_only_that_key)
{
	int fd = KEYED(NO_SETTINGS, .keys.limits = { EVERY(100 * MS) }), text = client_of(NAME);

	start_clock();
	EXPECT_EQ(0, hold_key(fd, KEY("A"), 2 * SEC));
	EXPECT_LT(0, put(text, "hold ms=9000 key=%43\nask 1 key=C\n"));
	EXPECT_EQ(-ERANGE, hold_key(fd, KEY("D"), DAY + 1));
	ENQUEUE(fd, 1, .key = KEY("A"), .tag = 'A');
	ENQUEUE(fd, 1, .key = KEY("B"), .tag = 'B');
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESUME, NULL));
	EXPECT_EQ(LEAKY_BLOCKED_HOLD, key_info(fd, "A").blocked_by);
	EXPECT_TURN(fd, 'B', 0);
	EXPECT_TURN(fd, 'A', 2000);

	as_user(ALICE) {
		EXPECT_EQ(-EPERM, ctl(fd, LEAKY_IOC_RESUME_KEY, &KEY("C")));
		EXPECT_EQ(-EPERM, CHANGE_KEY(fd, KEY("C"), .capacity = 1));
	}
	sleep_to(3000);
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESUME_KEY, &KEY("C")));
	EXPECT_STREQ("1 ok", next_answer(text));
	EXPECT_AT(3000, now());
}

TEST_F(leaky, key_has_settings_of_its_own_until_they_are_replaced)
{
	int fd = KEYED(NO_SETTINGS, .max_keys = 1, .keys.limits = { EVERY(100 * MS) });
	struct leaky_key_change none = { KEY("slow"), LEAKY_KEY_REPLACE };
	struct leaky_key_info in;

	EXPECT_EQ(0, CHANGE_KEY(fd, KEY("slow"), .limits = { EVERY(SEC) }));
	EXPECT_EQ(0, CHANGE_KEY(fd, KEY("slow"), .capacity = 2));
	EXPECT_EQ(-EBUSY, CHANGE_KEY(fd, KEY("other"), .capacity = 2));
	EXPECT_EQ(-EBUSY, hold_key(fd, KEY("other"), SEC));
	in = key_info(fd, "slow");
	EXPECT_EQ(LEAKY_SET_RATES | LEAKY_SET_CAPACITY, in.own);
	EXPECT_EQ(SEC, in.settings.limits[0].window_ns);

	start_clock();
	ENQUEUE(fd, 3, .key = KEY("slow"));
	EXPECT_EQ(LEAKY_OUTCOME_KEY_FULL, SUBMIT(fd, .key = KEY("slow")).flags);
	EXPECT_PACED(fd, 2, 0, 1000);
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_CHANGE_KEY, &none));
	EXPECT_PACED(fd, 1, 1100, 0);
	EXPECT_EQ(0, key_info(fd, "slow").own);
}

TEST_F(leaky, keys_count_leases_and_rest_after_each)
{
	int fd = KEYED(NO_SETTINGS, .keys.limits = { GAP(100 * MS) });
	__u64 id;

	start_clock();
	EXPECT_EQ(-EINVAL, DO(fd, .key = KEY("A")).result);
	id = DO(fd, .key = KEY("A"), .flags = LEAKY_LEASE).id;
	ENQUEUE(fd, 1, .key = KEY("A"), .flags = LEAKY_LEASE, .tag = 'A');
	EXPECT_AT(0, DO(fd, .key = KEY("B"), .flags = LEAKY_LEASE).turn_ns);
	EXPECT_EQ(LEAKY_BLOCKED_LEASES, key_info(fd, "A").blocked_by);
	sleep_to(500);
	EXPECT_EQ(0, finish_at_cost(fd, id, 7));
	EXPECT_TURN(fd, 'A', 600);
	EXPECT_EQ(8, key_info(fd, "A").cost);
}

TEST_F(leaky, handler_serves_keys_too)
{
	struct leaky_create create = keyed_plan(NO_SETTINGS, (struct leaky_extras){ ONE_A_SECOND });
	int fd;

	memcpy(create.handler, "echo", 4);
	fd = make_from(create);
	start_clock();
	ENQUEUE(fd, 2, .key = KEY("A"), .tag = 'A');
	EXPECT_TURN(fd, 'A', 0);
	EXPECT_AT(0, DO(fd, .key = KEY("B")).turn_ns);
	EXPECT_TURN(fd, 'A', 1000);
}

TEST_F(leaky, short_path_keeps_the_limits_of_a_key)
{
	int fd = KEYED(NO_SETTINGS, .keys.limits = { QUOTA(5, HOUR) });

	EXPECT_EQ(0, DO(fd, .key = KEY("A")).result);
	EXPECT_EQ(0, pass_key(fd, KEY("A"), 3));
	watch(fd);
	EXPECT_REFUSED(-EAGAIN, pass_key(fd, KEY("A"), 2));
	EXPECT_REFUSED(-EAGAIN, pass(fd, 1));
	EXPECT_REFUSED(-EBADF, pass_key(open_bucket(NAME, O_RDONLY), KEY("A"), 1));
	EXPECT_REFUSED(-EFAULT, pass_key(fd, BYTES(NULL, 1), 1));
	EXPECT_REFUSED(-EFAULT, ctl(fd, LEAKY_IOC_PASS_KEY, NULL));
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_PASS_KEY,
				    (&(struct leaky_pass){ KEY("A"), .reserved = 1 })));
	EXPECT_EQ(0, pass_key(fd, KEY("A"), 0));
	EXPECT_EQ(5, key_info(fd, "A").used[0]);
	EXPECT_EQ(3, key_info(fd, "A").turns);
}

TEST_F(leaky, listing_gives_each_key_once)
{
	struct leaky_key_info in = { .flags = LEAKY_KEY_FIRST };
	int fd = KEYED(NO_SETTINGS, ONE_A_SECOND), reader = open_bucket(NAME, O_RDONLY), ret;
	unsigned char seen[100] = {};

	EXPECT_EQ(-ENOENT, ctl(reader, LEAKY_IOC_KEY_INFO, &in));
	for (unsigned char i = 0; i < (unsigned char)sizeof(seen); i++)
		DO(fd, .key = i ? BYTES(&i, 1) : BYTES(NULL, 0), .cost = i + 1);
	while (!(ret = ctl(reader, LEAKY_IOC_KEY_INFO, &in))) {
		ASSERT_EQ(in.name[0] + 1, in.cost);
		seen[in.name[0]]++;
	}
	EXPECT_EQ(-ENOENT, ret);
	for (int i = 0; i < sizeof(seen); i++)
		EXPECT_EQ(1, seen[i]);

	in = (struct leaky_key_info){ .len = 256 };
	EXPECT_EQ(-EINVAL, ctl(fd, LEAKY_IOC_KEY_INFO, &in));
	in = (struct leaky_key_info){ .flags = LEAKY_KEY_FIRST | LEAKY_KEY_NEXT };
	EXPECT_EQ(-EINVAL, ctl(fd, LEAKY_IOC_KEY_INFO, &in));
}

TEST_F(leaky, each_user_has_a_key_however_many_processes)
{
	int fd = KEYED(NO_SETTINGS, .key_by = LEAKY_KEY_BY_USER, ONE_A_SECOND);

	EXPECT_EQ(-EINVAL, DO(fd, .key = KEY("1002")).result);
	EXPECT_EQ(-EAGAIN, pass_key(fd, KEY("1002"), 1));
	start_clock_soon();
	for (int i = 0; i < 11; i++) {
		if (spawn())
			continue;
		become(i ? ALICE : BOB);
		sleep_to(0);
		while (put(fd, "\n") == 1)
			;
		_exit(0);
	}
	sleep_to(9500);
	EXPECT_EQ(10, key_info(fd, "1001").turns);
	EXPECT_EQ(10, key_info(fd, "1002").turns);
}

TEST_F(leaky, key_of_a_cgroup_outlasts_the_cgroup)
{
	int fd = KEYED(NO_SETTINGS, .key_by = LEAKY_KEY_BY_CGROUP, .keys.limits = { EVERY(HOUR) });

	for (int round = 0; round < 2; round++) {
		in_child() {
			enter_cgroup(0);
			EXPECT_EQ(round ? -EAGAIN : 0, DO(fd, .flags = LEAKY_TRY).result);
		}
		remove_cgroup();
	}
	EXPECT_EQ(1, key_info(fd, "/leaky-test").turns);
	EXPECT_EQ(0, DO(fd, .flags = LEAKY_TRY).result);
}

TEST_F(leaky, key_stays_text_in_a_trace)
{
	int fd = KEYED(NO_SETTINGS);

	start_trace("leaky_arrive");
	DO(fd, .key = BYTES("a b\n%\xff\0z", 8));
	EXPECT_EQ(1, count_of(stop_trace(), " key=a%20b%0A%25%FF%00z\n"));
}

static void use_keys(int fd, unsigned int first, unsigned int count)
{
	for (unsigned int i = first; i < first + count; i++)
		must(!DO(fd, .key = BYTES(&i, sizeof(i))).result);
}

TEST_F(leaky, keys_are_charged_to_their_caller_and_go_with_the_bucket)
{
	const long long count = instrumented() ? 3000 : 10000;
	int fd = KEYED(NO_SETTINGS, .keys.limits = { EVERY(HOUR) });
	long long before;

	enter_cgroup(0);
	before = charged_bytes();
	use_keys(fd, 0, count);
	EXPECT_GE(charged_bytes(), before + count * 150 - CHARGE_ERROR);
	remove_buckets();
	/* KASAN keeps freed memory for a while, but not its charge. */
	EXPECT_LE(charged_bytes(), before + CHARGE_ERROR);
}

TEST_F(leaky, users_buckets_have_room_for_only_so_many_keys)
{
	struct leaky_create create = keyed_plan(NO_SETTINGS,
						(struct leaky_extras){ .max_keys = 6 });
	const char *max_keys = "/sys/module/leaky/parameters/max_keys";

	EXPECT_EQ(1 << 23, read_number(max_keys, ""));
	ASSERT_EQ(0, write_file(max_keys, "10"));
	as_user(ALICE) {
		int fd = make_from(create);

		create.name[0] = 'c';
		EXPECT_EQ(-EDQUOT, CHANGE_EXTRAS(fd, .max_keys = 11));
		use_keys(fd, 0, 6);
		/* The keys that are there still count. */
		EXPECT_EQ(0, CHANGE_EXTRAS(fd, .max_keys = 1));
		EXPECT_EQ(-EDQUOT, ctl(client_of("default"), LEAKY_IOC_CREATE, &create));
		EXPECT_EQ(0, ctl(fd, LEAKY_IOC_REMOVE, NULL));
		make_from(create);
	}
	ASSERT_EQ(0, write_file(max_keys, "8388608"));
}

TEST_F(leaky, reserve_keeps_places_and_quota_for_high_priority)
{
	int fd = GATE(.capacity = 10, .limits = { QUOTA(100, 60 * SEC) });

	ASSERT_EQ(0, CHANGE_EXTRAS(fd, .reserve = 20));
	for (int i = 0; i < 200; i++)
		ASSERT_EQ(i < 88 ? 0 : -EBUSY, SUBMIT(fd, .priority = LEAKY_PRIORITY_LOW).result);
	EXPECT_EQ(80, info(fd).counters.turns);
	EXPECT_EQ(0, DO(fd, .priority = LEAKY_PRIORITY_HIGH, .flags = LEAKY_TRY).result);

	ASSERT_EQ(0, ctl(fd, LEAKY_IOC_RESET, NULL));
	EXPECT_EQ(-EAGAIN, pass(fd, 73));
	EXPECT_EQ(0, pass(fd, 72));
}

TEST_HARNESS_MAIN
