// SPDX-License-Identifier: GPL-2.0
/* The key of a call from userspace: the one that it brings, or the caller's uid or cgroup. */
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "ioctl.h"

int leaky_key_from_user(struct leaky_key_copy *key, const struct leaky_key_ref *ref)
{
	key->name = (struct leaky_key_name){ key->bytes, ref->len };
	if (ref->reserved || ref->len > LEAKY_KEY_MAX || (ref->name && !ref->len))
		return -EINVAL;
	if (!ref->len)
		return 0;
	return copy_from_user(key->bytes, leaky_user_ptr(ref->name), ref->len) ? -EFAULT : 0;
}

/* In @text, %XX stands for a byte. */
int leaky_key_from_text(struct leaky_key_copy *key, const char *text)
{
	u32 len;

	for (len = 0; *text && len < LEAKY_KEY_MAX; len++) {
		u8 byte = *text++;

		if (byte == '%') {
			/* This stops at the first character that is no digit, such as a NUL. */
			if (hex2bin(&byte, text, 1))
				return -EINVAL;
			text += 2;
		}
		key->bytes[len] = byte;
	}
	key->name = (struct leaky_key_name){ key->bytes, len };
	return *text || !len ? -EINVAL : 0;
}

/* A path lasts through a restart of its service, as the cgroup's id does not. */
static void name_cgroup(struct leaky_key_copy *key)
{
	strscpy(key->bytes, "/", sizeof(key->bytes));
#ifdef CONFIG_CGROUPS
	rcu_read_lock();
	cgroup_path(task_dfl_cgroup(current), key->bytes, sizeof(key->bytes));
	rcu_read_unlock();
#endif
}

/*
 * Does what leaky_entry_prepare() does, for a request that brings @key. If the bucket's keys are
 * uids or cgroups, the caller's is written to @key. Either way @entry points to @key.
 */
int leaky_prepare_with_key(const struct leaky_bucket *bucket, struct leaky_entry *entry,
			   struct leaky_terms *terms, struct leaky_key_copy *key)
{
	int err;

	terms->key = leaky_key_or_null(key);
	err = leaky_entry_prepare(bucket, entry, terms);
	if (err)
		return err;

	if (bucket->line.key_by == LEAKY_KEY_BY_USER)
		scnprintf(key->bytes, sizeof(key->bytes), "%u", __kuid_val(current_euid()));
	else if (bucket->line.key_by == LEAKY_KEY_BY_CGROUP)
		name_cgroup(key);
	else
		return 0;

	key->name = (struct leaky_key_name){ key->bytes, strnlen(key->bytes, LEAKY_KEY_MAX) };
	entry->key = &key->name;
	return 0;
}
