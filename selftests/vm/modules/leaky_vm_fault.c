// SPDX-License-Identifier: GPL-2.0
/* Commits the fault named in its parameter, for the rig's self-check to notice. */
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/workqueue.h>

static char *fault = "";
module_param(fault, charp, 0);
MODULE_PARM_DESC(fault, "warning, leak, overrun, lock or race");

static void leak(void)
{
	int i;

	/* Several, as a stale pointer on some stack can hide one. */
	for (i = 0; i < 16; i++) {
		void *lost = kmalloc(64, GFP_KERNEL);

		OPTIMIZER_HIDE_VAR(lost);
	}
}

static void overrun(void)
{
	char *bytes = kzalloc(60, GFP_KERNEL);

	OPTIMIZER_HIDE_VAR(bytes);
	if (bytes)
		pr_info("read %d past the end\n", bytes[60]);
	kfree(bytes);
}

static void lock_both(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

static void count_unlocked(struct work_struct *work)
{
	static unsigned long count;
	unsigned long end = jiffies + HZ;

	while (time_before(jiffies, end)) {
		count++;
		cond_resched();
		OPTIMIZER_HIDE_VAR(count);
	}
}

static void race(void)
{
	static DECLARE_WORK(first, count_unlocked);
	static DECLARE_WORK(second, count_unlocked);

	schedule_work_on(0, &first);
	schedule_work_on(1, &second);
	flush_work(&first);
	flush_work(&second);
}

static int __init leaky_vm_fault_init(void)
{
	static DEFINE_MUTEX(a);
	static DEFINE_MUTEX(b);

	WARN_ON(!strcmp(fault, "warning"));
	if (!strcmp(fault, "leak"))
		leak();
	if (!strcmp(fault, "overrun"))
		overrun();
	if (!strcmp(fault, "race"))
		race();
	if (!strcmp(fault, "lock")) {
		lock_both(&a, &b);
		lock_both(&b, &a);
	}
	return 0;
}
module_init(leaky_vm_fault_init);

MODULE_DESCRIPTION("Faults on request, to test the leaky test rig");
MODULE_LICENSE("GPL");
