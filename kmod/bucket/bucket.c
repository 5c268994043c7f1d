// SPDX-License-Identifier: GPL-2.0
/* A bucket's lifetime. */
#include <linux/pid.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "core/change.h"
#include "dispatch.h"

bool leaky_name_valid(const char *name)
{
	return name && leaky_spelling_valid(name) && strcmp(name, LEAKY_DEFAULT_NAME);
}

/* Returns a bucket that is not yet published, with the maker's reference. */
struct leaky_bucket *leaky_bucket_create(const struct leaky_plan *plan)
{
	const struct leaky_config *config = &plan->config;
	const struct leaky_origin *origin = &plan->origin;
	const struct leaky_change settings = { config->settings, config->extras };
	static atomic64_t last_id;
	struct leaky_bucket *bucket;
	int err;

	if (origin->maker != LEAKY_BY_MODULE && !leaky_name_valid(config->name))
		return ERR_PTR(-EINVAL);

	bucket = kzalloc(sizeof(*bucket), GFP_KERNEL_ACCOUNT);
	if (!bucket)
		return ERR_PTR(-ENOMEM);

	err = leaky_line_init(&bucket->line, &settings, plan->calendars, !config->handler);
	if (err) {
		kfree(bucket);
		return ERR_PTR(err);
	}

	leaky_line_set_closed(&bucket->line, plan->closed, 0);
	leaky_dispatch_init_bucket(bucket);
	mutex_init(&bucket->change_lock);
	init_waitqueue_head(&bucket->drain_wait);
	init_waitqueue_head(&bucket->agent_wait);
	kref_init(&bucket->ref);
	bucket->handler = config->handler;
	bucket->context = config->context;
	bucket->origin = *origin;
	bucket->id = atomic64_inc_return(&last_id);
	strscpy(bucket->name, config->name, sizeof(bucket->name));
	if (origin->handler) {
		strscpy(bucket->handler_name, origin->handler->name, sizeof(bucket->handler_name));
		atomic_inc(&origin->handler->buckets);
	}

	err = leaky_account_set_keys(bucket, bucket->line.config.extras.max_keys);
	if (err) {
		leaky_bucket_remove(bucket);
		leaky_bucket_drain(bucket);
		return ERR_PTR(err);
	}
	return bucket;
}

/* This is the first phase of a bucket's end. It stops arrivals and turns, and does not wait. */
void leaky_bucket_remove(struct leaky_bucket *bucket)
{
	struct leaky_locked locked;

	leaky_lock_and_advance(bucket, &locked);
	leaky_line_remove(&bucket->line);
	leaky_advance_and_unlock(bucket, &locked);
}

/* An open file may keep a removed bucket for a long time, so its keys are freed early. */
static void free_keys(struct leaky_bucket *bucket)
{
	struct leaky_keys *keys;

	mutex_lock(&bucket->change_lock);
	spin_lock_irq(&bucket->lock);
	keys = leaky_line_take_keys(&bucket->line);
	spin_unlock_irq(&bucket->lock);
	leaky_keys_free(keys);
	leaky_account_set_keys(bucket, 0);
	mutex_unlock(&bucket->change_lock);
}

/* The second phase waits for the handler and the callbacks, and drops the maker's reference. */
void leaky_bucket_drain(struct leaky_bucket *bucket)
{
	struct leaky_handler *handler = bucket->origin.handler;

	leaky_dispatch_drain(bucket);
	smp_store_release(&bucket->drained, true); /* See leaky_bucket_drained(). */
	wake_up_all(&bucket->drain_wait);
	wake_up_all(&bucket->agent_wait);
	free_keys(bucket);

	if (handler && atomic_dec_and_test(&handler->buckets))
		wake_up_var(&handler->buckets);
	leaky_bucket_put(bucket);
}

static void bucket_free(struct kref *ref)
{
	struct leaky_bucket *bucket = container_of(ref, struct leaky_bucket, ref);

	WARN_ON_ONCE(!bucket->drained);
	leaky_line_free(&bucket->line);
	put_pid(bucket->holder);
	mutex_destroy(&bucket->change_lock);
	kfree(bucket);
}

void leaky_bucket_put(struct leaky_bucket *bucket)
{
	might_sleep();
	kref_put(&bucket->ref, bucket_free);
}
