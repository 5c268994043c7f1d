// SPDX-License-Identifier: GPL-2.0
/* Two CPUs at one bucket. Nothing here depends on how fast either runs. */
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#include "fixture.h"

#ifndef ROUNDS
#define ROUNDS	1000
#endif
#define PATIENCE 1800

static void (*job)(void);
static pthread_barrier_t start;
static int shared;

static void *run_job(void *cpu)
{
	pin_to_cpu(*(int *)cpu);
	pthread_barrier_wait(&start);
	job();
	return NULL;
}

static void on_both_cpus(void (*function)(void))
{
	int cpus[] = { 0, 1 };
	pthread_t threads[2];

	job = function;
	pthread_barrier_init(&start, NULL, 2);
	for (int i = 0; i < 2; i++)
		must(!pthread_create(&threads[i], NULL, run_job, &cpus[i]));
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}

static atomic_uint wins, losses;

/* The hold grows when the turn comes first and shrinks when the cancel does, so they meet. */
static void cancel_at_the_turn(void)
{
	int fd = client_of(NAME);
	__u64 delay = 50 * US;

	for (int i = 0; i < ROUNDS / 2; i++) {
		struct leaky_outcome submitted, ended;
		int ret;

		must(!hold(fd, delay));
		submitted = SUBMIT(fd);
		ret = cancel(fd, submitted.id);
		ended = reap(fd).outcome;
		must(!submitted.result && ended.id == submitted.id);
		must(ret ? ret == -EALREADY && !ended.result : ended.result == -ECANCELED);
		delay = ret ? delay + delay / 16 + US : delay - delay / 16;
		atomic_fetch_add(ret ? &losses : &wins, 1);
	}
	must(!poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0));
}

static void check_cancels(struct __test_metadata *_metadata, int fd)
{
	on_both_cpus(cancel_at_the_turn);
	EXPECT_GT(wins + 0, 0);
	EXPECT_GT(losses + 0, 0);
	EXPECT_EQ(ROUNDS, info(fd).counters.submitted);
	EXPECT_EQ(wins + 0, info(fd).counters.cancelled);
	EXPECT_EQ(losses + 0, info(fd).counters.served);
}

TEST_F_TIMEOUT(leaky, cancel_against_the_timer, PATIENCE)
{
	check_cancels(_metadata, GATE(.limits = { EVERY(1) }));
}

TEST_F_TIMEOUT(leaky, cancel_against_the_worker, PATIENCE)
{
	check_cancels(_metadata, HANDLED("echo", .limits = { EVERY(1) }));
}

static atomic_uchar seen[ROUNDS];

static void submit_and_read(void)
{
	for (int tag = sched_getcpu(); tag < ROUNDS; tag += 2) {
		ENQUEUE(shared, 1, .tag = tag);
		seen[reap(shared).tag]++;
	}
}

TEST_F_TIMEOUT(leaky, threads_sharing_a_file_read_each_completion_once, PATIENCE)
{
	shared = GATE(.limits = { EVERY(20 * US) });
	on_both_cpus(submit_and_read);
	for (int tag = 0; tag < ROUNDS; tag++)
		ASSERT_EQ(1, seen[tag] + 0);
}

static void use_up_the_quota(void)
{
	for (int i = 0; i < ROUNDS / 2; i++)
		wins += !DO(shared, .flags = LEAKY_TRY).result;
}

TEST_F_TIMEOUT(leaky, free_turns_are_never_given_twice, PATIENCE)
{
	shared = GATE(.limits = { QUOTA(ROUNDS / 2, DAY) });
	on_both_cpus(use_up_the_quota);
	EXPECT_EQ(ROUNDS / 2, wins + 0);
}

/* The shortcut is so brief that the CPUs seldom meet in it. */
#define PASSES 20000

static void pass_often(void)
{
	unsigned int passed = 0;

	for (int i = 0; i < PASSES; i++)
		passed += !pass(shared, 1);
	wins += passed;
}

TEST_F_TIMEOUT(leaky, shortcut_charges_every_turn, PATIENCE)
{
	shared = GATE(.limits = { QUOTA(2ULL * PASSES, DAY) });
	on_both_cpus(pass_often);
	EXPECT_EQ(2 * PASSES, wins + 0);
	EXPECT_EQ(2 * PASSES, info(shared).counters.turns);
	EXPECT_EQ(-EAGAIN, pass(shared, 1));
}

static void count_under_a_lease(void)
{
	for (int i = 0; i < ROUNDS / 4; i++) {
		struct leaky_outcome lease = DO(shared, .flags = LEAKY_LEASE);
		unsigned int count = wins;

		must(!lease.result && info(shared).active == 1);
		wins = count + 1;
		must(!finish(shared, lease.id));
	}
}

TEST_F_TIMEOUT(leaky, single_lease_excludes_like_a_lock, PATIENCE)
{
	shared = GATE(.max_active = 1, .limits = { EVERY(1) });
	on_both_cpus(count_under_a_lease);
	EXPECT_EQ(ROUNDS / 2, wins + 0);
}

#define NAMES 16

/* Whoever loses the race for a name must find its node there already. */
static void create_all(void)
{
	for (int i = 0; i < NAMES; i++) {
		struct leaky_create wish = numbered_plan("b", i);
		int ret;

		pthread_barrier_wait(&start);
		ret = create(wish);
		must(!ret || ret == -EEXIST);
		close(client_of(wish.name));
		wins += !ret;
	}
}

TEST_F_TIMEOUT(leaky, one_creator_wins_each_name, PATIENCE)
{
	on_both_cpus(create_all);
	EXPECT_EQ(NAMES, wins + 0);
}

TEST_HARNESS_MAIN
