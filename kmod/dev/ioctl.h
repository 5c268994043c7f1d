/* SPDX-License-Identifier: GPL-2.0 */
/* The ioctls that have a file of their own, and how they reach their argument. */
#ifndef LEAKY_IOCTL_H
#define LEAKY_IOCTL_H

#include <linux/uaccess.h>

#include "client.h"

/* The caller's struct may be shorter or longer than the module's, but not below its first size. */
struct leaky_arg {
	void __user *user;
	size_t size;
};

/* The sizes are usually equal, and a hardened kernel need not check a copy of a constant size. */
static __always_inline int __leaky_arg_get(struct leaky_arg arg, void *to, size_t size)
{
	if (likely(arg.size == size))
		return copy_from_user(to, arg.user, size) ? -EFAULT : 0;
	return copy_struct_from_user(to, size, arg.user, arg.size);
}

#define leaky_arg_get(arg, to) __leaky_arg_get(arg, to, sizeof(*(to)))

/* Writes as much of @from as fits in the caller's struct, and zeroes the rest of that. */
static inline int leaky_arg_put(struct leaky_arg arg, const void *from, size_t size)
{
	size = min(size, arg.size);
	if (copy_to_user(arg.user, from, size) || clear_user(arg.user + size, arg.size - size))
		return -EFAULT;
	return 0;
}

/* An address comes as 64 bits. One that cannot be a pointer here gives one that faults. */
static inline void __user *leaky_user_ptr(u64 address)
{
	return u64_to_user_ptr(min_t(u64, address, ULONG_MAX));
}

/* call.c */
int leaky_ioctl_do(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_submit(struct leaky_client *client, struct leaky_arg arg);

/* change.c */
int leaky_ioctl_create(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_change(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_change_key(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_remove(struct leaky_client *client, struct leaky_arg arg);

/* info.c */
int leaky_ioctl_info(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_key_info(struct leaky_client *client, struct leaky_arg arg);

/* usage.c */
int leaky_ioctl_save(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_restore(struct leaky_client *client, struct leaky_arg arg);

/* credit.c */
int leaky_ioctl_report(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_credit(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_key_report(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_key_credit(struct leaky_client *client, struct leaky_arg arg);

/* margin.c */
int leaky_ioctl_watch(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_margin(struct leaky_client *client, struct leaky_arg arg);

/* ioctl.c */
long leaky_ioctl(struct file *file, unsigned int cmd, unsigned long arg);
long leaky_compat_ioctl(struct file *file, unsigned int cmd, unsigned long arg);

#endif /* LEAKY_IOCTL_H */
