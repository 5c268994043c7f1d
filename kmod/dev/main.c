// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading, and the default bucket. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>

#include "client.h"
#include "node.h"

static unsigned int capacity = 5;
module_param(capacity, uint, 0444);
MODULE_PARM_DESC(capacity, "requests that may wait at /dev/leaky, 1 to 4096 (default 5)");

static unsigned int period_ms = 100;
module_param(period_ms, uint, 0444);
MODULE_PARM_DESC(period_ms, "milliseconds between turns at /dev/leaky, from 1 (default 100)");

static char handler[LEAKY_NAME_SIZE] = "echo";
module_param_string(handler, handler, sizeof(handler), 0444);
MODULE_PARM_DESC(handler, "the handler of /dev/leaky: echo (default), or empty for a gate");

static int __init create_default(void)
{
	struct leaky_plan plan = { .origin = { LEAKY_BY_MODULE, GLOBAL_ROOT_UID } };
	int err;

	plan.config = (struct leaky_config){
		.name = LEAKY_DEFAULT_NAME,
		.settings.mask = LEAKY_SET_RATES | LEAKY_SET_CAPACITY,
		.settings.capacity = capacity,
		.settings.limits[0] = {
			.kind = LEAKY_RATE,
			.amount = 1,
			.window_ns = (u64)period_ms * NSEC_PER_MSEC,
		},
		.mode = 0600,
		.gid = GLOBAL_ROOT_GID,
	};
	err = leaky_create_with_handler(handler, &plan);
	if (err == -EINVAL)
		pr_err("capacity must be 1 to %d, and period_ms at least 1\n", LEAKY_CAPACITY_MAX);
	if (err == -ENOENT) {
		pr_err("handler must be echo, or empty for a gate\n");
		/* To modprobe, ENOENT means an unknown symbol. */
		return -EINVAL;
	}
	return err;
}

static int __init leaky_init(void)
{
	int err;

	err = leaky_dispatch_init();
	if (err)
		return err;

	err = leaky_handler_register(&leaky_echo);
	if (err)
		goto exit_dispatch;

	err = leaky_node_init(&leaky_fops);
	if (err)
		goto unregister_echo;

	err = create_default();
	if (err)
		goto exit_node;
	return 0;

exit_node:
	leaky_node_exit();
unregister_echo:
	leaky_handler_unregister(&leaky_echo);
exit_dispatch:
	leaky_dispatch_exit();
	return err;
}
module_init(leaky_init);

static void __exit leaky_exit(void)
{
	leaky_node_exit();
	leaky_handler_unregister(&leaky_echo);
	leaky_dispatch_exit();
}
module_exit(leaky_exit);

MODULE_DESCRIPTION("A leaky bucket that processes and drivers share");
MODULE_LICENSE("GPL");
