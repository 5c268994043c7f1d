// SPDX-License-Identifier: GPL-2.0
/* A driver for the tests: its handlers take as long, and fail, as they are told. */
#include <linux/hrtimer.h>
#include <linux/leaky.h>
#include <linux/module.h>
#include <linux/sched.h>

#include "leaky_driver.h"

static DEFINE_SPINLOCK(lock);
static unsigned int started, ended, overlap;	/* written under the lock */
module_param(started, uint, 0444);
module_param(ended, uint, 0444);
module_param(overlap, uint, 0444);

static struct leaky_bucket *published;

static void count(unsigned int *counter)
{
	spin_lock(&lock);
	++*counter;
	overlap = max(overlap, started - ended);
	spin_unlock(&lock);
}

static int obey(void *context, struct leaky_message *msg)
{
	struct order order;
	ktime_t duration;

	might_sleep();
	WARN_ON(context != THIS_MODULE);
	if (msg->payload_len != sizeof(order))
		return -EPROTO;
	memcpy(&order, msg->payload, sizeof(order));

	count(&started);
	duration = ms_to_ktime(order.sleep_ms);
	set_current_state(TASK_UNINTERRUPTIBLE);
	schedule_hrtimeout(&duration, HRTIMER_MODE_REL);
	/* The caller may be long gone, but the message must still be ours. */
	WARN_ON(memcmp(&order, msg->payload, sizeof(order)));
	leaky_reply(msg, &order, sizeof(order));
	count(&ended);
	return order.status;
}

static struct leaky_handler public = {
	.name = "obey", .fn = obey, .context = THIS_MODULE, .public = true,
};

static struct leaky_handler private = {
	.name = "secret", .fn = obey, .context = THIS_MODULE,
};

static int wait_for_turn(struct leaky_bucket *bucket)
{
	struct leaky_request req = {};

	return leaky_do(bucket, &req, LEAKY_FOREVER);
}

static int try_turn(struct leaky_bucket *bucket)
{
	return leaky_try(bucket, 1, NULL);
}

static int give_turn_back(struct leaky_bucket *bucket)
{
	struct leaky_request req = {};

	return leaky_acquire(bucket, &req, LEAKY_FOREVER) ?: leaky_give_back(bucket, &req);
}

static int with_bucket(const char *name, const struct kernel_param *param)
{
	int (*action)(struct leaky_bucket *bucket) = param->arg;
	struct leaky_bucket *bucket = leaky_lookup(name);
	int err;

	if (IS_ERR(bucket))
		return PTR_ERR(bucket);

	err = action(bucket);
	leaky_put(bucket);
	return err;
}
module_param_call(take, with_bucket, NULL, wait_for_turn, 0200);
module_param_call(try, with_bucket, NULL, try_turn, 0200);
module_param_call(give_back, with_bucket, NULL, give_turn_back, 0200);

static int __init leaky_driver_init(void)
{
	const struct leaky_config config = {
		.name = DRIVER_BUCKET,
		.settings.mask = LEAKY_SET_RATES,
		.settings.limits[0] = {
			.kind = LEAKY_RATE,
			.amount = 1,
			.window_ns = DRIVER_PERIOD_MS * NSEC_PER_MSEC,
		},
		.handler = obey,
		.context = THIS_MODULE,
		.mode = DRIVER_MODE,
		.gid = KGIDT_INIT(DRIVER_GID),
	};
	int err;

	published = leaky_create(&config);
	if (IS_ERR(published))
		return PTR_ERR(published);

	err = leaky_handler_register(&public);
	if (err)
		goto destroy;
	err = leaky_handler_register(&private);
	if (err)
		goto unregister;
	return 0;

unregister:
	leaky_handler_unregister(&public);
destroy:
	leaky_destroy(published);
	return err;
}
module_init(leaky_driver_init);

static void __exit leaky_driver_exit(void)
{
	leaky_handler_unregister(&private);
	leaky_handler_unregister(&public);
	leaky_destroy(published);
	WARN_ON(started != ended);
}
module_exit(leaky_driver_exit);

MODULE_DESCRIPTION("Handlers and a published bucket for leaky's tests");
MODULE_LICENSE("GPL");
