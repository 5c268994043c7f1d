/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Arithmetic that neither rounds nor wraps.
 *
 * mul_u64_u64_div_u64() will not do: it drops the remainder, traps on overflow
 * and, on most architectures before Linux 6.12, approximates.
 */
#ifndef LEAKY_EXACT_H
#define LEAKY_EXACT_H

#include <linux/bits.h>
#include <linux/math64.h>
#include <linux/minmax.h>

/* This is 146 years of nanoseconds. Results stop here, so any two can be added. */
#define LEAKY_NEVER	BIT_ULL(62)

/* The number whole + part / base. The caller remembers the base, which is below LEAKY_NEVER. */
struct leaky_exact {
	u64 whole;
	u64 part;
};

static inline struct leaky_exact exact_int(u64 n)
{
	return (struct leaky_exact){ .whole = n };
}

static inline struct leaky_exact exact_div(u64 n, u64 base)
{
	struct leaky_exact q;

	q.whole = div64_u64_rem(n, base, &q.part);
	return q;
}

static inline u64 exact_ceil(struct leaky_exact a)
{
	return a.whole + !!a.part;
}

static inline struct leaky_exact exact_add_int(struct leaky_exact a, u64 n)
{
	a.whole = min(a.whole + n, LEAKY_NEVER);
	return a;
}

static inline struct leaky_exact exact_add(struct leaky_exact a, struct leaky_exact b, u64 base)
{
	a.part += b.part;
	if (a.part >= base) {
		a.part -= base;
		a.whole++;
	}
	return exact_add_int(a, b.whole);
}

/* Returns zero if @b is the greater. */
static inline struct leaky_exact exact_sub(struct leaky_exact a, struct leaky_exact b, u64 base)
{
	if (a.part < b.part) {
		a.part += base;
		b.whole++;
	}
	if (a.whole < b.whole)
		return exact_int(0);
	return (struct leaky_exact){ a.whole - b.whole, a.part - b.part };
}

/* This works by doubling, which needs no wider type. */
static inline struct leaky_exact __exact_mul(struct leaky_exact a, u64 n, u64 base)
{
	struct leaky_exact product = n & 1 ? a : exact_int(0);

	while (n >>= 1) {
		a = exact_add(a, a, base);
		if (n & 1)
			product = exact_add(product, a, base);
	}
	return product;
}

static __always_inline struct leaky_exact exact_mul(struct leaky_exact a, u64 n, u64 base)
{
	return likely(n == 1) ? a : __exact_mul(a, n, base);
}

#endif /* LEAKY_EXACT_H */
