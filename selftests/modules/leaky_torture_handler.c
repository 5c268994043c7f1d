// SPDX-License-Identifier: GPL-2.0
/* A handler that comes and goes with its module, while leaky_torture.ko stays. */
#include <linux/module.h>

#include "leaky_torture.h"

static atomic_t running;

static int stamp(void *context, struct leaky_message *msg)
{
	int status;

	atomic_inc(&running);
	status = leaky_torture_stamp(context, msg);
	atomic_dec(&running);
	return status;
}

static struct leaky_handler handler = { .name = TORTURE_HANDLER, .fn = stamp };

static int __init leaky_torture_handler_init(void)
{
	return leaky_handler_register(&handler);
}
module_init(leaky_torture_handler_init);

static void __exit leaky_torture_handler_exit(void)
{
	leaky_handler_unregister(&handler);
	WARN_ON(atomic_read(&running));
}
module_exit(leaky_torture_handler_exit);

MODULE_DESCRIPTION("A handler for leaky's torture test");
MODULE_LICENSE("GPL");
