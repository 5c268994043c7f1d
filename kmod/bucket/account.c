// SPDX-License-Identifier: GPL-2.0
/* The bounds on how many buckets and keys one user may have in all. */
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "bucket.h"

static unsigned int max_buckets = 256;
module_param(max_buckets, uint, 0644);
MODULE_PARM_DESC(max_buckets, "buckets that one user may have (default 256)");

static unsigned int max_keys = 2 * LEAKY_MAX_KEYS_MAX;
module_param(max_keys, uint, 0644);
MODULE_PARM_DESC(max_keys, "keys that one user's buckets may have room for (default 8388608)");

/* An account exists while any bucket or key counts against it. */
struct leaky_account {
	u64 buckets, keys;
};

static DEFINE_MUTEX(accounts_lock);
static DEFINE_XARRAY(accounts);		/* The index is the uid. */

static struct leaky_account *find_or_add(unsigned long uid)
{
	struct leaky_account *account = xa_load(&accounts, uid);

	if (account)
		return account;

	account = kzalloc(sizeof(*account), GFP_KERNEL_ACCOUNT);
	if (account && xa_insert(&accounts, uid, account, GFP_KERNEL_ACCOUNT)) {
		kfree(account);
		return NULL;
	}
	return account;
}

static bool exceeds(u64 held, s64 more, unsigned int bound)
{
	return more > 0 && held + more > bound;
}

static int charge_locked(unsigned long uid, s64 buckets, s64 keys)
{
	struct leaky_account *account = find_or_add(uid);
	int err = -EDQUOT;

	lockdep_assert_held(&accounts_lock);

	if (!account)
		return -ENOMEM;

	if (!exceeds(account->buckets, buckets, READ_ONCE(max_buckets)) &&
	    !exceeds(account->keys, keys, READ_ONCE(max_keys))) {
		account->buckets += buckets;
		account->keys += keys;
		err = 0;
	}

	if (!account->buckets && !account->keys)
		kfree(xa_erase(&accounts, uid));
	return err;
}

/* Adds to the account of @bucket's maker. A negative amount subtracts, and cannot fail. */
static int charge(const struct leaky_bucket *bucket, s64 buckets, s64 keys)
{
	int err;

	if (!leaky_made_by_userspace(bucket) || (!buckets && !keys))
		return 0;

	mutex_lock(&accounts_lock);
	err = charge_locked(__kuid_val(bucket->origin.account), buckets, keys);
	mutex_unlock(&accounts_lock);
	return err;
}

int leaky_account_add_buckets(const struct leaky_bucket *bucket, int count)
{
	return charge(bucket, count, 0);
}

/* Room for keys is set aside in advance, so that one bucket's use never refuses another's key. */
int leaky_account_set_keys(struct leaky_bucket *bucket, u32 count)
{
	int err = charge(bucket, 0, (s64)count - bucket->keys_charged);

	if (!err)
		bucket->keys_charged = count;
	return err;
}
