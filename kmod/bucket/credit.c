// SPDX-License-Identifier: GPL-2.0
/* What the agent of a shared bucket does to it. */
#include <linux/sched/signal.h>

#include "dispatch.h"

/* Takes back the credit that is left, and fills in a zeroed @report. */
int leaky_bucket_report(struct leaky_bucket *bucket, struct leaky_report *report)
{
	struct leaky_locked locked;
	bool live = leaky_lock_and_check(bucket, &locked);

	if (live)
		leaky_line_report(&bucket->line, report, locked.now);
	bucket->agent_waits = true;
	leaky_advance_and_unlock(bucket, &locked);
	return live ? 0 : -ENODEV;
}

int leaky_bucket_give_credit(struct leaky_bucket *bucket, const struct leaky_credit *credit)
{
	struct leaky_locked locked;
	int err = -ENODEV;

	if (leaky_lock_and_check(bucket, &locked))
		err = leaky_line_give_credit(&bucket->line, credit, locked.now);
	bucket->agent_waits = true;
	leaky_advance_and_unlock(bucket, &locked);
	return err;
}

/* The keys are in order only once the steps after a report or a change have been taken. */
int leaky_bucket_report_key(struct leaky_bucket *bucket, struct leaky_key_report *report)
{
	struct leaky_locked locked;
	int err;

	for (;;) {
		err = -ENODEV;
		if (leaky_lock_and_check(bucket, &locked))
			err = leaky_line_report_key(&bucket->line, report, locked.now);
		leaky_advance_and_unlock(bucket, &locked);
		if (err != -EAGAIN)
			return err;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
}

int leaky_bucket_give_key_credit(struct leaky_bucket *bucket, struct leaky_key_name name,
				 const struct leaky_key_credit *credit)
{
	struct leaky_locked locked;
	int err = -ENODEV;

	if (leaky_lock_and_check(bucket, &locked))
		err = leaky_line_give_key_credit(&bucket->line, name, credit, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return err;
}

bool leaky_bucket_report_due(struct leaky_bucket *bucket)
{
	bool due;

	spin_lock_irq(&bucket->lock);
	due = !bucket->line.removed && leaky_credit_report_due(&bucket->line.credit);
	spin_unlock_irq(&bucket->lock);
	return due;
}
