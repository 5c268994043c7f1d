// SPDX-License-Identifier: GPL-2.0
/* Drivers that call leaky at random, from processes, interrupts and callbacks. A fault warns. */
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/jhash.h>
#include <linux/kfifo.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "../../kmod/compat.h"
#include "leaky_torture.h"

#define ERRANDS		16

struct driver {
	/* Constant once the timer runs. */
	struct leaky_bucket *bucket;
	bool owner, meddle, gate, keyed;
	u64 id;
	u32 seed;

	atomic_t rolls, requests, handling;
	struct hrtimer timer;
	struct leaky_info info;		/* the timer's */

	spinlock_t lock;		/* guards the rest, and is taken before the bucket's */
	bool closing;
	struct errand *errands[ERRANDS];
	DECLARE_KFIFO(turns, struct turn, 512);
};

/* One request. If submitted, it is in its driver's table until just before it is freed. */
struct errand {
	struct leaky_request req;
	struct driver *driver;
	struct errand **place;
	struct stamp payload, reply;
	char key[2];
	ktime_t timeout;
	u64 made;
	atomic_t awaited;		/* callbacks to come */
	bool parked;			/* a lease for whoever comes by to release */
};

static unsigned long *served;		/* by ticket */
static atomic_t last_ticket;

/* @context, if any, counts the calls in progress for one bucket. */
int leaky_torture_stamp(void *context, struct leaky_message *msg)
{
	struct stamp stamp;

	might_sleep();
	if (msg->payload_len < sizeof(stamp))
		return -EPROTO;

	WARN_ON_ONCE(context && atomic_inc_return(context) != 1);
	memcpy(&stamp, msg->payload, sizeof(stamp));
	WARN_ON_ONCE(stamp.ticket < TORTURE_TICKETS && test_and_set_bit(stamp.ticket, served));
	if (stamp.sleep_us)
		usleep_range(stamp.sleep_us, stamp.sleep_us + 1);

	/* The caller may be long gone, but the message must still be ours. */
	WARN_ON_ONCE(memcmp(&stamp, msg->payload, sizeof(stamp)));
	stamp.ended = ktime_get_boottime_ns();
	leaky_reply(msg, &stamp, sizeof(stamp));
	if (context)
		atomic_dec(context);
	return 0;
}
EXPORT_SYMBOL_GPL(leaky_torture_stamp);

static u32 roll(struct driver *driver, u32 sides)
{
	u32 hash = jhash_1word(atomic_inc_return(&driver->rolls), driver->seed);

	return reciprocal_scale(hash, sides);
}

/* Readies an idle @errand for another request. */
static void plan(struct errand *errand, bool lease)
{
	static const ktime_t timeouts[] = {
		0, 100 * NSEC_PER_USEC, 2 * NSEC_PER_MSEC, 20 * NSEC_PER_MSEC, LEAKY_FOREVER,
	};
	struct leaky_request *req = &errand->req;
	struct driver *driver = errand->driver;

	req->flags = (lease ? LEAKY_LEASE : 0) | (roll(driver, 8) ? 0 : LEAKY_FAIL_FAST);
	req->cost = 1 + roll(driver, 5) / 4;
	req->flags |= roll(driver, 4) ? 0 : LEAKY_OUTPUT;
	req->output = req->flags & LEAKY_OUTPUT ? roll(driver, 4) : 0;
	req->priority = roll(driver, LEAKY_PRIORITIES);
	if (driver->keyed) {
		errand->key[0] = 'k';
		errand->key[1] = '1' + roll(driver, KEYS);
		req->key = errand->key;
		req->key_len = sizeof(errand->key);
	}
	if (!driver->gate) {
		errand->payload.ticket = 2 * atomic_inc_return(&last_ticket);
		errand->payload.sleep_us = roll(driver, 16) ? 0 : 3000;
		errand->reply = (struct stamp){};
		req->msg = (struct leaky_message){
			&errand->payload, &errand->reply,
			sizeof(struct stamp), sizeof(struct stamp),
		};
	}
	errand->timeout = timeouts[roll(driver, ARRAY_SIZE(timeouts))];
	errand->made = ktime_get_boottime_ns();
	atomic_inc(&driver->requests);
}

static void check_ending(const struct errand *errand, int result)
{
	const struct leaky_outcome *out = &errand->req.outcome;
	u64 now = ktime_get_boottime_ns();

	WARN_ON_ONCE(result == -ETIMEDOUT && now - errand->made < errand->timeout);
	WARN_ON_ONCE(result && errand->reply.ticket);
	if (result)
		return;

	WARN_ON_ONCE(out->turn_ns < errand->made || out->turn_ns > now);
	WARN_ON_ONCE(errand->timeout && out->waited_ns > errand->timeout);
	WARN_ON_ONCE(errand->reply.ticket != errand->payload.ticket);
}

/* Reports a reply to the lease @req, or with NULL to none. Whatever it says is soon over. */
static void follow(struct driver *driver, struct leaky_request *req)
{
	const struct leaky_follow reply = {
		.flags = roll(driver, 16) ? 0 : LEAKY_FOLLOW_REFUSED,
		.count = roll(driver, 2),
		.longest_ns = NSEC_PER_MSEC,
		.allowances = { { roll(driver, 20), 20, NSEC_PER_SEC, .unit = roll(driver, 3) } },
	};
	int err;

	if (!req && driver->keyed && roll(driver, 2))
		err = leaky_follow_key(driver->bucket, "k1", 2, &reply);
	else
		err = leaky_follow(driver->bucket, req, &reply);
	WARN_ON_ONCE(err && err != -ENODEV && err != -ENOMEM && err != (req ? -ECANCELED : -EBUSY));
}

static void charge(struct driver *driver)
{
	const struct leaky_units used = { roll(driver, 3), roll(driver, 2), roll(driver, 4) };
	u32 len = driver->keyed ? 2 * roll(driver, 2) : 0;
	int err = leaky_charge_output(driver->bucket, len ? "k1" : NULL, len, &used);

	WARN_ON_ONCE(err && err != -ENODEV && err != -ERANGE &&
		     !(len && (err == -EBUSY || err == -ENOMEM)));
}

/* Ends the lease at its own cost or another, or gives its turn back. */
static int release(struct driver *driver, struct leaky_request *req, struct turn *turn)
{
	u32 cost = roll(driver, 4);
	int err;

	turn->until = ktime_get_boottime_ns();
	turn->kept = min(cost, req->cost);
	turn->given_back = !cost && roll(driver, 2);
	if (turn->given_back)
		return leaky_give_back(driver->bucket, req);
	if (cost == req->cost)
		return leaky_release(driver->bucket, req);

	/* A true cost past max_stall keeps the lease. */
	if (roll(driver, 2))
		err = leaky_release_cost(driver->bucket, req, cost);
	else
		err = leaky_release_output(driver->bucket, req, cost, roll(driver, 4));
	return err == -ERANGE ? leaky_release(driver->bucket, req) : err;
}

/* Records the turn that @errand has had, and ends its lease if it is one. */
static void enjoy(struct errand *errand, bool lease)
{
	struct leaky_request *req = &errand->req;
	struct driver *driver = errand->driver;
	struct turn turn = {
		driver->id, req->outcome.turn_ns, errand->reply.ended, req->cost, req->cost,
		driver->keyed ? errand->key[1] - '0' : 0, .output = req->output,
	};

	/* The other buckets keep their short path. */
	if (lease && driver->id & 1 && !roll(driver, 4))
		follow(driver, req);
	if (lease) {
		int err = release(driver, req, &turn);

		WARN_ON_ONCE(err && err != -ECANCELED && err != -ENODEV);
		WARN_ON_ONCE(!roll(driver, 8) && leaky_release(driver->bucket, req) != -ENOENT);
	}
	kfifo_in_spinlocked(&driver->turns, &turn, 1, &driver->lock);
}

static void retire(struct errand *errand)
{
	struct driver *driver = errand->driver;
	unsigned long flags;

	spin_lock_irqsave(&driver->lock, flags);
	*errand->place = NULL;
	spin_unlock_irqrestore(&driver->lock, flags);
	kfree(errand);
}

/* Mostly tries again if refused. The callback may free @errand before leaky_submit() returns. */
static void launch(struct errand *errand)
{
	struct driver *driver = errand->driver;
	int err;

	do {
		plan(errand, driver->gate && roll(driver, 2));
		atomic_set(&errand->awaited, 1);
		err = leaky_submit(driver->bucket, &errand->req, errand->timeout);
		if (!err)
			return;
		WARN_ON_ONCE(!atomic_dec_and_test(&errand->awaited));
	} while (err != -ENODEV && roll(driver, 8));
	retire(errand);
}

static bool park(struct errand *errand)
{
	struct driver *driver = errand->driver;
	bool parked;

	spin_lock_irq(&driver->lock);
	parked = !driver->closing;
	errand->parked = parked;
	spin_unlock_irq(&driver->lock);
	return parked;
}

static void called_back(struct leaky_request *req)
{
	struct errand *errand = container_of(req, struct errand, req);
	bool lease = req->flags & LEAKY_LEASE;

	might_sleep();
	WARN_ON_ONCE(!current_work() || !atomic_dec_and_test(&errand->awaited));
	check_ending(errand, req->outcome.result);

	if (!req->outcome.result) {
		if (lease && !roll(errand->driver, 8) && park(errand))
			return;
		enjoy(errand, lease);
	}
	if (roll(errand->driver, 8))
		launch(errand);
	else
		retire(errand);
}

/* Cancels or releases what is at @place. Returns false if nothing is. */
static bool disturb(struct driver *driver, struct errand **place)
{
	struct errand *errand;
	unsigned long flags;
	bool parked = false;

	spin_lock_irqsave(&driver->lock, flags);
	errand = *place;
	if (errand && errand->parked)
		swap(parked, errand->parked);
	else if (errand)
		leaky_cancel(driver->bucket, &errand->req);
	spin_unlock_irqrestore(&driver->lock, flags);

	if (parked) {
		enjoy(errand, true);
		retire(errand);
	}
	return errand;
}

static void submit_or_disturb(struct driver *driver)
{
	struct errand **place = &driver->errands[roll(driver, ERRANDS)];
	struct errand *errand;
	unsigned long flags;
	bool vacant;

	if (disturb(driver, place))
		return;

	errand = kzalloc(sizeof(*errand), GFP_ATOMIC | __GFP_NOWARN);
	if (!errand)
		return;
	errand->req.complete = called_back;
	errand->driver = driver;
	errand->place = place;

	spin_lock_irqsave(&driver->lock, flags);
	vacant = !*place;
	if (vacant)
		*place = errand;
	spin_unlock_irqrestore(&driver->lock, flags);

	if (vacant)
		launch(errand);
	else
		kfree(errand);
}

static void try_gate(struct driver *driver)
{
	u64 retry;
	int err = leaky_try(driver->bucket, roll(driver, 3), &retry);

	WARN_ON_ONCE(!!retry != (err == -EAGAIN || err == -EBUSY));
	atomic_inc(&driver->requests);
}

static void atomic_call(struct driver *driver)
{
	if (driver->gate && !roll(driver, 4))
		try_gate(driver);
	else
		submit_or_disturb(driver);
}

static void blocking_call(struct driver *driver)
{
	bool lease = driver->gate && roll(driver, 2);
	struct errand errand = { .driver = driver };
	int err;

	plan(&errand, false);
	err = (lease ? leaky_acquire : leaky_do)(driver->bucket, &errand.req, errand.timeout);
	check_ending(&errand, err);
	if (!err)
		enjoy(&errand, lease);
}

static void check_balance(struct driver *driver)
{
	const struct leaky_info *in = &driver->info;
	const struct leaky_counters *c = &in->counters;

	if (leaky_get_info(driver->bucket, &driver->info))
		return;
	WARN_ON_ONCE(c->submitted != in->waiting[0] + in->waiting[1] + in->waiting[2] + in->active +
		     c->served + c->full + c->not_free + c->too_late + c->timed_out + c->abandoned +
		     c->cancelled + c->interrupted + c->unfit + c->removed + c->revoked);
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct driver *driver = container_of(timer, struct driver, timer);
	u32 what = roll(driver, 32);
	ktime_t began = ktime_get();

	WARN_ON_ONCE(!IS_ENABLED(CONFIG_PREEMPT_RT) && !in_hardirq());
	if (what == 0)
		check_balance(driver);
	else if (what == 1 && driver->meddle)
		leaky_hold(driver->bucket, NSEC_PER_MSEC);
	else if (what == 2 && driver->meddle)
		leaky_resume(driver->bucket);
	else if (what == 3 && driver->meddle)
		leaky_reset(driver->bucket);
	else if (what == 4 && driver->meddle)
		leaky_hold_key(driver->bucket, "k1", 2, NSEC_PER_MSEC);
	else if (what == 5 && driver->meddle)
		leaky_resume_key(driver->bucket, "k1", 2);
	else if (what == 6 && driver->meddle)
		charge(driver);
	else if (what == 7 && driver->id & 1)
		follow(driver, NULL);
	else
		atomic_call(driver);

	/* In proportion, so that even a very slow machine gets on with other work. */
	hrtimer_set_expires(timer, ktime_get() + 100 * NSEC_PER_USEC +
			    min_t(s64, 100 * (ktime_get() - began), NSEC_PER_SEC / 10));
	return HRTIMER_RESTART;
}

static int start(struct driver *driver, struct leaky_bucket *bucket)
{
	if (IS_ERR(bucket))
		return PTR_ERR(bucket);

	driver->bucket = bucket;
	if (leaky_get_info(bucket, &driver->info))
		return -ENODEV;

	driver->id = driver->info.id;
	driver->gate = driver->info.flags & LEAKY_INFO_GATE;
	driver->keyed = driver->info.extras.key_by == LEAKY_KEY_BY_REQUEST;
	hrtimer_start(&driver->timer, 0, HRTIMER_MODE_REL);
	return 0;
}

static int create(struct driver *driver, const struct leaky_create *wish)
{
	const struct leaky_config config = {
		.name = wish->name,
		.settings = wish->settings,
		.handler = wish->handler[0] ? leaky_torture_stamp : NULL,
		.context = &driver->handling,
		.mode = wish->mode,
		.extras = wish->extras,
	};

	driver->owner = true;
	return start(driver, leaky_create(&config));
}

static int look_up(struct driver *driver, struct torture_lookup *lookup)
{
	lookup->name[LEAKY_NAME_SIZE - 1] = '\0';
	driver->seed = lookup->seed;
	driver->meddle = lookup->meddle;
	return start(driver, leaky_lookup(lookup->name));
}

static int step(struct driver *driver, unsigned long calls)
{
	for (; calls && !signal_pending(current); calls--) {
		if (roll(driver, 16))
			atomic_call(driver);
		else
			blocking_call(driver);
	}
	return atomic_xchg(&driver->requests, 0);
}

union argument {
	struct leaky_create create;
	struct torture_lookup lookup;
	struct leaky_change change;
	struct leaky_hold hold;
	struct leaky_info info;
};

static int run(struct driver *driver, unsigned int cmd, union argument *arg)
{
	if (!driver->bucket && cmd == LEAKY_IOC_CREATE)
		return create(driver, &arg->create);
	if (!driver->bucket)
		return cmd == TORTURE_LOOKUP ? look_up(driver, &arg->lookup) : -ENOTTY;

	switch (cmd) {
	case LEAKY_IOC_CONFIGURE:
		return leaky_configure(driver->bucket, &arg->change.settings);
	case LEAKY_IOC_CHANGE:
		return leaky_change(driver->bucket, &arg->change);
	case LEAKY_IOC_HOLD:
		return leaky_hold(driver->bucket, arg->hold.duration_ns);
	case LEAKY_IOC_RESUME:
		return leaky_resume(driver->bucket);
	case LEAKY_IOC_RESET:
		return leaky_reset(driver->bucket);
	case LEAKY_IOC_INFO:
		return leaky_get_info(driver->bucket, &arg->info);
	default:
		return -ENOTTY;
	}
}

static long torture_ioctl(struct file *file, unsigned int cmd, unsigned long value)
{
	size_t size = min_t(size_t, _IOC_SIZE(cmd), sizeof(union argument));
	struct driver *driver = file->private_data;
	void __user *user = (void __user *)value;
	union argument *arg;
	int err;

	if (cmd == TORTURE_STEP)
		return driver->id ? step(driver, value) : -ENOTTY;

	arg = memdup_user(user, size);
	if (IS_ERR(arg))
		return PTR_ERR(arg);

	err = run(driver, cmd, arg);
	if (!err && _IOC_DIR(cmd) & _IOC_READ && copy_to_user(user, arg, size))
		err = -EFAULT;
	kfree(arg);
	return err;
}

static ssize_t torture_read(struct file *file, char __user *buf, size_t size, loff_t *pos)
{
	struct driver *driver = file->private_data;
	struct turn turns[16];
	size_t len = min(size, sizeof(turns)) / sizeof(*turns);

	len = kfifo_out_spinlocked(&driver->turns, turns, len, &driver->lock) * sizeof(*turns);
	return copy_to_user(buf, turns, len) ? -EFAULT : len;
}

static int torture_open(struct inode *inode, struct file *file)
{
	struct driver *driver = kzalloc(sizeof(*driver), GFP_KERNEL);

	if (!driver)
		return -ENOMEM;

	spin_lock_init(&driver->lock);
	INIT_KFIFO(driver->turns);
	hrtimer_setup(&driver->timer, tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	file->private_data = driver;
	return 0;
}

/* With requests waiting and callbacks resubmitting, none of which may outlast the call. */
static void destroy(struct driver *driver)
{
	int i;

	leaky_destroy(driver->bucket);
	WARN_ON_ONCE(atomic_read(&driver->handling));
	for (i = 0; i < ERRANDS; i++) {
		WARN_ON_ONCE(driver->errands[i] && !driver->errands[i]->parked);
		kfree(driver->errands[i]);
	}
}

/* The last callback may still be running, which is for leaky_put() to wait out. */
static void put(struct driver *driver)
{
	int i;

	for (i = 0; i < ERRANDS; i++)
		while (disturb(driver, &driver->errands[i]))
			usleep_range(100, 200);
	leaky_put(driver->bucket);
}

static int torture_close(struct inode *inode, struct file *file)
{
	struct driver *driver = file->private_data;

	hrtimer_cancel(&driver->timer);
	spin_lock_irq(&driver->lock);
	driver->closing = true;
	spin_unlock_irq(&driver->lock);

	if (driver->bucket)
		(driver->owner ? destroy : put)(driver);
	kfree(driver);
	return 0;
}

static const struct file_operations torture_fops = {
	.owner		= THIS_MODULE,
	.open		= torture_open,
	.release	= torture_close,
	.read		= torture_read,
	.unlocked_ioctl	= torture_ioctl,
	.compat_ioctl	= compat_ptr_ioctl,
};

static struct miscdevice torture_device = {
	.minor = MISC_DYNAMIC_MINOR, .name = KBUILD_MODNAME, .fops = &torture_fops,
};

static int __init leaky_torture_init(void)
{
	int err;

	served = vzalloc(TORTURE_TICKETS / BITS_PER_BYTE);
	if (!served)
		return -ENOMEM;

	err = misc_register(&torture_device);
	if (err)
		vfree(served);
	return err;
}
module_init(leaky_torture_init);

static void __exit leaky_torture_exit(void)
{
	misc_deregister(&torture_device);
	vfree(served);
}
module_exit(leaky_torture_exit);

MODULE_DESCRIPTION("Kernel callers for leaky's torture test");
MODULE_LICENSE("GPL");
