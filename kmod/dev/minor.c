// SPDX-License-Identifier: GPL-2.0
/*
 * The minor numbers of nodes.
 *
 * Containers keep copies of nodes, so a minor never passes to another user while
 * the module is loaded. A name that is made again gets its old minor back.
 */
#include <linux/slab.h>
#include <linux/xarray.h>

#include "minor.h"

/* A user keeps this many names of removed buckets, before the oldest makes way. */
#define UNUSED_MAX		512
/* All the uids of one account together keep this many, and then get no new minor. */
#define ACCOUNT_UNUSED_MAX	(8 * UNUSED_MAX)

/* Minors are claimed and released one at a time, since names.c holds its lock for both. */
struct leaky_minor {
	/*
	 * This is NULL while the minor is unused. It is set under the xarray's lock
	 * too, so that open() never waits for another user's allocations.
	 */
	struct leaky_bucket *bucket;
	struct list_head link;		/* This is on the list while the minor is unused. */
	u32 number;
	kuid_t uid, account;
	bool privileged;
	char name[LEAKY_NAME_SIZE];
};

static DEFINE_XARRAY_ALLOC(minors);
static LIST_HEAD(unused);		/* The oldest comes first. */

/* Root without its capability is a user like any other. */
static bool privileged(const struct leaky_bucket *bucket)
{
	return bucket->origin.maker != LEAKY_BY_USER;
}

static struct leaky_minor *minor_alloc(const struct leaky_bucket *bucket)
{
	struct leaky_minor *minor = kzalloc(sizeof(*minor), GFP_KERNEL_ACCOUNT);
	int err;

	if (!minor)
		return ERR_PTR(-ENOMEM);

	INIT_LIST_HEAD(&minor->link);
	err = xa_alloc(&minors, &minor->number, minor, XA_LIMIT(0, MINORMASK), GFP_KERNEL_ACCOUNT);
	if (err < 0) {
		kfree(minor);
		return ERR_PTR(err == -EBUSY ? -ENOSPC : err);
	}
	return minor;
}

static void minor_free(struct leaky_minor *minor)
{
	xa_erase(&minors, minor->number);
	list_del(&minor->link);
	kfree(minor);
}

static bool same_user(const struct leaky_minor *minor, const struct leaky_bucket *bucket)
{
	return minor->privileged == privileged(bucket) && uid_eq(minor->uid, bucket->origin.uid);
}

static struct leaky_minor *find_or_alloc(const struct leaky_bucket *bucket)
{
	struct leaky_minor *minor, *oldest = NULL;
	unsigned int of_user = 0, of_account = 0;

	list_for_each_entry(minor, &unused, link) {
		of_account += uid_eq(minor->account, bucket->origin.account);
		if (!same_user(minor, bucket))
			continue;
		if (!strcmp(minor->name, bucket->name))
			return minor;
		if (!of_user++)
			oldest = minor;
	}

	if (of_user >= UNUSED_MAX || of_account >= ACCOUNT_UNUSED_MAX)
		return oldest ?: ERR_PTR(-EDQUOT);
	return minor_alloc(bucket);
}

static void set_bucket(struct leaky_minor *minor, struct leaky_bucket *bucket)
{
	xa_lock(&minors);
	minor->bucket = bucket;
	xa_unlock(&minors);
}

/* Returns a minor that opens @bucket from now until it is released, or an error. */
int leaky_minor_claim(struct leaky_bucket *bucket)
{
	struct leaky_minor *minor = find_or_alloc(bucket);

	if (IS_ERR(minor))
		return PTR_ERR(minor);

	list_del_init(&minor->link);
	memcpy(minor->name, bucket->name, sizeof(minor->name));
	minor->privileged = privileged(bucket);
	minor->uid = bucket->origin.uid;
	minor->account = bucket->origin.account;
	set_bucket(minor, bucket);
	return minor->number;
}

void leaky_minor_release(unsigned int number)
{
	struct leaky_minor *minor = xa_load(&minors, number);

	set_bucket(minor, NULL);
	list_add_tail(&minor->link, &unused);
}

/* Returns a new reference, or NULL. */
struct leaky_bucket *leaky_minor_get_bucket(unsigned int number)
{
	struct leaky_bucket *bucket;
	struct leaky_minor *minor;

	xa_lock(&minors);
	minor = xa_load(&minors, number);
	bucket = minor ? minor->bucket : NULL;
	if (bucket)
		kref_get(&bucket->ref);
	xa_unlock(&minors);
	return bucket;
}

/* Every minor has been released. */
void leaky_minor_exit(void)
{
	struct leaky_minor *minor, *next;

	list_for_each_entry_safe(minor, next, &unused, link)
		minor_free(minor);
	xa_destroy(&minors);
}
