// SPDX-License-Identifier: GPL-2.0
/* The bounds on what the buckets of one user may hold in all. */
#include <linux/moduleparam.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "account.h"

static unsigned int max_buckets = 256;
module_param(max_buckets, uint, 0644);
MODULE_PARM_DESC(max_buckets, "buckets that one user may have (default 256)");

/* An account exists while it holds anything. */
struct leaky_account {
	unsigned int buckets;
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

static int charge(unsigned long uid, int buckets)
{
	struct leaky_account *account = find_or_add(uid);
	int err = 0;

	lockdep_assert_held(&accounts_lock);

	if (!account)
		return -ENOMEM;

	if (buckets > 0 && account->buckets + buckets > READ_ONCE(max_buckets))
		err = -EDQUOT;
	else
		account->buckets += buckets;

	if (!account->buckets)
		kfree(xa_erase(&accounts, uid));
	return err;
}

/* Adds to what the maker of @bucket holds. A negative amount gives back, and cannot fail. */
int leaky_account_charge(const struct leaky_bucket *bucket, int buckets)
{
	int err;

	if (!leaky_made_by_userspace(bucket))
		return 0;

	mutex_lock(&accounts_lock);
	err = charge(__kuid_val(bucket->origin.account), buckets);
	mutex_unlock(&accounts_lock);
	return err;
}
