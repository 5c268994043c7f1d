// SPDX-License-Identifier: GPL-2.0
/* The longest time with interrupts off, in the worst cases. Each test prints its figure. */
#include <time.h>

#include "../modules/leaky_irqoff.h"
#include "fixture.h"

#define LIMIT	(200 * US)
#define FULL	LEAKY_CAPACITY_MAX
#define FIFO_SLOTS 128
/* Longer than any of these cases takes. */
#define AFTERMATH (20 * MS)

#define FOUR_QUOTAS(n, ns) \
	{ QUOTA(n, ns), QUOTA(n, (ns) + 1), QUOTA(n, (ns) + 2), QUOTA(n, (ns) + 3) }

static void start_measuring(void)
{
	must(!write_file(IRQOFF_WATCH, "1"));
}

static long long stop_measuring(void)
{
	long long longest;

	sleep_for(AFTERMATH);
	must(!write_file(IRQOFF_WATCH, "0"));
	longest = read_number(IRQOFF_LONGEST, "");
	fprintf(stderr, "# interrupts were off for at most %.1f us\n", (double)longest / US);
	must(longest >= IRQOFF_STEP_NS);
	return longest;
}

/* The measure sees the whole kernel, so a failure must say whose stretch it was. */
static const char *where(void)
{
	return read_file(IRQOFF_WHERE);
}

#define EXPECT_BRIEF(action) do { \
	start_measuring(); \
	action; \
	EXPECT_GT(LIMIT, stop_measuring()) \
		TH_LOG("they came back on in\n%s", where()); \
} while (0)

static int open_gate(void)
{
	return GATE(.capacity = FULL, .limits = { RATE(SEC, SEC, .burst = SEC) });
}

static int held_gate(void)
{
	int fd = open_gate();

	must(!hold(fd, DAY));
	return fd;
}

/* Half of its requests are leases, half wait, and no completion has been read. */
static int full_client(void)
{
	int fd = open_gate();

	ENQUEUE(fd, LEAKY_CLIENT_MAX - FULL, .flags = LEAKY_LEASE);
	must(!hold(fd, DAY));
	ENQUEUE(fd, FULL, .deadline_ns = now() + HOUR);
	return fd;
}

/* A request that leaves from behind another leaves a hole in the kfifo. */
static void make_holes(int fd, __u32 priority, unsigned int count)
{
	while (count--) {
		must(!cancel(fd, SUBMIT(fd, .priority = priority).id));
		reap(fd);
	}
}

/* A held gate with four quotas, which have a turn in each of their slots. */
static int gate_with_quotas(__u32 capacity)
{
	int fd = GATE(.capacity = capacity, .limits = FOUR_QUOTAS(2ULL * FULL, 100 * SEC));

	for (int i = 0; i < 100; i++) {
		sleep_for(SEC + MS);
		must(!DO(fd).result);
	}
	must(!hold(fd, DAY));
	return fd;
}

TEST_F(leaky, the_measure_sees_a_stall)
{
	long long longest;

	start_measuring();
	ASSERT_EQ(0, write_file(IRQOFF_STALL, "200000"));
	longest = stop_measuring();
	EXPECT_LE(LIMIT, longest);
	EXPECT_GT(LIMIT + LIMIT / 4, longest);
	EXPECT_EQ(1, count_of(where(), "param_attr_store"));
}

TEST_F(leaky, nothing_happens)
{
	EXPECT_BRIEF();
}

TEST_F(leaky, deadlines_fall_together)
{
	int fd = held_gate(), sleepers = 64;

	start_clock_soon();
	for (int i = 0; i < sleepers; i++) {
		if (!spawn()) {
			DO(fd, .deadline_ns = at(1000));
			/* Until the test ends, so that no exit is measured. */
			pause();
		}
	}
	sleep_to(100);
	ENQUEUE(fd, FULL - sleepers, .deadline_ns = at(1000));
	ASSERT_EQ(FULL, depth(fd));
	sleep_to(999);

	EXPECT_BRIEF(sleep_to(1000));
	EXPECT_EQ(FULL, info(fd).counters.timed_out);
}

TEST_F_TIMEOUT(leaky, turns_fall_together_under_four_quotas, 200)
{
	int fd = gate_with_quotas(FULL);

	ENQUEUE(fd, FULL, .deadline_ns = now() + HOUR);

	EXPECT_BRIEF(ctl(fd, LEAKY_IOC_RESUME, NULL));
	EXPECT_EQ(0, depth(fd));
}

TEST_F(leaky, full_client_closes)
{
	int fd = full_client(), other = client_of(NAME);

	EXPECT_BRIEF(close(fd));
	EXPECT_EQ(FULL, info(other).counters.cancelled);
	EXPECT_EQ(0, info(other).active);
}

TEST_F(leaky, full_bucket_is_removed)
{
	int fd = full_client();

	EXPECT_BRIEF(ASSERT_EQ(0, ctl(fd, LEAKY_IOC_REMOVE, NULL)));
}

TEST_F(leaky, full_bucket_is_reset)
{
	int fd = full_client();

	EXPECT_BRIEF(ctl(fd, LEAKY_IOC_RESET, NULL));
	EXPECT_EQ(LEAKY_CLIENT_MAX - FULL, info(fd).counters.revoked);
}

TEST_F(leaky, heads_expire_together_before_kfifos_of_holes)
{
	int fd = held_gate();

	start_clock();
	for (__u32 priority = 0; priority < LEAKY_PRIORITIES; priority++) {
		ENQUEUE(fd, 1, .priority = priority, .deadline_ns = at(1000));
		make_holes(fd, priority, FIFO_SLOTS - 2);
		ENQUEUE(fd, 1, .priority = priority);
	}
	sleep_to(999);

	EXPECT_BRIEF(sleep_to(1000));
	EXPECT_EQ(LEAKY_PRIORITIES, info(fd).counters.timed_out);
}

/* Every slot is recorded anew, and every waiter ends. */
TEST_F_TIMEOUT(leaky, four_quotas_and_the_capacity_change, 200)
{
	int fd = gate_with_quotas(FULL / 2);
	const unsigned int each = (FULL / 2 - 1) / LEAKY_PRIORITIES;

	for (__u32 priority = 0; priority < LEAKY_PRIORITIES; priority++)
		ENQUEUE(fd, each, .priority = priority, .cost = 2, .deadline_ns = now() + HOUR);

	EXPECT_BRIEF(CONFIGURE(fd, .capacity = FULL, .limits = FOUR_QUOTAS(1, 99 * SEC)));
	EXPECT_EQ(each * LEAKY_PRIORITIES, info(fd).counters.unfit);
}

#define MANY_KEYS	65536
/* Inheriting these awkward rates is the slowest thing that can be done to a key. */
#define FOUR_RATES(n) \
	{ RATE(n, DAY + 1), RATE(n, DAY + 2), RATE(n, DAY + 3), RATE(n, DAY + 4) }

/* Every key owes something, and the table is full. */
static int gate_with_keys(void)
{
	int fd = KEYED(SETTINGS(.capacity = MANY_KEYS), .keys.limits = FOUR_RATES(7));

	for (unsigned int i = 0; i < MANY_KEYS; i++)
		must(!DO(fd, .key = BYTES(&i, sizeof(i))).result);
	return fd;
}

static unsigned int list_keys(int fd)
{
	struct leaky_key_info in = { .flags = LEAKY_KEY_FIRST };
	unsigned int count = 0;

	while (!ctl(fd, LEAKY_IOC_KEY_INFO, &in))
		count++;
	return count;
}

/* Each of the first @count keys gets a request, from as many clients as that takes. */
static void wait_with_keys(unsigned int count, __u64 deadline)
{
	for (unsigned int i = 0, fd = 0; i < count; i++) {
		if (i % FULL == 0)
			fd = client_of(NAME);
		ENQUEUE(fd, 1, .key = BYTES(&i, sizeof(i)), .deadline_ns = deadline);
	}
}

/* Restores into the same bucket, as if the usage were another's. */
static void save_and_restore(int fd, __u32 flags)
{
	static struct saved saved;

	for (int ret = save(fd, flags, &saved); !ret; ret = save(fd, saved.usage.flags, &saved)) {
		saved.usage.instance++;
		must(!restore(fd, &saved));
		if (flags == LEAKY_USAGE_BUCKET)
			break;
	}
}

TEST_F_TIMEOUT(leaky, four_full_quotas_are_saved_and_restored, 200)
{
	int fd = gate_with_quotas(FULL);

	EXPECT_BRIEF(save_and_restore(fd, LEAKY_USAGE_BUCKET));
	EXPECT_LT(190, info(fd).used[0]);
}

/* Each has as many runs as it can, and all but the last are past. Its moments are 1 s apart. */
static struct leaky_calendars longest_calendars(int fd)
{
	static struct leaky_calendar calendars[LEAKY_LIMITS_MAX];

	for (int i = 0; i < LEAKY_LIMITS_MAX; i++) {
		struct leaky_run *runs = calendars[i].runs, last;

		calendars[i] = every(SEC, now() - 500 * SEC);
		calendars[i].window_ns = info(fd).settings.limits[i].window_ns;
		calendars[i].count = LEAKY_RUNS_MAX;
		last = runs[0];
		for (int run = 0; run < LEAKY_RUNS_MAX - 1; run++)
			runs[run] = (struct leaky_run){ last.first_ns - DAY + run * SEC, SEC, 1 };
		runs[LEAKY_RUNS_MAX - 1] = last;
	}
	return (struct leaky_calendars){ (uintptr_t)calendars, LEAKY_LIMITS_MAX };
}

TEST_F_TIMEOUT(leaky, four_full_quotas_get_the_longest_calendars_and_a_restore, 200)
{
	int fd = gate_with_quotas(FULL);
	struct leaky_calendars calendars = longest_calendars(fd);
	static struct saved saved;

	ASSERT_EQ(0, save(fd, LEAKY_USAGE_BUCKET, &saved));
	EXPECT_BRIEF(EXPECT_EQ(0, CHANGE_EXTRAS(fd, .calendars = calendars)));
	saved.usage.instance++;
	EXPECT_BRIEF(EXPECT_EQ(0, restore(fd, &saved)));

	/* The worst is the most uses, each of which needs two moments to be looked up. */
	saved.usage.instance++;
	saved.usage.count = LEAKY_USES_MAX;
	for (__u64 i = 0, each = LEAKY_USES_MAX / LEAKY_LIMITS_MAX; i < LEAKY_USES_MAX; i++)
		saved.uses[i] = (struct leaky_use){
			i / each, .amount = 1, .age_ns = (each - i % each) * 3 * SEC,
			.until_ns = (time(NULL) - 3 * (each - i % each) + 2) * SEC,
		};
	EXPECT_BRIEF(EXPECT_EQ(0, restore(fd, &saved)));
}

TEST_F_TIMEOUT(leaky, keys_are_listed_restored_changed_reset_and_removed, 200)
{
	int fd = gate_with_keys();

	wait_with_keys(MANY_KEYS / 4, now() + DAY);
	EXPECT_BRIEF(EXPECT_EQ(MANY_KEYS, list_keys(fd)));
	EXPECT_BRIEF(save_and_restore(fd, LEAKY_KEY_FIRST));
	EXPECT_BRIEF(EXPECT_EQ(0, CHANGE_EXTRAS(fd, .keys.limits = FOUR_RATES(11))));
	EXPECT_BRIEF(EXPECT_EQ(-EBUSY, DO(fd, .key = KEY("new")).result));
	EXPECT_BRIEF(EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESET, NULL)));
	EXPECT_EQ(0, depth(fd));
	EXPECT_BRIEF(EXPECT_EQ(0, DO(fd, .key = KEY("new")).result));
	EXPECT_BRIEF(ASSERT_EQ(0, ctl(fd, LEAKY_IOC_REMOVE, NULL)));
}

TEST_F_TIMEOUT(leaky, turns_of_all_keys_fall_together, 200)
{
	int fd = KEYED(SETTINGS(.capacity = MANY_KEYS), .keys.limits = FOUR_RATES(7));

	must(!hold(fd, DAY));
	wait_with_keys(MANY_KEYS, now() + HOUR);
	EXPECT_BRIEF(ctl(fd, LEAKY_IOC_RESUME, NULL); await_depth(fd, 0));
	EXPECT_EQ(MANY_KEYS, info(fd).counters.served);
}

/* Takes a report, and gives one turn to each key that is needy. Returns its serial. */
static __u64 fund_all_keys(int fd)
{
	static unsigned int names[MANY_KEYS];
	__u64 serial = take_report(fd).serial;
	struct leaky_key_report key;
	unsigned int count = 0;

	while (!report_key(fd, LEAKY_KEY_NEEDY, "", &key))
		memcpy(&names[count++], key.name, sizeof(*names));
	must(count == depth(fd));
	while (count--)
		must(!give_key_credit(fd, (struct leaky_key_credit){
			BYTES(&names[count], sizeof(*names)), serial, { 1, 1 } }));
	return serial;
}

TEST_F_TIMEOUT(leaky, many_keys_are_shared_funded_and_taken_back, 200)
{
	int fd = KEYED(SETTINGS(.capacity = MANY_KEYS), .keys.limits = FOUR_RATES(7));
	struct leaky_credit credit = { 0, { MANY_KEYS, MANY_KEYS }, HOUR };

	must(!hold(fd, DAY));
	wait_with_keys(FULL, now() + HOUR);
	EXPECT_BRIEF(EXPECT_EQ(0, share(fd, "api")));
	EXPECT_BRIEF(fund_all_keys(fd));
	EXPECT_BRIEF(credit.serial = fund_all_keys(fd));
	must(!ctl(fd, LEAKY_IOC_RESUME, NULL));
	credit.flags = LEAKY_CREDIT_ALL_KEYS;
	EXPECT_BRIEF(EXPECT_EQ(0, give_credit(fd, credit)); await_depth(fd, 0));
}

int main(int argc, char **argv)
{
	/*
	 * Whoever frees a page may have to drain a per-CPU list of thousands, with interrupts off
	 * for 600 us. That is not the module's time, so keep those lists at their shortest.
	 */
	must(!write_file("/proc/sys/vm/percpu_pagelist_high_fraction", "1000000"));
	load_module("leaky_irqoff");
	return test_harness_run(argc, argv);
}
