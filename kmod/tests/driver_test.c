// SPDX-License-Identifier: GPL-2.0
/* The exported API of the loaded module, with its real timer and workers. */
#include <kunit/test.h>
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/leaky.h>

#define HOUR_NS		(3600ULL * NSEC_PER_SEC)
/* Only a broken module waits this long. */
#define PATIENCE	(30 * HZ)

struct probe {
	struct leaky_request req;
	struct completion done;
	unsigned int calls;
	bool in_worker;
};

/* The test's priv. It outlives the bucket, which the suite's exit destroys. */
struct rig {
	struct leaky_bucket *bucket;
	struct leaky_bucket *waiters;		/* a reference for @work */
	struct completion entered, proceed;	/* stage the handler */
	char seen[8];
	unsigned int calls;
	struct probe probes[3];
	struct irq_work irq;
	struct work_struct work;
	int results[5];
	struct leaky_info info;
};

static void probe_complete(struct leaky_request *req)
{
	struct probe *probe = container_of(req, struct probe, req);

	might_sleep();
	probe->in_worker = current_work();
	probe->calls++;
	complete(&probe->done);
}

static int rig_init(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);
	unsigned int i;

	if (!rig)
		return -ENOMEM;

	init_completion(&rig->entered);
	init_completion(&rig->proceed);
	for (i = 0; i < ARRAY_SIZE(rig->probes); i++) {
		init_completion(&rig->probes[i].done);
		rig->probes[i].req.complete = probe_complete;
	}
	test->priv = rig;
	return 0;
}

static void rig_exit(struct kunit *test)
{
	struct rig *rig = test->priv;

	complete_all(&rig->proceed);
	if (rig->bucket)
		leaky_destroy(rig->bucket);
	rig->bucket = NULL;
}

static int staged_handler(void *context, struct leaky_message *msg)
{
	struct rig *rig = context;

	complete(&rig->entered);
	wait_for_completion(&rig->proceed);
	if (msg->payload_len)
		memcpy(rig->seen, msg->payload, min_t(size_t, msg->payload_len, sizeof(rig->seen)));
	leaky_reply(msg, "answer", 6);
	rig->calls++;
	return -ETIMEDOUT;
}

static struct leaky_config config_of(u64 period, leaky_handler_fn handler, void *context)
{
	return (struct leaky_config){
		.name = "kunit",
		.settings.mask = LEAKY_SET_RATES,
		.settings.limits[0] = { .kind = LEAKY_RATE, .amount = 1, .window_ns = period },
		.handler = handler,
		.context = context,
	};
}

static struct rig *rig_open(struct kunit *test, u64 period, leaky_handler_fn handler, umode_t mode)
{
	struct leaky_config config = config_of(period, handler, test->priv);
	struct rig *rig = test->priv;
	struct leaky_bucket *bucket;

	config.mode = mode;
	bucket = leaky_create(&config);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, bucket);
	rig->bucket = bucket;
	return rig;
}

static void expect_callback(struct kunit *test, struct probe *probe, int result)
{
	KUNIT_ASSERT_GT(test, wait_for_completion_timeout(&probe->done, PATIENCE), 0);
	KUNIT_EXPECT_EQ(test, probe->req.outcome.result, result);
	KUNIT_EXPECT_TRUE(test, probe->in_worker);
}

static void a_handlers_status_is_not_the_result(struct kunit *test)
{
	struct rig *rig = rig_open(test, 1, staged_handler, 0);
	char reply[4];
	struct leaky_request req = { .msg = { "ask", reply, 4, sizeof(reply) } };

	complete_all(&rig->proceed);
	KUNIT_ASSERT_EQ(test, leaky_do(rig->bucket, &req, LEAKY_FOREVER), 0);
	KUNIT_EXPECT_EQ(test, req.outcome.status, -ETIMEDOUT);
	KUNIT_EXPECT_STREQ(test, rig->seen, "ask");
	KUNIT_EXPECT_EQ(test, req.outcome.reply_len, sizeof(reply));
	KUNIT_EXPECT_EQ(test, req.outcome.flags, LEAKY_OUTCOME_TRUNCATED);
	KUNIT_EXPECT_EQ(test, memcmp(reply, "answ", sizeof(reply)), 0);
}

static void a_caller_that_times_out_gets_its_memory_back(struct kunit *test)
{
	struct rig *rig = rig_open(test, 1, staged_handler, 0);
	char payload[] = "before", reply[8] = "";
	struct leaky_request req = { .msg = { payload, reply, sizeof(payload), sizeof(reply) } };

	KUNIT_ASSERT_EQ(test, leaky_do(rig->bucket, &req, ms_to_ktime(1000)), -EINPROGRESS);
	strscpy(payload, "after", sizeof(payload));
	rig_exit(test);

	KUNIT_EXPECT_EQ(test, rig->calls, 1);
	KUNIT_EXPECT_STREQ(test, rig->seen, "before");
	KUNIT_EXPECT_STREQ(test, reply, "");
}

static void in_interrupt_fn(struct irq_work *irq)
{
	struct rig *rig = container_of(irq, struct rig, irq);
	struct leaky_request *req = &rig->probes[0].req;

	rig->results[0] = leaky_try(rig->bucket, 1, NULL);
	rig->results[1] = leaky_try(rig->bucket, 1, &rig->info.expected_ns);
	rig->results[2] = leaky_submit(rig->bucket, req, LEAKY_FOREVER);
	rig->results[3] = leaky_cancel(rig->bucket, req);
	rig->results[4] = leaky_cancel(rig->bucket, req);
}

static void an_interrupt_can_try_submit_and_cancel(struct kunit *test)
{
	struct rig *rig = rig_open(test, HOUR_NS, NULL, 0);

	init_irq_work(&rig->irq, in_interrupt_fn);
	irq_work_queue(&rig->irq);
	expect_callback(test, rig->probes, -ECANCELED);
	irq_work_sync(&rig->irq);

	KUNIT_EXPECT_EQ(test, rig->results[0], 0);
	KUNIT_EXPECT_EQ(test, rig->results[1], -EAGAIN);
	KUNIT_EXPECT_GT(test, rig->info.expected_ns, HOUR_NS / 2);
	KUNIT_EXPECT_EQ(test, rig->results[2], 0);
	KUNIT_EXPECT_TRUE(test, rig->results[3]);
	KUNIT_EXPECT_FALSE(test, rig->results[4]);
}

static void a_callback_runs_once_and_only_if_submit_succeeds(struct kunit *test)
{
	struct rig *rig = rig_open(test, HOUR_NS, NULL, 0);
	struct probe *probes = rig->probes;

	KUNIT_EXPECT_EQ(test, leaky_submit(rig->bucket, &probes[0].req, 0), 0);
	KUNIT_EXPECT_EQ(test, leaky_submit(rig->bucket, &probes[1].req, 0), -EAGAIN);
	KUNIT_EXPECT_EQ_MSG(test, leaky_submit(rig->bucket, &probes[1].req, 0), -EAGAIN,
			    "a refused request is its owner's again");
	KUNIT_EXPECT_EQ(test, leaky_submit(rig->bucket, &probes[2].req, LEAKY_FOREVER - 1), 0);
	KUNIT_EXPECT_EQ(test, leaky_submit(rig->bucket, &probes[2].req, 0), -EALREADY);
	expect_callback(test, probes, 0);

	/* Destroying waits for the callbacks that it causes. */
	rig_exit(test);
	KUNIT_EXPECT_EQ(test, probes[0].calls, 1);
	KUNIT_EXPECT_EQ(test, probes[1].calls, 0);
	KUNIT_EXPECT_EQ(test, probes[2].calls, 1);
	KUNIT_EXPECT_EQ(test, probes[2].req.outcome.result, -ENODEV);
}

static void a_callback_does_not_wait_behind_the_handler(struct kunit *test)
{
	struct rig *rig = rig_open(test, 1, staged_handler, 0);
	struct probe *probes = rig->probes;

	KUNIT_ASSERT_EQ(test, leaky_submit(rig->bucket, &probes[0].req, LEAKY_FOREVER), 0);
	KUNIT_ASSERT_GT(test, wait_for_completion_timeout(&rig->entered, PATIENCE), 0);
	KUNIT_EXPECT_FALSE(test, leaky_cancel(rig->bucket, &probes[0].req));
	KUNIT_ASSERT_EQ(test, leaky_submit(rig->bucket, &probes[1].req, ms_to_ktime(1000)), 0);
	expect_callback(test, &probes[1], -ETIMEDOUT);

	KUNIT_EXPECT_EQ(test, probes[0].calls, 0);
	complete(&rig->proceed);
	expect_callback(test, &probes[0], 0);
}

static void staged_complete(struct leaky_request *req)
{
	struct rig *rig = container_of(req, struct rig, probes[0].req);

	complete(&rig->entered);
	wait_for_completion(&rig->proceed);
}

static void a_request_is_in_use_until_its_callback(struct kunit *test)
{
	struct rig *rig = rig_open(test, HOUR_NS, NULL, 0);
	struct leaky_request *req = &rig->probes[1].req;

	rig->probes[0].req.complete = staged_complete;
	KUNIT_ASSERT_EQ(test, leaky_submit(rig->bucket, &rig->probes[0].req, 0), 0);
	KUNIT_ASSERT_GT(test, wait_for_completion_timeout(&rig->entered, PATIENCE), 0);

	KUNIT_ASSERT_EQ(test, leaky_submit(rig->bucket, req, LEAKY_FOREVER), 0);
	KUNIT_EXPECT_TRUE(test, leaky_cancel(rig->bucket, req));
	KUNIT_EXPECT_EQ(test, leaky_submit(rig->bucket, req, LEAKY_FOREVER), -EALREADY);
	complete(&rig->proceed);
	expect_callback(test, &rig->probes[1], -ECANCELED);
	KUNIT_EXPECT_EQ(test, leaky_submit(rig->bucket, req, LEAKY_FOREVER), 0);
}

static void slow_complete(struct leaky_request *req)
{
	struct rig *rig = container_of(req, struct rig, probes[0].req);

	complete(&rig->entered);
	msleep(500);
	rig->calls++;
}

static void destroying_waits_for_a_running_callback(struct kunit *test)
{
	struct rig *rig = rig_open(test, HOUR_NS, NULL, 0);

	rig->probes[0].req.complete = slow_complete;
	KUNIT_ASSERT_EQ(test, leaky_submit(rig->bucket, &rig->probes[0].req, 0), 0);
	KUNIT_ASSERT_GT(test, wait_for_completion_timeout(&rig->entered, PATIENCE), 0);
	rig_exit(test);
	KUNIT_EXPECT_EQ(test, rig->calls, 1);
}

static void wait_fn(struct work_struct *work)
{
	struct rig *rig = container_of(work, struct rig, work);

	rig->results[0] = leaky_do(rig->waiters, &rig->probes[0].req, LEAKY_FOREVER);
	wait_for_completion(&rig->entered);
	rig->results[1] = leaky_do(rig->waiters, &rig->probes[0].req, LEAKY_FOREVER);
	leaky_put(rig->waiters);
}

static void destroying_wakes_the_drivers_own_waiter(struct kunit *test)
{
	struct rig *rig = rig_open(test, HOUR_NS, NULL, 0);

	KUNIT_ASSERT_EQ(test, leaky_try(rig->bucket, 1, NULL), 0);
	rig->waiters = leaky_get(rig->bucket);
	INIT_WORK(&rig->work, wait_fn);
	schedule_work(&rig->work);
	do {
		schedule_timeout_uninterruptible(1);
		leaky_get_info(rig->bucket, &rig->info);
	} while (rig->info.counters.submitted < 2);

	rig_exit(test);
	complete(&rig->entered);
	flush_work(&rig->work);
	KUNIT_EXPECT_EQ(test, rig->results[0], -ENODEV);
	KUNIT_EXPECT_EQ(test, rig->results[1], -ENODEV);
}

static void a_lease_blocks_until_released_or_revoked(struct kunit *test)
{
	const struct leaky_settings one = { .mask = LEAKY_SET_MAX_ACTIVE, .max_active = 1 };
	struct rig *rig = rig_open(test, 1, NULL, 0);
	struct leaky_request *first = &rig->probes[0].req, *second = &rig->probes[1].req;

	KUNIT_ASSERT_EQ(test, leaky_configure(rig->bucket, &one), 0);
	KUNIT_EXPECT_EQ(test, leaky_try(rig->bucket, 1, NULL), -EINVAL);
	KUNIT_ASSERT_EQ(test, leaky_acquire(rig->bucket, first, LEAKY_FOREVER), 0);
	KUNIT_EXPECT_EQ(test, leaky_acquire(rig->bucket, second, ms_to_ktime(10)), -ETIMEDOUT);

	second->flags = LEAKY_LEASE;
	KUNIT_ASSERT_EQ(test, leaky_submit(rig->bucket, second, LEAKY_FOREVER), 0);
	KUNIT_EXPECT_EQ(test, leaky_release_cost(rig->bucket, first, 7), 0);
	expect_callback(test, &rig->probes[1], 0);

	KUNIT_EXPECT_EQ(test, leaky_reset(rig->bucket), 0);
	KUNIT_EXPECT_EQ(test, leaky_release(rig->bucket, second), -ECANCELED);
	KUNIT_EXPECT_EQ(test, leaky_release(rig->bucket, second), -ENOENT);
	KUNIT_ASSERT_EQ(test, leaky_get_info(rig->bucket, &rig->info), 0);
	KUNIT_EXPECT_EQ(test, rig->info.counters.cost, 8);
}

static void a_hold_lasts_until_resumed(struct kunit *test)
{
	struct rig *rig = rig_open(test, 1, NULL, 0);

	KUNIT_EXPECT_EQ(test, leaky_hold(rig->bucket, -1), -ERANGE);
	KUNIT_EXPECT_EQ(test, leaky_hold(rig->bucket, HOUR_NS), 0);
	KUNIT_EXPECT_EQ(test, leaky_try(rig->bucket, 1, NULL), -EAGAIN);
	KUNIT_EXPECT_EQ(test, leaky_resume(rig->bucket), 0);
	KUNIT_EXPECT_EQ(test, leaky_try(rig->bucket, 1, NULL), 0);
}

static void a_reply_is_followed(struct kunit *test)
{
	struct rig *rig = rig_open(test, 1, NULL, 0);
	struct leaky_request *req = &rig->probes[0].req;
	struct leaky_follow reply = {
		.count = 1,
		.allowances = { { .left = 1, .ends_ns = HOUR_NS, .unit = LEAKY_LIMIT_REQUESTS } },
	};

	KUNIT_EXPECT_EQ(test, leaky_follow(rig->bucket, req, &reply), -ENOENT);
	KUNIT_EXPECT_EQ(test, leaky_follow_key(rig->bucket, "k", 1, &reply), -EINVAL);
	KUNIT_ASSERT_EQ(test, leaky_acquire(rig->bucket, req, LEAKY_FOREVER), 0);
	KUNIT_EXPECT_EQ(test, leaky_follow(rig->bucket, req, &reply), 0);
	KUNIT_EXPECT_EQ(test, leaky_try(rig->bucket, 1, NULL), 0);
	KUNIT_EXPECT_EQ(test, leaky_try(rig->bucket, 1, NULL), -EAGAIN);

	KUNIT_EXPECT_EQ(test, leaky_reset(rig->bucket), 0);
	KUNIT_EXPECT_EQ(test, leaky_follow(rig->bucket, req, &reply), -ECANCELED);
	KUNIT_EXPECT_EQ(test, leaky_release(rig->bucket, req), -ECANCELED);
	KUNIT_EXPECT_EQ(test, leaky_try(rig->bucket, 1, NULL), 0);

	reply.retry_ns = HOUR_NS;
	KUNIT_EXPECT_EQ(test, leaky_follow(rig->bucket, NULL, &reply), -EINVAL);
	reply.flags = LEAKY_FOLLOW_REFUSED;
	KUNIT_EXPECT_EQ(test, leaky_follow(rig->bucket, NULL, &reply), 0);
	KUNIT_EXPECT_EQ(test, leaky_try(rig->bucket, 1, NULL), -EAGAIN);
}

static void output_is_charged_by_itself(struct kunit *test)
{
	struct leaky_config config = config_of(1, NULL, NULL);
	struct leaky_units used = { .cost = 1, .output = 5 };
	struct rig *rig = test->priv;
	struct leaky_request *req = &rig->probes[0].req;
	struct leaky_bucket *bucket;

	config.settings.mask = LEAKY_SET_QUOTAS;
	config.settings.limits[0] =
		(struct leaky_limit){ LEAKY_QUOTA, LEAKY_LIMIT_OUTPUT, 100, HOUR_NS };
	bucket = leaky_create(&config);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, bucket);
	rig->bucket = bucket;

	req->output = 100;
	KUNIT_EXPECT_EQ(test, leaky_acquire(bucket, req, 0), -EINVAL);
	req->flags = LEAKY_OUTPUT;
	KUNIT_ASSERT_EQ(test, leaky_acquire(bucket, req, 0), 0);
	KUNIT_EXPECT_EQ(test, leaky_try(bucket, 1, NULL), -EAGAIN);
	KUNIT_EXPECT_EQ(test, leaky_release_output(bucket, req, 1, 30), 0);
	KUNIT_EXPECT_EQ(test, leaky_charge_output(bucket, NULL, 0, &used), 0);
	used.output = BIT_ULL(32);
	KUNIT_EXPECT_EQ(test, leaky_charge_output(bucket, NULL, 0, &used), -EINVAL);
	KUNIT_EXPECT_EQ(test, leaky_get_info(bucket, &rig->info), 0);
	KUNIT_EXPECT_EQ(test, rig->info.used[0], 35);
}

static void a_bucket_that_was_looked_up_outlives_its_maker(struct kunit *test)
{
	struct rig *rig = rig_open(test, HOUR_NS, NULL, 0600);
	struct leaky_bucket *found = leaky_lookup("kunit");

	KUNIT_ASSERT_PTR_EQ(test, found, rig->bucket);
	rig_exit(test);

	KUNIT_EXPECT_EQ(test, leaky_try(found, 1, NULL), -ENODEV);
	KUNIT_EXPECT_EQ(test, leaky_hold(found, 1), -ENODEV);
	KUNIT_EXPECT_EQ(test, leaky_reset(found), -ENODEV);
	KUNIT_EXPECT_EQ(test, leaky_follow(found, NULL, &(struct leaky_follow){}), -ENODEV);
	KUNIT_EXPECT_EQ(test, leaky_get_info(found, &rig->info), -ENODEV);
	KUNIT_EXPECT_EQ(test, leaky_configure(found, &rig->info.settings), -ENODEV);
	leaky_put(found);
	KUNIT_EXPECT_EQ(test, PTR_ERR(leaky_lookup("kunit")), -ENOENT);
}

static void malformed_requests_take_no_turn(struct kunit *test)
{
	struct rig *rig = rig_open(test, HOUR_NS, staged_handler, 0);
	struct leaky_request req = { .msg.payload_len = 1 };

	KUNIT_EXPECT_EQ(test, leaky_do(rig->bucket, &req, 0), -EINVAL);
	req.msg = (struct leaky_message){ .payload = rig, .payload_len = LEAKY_DATA_MAX + 1 };
	KUNIT_EXPECT_EQ(test, leaky_do(rig->bucket, &req, 0), -EMSGSIZE);
	req.msg.payload_len = 0;
	KUNIT_EXPECT_EQ(test, leaky_do(rig->bucket, &req, -1), -EINVAL);
	KUNIT_EXPECT_EQ(test, leaky_acquire(rig->bucket, &req, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, leaky_submit(rig->bucket, &req, 0), -EINVAL);
	KUNIT_EXPECT_EQ(test, leaky_try(rig->bucket, 1, NULL), -EINVAL);

	KUNIT_ASSERT_EQ(test, leaky_get_info(rig->bucket, &rig->info), 0);
	KUNIT_EXPECT_EQ(test, rig->info.counters.submitted, 0);
}

static void names_are_checked(struct kunit *test)
{
	struct leaky_handler handler = { .name = "echo", .fn = staged_handler };
	struct leaky_config config = config_of(1, NULL, NULL);

	rig_open(test, 1, NULL, 0600);
	config.mode = 0600;
	KUNIT_EXPECT_EQ(test, PTR_ERR(leaky_create(&config)), -EEXIST);
	config.name = NULL;
	KUNIT_EXPECT_EQ(test, PTR_ERR(leaky_create(&config)), -EINVAL);

	KUNIT_EXPECT_EQ(test, leaky_handler_register(&handler), -EEXIST);
	handler.name = "a/b";
	KUNIT_EXPECT_EQ(test, leaky_handler_register(&handler), -EINVAL);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_handlers_status_is_not_the_result),
	KUNIT_CASE(a_caller_that_times_out_gets_its_memory_back),
	KUNIT_CASE(an_interrupt_can_try_submit_and_cancel),
	KUNIT_CASE(a_callback_runs_once_and_only_if_submit_succeeds),
	KUNIT_CASE(a_callback_does_not_wait_behind_the_handler),
	KUNIT_CASE(a_request_is_in_use_until_its_callback),
	KUNIT_CASE(destroying_waits_for_a_running_callback),
	KUNIT_CASE(destroying_wakes_the_drivers_own_waiter),
	KUNIT_CASE(a_lease_blocks_until_released_or_revoked),
	KUNIT_CASE(a_hold_lasts_until_resumed),
	KUNIT_CASE(a_reply_is_followed),
	KUNIT_CASE(output_is_charged_by_itself),
	KUNIT_CASE(a_bucket_that_was_looked_up_outlives_its_maker),
	KUNIT_CASE(malformed_requests_take_no_turn),
	KUNIT_CASE(names_are_checked),
	{}
};

static struct kunit_suite suite = {
	.name = "leaky_driver",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = cases,
};

kunit_test_suite(suite);
