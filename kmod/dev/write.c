// SPDX-License-Identifier: GPL-2.0
/*
 * A write() is one blocking request, which any language can make, unless it is text.
 *
 * It blocks even under O_NONBLOCK. Go and others set that flag on every file that can be
 * polled, and a writer that got EAGAIN would have no place in the line to poll for.
 */
#include <linux/ctype.h>
#include <linux/kstrtox.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "client.h"
#include "compat.h"

/* After a signal handler, a write() counts as a restart if it comes this soon. */
#define RESTART_NS	NSEC_PER_SEC

/*
 * A gate takes a decimal cost, a newline, or both. An empty write is refused,
 * since libraries and writev() may skip such a write and succeed.
 */
static int parse_cost(struct iov_iter *from, u32 *cost)
{
	size_t len = iov_iter_count(from);
	char text[32];

	if (len >= sizeof(text))
		return -EINVAL;
	if (!copy_from_iter_full(text, len, from))
		return -EFAULT;
	text[len] = '\0';

	*cost = 1;
	if (len == 1 && text[0] == '\n')
		return 0;

	/* kstrtou32() would take a sign, and stop at a NUL. */
	if (!isdigit(text[0]) || strlen(text) != len)
		return -EINVAL;
	return kstrtou32(text, 10, cost) ?: (*cost ? 0 : -EINVAL);
}

/* write() has no field for the arrival of an interrupted call, so the file keeps one. */
static bool returning(const struct leaky_client *client)
{
	return READ_ONCE(client->interrupted) == current->pid;
}

static bool signal_handler_pending(void)
{
	/* Only the task itself replaces its handlers' table. */
	struct sighand_struct *sighand = rcu_dereference_protected(current->sighand, true);
	const struct k_sigaction *actions = sighand->action;
	bool found = false;
	sigset_t pending;
	int sig;

	spin_lock_irq(&sighand->siglock);
	sigorsets(&pending, &current->pending.signal, &current->signal->shared_pending.signal);
	sigandnsets(&pending, &pending, &current->blocked);
	for (sig = 1; sig <= _NSIG && !found; sig++)
		found = sigismember(&pending, sig) && actions[sig - 1].sa.sa_handler != SIG_DFL &&
			actions[sig - 1].sa.sa_handler != SIG_IGN;
	spin_unlock_irq(&sighand->siglock);
	return found;
}

/*
 * After a stop or a freeze, however long, the kernel itself restarts the call. After a
 * signal handler the program may give up instead, so the arrival is then kept only briefly.
 * Only the pending signals tell the two apart. A restart block would too, but it makes
 * the call fail after any handler, where leaky(4) promises that SA_RESTART applies.
 */
static void keep_seniority(struct leaky_client *client, u64 since)
{
	u64 until = signal_handler_pending() ? ktime_get_boottime_ns() + RESTART_NS : LEAKY_NEVER;

	if (fatal_signal_pending(current))
		return;

	spin_lock_irq(&client->wait.lock);
	WRITE_ONCE(client->interrupted, current->pid);
	client->interrupted_since = since;
	client->interrupted_until = until;
	spin_unlock_irq(&client->wait.lock);
}

/* Returns the first arrival if this call is a restart, and otherwise zero. */
static u64 take_seniority(struct leaky_client *client)
{
	u64 since = 0;

	spin_lock_irq(&client->wait.lock);
	if (returning(client)) {
		WRITE_ONCE(client->interrupted, 0);
		if (ktime_get_boottime_ns() <= client->interrupted_until)
			since = client->interrupted_since;
	}
	spin_unlock_irq(&client->wait.lock);
	return since;
}

static noinline int write_request(struct leaky_client *client, u32 cost, struct iov_iter *payload)
{
	struct leaky_terms terms = {
		.cost = cost,
		.payload_len = iov_iter_count(payload),
		.deadline = LEAKY_NEVER,
	};
	struct leaky_entry entry = {};
	struct leaky_key_copy key __uninitialized;
	int err;

	key.name.len = 0;
	err = leaky_prepare_with_key(client->bucket, &entry, &terms, &key);
	if (err)
		return err;

	if (returning(client))
		entry.waiter.since = take_seniority(client);
	err = leaky_client_call(client, &entry, payload, NULL);
	if (err == -EINTR) {
		keep_seniority(client, entry.waiter.since);
		return -ERESTARTSYS;
	}
	return err ?: (entry.msg.status < 0 ? -EIO : 0);
}

static __always_inline bool pass(struct leaky_client *client, u32 cost)
{
	return !returning(client) && !leaky_client_pass(client, cost);
}

/* Returns 1, 0 or -EFAULT. Every line of text begins with a letter, and no cost does. */
static int is_text(const struct leaky_client *client, const struct iov_iter *from)
{
	struct iov_iter peek = *from;
	char first = 0;

	if (client->bucket->handler)
		return false;
	if (leaky_client_uses_text(client))
		return true;
	if (iov_iter_count(from) && !copy_from_iter(&first, 1, &peek))
		return -EFAULT;
	return first >= 'a' && first <= 'z';
}

static ssize_t write_from(struct file *file, struct iov_iter *from, bool may_block)
{
	struct leaky_client *client = file->private_data;
	size_t len = iov_iter_count(from);
	int err, text = is_text(client, from);
	u32 cost;

	if (text)
		return text < 0 ? text : leaky_text_write(file, from);
	if (len > LEAKY_DATA_MAX)
		return -EMSGSIZE;
	if (client->bucket->handler)
		return may_block ? write_request(client, 1, from) ?: (ssize_t)len : -EAGAIN;

	err = parse_cost(from, &cost);
	if (!err && !pass(client, cost))
		err = may_block ? write_request(client, cost, from) : -EAGAIN;
	return err ?: (ssize_t)len;
}

/* Without this, writev() would take a turn for each piece, and some libcs' stdio uses it. */
ssize_t leaky_write_iter(struct kiocb *iocb, struct iov_iter *from)
{
	/* io_uring's first attempts must not block. In the end it calls from a worker. */
	return write_from(iocb->ki_filp, from, !(iocb->ki_flags & IOCB_NOWAIT));
}

static noinline ssize_t write_buffer(struct file *file, const char __user *buf, size_t len)
{
	struct iov_iter from;

	iov_iter_ubuf(&from, WRITE, (void __user *)buf, len);
	return write_from(file, &from, true);
}

/* This does the same, but a newline to a free gate costs as little as it can. */
ssize_t leaky_write(struct file *file, const char __user *buf, size_t len, loff_t *pos)
{
	struct leaky_client *client = file->private_data;
	char byte;

	if (len == 1 && !get_user(byte, buf) && byte == '\n' && !leaky_client_uses_text(client) &&
	    pass(client, 1))
		return 1;
	return write_buffer(file, buf, len);
}
