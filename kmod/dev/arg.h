/* SPDX-License-Identifier: GPL-2.0 */
/* The argument of an ioctl, whose struct may be shorter or longer than the module's. */
#ifndef LEAKY_ARG_H
#define LEAKY_ARG_H

#include <linux/uaccess.h>

/* Its size is at least the struct's first. */
struct leaky_arg {
	void __user *user;
	size_t size;
};

#define leaky_arg_get(arg, to) copy_struct_from_user(to, sizeof(*(to)), (arg).user, (arg).size)

/* Writes as much of @from as the caller's struct holds, and zeroes the rest of that. */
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

#endif /* LEAKY_ARG_H */
