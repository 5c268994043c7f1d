// SPDX-License-Identifier: GPL-2.0
/*
 * Each of these takes an empty gate's free turn, or returns -EAGAIN for the caller to make a
 * request. They return -EAGAIN while tracing is on, since only a request is traced.
 */
#include "core/short_path.h"
#include "trace.h"

long leaky_bucket_pass(struct leaky_bucket *bucket, u32 cost)
{
	unsigned long flags;
	bool passed;

	if (bucket->line.key_by || leaky_tracing())
		return -EAGAIN;

	spin_lock_irqsave(&bucket->lock, flags);
	passed = leaky_line_pass(&bucket->line, cost, ktime_get_boottime_ns());
	spin_unlock_irqrestore(&bucket->lock, flags);
	return passed ? 0 : -EAGAIN;
}

/* This is for the usual turn, which costs one and is taken in process context. */
long leaky_bucket_pass_one(struct leaky_bucket *bucket)
{
	if (bucket->line.key_by || leaky_tracing())
		return -EAGAIN;

	spin_lock_irq(&bucket->lock);
	if (unlikely(!leaky_line_pass(&bucket->line, 1, ktime_get_boottime_ns()))) {
		spin_unlock_irq(&bucket->lock);
		return -EAGAIN;
	}
	spin_unlock_irq(&bucket->lock);
	return 0;
}

/* This needs process context too. */
long leaky_bucket_pass_key(struct leaky_bucket *bucket, struct leaky_key_name name, u32 cost)
{
	struct leaky_line *line = &bucket->line;
	bool passed;
	u64 now;

	if (line->key_by != LEAKY_KEY_BY_REQUEST || leaky_tracing())
		return -EAGAIN;

	spin_lock_irq(&bucket->lock);
	now = ktime_get_boottime_ns();
	/* The compiler can leave much out for a constant cost. */
	if (likely(cost == 1))
		passed = leaky_line_pass_key(line, name, 1, now);
	else
		passed = leaky_line_pass_key(line, name, cost, now);
	spin_unlock_irq(&bucket->lock);
	return passed ? 0 : -EAGAIN;
}
