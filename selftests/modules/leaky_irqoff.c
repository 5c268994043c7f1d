// SPDX-License-Identifier: GPL-2.0
/*
 * Measures how long the only CPU goes without interrupts.
 *
 * A timer alone would not do: one interrupt runs timer after timer, ours among
 * them. So the timer raises an interrupt of its own, which sets the timer again.
 */
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/stacktrace.h>
#include <trace/events/power.h>

#include "../../kmod/compat.h"
#include "leaky_irqoff.h"

/* All are used with interrupts off, or while nothing is being measured. */
static struct hrtimer timer;
static bool watching;
static u64 last;
static unsigned long long longest;
module_param(longest, ullong, 0444);
static unsigned long calls[32];
static unsigned int call_count;

static void sample(struct irq_work *work)
{
	u64 now = ktime_get_ns();

	if (!watching)
		return;

	if (now - last > longest) {
		longest = now - last;
		call_count = stack_trace_save(calls, ARRAY_SIZE(calls), 0);
		/* Walking the stack is slow, and is no part of the next stretch. */
		now = ktime_get_ns();
	}
	last = now;
	hrtimer_start(&timer, IRQOFF_STEP_NS, HRTIMER_MODE_REL_HARD);
}

static struct irq_work interrupt = IRQ_WORK_INIT_HARD(sample);

static enum hrtimer_restart tick(struct hrtimer *unused)
{
	irq_work_queue(&interrupt);
	return HRTIMER_NORESTART;
}

/*
 * Before an idle CPU halts, leaky_vm_clock has it wait for the host's file system with
 * interrupts off, for as long as the host likes. This probe comes later, and leaves that out.
 */
static void about_to_halt(void *unused, unsigned int state, unsigned int cpu)
{
	if (watching && state != PWR_EVENT_EXIT)
		last = ktime_get_ns();
}

static int watch(const char *text, const struct kernel_param *param)
{
	bool on;

	if (kstrtobool(text, &on))
		return -EINVAL;

	local_irq_disable();
	watching = on;
	if (on) {
		longest = 0;
		last = ktime_get_ns();
		irq_work_queue(&interrupt);
	}
	local_irq_enable();
	return 0;
}
module_param_call(watch, watch, NULL, NULL, 0200);

static int where(char *text, const struct kernel_param *param)
{
	return stack_trace_snprint(text, PAGE_SIZE, calls, call_count, 0);
}
module_param_call(where, NULL, where, NULL, 0400);

static int stall(const char *text, const struct kernel_param *param)
{
	u64 end;
	u32 ns;

	if (kstrtou32(text, 10, &ns))
		return -EINVAL;

	local_irq_disable();
	end = ktime_get_ns() + ns;
	while (ktime_get_ns() < end)
		barrier();
	local_irq_enable();
	return 0;
}
module_param_call(stall, stall, NULL, NULL, 0200);

static int __init leaky_irqoff_init(void)
{
	hrtimer_setup(&timer, tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	if (num_online_cpus() != 1)
		return -EOPNOTSUPP;
	return register_trace_cpu_idle(about_to_halt, NULL);
}
module_init(leaky_irqoff_init);

static void __exit leaky_irqoff_exit(void)
{
	WRITE_ONCE(watching, false);
	unregister_trace_cpu_idle(about_to_halt, NULL);
	tracepoint_synchronize_unregister();
	hrtimer_cancel(&timer);
	irq_work_sync(&interrupt);
}
module_exit(leaky_irqoff_exit);

MODULE_DESCRIPTION("Measures time with interrupts off, for leaky's tests");
MODULE_LICENSE("GPL");
