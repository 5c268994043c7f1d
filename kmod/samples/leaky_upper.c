// SPDX-License-Identifier: GPL-2.0
/*
 * The least that a module needs: a handler that administrators can give to
 * their buckets, and a bucket of its own that it calls.
 *
 *	leaky create shout --rate 2/s --handler upper
 *	leaky do shout hello
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/ctype.h>
#include <linux/leaky.h>
#include <linux/module.h>

static int upper(void *context, struct leaky_message *msg)
{
	const char *payload = msg->payload;
	char text[128];
	u32 i;

	if (msg->payload_len > sizeof(text))
		return -E2BIG;

	for (i = 0; i < msg->payload_len; i++)
		text[i] = isascii(payload[i]) ? toupper(payload[i]) : payload[i];
	leaky_reply(msg, text, msg->payload_len);
	return 0;
}

static struct leaky_handler handler = { .name = "upper", .fn = upper };

static int __init say(struct leaky_bucket *bucket, const char *word)
{
	char reply[16];
	struct leaky_request req = {
		.msg.payload = word,
		.msg.payload_len = strlen(word),
		.msg.reply = reply,
		.msg.reply_size = sizeof(reply),
	};
	int err;

	/* The result says whether it had a turn, and the status is the handler's answer. */
	err = leaky_do(bucket, &req, ms_to_ktime(10000)) ?: req.outcome.status;
	if (!err)
		pr_info("%.*s, after %llu ns\n", req.outcome.reply_len, reply,
			req.outcome.waited_ns);
	return err;
}

static int __init leaky_upper_init(void)
{
	const struct leaky_config config = {
		.name = "upper",
		.settings.mask = LEAKY_SET_RATES,
		.settings.limits[0] = {
			.kind = LEAKY_RATE,
			.amount = 10,
			.window_ns = NSEC_PER_SEC,
		},
		.handler = upper,
	};
	struct leaky_bucket *bucket = leaky_create(&config);
	int err;

	if (IS_ERR(bucket))
		return PTR_ERR(bucket);

	err = say(bucket, "hello") ?: say(bucket, "world");
	leaky_destroy(bucket);
	return err ?: leaky_handler_register(&handler);
}
module_init(leaky_upper_init);

static void __exit leaky_upper_exit(void)
{
	leaky_handler_unregister(&handler);
}
module_exit(leaky_upper_exit);

MODULE_DESCRIPTION("Sample of a leaky handler, and of leaky_do()");
MODULE_LICENSE("GPL");
