// SPDX-License-Identifier: GPL-2.0
/* The ioctls: who may make each, and those that need no more than a copy. */
#include <linux/capability.h>
#include <linux/compat.h>
#include <linux/cred.h>
#include <linux/nospec.h>

#include "compat.h"
#include "ioctl.h"

/* Each first size ends at the same field in the one layout for 32 and 64 bits. */
static_assert(offsetofend(struct leaky_call, outcome) == LEAKY_CALL_SIZE_VER0);
static_assert(offsetofend(struct leaky_finish, cost) == LEAKY_FINISH_SIZE_VER0);
static_assert(offsetofend(struct leaky_hold, duration_ns) == LEAKY_HOLD_SIZE_VER0);
static_assert(offsetofend(struct leaky_cancel, id) == LEAKY_CANCEL_SIZE_VER0);
static_assert(offsetofend(struct leaky_info, waits) == LEAKY_INFO_SIZE_VER0);
static_assert(sizeof(struct leaky_settings) == LEAKY_SETTINGS_SIZE_VER0);
static_assert(offsetofend(struct leaky_create, settings) == LEAKY_CREATE_SIZE_VER0);
static_assert(sizeof(struct leaky_key_ref) == LEAKY_KEY_REF_SIZE_VER0);
static_assert(offsetofend(struct leaky_key_change, calendars) == LEAKY_KEY_CHANGE_SIZE_VER0);
static_assert(offsetofend(struct leaky_key_info, refills) == LEAKY_KEY_INFO_SIZE_VER0);
static_assert(offsetofend(struct leaky_charge, key) == LEAKY_CHARGE_SIZE_VER0);
static_assert(offsetofend(struct leaky_usage, reserved) == LEAKY_USAGE_SIZE_VER0);
static_assert(offsetofend(struct leaky_report, resets_ns) == LEAKY_REPORT_SIZE_VER0);
static_assert(offsetofend(struct leaky_credit, wait_ns) == LEAKY_CREDIT_SIZE_VER0);
static_assert(offsetofend(struct leaky_watch, news) == LEAKY_WATCH_SIZE_VER0);
static_assert(offsetofend(struct leaky_margin, ceiling) == LEAKY_MARGIN_SIZE_VER0);
static_assert(offsetofend(struct leaky_follow, allowances) == LEAKY_FOLLOW_SIZE_VER0);
static_assert(offsetofend(struct leaky_key_report, resumed_ns) == LEAKY_KEY_REPORT_SIZE_VER0);
static_assert(offsetofend(struct leaky_key_credit, wait_ns) == LEAKY_KEY_CREDIT_SIZE_VER0);

static int ioctl_cancel(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_cancel cancel;

	return leaky_arg_get(arg, &cancel) ?: leaky_job_cancel(client, cancel.id);
}

static int ioctl_finish(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_finish how;
	int err = leaky_arg_get(arg, &how);

	if (err)
		return err;
	if (how.flags & ~(LEAKY_FINISH_COST | LEAKY_FINISH_OUTPUT) &&
	    how.flags != LEAKY_FINISH_UNUSED)
		return -EINVAL;
	if ((how.cost && !(how.flags & LEAKY_FINISH_COST)) ||
	    (how.output && !(how.flags & LEAKY_FINISH_OUTPUT)) || how.reserved)
		return -EINVAL;
	return leaky_job_finish(client, how.id, &how, true);
}

static int ioctl_follow(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_key_copy key;
	struct leaky_follow reply;
	int err = leaky_arg_get(arg, &reply) ?: leaky_key_from_user(&key, &reply.key);

	if (err)
		return err;
	if (reply.id)
		return key.name.len ? -EINVAL : leaky_job_follow(client, &reply);
	return leaky_bucket_follow(client->bucket, leaky_key_or_null(&key), &reply, GFP_KERNEL);
}

static int ioctl_hold(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_key_copy key;
	struct leaky_hold hold;

	return leaky_arg_get(arg, &hold) ?: leaky_key_from_user(&key, &hold.key) ?:
	       leaky_bucket_hold(client->bucket, leaky_key_or_null(&key), hold.duration_ns,
				 task_tgid(current));
}

static int ioctl_charge(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_charge charge;
	struct leaky_key_copy key;
	struct leaky_units used;
	int err = leaky_arg_get(arg, &charge) ?: leaky_key_from_user(&key, &charge.key);

	if (err)
		return err;
	if (charge.flags != LEAKY_OUTPUT && (charge.flags || charge.output))
		return -EINVAL;

	used = (struct leaky_units){ charge.cost, charge.requests,
				     charge.flags ? charge.output : charge.cost };
	return leaky_bucket_charge(client->bucket, leaky_key_or_null(&key), used, GFP_KERNEL);
}

static int ioctl_resume(struct leaky_client *client, struct leaky_arg arg)
{
	return leaky_resume(client->bucket);
}

static int ioctl_resume_key(struct leaky_client *client, struct leaky_arg arg)
{
	struct leaky_key_copy key;
	struct leaky_key_ref ref;

	return leaky_arg_get(arg, &ref) ?: leaky_key_from_user(&key, &ref) ?:
	       leaky_bucket_resume_key(client->bucket, key.name, GFP_KERNEL);
}

static int ioctl_reset(struct leaky_client *client, struct leaky_arg arg)
{
	int err = leaky_reset(client->bucket);

	leaky_dispatch_catch_up(client->bucket);
	return err;
}

static int ioctl_close(struct leaky_client *client, struct leaky_arg arg)
{
	return leaky_bucket_set_closed(client->bucket, true);
}

static int ioctl_open(struct leaky_client *client, struct leaky_arg arg)
{
	return leaky_bucket_set_closed(client->bucket, false);
}

/* What a command needs besides a file that is open for something. */
enum {
	READS		= BIT(0),
	WRITES		= BIT(1),
	AUTHORITY	= BIT(2),
	/* It is refused on a driver's bucket, whose settings are the driver's alone. */
	NO_DRIVER	= BIT(3),
	/* It runs even on a removed bucket, so that its outcome says ENODEV too. */
	IS_REQUEST	= BIT(4),
	MANAGES		= WRITES | AUTHORITY,
};

struct leaky_command {
	int (*run)(struct leaky_client *client, struct leaky_arg arg);
	unsigned int cmd;
	u16 first_size;		/* The shortest argument that is accepted. */
	u16 needs;
};

#define COMMAND(name, fn, size, needs) \
	[_IOC_NR(LEAKY_IOC_##name)] = { fn, LEAKY_IOC_##name, size, needs }

static const struct leaky_command commands[] = {
	COMMAND(DO, leaky_ioctl_do, LEAKY_CALL_SIZE_VER0, WRITES | IS_REQUEST),
	COMMAND(SUBMIT, leaky_ioctl_submit, LEAKY_CALL_SIZE_VER0, READS | WRITES | IS_REQUEST),
	COMMAND(CANCEL, ioctl_cancel, LEAKY_CANCEL_SIZE_VER0, READS | WRITES),
	COMMAND(FINISH, ioctl_finish, LEAKY_FINISH_SIZE_VER0, WRITES),
	COMMAND(HOLD, ioctl_hold, LEAKY_HOLD_SIZE_VER0, WRITES),
	COMMAND(CHARGE, ioctl_charge, LEAKY_CHARGE_SIZE_VER0, WRITES),
	COMMAND(FOLLOW, ioctl_follow, LEAKY_FOLLOW_SIZE_VER0, WRITES),
	COMMAND(CREATE, leaky_ioctl_create, LEAKY_CREATE_SIZE_VER0, WRITES),

	COMMAND(INFO, leaky_ioctl_info, LEAKY_INFO_SIZE_VER0, 0),
	COMMAND(KEY_INFO, leaky_ioctl_key_info, LEAKY_KEY_INFO_SIZE_VER0, 0),
	COMMAND(SAVE, leaky_ioctl_save, LEAKY_USAGE_SIZE_VER0, 0),

	COMMAND(CHANGE, leaky_ioctl_change, LEAKY_SETTINGS_SIZE_VER0, MANAGES | NO_DRIVER),
	COMMAND(CHANGE_KEY, leaky_ioctl_change_key, LEAKY_KEY_CHANGE_SIZE_VER0,
		MANAGES | NO_DRIVER),
	COMMAND(REMOVE, leaky_ioctl_remove, 0, MANAGES | NO_DRIVER),
	COMMAND(RESUME, ioctl_resume, 0, MANAGES),
	COMMAND(RESUME_KEY, ioctl_resume_key, LEAKY_KEY_REF_SIZE_VER0, MANAGES),
	COMMAND(RESET, ioctl_reset, 0, MANAGES),
	COMMAND(RESTORE, leaky_ioctl_restore, LEAKY_USAGE_SIZE_VER0, MANAGES),
	COMMAND(CLOSE, ioctl_close, 0, MANAGES | NO_DRIVER),
	COMMAND(OPEN, ioctl_open, 0, MANAGES),
	COMMAND(REPORT, leaky_ioctl_report, LEAKY_REPORT_SIZE_VER0, MANAGES),
	COMMAND(CREDIT, leaky_ioctl_credit, LEAKY_CREDIT_SIZE_VER0, MANAGES),
	COMMAND(KEY_REPORT, leaky_ioctl_key_report, LEAKY_KEY_REPORT_SIZE_VER0, MANAGES),
	COMMAND(KEY_CREDIT, leaky_ioctl_key_credit, LEAKY_KEY_CREDIT_SIZE_VER0, MANAGES),
	COMMAND(WATCH, leaky_ioctl_watch, LEAKY_WATCH_SIZE_VER0, MANAGES),
	COMMAND(MARGIN, leaky_ioctl_margin, LEAKY_MARGIN_SIZE_VER0, MANAGES),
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

static bool open_for(const struct file *file, unsigned int needs)
{
	bool reads = file->f_mode & FMODE_READ, writes = file->f_mode & FMODE_WRITE;

	return (reads || writes) && (reads || !(needs & READS)) && (writes || !(needs & WRITES));
}

/* This is out of line, or the short path would pay for its frame. */
static noinline long run_command(struct file *file, unsigned int cmd, void __user *user)
{
	const struct leaky_command *command = find_command(cmd);
	const struct leaky_arg arg = { user, _IOC_SIZE(cmd) };
	struct leaky_client *client = file->private_data;
	const struct leaky_bucket *bucket = client->bucket;

	if (!command)
		return -ENOTTY;
	if (!open_for(file, command->needs))
		return -EBADF;
	if (!(command->needs & IS_REQUEST) &&
	    (READ_ONCE(bucket->line.removed) || leaky_reload_wants_closed(client)))
		return -ENODEV;
	if (command->needs & AUTHORITY && !has_authority(&bucket->origin))
		return -EPERM;
	if (command->needs & NO_DRIVER && bucket->origin.maker == LEAKY_BY_DRIVER)
		return -EPERM;
	if (command->first_size ? arg.size < command->first_size : arg.user || arg.size)
		return -EINVAL;
	return command->run(client, arg);
}

static __always_inline long ioctl_pass(struct file *file, unsigned long cost)
{
	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	return leaky_client_pass(file->private_data, cost);
}

/* For so small a struct, copy_from_user() would add a twentieth to a free turn. */
static __always_inline bool get_pass(struct leaky_pass *pass, const struct leaky_pass __user *user)
{
	if (!user_read_access_begin(user, sizeof(*user)))
		return false;
	unsafe_get_user(pass->key.name, &user->key.name, fault);
	unsafe_get_user(pass->key.len, &user->key.len, fault);
	unsafe_get_user(pass->key.reserved, &user->key.reserved, fault);
	unsafe_get_user(pass->cost, &user->cost, fault);
	unsafe_get_user(pass->reserved, &user->reserved, fault);
	user_read_access_end();
	return true;

fault:
	user_read_access_end();
	return false;
}

/* The buffer is small since some kernels zero it each time. A longer key takes the full path. */
static noinline long ioctl_pass_key(struct file *file, const struct leaky_pass __user *user)
{
	char key[64] __uninitialized;
	struct leaky_pass pass;

	if (!(file->f_mode & FMODE_WRITE))
		return -EBADF;
	if (!get_pass(&pass, user))
		return -EFAULT;
	if (pass.reserved || pass.key.reserved || !pass.key.len)
		return -EINVAL;
	if (pass.key.len > sizeof(key) || pass.key.name > ULONG_MAX)
		return -EAGAIN;
	if (copy_from_user(key, u64_to_user_ptr(pass.key.name), pass.key.len))
		return -EFAULT;
	return leaky_client_pass_key(file->private_data,
				     (struct leaky_key_name){ key, pass.key.len }, pass.cost);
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
