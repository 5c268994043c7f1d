// SPDX-License-Identifier: GPL-2.0
/* The ioctls: who may make each, and how its argument is copied. */
#include <linux/capability.h>
#include <linux/compat.h>
#include <linux/cred.h>
#include <linux/nospec.h>
#include <linux/pid_namespace.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/user_namespace.h>

#include "call.h"
#include "caller_key.h"
#include "handler.h"
#include "ioctl.h"
#include "job.h"
#include "minor.h"
#include "names.h"
#include "operate.h"

/* Each first size ends at the same field in the one layout for 32 and 64 bits. */
static_assert(offsetofend(struct leaky_call, outcome) == LEAKY_CALL_SIZE_VER0);
static_assert(offsetofend(struct leaky_finish, cost) == LEAKY_FINISH_SIZE_VER0);
static_assert(offsetofend(struct leaky_hold, duration_ns) == LEAKY_HOLD_SIZE_VER0);
static_assert(offsetofend(struct leaky_cancel, id) == LEAKY_CANCEL_SIZE_VER0);
static_assert(offsetofend(struct leaky_info, waits) == LEAKY_INFO_SIZE_VER0);
static_assert(sizeof(struct leaky_settings) == LEAKY_SETTINGS_SIZE_VER0);
static_assert(offsetofend(struct leaky_create, settings) == LEAKY_CREATE_SIZE_VER0);
static_assert(sizeof(struct leaky_key_ref) == LEAKY_KEY_REF_SIZE_VER0);
static_assert(offsetofend(struct leaky_key_change, settings) == LEAKY_KEY_CHANGE_SIZE_VER0);
static_assert(offsetofend(struct leaky_key_info, settings) == LEAKY_KEY_INFO_SIZE_VER0);

/* A copied argument, and where it came from. */
struct leaky_arg {
	void __user *user;
	size_t size;
	union {
		struct leaky_call call;
		struct leaky_finish finish;
		struct leaky_hold hold;
		struct leaky_cancel cancel;
		struct leaky_change change;
		struct leaky_create create;
		struct leaky_key_ref key;
		struct leaky_key_change key_change;
		struct leaky_key_info key_info;
	} in;
};

static int ioctl_do(struct leaky_client *client, struct leaky_arg *arg)
{
	return leaky_call_do(client, &arg->in.call, arg->user);
}

static int ioctl_submit(struct leaky_client *client, struct leaky_arg *arg)
{
	return leaky_call_submit(client, &arg->in.call, arg->user);
}

static int ioctl_cancel(struct leaky_client *client, struct leaky_arg *arg)
{
	return leaky_job_cancel(client, arg->in.cancel.id);
}

static int ioctl_finish(struct leaky_client *client, struct leaky_arg *arg)
{
	const struct leaky_finish *finish = &arg->in.finish;

	if (finish->flags & ~LEAKY_FINISH_COST || (!finish->flags && finish->cost))
		return -EINVAL;
	return leaky_job_finish(client, finish->id, finish->flags ? &finish->cost : NULL);
}

static int ioctl_hold(struct leaky_client *client, struct leaky_arg *arg)
{
	const struct leaky_hold *hold = &arg->in.hold;
	struct leaky_key_copy key;
	int err = leaky_key_from_user(&key, &hold->key);

	if (err)
		return err;
	if (!key.name.len)
		return leaky_bucket_hold(client->bucket, hold->duration_ns, task_tgid(current));
	return leaky_bucket_hold_key(client->bucket, key.name, hold->duration_ns, GFP_KERNEL);
}

/* Writes as much of @from as the caller's struct holds, and zeroes the rest of that. */
static int copy_result(const struct leaky_arg *arg, const void *from, size_t size)
{
	size = min(size, arg->size);
	if (copy_to_user(arg->user, from, size) || clear_user(arg->user + size, arg->size - size))
		return -EFAULT;
	return 0;
}

static int ioctl_info(struct leaky_client *client, struct leaky_arg *arg)
{
	struct leaky_info *info = kmalloc(sizeof(*info), GFP_KERNEL_ACCOUNT);
	int err;

	if (!info)
		return -ENOMEM;

	err = leaky_bucket_info(client->bucket, info, task_active_pid_ns(current),
				current_user_ns());
	info->now_ns = leaky_moment_to_user(info->now_ns);
	if (leaky_minor_displaced(client->bucket, client->minor))
		info->flags |= LEAKY_INFO_OTHER_MINOR;
	err = err ?: copy_result(arg, info, sizeof(*info));
	kfree(info);
	return err;
}

static int ioctl_key_info(struct leaky_client *client, struct leaky_arg *arg)
{
	struct leaky_key_info *info = &arg->in.key_info;
	int err = leaky_get_key_info(client->bucket, info);

	info->now_ns = leaky_moment_to_user(info->now_ns);
	return err ?: copy_result(arg, info, sizeof(*info));
}

/* This is CONFIGURE too, whose struct is the start of this one. */
static int ioctl_change(struct leaky_client *client, struct leaky_arg *arg)
{
	if (client->bucket->origin.maker == LEAKY_BY_DRIVER)
		return -EPERM;
	return leaky_change(client->bucket, &arg->in.change);
}

static int ioctl_change_key(struct leaky_client *client, struct leaky_arg *arg)
{
	const struct leaky_key_change *change = &arg->in.key_change;
	struct leaky_key_copy key;

	if (client->bucket->origin.maker == LEAKY_BY_DRIVER)
		return -EPERM;
	if (change->reserved)
		return -EINVAL;
	return leaky_key_from_user(&key, &change->key) ?:
	       leaky_change_key(client->bucket, key.bytes, key.name.len, &change->settings,
				change->flags);
}

static int ioctl_resume_key(struct leaky_client *client, struct leaky_arg *arg)
{
	struct leaky_key_copy key;

	return leaky_key_from_user(&key, &arg->in.key) ?:
	       leaky_resume_key(client->bucket, key.bytes, key.name.len);
}

static int ioctl_resume(struct leaky_client *client, struct leaky_arg *arg)
{
	return leaky_resume(client->bucket);
}

static int ioctl_reset(struct leaky_client *client, struct leaky_arg *arg)
{
	int err = leaky_reset(client->bucket);

	leaky_dispatch_catch_up(client->bucket);
	return err;
}

static int ioctl_remove(struct leaky_client *client, struct leaky_arg *arg)
{
	if (!leaky_made_by_userspace(client->bucket))
		return -EPERM;
	return leaky_names_destroy(client->bucket);
}

static bool zero_padded(const char name[LEAKY_NAME_SIZE])
{
	size_t len = strnlen(name, LEAKY_NAME_SIZE);

	return len < LEAKY_NAME_SIZE && !memchr_inv(name + len, 0, LEAKY_NAME_SIZE - len);
}

static int choose_group(const struct leaky_create *create, kgid_t *gid)
{
	if (!(create->flags & LEAKY_CREATE_GID)) {
		*gid = current_egid();
		return create->gid ? -EINVAL : 0;
	}

	*gid = make_kgid(current_user_ns(), create->gid);
	if (!gid_valid(*gid))
		return -EINVAL;
	return in_egroup_p(*gid) || ns_capable(current_user_ns(), CAP_CHOWN) ? 0 : -EPERM;
}

/* All the uids in a user's namespaces share that user's limits, unless the user is root. */
static kuid_t current_account(void)
{
	const struct user_namespace *ns;
	kuid_t account = current_euid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			account = ns->owner;
	return account;
}

static int ioctl_create(struct leaky_client *client, struct leaky_arg *arg)
{
	const struct leaky_create *create = &arg->in.create;
	struct leaky_origin origin = {
		.maker = LEAKY_BY_USER,
		.uid = current_euid(),
		.account = current_account(),
	};
	struct leaky_config config = {
		.name = create->name,
		.settings = create->settings,
		.mode = create->mode,
		.extras = create->extras,
	};

	if (client->bucket->origin.maker != LEAKY_BY_MODULE)
		return -ENOTTY;
	if (create->flags & ~LEAKY_CREATE_GID || create->reserved || config.mode != create->mode)
		return -EINVAL;
	if (!zero_padded(create->name) || !zero_padded(create->handler))
		return -EINVAL;

	/* A caller may well lack the capability, so that is not audited. */
	if (ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN))
		origin.maker = LEAKY_BY_ADMIN;
	return choose_group(create, &config.gid) ?:
	       leaky_create_with_handler(create->handler, &config, &origin);
}

struct leaky_command {
	int (*run)(struct leaky_client *client, struct leaky_arg *arg);
	unsigned int cmd;
	u16 first_size;		/* The shortest argument that is accepted. */
	fmode_t mode;		/* The file must be open for all of these. */
	bool authority;
	bool request;		/* The line reports a removal, so that the outcome does too. */
};

#define COMMAND(name, fn, ...) \
	[_IOC_NR(LEAKY_IOC_##name)] = { fn, LEAKY_IOC_##name, __VA_ARGS__ }
#define FMODE_BOTH	(FMODE_READ | FMODE_WRITE)

static const struct leaky_command commands[] = {
	COMMAND(DO,	   ioctl_do,	    LEAKY_CALL_SIZE_VER0, FMODE_WRITE, .request = true),
	COMMAND(FINISH,	   ioctl_finish,    LEAKY_FINISH_SIZE_VER0, FMODE_WRITE),
	COMMAND(HOLD,	   ioctl_hold,	    LEAKY_HOLD_SIZE_VER0, FMODE_WRITE),
	COMMAND(SUBMIT,	   ioctl_submit,    LEAKY_CALL_SIZE_VER0, FMODE_BOTH, .request = true),
	COMMAND(CANCEL,	   ioctl_cancel,    LEAKY_CANCEL_SIZE_VER0, FMODE_BOTH),
	COMMAND(INFO,	   ioctl_info,	    LEAKY_INFO_SIZE_VER0),
	COMMAND(CHANGE,	   ioctl_change,    LEAKY_SETTINGS_SIZE_VER0, FMODE_WRITE,
		.authority = true),
	COMMAND(RESUME,	   ioctl_resume,    0, FMODE_WRITE, .authority = true),
	COMMAND(RESET,	   ioctl_reset,	    0, FMODE_WRITE, .authority = true),
	COMMAND(REMOVE,	   ioctl_remove,    0, FMODE_WRITE, .authority = true),
	COMMAND(CREATE,	   ioctl_create,    LEAKY_CREATE_SIZE_VER0, FMODE_WRITE),
	COMMAND(CHANGE_KEY, ioctl_change_key, LEAKY_KEY_CHANGE_SIZE_VER0, FMODE_WRITE,
		.authority = true),
	COMMAND(RESUME_KEY, ioctl_resume_key, LEAKY_KEY_REF_SIZE_VER0, FMODE_WRITE,
		.authority = true),
	COMMAND(KEY_INFO,  ioctl_key_info,  LEAKY_KEY_INFO_SIZE_VER0),
};

/* This ignores the size in @cmd, so that structs can grow. */
static const struct leaky_command *find_command(unsigned int cmd)
{
	const struct leaky_command *command;

	if (_IOC_NR(cmd) >= ARRAY_SIZE(commands))
		return NULL;

	command = &commands[array_index_nospec(_IOC_NR(cmd), ARRAY_SIZE(commands))];
	return command->run && !((cmd ^ command->cmd) & ~IOCSIZE_MASK) ? command : NULL;
}

/* This asks about the caller, not the opener, so passing a descriptor passes no authority. */
static bool has_authority(const struct leaky_origin *origin)
{
	if (origin->maker == LEAKY_BY_USER && uid_eq(origin->uid, current_euid()))
		return true;
	return capable(CAP_SYS_ADMIN);
}

static int copy_arg(struct leaky_arg *arg, const struct leaky_command *command)
{
	unsigned int cmd = command->cmd;

	if (_IOC_DIR(cmd) == _IOC_NONE)
		return arg->user || arg->size ? -EINVAL : 0;
	if (arg->size < command->first_size)
		return -EINVAL;
	if (!(_IOC_DIR(cmd) & _IOC_WRITE))
		return 0;
	return copy_struct_from_user(&arg->in, min_t(size_t, _IOC_SIZE(cmd), sizeof(arg->in)),
				     arg->user, arg->size);
}

/* This is out of line, or the short path would pay for zeroing its frame. */
static noinline long run_command(struct file *file, unsigned int cmd, void __user *user)
{
	const struct leaky_command *command = find_command(cmd);
	struct leaky_client *client = file->private_data;
	struct leaky_arg arg;

	if (!command)
		return -ENOTTY;
	if (command->mode & ~file->f_mode || !(file->f_mode & FMODE_BOTH))
		return -EBADF;
	if (!command->request && READ_ONCE(client->bucket->line.removed))
		return -ENODEV;
	if (command->authority && !has_authority(&client->bucket->origin))
		return -EPERM;

	arg.user = user;
	arg.size = _IOC_SIZE(cmd);
	return copy_arg(&arg, command) ?: command->run(client, &arg);
}

static long ioctl_pass(struct file *file, unsigned long cost)
{
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (cost > U32_MAX)
		return -ERANGE;
	return leaky_client_pass(file->private_data, cost ?: 1) ? 0 : -EAGAIN;
}

/* The buffer is small since it is zeroed at each call. A longer key takes the full path. */
static noinline long ioctl_pass_key(struct file *file, const struct leaky_pass __user *user)
{
	struct leaky_pass pass;
	char key[64];

	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (copy_from_user(&pass, user, sizeof(pass)))
		return -EFAULT;
	if (pass.reserved || pass.key.reserved || !pass.key.len)
		return -EINVAL;
	if (pass.key.len > sizeof(key) || pass.key.name > ULONG_MAX)
		return -EAGAIN;
	if (copy_from_user(key, u64_to_user_ptr(pass.key.name), pass.key.len))
		return -EFAULT;
	return leaky_client_pass_key(file->private_data, (struct leaky_key_name){ key, pass.key.len },
				     pass.cost ?: 1) ? 0 : -EAGAIN;
}

static __always_inline long ioctl_any(struct file *file, unsigned int cmd, unsigned long arg,
				      void __user *user)
{
	if (cmd == LEAKY_IOC_PASS)
		return ioctl_pass(file, arg);
	if (cmd == LEAKY_IOC_PASS_KEY)
		return ioctl_pass_key(file, user);
	return run_command(file, cmd, user);
}

long leaky_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	return ioctl_any(file, cmd, arg, (void __user *)arg);
}

long leaky_compat_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	return ioctl_any(file, cmd, arg, compat_ptr(arg));
}
