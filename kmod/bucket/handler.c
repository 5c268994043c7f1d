// SPDX-License-Identifier: GPL-2.0
/* Handlers that userspace can name, and the one that is built in. */
#include <linux/export.h>
#include <linux/string.h>
#include <linux/wait_bit.h>

#include "bucket.h"

/* Buckets are made under this lock, so a handler that is off the list gains no more of them. */
static DEFINE_MUTEX(handlers_lock);
static LIST_HEAD(handlers);

/**
 * leaky_reply() - give a handler's answer
 * @msg: as passed to the handler
 * @data: copied, as far as the caller has room
 * @len: its length; the caller is told if it was cut
 *
 * A second call replaces the answer.
 */
void leaky_reply(struct leaky_message *msg, const void *data, size_t len)
{
	msg->reply_len = min_t(size_t, len, U32_MAX);
	if (len && msg->reply_size)
		memmove(msg->reply, data, min(msg->reply_len, msg->reply_size));
}
EXPORT_SYMBOL_GPL(leaky_reply);

static int echo(void *context, struct leaky_message *msg)
{
	leaky_reply(msg, msg->payload, msg->payload_len);
	return 0;
}

struct leaky_handler leaky_echo = { .name = "echo", .fn = echo, .public = true };

static struct leaky_handler *find_handler(const char *name)
{
	struct leaky_handler *handler;

	lockdep_assert_held(&handlers_lock);

	list_for_each_entry(handler, &handlers, link)
		if (!strcmp(handler->name, name))
			return handler;
	return NULL;
}

/**
 * leaky_handler_register() - let userspace create buckets with a handler
 * @handler: must stay valid, with its name, until it is unregistered
 *
 * Context: Process context.
 * Return: 0, -EINVAL, or -EEXIST if the name is taken.
 */
int leaky_handler_register(struct leaky_handler *handler)
{
	int err = -EEXIST;

	if (!handler->fn || !leaky_name_valid(handler->name))
		return -EINVAL;

	mutex_lock(&handlers_lock);
	if (!find_handler(handler->name)) {
		atomic_set(&handler->buckets, 0);
		list_add(&handler->link, &handlers);
		err = 0;
	}
	mutex_unlock(&handlers_lock);
	return err;
}
EXPORT_SYMBOL_GPL(leaky_handler_register);

/**
 * leaky_handler_unregister() - withdraw a handler, and remove its buckets
 * @handler: as registered
 *
 * When this returns, the handler is not running and will not run again.
 *
 * Context: Process context.
 */
void leaky_handler_unregister(struct leaky_handler *handler)
{
	mutex_lock(&handlers_lock);
	list_del(&handler->link);
	mutex_unlock(&handlers_lock);

	leaky_names_destroy_all(handler);
	/* Somebody else may be half way through removing one. */
	wait_var_event(&handler->buckets, !atomic_read_acquire(&handler->buckets));
}
EXPORT_SYMBOL_GPL(leaky_handler_unregister);

static int create_locked(const char *name, struct leaky_plan *plan)
{
	struct leaky_handler *handler = find_handler(name);

	if (!handler)
		return -ENOENT;
	if (!handler->public && plan->origin.maker == LEAKY_BY_USER)
		return -EPERM;

	plan->origin.handler = handler;
	plan->config.handler = handler->fn;
	plan->config.context = handler->context;
	return PTR_ERR_OR_ZERO(leaky_names_create(plan));
}

/* Publishes a bucket with the handler called @name, or a gate if that is empty. */
int leaky_create_with_handler(const char *name, struct leaky_plan *plan)
{
	int err;

	if (!*name)
		return PTR_ERR_OR_ZERO(leaky_names_create(plan));

	mutex_lock(&handlers_lock);
	err = create_locked(name, plan);
	mutex_unlock(&handlers_lock);
	return err;
}
