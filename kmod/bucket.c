// SPDX-License-Identifier: GPL-2.0
/* A bucket's lifetime, and the calls that act on it as a whole. */
#include <linux/ctype.h>
#include <linux/export.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>
#include <linux/wait_bit.h>

#include "core/forecast.h"
#include "core/setup.h"
#include "dispatch.h"

bool leaky_name_valid(const char *name)
{
	size_t i, len = name ? strnlen(name, LEAKY_NAME_SIZE) : 0;

	if (!len || len == LEAKY_NAME_SIZE || !strcmp(name, LEAKY_DEFAULT_NAME))
		return false;

	/* The kernel's isalnum() also knows Latin-1. */
	for (i = 0; i < len; i++)
		if (!(isascii(name[i]) && isalnum(name[i])) && !(i && strchr("_.-", name[i])))
			return false;
	return true;
}

/* Returns a bucket that is not yet published, with the maker's reference. */
struct leaky_bucket *leaky_bucket_create(const struct leaky_config *config,
					 const struct leaky_origin *origin)
{
	static atomic64_t last_id;
	struct leaky_bucket *bucket;
	int err;

	if (origin->maker != LEAKY_BY_MODULE && !leaky_name_valid(config->name))
		return ERR_PTR(-EINVAL);

	bucket = kzalloc(sizeof(*bucket), GFP_KERNEL_ACCOUNT);
	if (!bucket)
		return ERR_PTR(-ENOMEM);

	err = leaky_line_init(&bucket->line, &config->settings, !config->handler);
	if (err) {
		kfree(bucket);
		return ERR_PTR(err);
	}

	leaky_dispatch_init_bucket(bucket);
	mutex_init(&bucket->setup_lock);
	init_waitqueue_head(&bucket->drain_wait);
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
	return bucket;
}

/* The first phase of the end stops arrivals and turns, and does not wait. */
void leaky_bucket_remove(struct leaky_bucket *bucket)
{
	struct leaky_locked locked;

	leaky_lock_and_advance(bucket, &locked);
	leaky_line_remove(&bucket->line);
	leaky_advance_and_unlock(bucket, &locked);
}

/* The second phase waits for the handler and the callbacks, and drops the maker's reference. */
void leaky_bucket_drain(struct leaky_bucket *bucket)
{
	struct leaky_handler *handler = bucket->origin.handler;

	leaky_dispatch_drain(bucket);
	smp_store_release(&bucket->drained, true); /* See leaky_bucket_drained(). */
	wake_up_all(&bucket->drain_wait);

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
	mutex_destroy(&bucket->setup_lock);
	kfree(bucket);
}

void leaky_bucket_put(struct leaky_bucket *bucket)
{
	might_sleep();
	kref_put(&bucket->ref, bucket_free);
}

/* Locks the bucket in any case, and returns false if it has been removed. */
static bool __must_check lock_and_check(struct leaky_bucket *bucket, struct leaky_locked *locked)
	__acquires(&bucket->lock)
{
	leaky_lock_and_advance(bucket, locked);
	return !bucket->line.removed;
}

/**
 * leaky_configure() - change a bucket's settings, for those already waiting too
 * @bucket: the bucket
 * @change: the fields to change, named by its mask
 *
 * Context: Process context.
 * Return: 0, or -EINVAL, -ENOMEM or -ENODEV, which change nothing.
 */
int leaky_configure(struct leaky_bucket *bucket, const struct leaky_settings *change)
{
	struct leaky_setup setup;
	struct leaky_locked locked;
	int err;

	mutex_lock(&bucket->setup_lock);
	err = leaky_setup_prepare(&setup, &bucket->line, change);
	if (!err) {
		spin_lock_irq(&bucket->lock);
		leaky_setup_grow(&setup, &bucket->line);
		spin_unlock_irq(&bucket->lock);

		if (lock_and_check(bucket, &locked))
			leaky_setup_commit(&setup, &bucket->line, locked.now);
		else
			err = -ENODEV;
		leaky_advance_and_unlock(bucket, &locked);
	}
	mutex_unlock(&bucket->setup_lock);

	leaky_setup_free(&setup);
	leaky_dispatch_catch_up(bucket);
	return err;
}
EXPORT_SYMBOL_GPL(leaky_configure);

/* @holder is NULL for the kernel's own hold, and only then may the context be atomic. */
int leaky_bucket_hold(struct leaky_bucket *bucket, u64 duration, struct pid *holder)
{
	struct leaky_locked locked;
	struct pid *former = NULL;
	int err = -ENODEV;

	if (lock_and_check(bucket, &locked))
		err = leaky_line_hold(&bucket->line, duration, locked.now);
	if (!err && holder && bucket->line.held_until == locked.now + duration) {
		former = bucket->holder;
		bucket->holder = get_pid(holder);
		bucket->holder_until = bucket->line.held_until;
	}
	leaky_advance_and_unlock(bucket, &locked);

	put_pid(former);
	return err;
}

/**
 * leaky_hold() - stop all turns for a time
 * @bucket: the bucket
 * @duration: counted from now; a hold that ends later stands
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0, -ERANGE if @duration is negative or past max_stall, or -ENODEV.
 */
int leaky_hold(struct leaky_bucket *bucket, ktime_t duration)
{
	return leaky_bucket_hold(bucket, duration, NULL);
}
EXPORT_SYMBOL_GPL(leaky_hold);

static int act_on_line(struct leaky_bucket *bucket, void (*act)(struct leaky_line *line, u64 now))
{
	struct leaky_locked locked;
	bool live = lock_and_check(bucket, &locked);

	if (live)
		act(&bucket->line, locked.now);
	leaky_advance_and_unlock(bucket, &locked);
	return live ? 0 : -ENODEV;
}

/**
 * leaky_resume() - lift a hold
 * @bucket: the bucket
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0 or -ENODEV.
 */
int leaky_resume(struct leaky_bucket *bucket)
{
	return act_on_line(bucket, leaky_line_resume);
}
EXPORT_SYMBOL_GPL(leaky_resume);

/**
 * leaky_reset() - lift a hold, forget what is owed and revoke leases
 * @bucket: the bucket
 *
 * Waiters stay. A revoked lease must still be released.
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0 or -ENODEV.
 */
int leaky_reset(struct leaky_bucket *bucket)
{
	return act_on_line(bucket, leaky_line_reset);
}
EXPORT_SYMBOL_GPL(leaky_reset);

/* Gives the pid and the uid as the two namespaces see them. */
int leaky_bucket_info(struct leaky_bucket *bucket, struct leaky_info *info,
		      struct pid_namespace *pid_ns, struct user_namespace *user_ns)
{
	const struct leaky_line *line = &bucket->line;
	struct leaky_locked locked;
	bool live;

	memset(info, 0, sizeof(*info));
	memcpy(info->name, bucket->name, sizeof(info->name));
	memcpy(info->handler, bucket->handler_name, sizeof(info->handler));
	info->id = bucket->id;
	info->uid = from_kuid_munged(user_ns, bucket->origin.uid);
	if (bucket->origin.maker != LEAKY_BY_USER)
		info->flags |= LEAKY_INFO_ADMIN;
	if (bucket->origin.maker == LEAKY_BY_DRIVER)
		info->flags |= LEAKY_INFO_DRIVER;

	live = lock_and_check(bucket, &locked);
	leaky_line_describe(&bucket->line, info, locked.now);
	if (line->held_until > locked.now && line->held_until == bucket->holder_until)
		info->hold_pid = pid_nr_ns(bucket->holder, pid_ns);
	leaky_advance_and_unlock(bucket, &locked);
	return live ? 0 : -ENODEV;
}

/**
 * leaky_get_info() - take a snapshot of a bucket
 * @bucket: the bucket
 * @info: filled in; too large for the stack
 *
 * Context: Wherever a spinlock_t may be taken.
 * Return: 0 or -ENODEV.
 */
int leaky_get_info(struct leaky_bucket *bucket, struct leaky_info *info)
{
	return leaky_bucket_info(bucket, info, &init_pid_ns, &init_user_ns);
}
EXPORT_SYMBOL_GPL(leaky_get_info);
