// SPDX-License-Identifier: GPL-2.0
/* The arithmetic, at sizes that no scenario reaches. */
#include "sim.h"

static u64 random_bits(struct rnd_state *random, unsigned int most)
{
	u64 bits = (u64)prandom_u32_state(random) << 32 | prandom_u32_state(random);

	return bits >> (63 - prandom_u32_state(random) % most) ?: 1;
}

static u64 mod_prime(u64 n)
{
	return do_div(n, 2147483647);
}

/* a * n is too wide to compare, but two residues of it are not. */
static void products_are_exact_or_saturate(struct kunit *test)
{
	unsigned int i, exact = 0, saturated = 0;
	struct rnd_state random;

	prandom_seed_state(&random, 1);
	for (i = 0; i < 5000; i++) {
		u64 a = random_bits(&random, 55), n = random_bits(&random, 64);
		u64 base = random_bits(&random, 55);
		struct leaky_exact p = exact_mul(exact_div(a, base), n, base);

		if (p.whole == LEAKY_NEVER) {
			KUNIT_ASSERT_GE(test, fls64(a) + fls64(n) - fls64(base), 62);
			saturated++;
			continue;
		}
		KUNIT_ASSERT_LT(test, p.part, base);
		KUNIT_ASSERT_EQ(test, p.whole * base + p.part, a * n);
		KUNIT_ASSERT_EQ(test, mod_prime(mod_prime(p.whole) * mod_prime(base) + p.part),
				mod_prime(mod_prime(a) * mod_prime(n)));
		exact += fls64(a) + fls64(n) > 65;
	}
	KUNIT_EXPECT_GT(test, exact, 500);
	KUNIT_EXPECT_GT(test, saturated, 100);
}

static void a_rate_inherited_unchanged_is_the_same(struct kunit *test)
{
	struct leaky_debt old, new;
	struct leaky_rate rate;
	struct rnd_state random;
	unsigned int i;

	prandom_seed_state(&random, 2);
	for (i = 0; i < 1000; i++) {
		struct leaky_limit limit = RATE(random_bits(&random, 48), random_bits(&random, 54));
		u64 cost = random_bits(&random, 32);

		leaky_rate_init(&rate, &limit, 0);
		old = (struct leaky_debt){};
		cost = clamp(leaky_rate_units(&rate, LEAKY_WINDOW_MAX), 1ULL, cost);
		leaky_rate_charge(&rate, &old, cost, SIM_START, SIM_START);
		new = leaky_rate_inherit(&rate, &rate, &old, 0);

		KUNIT_ASSERT_EQ(test, new.paid_until.whole, old.paid_until.whole);
		KUNIT_ASSERT_EQ(test, new.paid_until.part, old.paid_until.part);
		KUNIT_ASSERT_EQ(test, leaky_rate_owed(&rate, &new, SIM_START), cost);
	}
}

static void waits_fall_in_the_documented_bins(struct kunit *test)
{
	struct sim *sim = GATE(test, .limits = { RATE(1, 1) });
	const u64 *bins = sim->line.waits.bins;
	unsigned int i;

	/* A returning request has waited since it says. */
	sim_run(sim, 4 * LEAKY_WAIT_BIN_NS(LEAKY_WAIT_BINS));
	for (i = 0; i < LEAKY_WAIT_BINS; i++) {
		u64 edges[] = { LEAKY_WAIT_BIN_NS(i), LEAKY_WAIT_BIN_NS(i + 1) - 1 };
		unsigned int j;

		for (j = 0; j < ARRAY_SIZE(edges); j++) {
			sim_run(sim, sim->now + 1);
			sim_submit(sim, sim->requests,
				   (struct sim_terms){ .since = sim->now - edges[j] });
		}
		KUNIT_ASSERT_EQ_MSG(test, bins[i], 2, "bin %u", i);
	}

	sim_run(sim, sim->now + 1);
	ASK(sim, 1, .since = 1);
	KUNIT_EXPECT_EQ(test, bins[LEAKY_WAIT_BINS - 1], 3);
	KUNIT_EXPECT_EQ(test, sim->line.waits.max_ns, sim->now - 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(products_are_exact_or_saturate),
	KUNIT_CASE(a_rate_inherited_unchanged_is_the_same),
	KUNIT_CASE(waits_fall_in_the_documented_bins),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_exact",
	.init = sim_init,
	.exit = sim_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
