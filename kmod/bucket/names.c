// SPDX-License-Identifier: GPL-2.0
/* The published buckets, which have a name and a node. The table owns the maker's reference. */
#include <linux/hashtable.h>
#include <linux/stringhash.h>

#include "bucket.h"

static DEFINE_MUTEX(names_lock);
static DEFINE_HASHTABLE(names, 10);
static bool watched;	/* A watcher saves all these buckets. names_lock guards this. */
static const struct leaky_node_ops *node_ops;

static unsigned int name_hash(const char *name)
{
	return full_name_hash(NULL, name, strlen(name));
}

static struct leaky_bucket *find(const char *name)
{
	struct leaky_bucket *bucket;

	lockdep_assert_held(&names_lock);

	hash_for_each_possible(names, bucket, by_name, name_hash(name))
		if (!strcmp(bucket->name, name))
			return bucket;
	return NULL;
}

static int publish(struct leaky_bucket *bucket, umode_t mode, kgid_t gid)
{
	struct leaky_node *node;
	int err = find(bucket->name) ? -EEXIST : leaky_account_add_buckets(bucket, 1);

	if (err)
		return err;

	bucket->published = true;
	if (watched)
		leaky_bucket_set_watched(bucket, true);
	node = node_ops->add(bucket, mode, gid);
	if (IS_ERR(node)) {
		leaky_account_add_buckets(bucket, -1);
		return PTR_ERR(node);
	}

	bucket->node = node;
	hash_add(names, &bucket->by_name, name_hash(bucket->name));
	return 0;
}

/* Userspace may remove its own buckets at any time, so only a driver may use the result. */
struct leaky_bucket *leaky_names_create(const struct leaky_plan *plan)
{
	const struct leaky_config *config = &plan->config;
	struct leaky_bucket *bucket;
	int err;

	if (!config->mode || config->mode & ~0666 || !gid_valid(config->gid))
		return ERR_PTR(-EINVAL);

	bucket = leaky_bucket_create(plan);
	if (IS_ERR(bucket))
		return bucket;

	mutex_lock(&names_lock);
	err = publish(bucket, config->mode, config->gid);
	mutex_unlock(&names_lock);
	if (err) {
		leaky_bucket_remove(bucket);
		leaky_bucket_drain(bucket);
		return ERR_PTR(err);
	}
	return bucket;
}

/* The turns stop before the name is free, so two buckets of one name never both give them. */
static void remove(struct leaky_bucket *bucket)
{
	lockdep_assert_held(&names_lock);

	leaky_bucket_remove(bucket);
	node_ops->remove(bucket->node);
	bucket->node = NULL;
	hash_del(&bucket->by_name);
	leaky_account_add_buckets(bucket, -1);
	if (watched)
		leaky_news_add(LEAKY_NEWS_BUCKET | LEAKY_NEWS_KEYS);
}

/* Removes and drains a bucket. Draining waits for the handler, so it is done without the lock. */
int leaky_names_destroy(struct leaky_bucket *bucket)
{
	bool named;

	mutex_lock(&names_lock);
	named = bucket->node;
	if (named)
		remove(bucket);
	mutex_unlock(&names_lock);
	if (!named)
		return -ENODEV;

	leaky_bucket_drain(bucket);
	return 0;
}

/* Destroys the buckets that have @handler, or all buckets if it is NULL. */
void leaky_names_destroy_all(const struct leaky_handler *handler)
{
	struct leaky_bucket *bucket;
	struct hlist_node *next;
	HLIST_HEAD(removed);
	unsigned int i;

	mutex_lock(&names_lock);
	hash_for_each_safe(names, i, next, bucket, by_name) {
		if (handler && bucket->origin.handler != handler)
			continue;
		remove(bucket);
		hlist_add_head(&bucket->by_name, &removed);
	}
	mutex_unlock(&names_lock);

	hlist_for_each_entry_safe(bucket, next, &removed, by_name)
		leaky_bucket_drain(bucket);
}

/* Returns a new reference, or NULL. */
struct leaky_bucket *leaky_names_find(const char *name)
{
	struct leaky_bucket *bucket;

	mutex_lock(&names_lock);
	bucket = find(name);
	if (bucket)
		kref_get(&bucket->ref);
	mutex_unlock(&names_lock);
	return bucket;
}

/* A watcher comes or goes. There is at most one, and another gets -EBUSY. */
int leaky_names_set_watched(bool on)
{
	struct leaky_bucket *bucket;
	unsigned int i;

	mutex_lock(&names_lock);
	if (watched == on) {
		mutex_unlock(&names_lock);
		return -EBUSY;
	}

	watched = on;
	hash_for_each(names, i, bucket, by_name) {
		leaky_bucket_set_watched(bucket, on);
		cond_resched();
	}
	mutex_unlock(&names_lock);
	return 0;
}

/* The watcher is about to read every bucket. Any bucket that has sent news has its node by now. */
void leaky_names_begin_write(void)
{
	struct leaky_bucket *bucket;
	unsigned int i;

	mutex_lock(&names_lock);
	hash_for_each(names, i, bucket, by_name) {
		leaky_bucket_begin_write(bucket);
		cond_resched();
	}
	mutex_unlock(&names_lock);
}

void __init leaky_names_init(const struct leaky_node_ops *ops)
{
	node_ops = ops;
}
