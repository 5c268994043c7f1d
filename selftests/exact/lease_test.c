// SPDX-License-Identifier: GPL-2.0
/* Leases, their true costs, and gaps. */
#include "fixture.h"

#define LEASE .flags = LEAKY_LEASE

TEST_F(leaky, refund_lets_a_waiter_in)
{
	int fd = GATE(.limits = { RATE(100, SEC, .flags = LEAKY_LIMIT_REQUESTS),
				  QUOTA(1000, 60 * SEC) });
	__u64 id;

	start_clock();
	id = DO(fd, LEASE, .cost = 900).id;
	ENQUEUE(fd, 1, LEASE, .cost = 500);
	sleep_to(2000);
	EXPECT_EQ(0, finish_at_cost(fd, id, 300));
	EXPECT_TURN(fd, 0, 2000);
	EXPECT_EQ(800, info(fd).used[1]);
	EXPECT_EQ(800, info(fd).counters.cost);
}

TEST_F(leaky, refund_goes_only_where_the_turn_is_on_record)
{
	int fd = GATE(.limits = { EVERY(100 * MS), QUOTA(10, SEC) });
	__u64 old, recent;

	start_clock();
	old = DO(fd, LEASE, .cost = 8).id;
	sleep_to(2000);
	recent = DO(fd, LEASE, .cost = 6).id;
	EXPECT_EQ(0, finish_at_cost(fd, old, 0));
	EXPECT_EQ(6, info(fd).used[1]);
	EXPECT_EQ(0, finish_at_cost(fd, recent, 0));
	EXPECT_EQ(0, info(fd).used[1]);
	EXPECT_AT(2600, DO(fd).turn_ns);
}

TEST_F(leaky, extra_cost_is_charged_to_limits_that_count_cost)
{
	int fd = GATE(.limits = { EVERY(100 * MS), QUOTA(100, HOUR),
				  QUOTA(100, HOUR, .flags = LEAKY_LIMIT_REQUESTS) });
	__u64 id;

	start_clock();
	id = DO(fd, LEASE, .cost = 2).id;
	ENQUEUE(fd, 1);
	sleep_to(50);
	EXPECT_EQ(0, finish_at_cost(fd, id, 7));
	EXPECT_EQ(7, info(fd).used[1]);
	EXPECT_EQ(1, info(fd).used[2]);
	EXPECT_TURN(fd, 0, 700);
}

TEST_F(leaky, gap_counts_from_the_end_of_a_lease)
{
	int fd = GATE(.limits = { GAP(50 * MS) });
	__u64 rested = 0;

	watch(fd);
	EXPECT_REFUSED(-EINVAL, DO(fd).result);
	EXPECT_REFUSED(-EINVAL, or_errno(write(fd, "\n", 1)));

	start_clock();
	ENQUEUE(fd, 3, LEASE, .cost = 9);
	for (__u64 ms = 0; ms <= 160; ms += 80) {
		struct leaky_outcome out = reap(fd).outcome;

		EXPECT_AT(ms, out.turn_ns);
		EXPECT_GE(out.turn_ns, rested);
		sleep_to(ms + 30);
		EXPECT_EQ(1, info(fd).active);
		rested = now() + 50 * MS;
		EXPECT_EQ(0, finish(fd, out.id));
	}
}

TEST_F(leaky, lease_ends_with_finish_close_or_death)
{
	int fd = GATE(.max_active = 2, .limits = { EVERY(US) }), other;
	pid_t holder = spawn();
	__u64 id, killed;

	if (!holder) {
		DO(client_of(NAME), LEASE);
		pause();
	}
	sleep_for(100 * MS);
	other = client_of(NAME);
	DO(other, LEASE);
	EXPECT_EQ(-EINVAL, DO(fd).result);

	start_clock();
	id = SUBMIT(fd, LEASE, .tag = 1).id;
	ENQUEUE(fd, 2, LEASE, .tag = 2);
	sleep_to(100);
	killed = now();
	kill_and_join(holder);
	EXPECT_EQ(2, depth(fd));
	EXPECT_GT(reap(fd).outcome.turn_ns, killed);
	sleep_to(200);
	close(other);
	EXPECT_TURN(fd, 2, 200);
	sleep_to(300);
	EXPECT_EQ(0, finish(fd, id));
	EXPECT_TURN(fd, 2, 300);
	EXPECT_EQ(2, info(fd).active);
	EXPECT_EQ(3, info(fd).counters.served);
}

TEST_F(leaky, lease_ended_by_close_gives_no_turn_to_the_same_file)
{
	int fd = GATE(.max_active = 1, .limits = { EVERY(1) }), closing = client_of(NAME);

	ENQUEUE(closing, 8, LEASE);
	ASSERT_EQ(7, depth(fd));
	close(closing);
	EXPECT_EQ(1, info(fd).counters.turns);
	EXPECT_EQ(7, info(fd).counters.cancelled);
}

TEST_F(leaky, time_behind_a_lease_is_not_made_up)
{
	int fd = GATE(.max_active = 1, .limits = { EVERY(100 * MS) });
	__u64 id, freed;

	start_clock();
	id = DO(fd, LEASE).id;
	ENQUEUE(fd, 2, LEASE);
	sleep_to(1000);
	freed = now();
	finish(fd, id);
	finish(fd, reap(fd).outcome.id);
	EXPECT_GE(reap(fd).outcome.turn_ns, freed + 100 * MS);
	EXPECT_AT(1100, now());
}

TEST_F(leaky, hints_behind_a_lease_are_marked_unknown)
{
	int fd = GATE(.capacity = 1, .max_active = 1, .limits = { EVERY(US) });
	struct leaky_outcome out;

	DO(fd, LEASE);
	out = DO(fd, .flags = LEAKY_LEASE | LEAKY_TRY);
	EXPECT_EQ(-EAGAIN, out.result);
	EXPECT_EQ(LEAKY_OUTCOME_UNKNOWN, out.flags);
	EXPECT_GE(out.retry_ns, 1);

	ENQUEUE(fd, 1, LEASE);
	out = DO(fd, LEASE);
	EXPECT_EQ(-EBUSY, out.result);
	EXPECT_EQ(LEAKY_OUTCOME_UNKNOWN, out.flags);
	EXPECT_TRUE(info(fd).flags & LEAKY_INFO_UNKNOWN);
	EXPECT_EQ(LEAKY_BLOCKED_LEASES, info(fd).blocked_by);
}

TEST_F(leaky, bad_finish_keeps_the_lease)
{
	int fd = GATE(.limits = { EVERY(HOUR) });
	__u64 id = DO(fd, LEASE).id, waiting = SUBMIT(fd, LEASE).id;

	watch(fd);
	EXPECT_REFUSED(-ENOENT, finish(fd, 0));
	EXPECT_REFUSED(-ENOENT, finish(fd, waiting));
	EXPECT_REFUSED(-ENOENT, finish(fd, id + (1ULL << 32)));
	EXPECT_REFUSED(-ENOENT, finish(client_of(NAME), id));
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_FINISH, &(struct leaky_finish){ id, 8, 0 }));
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_FINISH, &(struct leaky_finish){ id, 3, 0 }));
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_FINISH, &(struct leaky_finish){ id, 2, 1 }));
	EXPECT_REFUSED(-EINVAL, ctl(fd, LEAKY_IOC_FINISH, &(struct leaky_finish){ id, 0, 1 }));
	EXPECT_REFUSED(-EALREADY, cancel(fd, id));
	EXPECT_EQ(0, finish_at_cost(fd, id, 24));
	EXPECT_EQ(-ENOENT, finish(fd, id));
}

TEST_F(leaky, reset_revokes_leases)
{
	int fd = GATE(.max_active = 1, .limits = { QUOTA(10, HOUR) });
	__u64 id;

	start_clock();
	id = DO(fd, LEASE, .cost = 10).id;
	ENQUEUE(fd, 2, LEASE, .cost = 3);
	sleep_to(100);
	EXPECT_EQ(0, ctl(fd, LEAKY_IOC_RESET, NULL));
	EXPECT_TURN(fd, 0, 100);
	EXPECT_EQ(1, info(fd).counters.revoked);

	/* It neither frees its successor's place nor is refunded from that one's charge. */
	watch(fd);
	EXPECT_REFUSED(-ECANCELED, finish_at_cost(fd, id, 0));
	EXPECT_REFUSED(-ENOENT, finish(fd, id));
}

TEST_F(leaky, lease_outlives_the_deadline_for_its_turn)
{
	int fd = GATE(.max_active = 1, .limits = { EVERY(100 * MS) });
	__u64 id;

	start_clock();
	finish(fd, DO(fd, LEASE).id);
	id = DO(fd, LEASE, .deadline_ns = at(200)).id;
	EXPECT_EQ(-ETIMEDOUT, DO(fd, LEASE, .deadline_ns = at(500)).result);
	EXPECT_EQ(0, finish(fd, id));
}

TEST_F(leaky, new_cap_on_leases_lets_no_waiter_by_without_one)
{
	int fd = GATE(.limits = { EVERY(SEC) });

	start_clock();
	DO(fd);
	ENQUEUE(fd, 1, .tag = 'A');
	ENQUEUE(fd, 1, .tag = 'B', LEASE);
	sleep_to(100);
	EXPECT_EQ(0, CONFIGURE(fd, .max_active = 1));
	EXPECT_END(fd, 'A', -ERANGE, 100);
	EXPECT_TURN(fd, 'B', 1000);
}

TEST_F(leaky, true_costs_cannot_add_up_to_a_longer_stall)
{
	int fd = GATE(.limits = { EVERY(HOUR, .burst = 3), QUOTA(30, 2 * DAY) });
	__u64 first = DO(fd, LEASE).id, second = DO(fd, LEASE).id;

	EXPECT_EQ(0, finish_at_cost(fd, first, 20));
	EXPECT_EQ(-ERANGE, finish_at_cost(fd, second, 20));
	EXPECT_EQ(26, info(fd).used[0]);
	EXPECT_EQ(40, info(fd).used[1]);
	EXPECT_EQ(0, CONFIGURE(fd, .mask = LEAKY_SET_RATES));
	EXPECT_EQ(-ERANGE, finish_at_cost(fd, second, 31));
	EXPECT_EQ(0, finish_at_cost(fd, second, 30));
	EXPECT_EQ(51, info(fd).used[0]);
}

TEST_HARNESS_MAIN
