// SPDX-License-Identifier: GPL-2.0
/*
 * The minor numbers of nodes.
 *
 * Containers keep copies of nodes, even across a reboot, and a copy that came to
 * open another bucket would let its writes through at the wrong pace. So a
 * privileged bucket's minor is a hash of its name. Other users' minors are in a
 * range of their own, start at a random place, and never pass to another user
 * while the module is loaded. A name that is made again gets its old minor back.
 */
#include <linux/jhash.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "node.h"

/* Minor 0 is the default bucket's. */
#define USERS_FIRST		(LEAKY_MINORS / 2)
#define PRIVILEGED_RANGE	XA_LIMIT(1, USERS_FIRST - 1)
#define USERS_RANGE		XA_LIMIT(USERS_FIRST, MINORMASK)

/* A user keeps this many names of removed buckets, before the oldest makes way. */
#define UNUSED_MAX		512
/* All the uids of one account together keep this many, and then get no new minor. */
#define ACCOUNT_UNUSED_MAX	(8 * UNUSED_MAX)

/* Minors are claimed and released one at a time, since both happen under names_lock. */
struct leaky_minor {
	/*
	 * This is NULL while the minor is unused. It is set under the xarray's lock
	 * too, so that open() never waits for another user's allocations.
	 */
	struct leaky_bucket *bucket;
	struct list_head link;		/* This is on the list while the minor is unused. */
	u32 number;
	kuid_t uid, account;
	char name[LEAKY_NAME_SIZE];
};

static DEFINE_XARRAY_ALLOC(minors);
static LIST_HEAD(unused);		/* The oldest comes first. */
static u32 next_privileged, next_user;

/* Root without its capability is a user like any other. */
static bool privileged(const struct leaky_bucket *bucket)
{
	return bucket->origin.maker != LEAKY_BY_USER;
}

/* Copies of nodes depend on this, so it must never change. */
static u32 hashed_minor(const struct leaky_bucket *bucket)
{
	if (bucket->origin.maker == LEAKY_BY_MODULE)
		return 0;
	return 1 + jhash(bucket->name, strlen(bucket->name), 0) % (USERS_FIRST - 1);
}

/* Whether @bucket should have had a minor that lasts, but another name had taken that. */
bool leaky_minor_displaced(const struct leaky_bucket *bucket, unsigned int number)
{
	return privileged(bucket) && number != hashed_minor(bucket);
}

static int choose_number(struct leaky_minor *minor, const struct leaky_bucket *bucket)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT;
	int err;

	if (!privileged(bucket))
		return xa_alloc_cyclic(&minors, &minor->number, minor, USERS_RANGE, &next_user,
				       gfp);

	minor->number = hashed_minor(bucket);
	err = xa_insert(&minors, minor->number, minor, gfp);
	if (err != -EBUSY)
		return err;
	return xa_alloc_cyclic(&minors, &minor->number, minor, PRIVILEGED_RANGE, &next_privileged,
			       gfp);
}

static struct leaky_minor *minor_alloc(const struct leaky_bucket *bucket)
{
	struct leaky_minor *minor = kzalloc(sizeof(*minor), GFP_KERNEL_ACCOUNT);
	int err;

	if (!minor)
		return ERR_PTR(-ENOMEM);

	INIT_LIST_HEAD(&minor->link);
	err = choose_number(minor, bucket);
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

/* All privileged makers count as one user. */
static bool same_user(const struct leaky_minor *minor, const struct leaky_bucket *bucket)
{
	if (minor->number < USERS_FIRST)
		return privileged(bucket);
	return !privileged(bucket) && uid_eq(minor->uid, bucket->origin.uid);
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

	if (privileged(bucket)) {
		if (of_user >= UNUSED_MAX)
			minor_free(oldest);
	} else if (of_user >= UNUSED_MAX || of_account >= ACCOUNT_UNUSED_MAX) {
		return oldest ?: ERR_PTR(-EDQUOT);
	}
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

void __init leaky_minor_init(void)
{
	next_privileged = get_random_u32() % USERS_FIRST;
	next_user = USERS_FIRST + get_random_u32() % USERS_FIRST;
}

/* Every minor has been released. */
void leaky_minor_exit(void)
{
	struct leaky_minor *minor, *next;

	list_for_each_entry_safe(minor, next, &unused, link)
		minor_free(minor);
	xa_destroy(&minors);
}
