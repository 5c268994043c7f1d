// SPDX-License-Identifier: GPL-2.0
/* A keeper alone changes its bucket's limits, so it knows which were in force when. */
#include <string.h>
#include <sys/param.h>

#include "torture.h"

/* A max_stall that true costs and holds often pass. */
#define SHORT_STALL	(25 * MS)

const char *const site_names[SITES] = { "rate", "quota", "gap", "handler", "driver", "wild" };

struct keeper {
	enum site site;
	int fd;			/* a client of the bucket, or the driver that made it */
	bool gate, keyed;
	struct era era;
};

bool look(int fd, struct leaky_info *in)
{
	int err = ctl(fd, LEAKY_IOC_INFO, in);

	must(err ? err == -ENODEV : balanced(in) && in->following.out <= in->active);
	return !err;
}

static struct leaky_limit any_limit(__u32 kind)
{
	struct leaky_limit limit = { .kind = kind, .amount = 1 };

	if (kind == LEAKY_GAP) {
		limit.window_ns = ONE_OF(50 * US, 500 * US, 3 * MS);
		return limit;
	}

	limit.flags = ONE_OF(0, 0, 0, 0, LEAKY_LIMIT_REQUESTS, LEAKY_LIMIT_OUTPUT);
	limit.amount = ONE_OF(1, 3, 7, 20, 50);
	limit.window_ns = limit.amount * ONE_OF(30 * US, 300 * US, MS, 3 * MS) + roll(1000);
	limit.burst = kind == LEAKY_RATE ? ONE_OF(0, 0, 2, 10) : 0;
	return limit;
}

/* It needs a margin, and has room for all that a bucket uses in its life. */
static struct leaky_limit lasting_quota(void)
{
	return (struct leaky_limit)QUOTA(1ULL << 40, DAY, .flags = ONE_OF(0, LEAKY_LIMIT_REQUESTS));
}

static struct leaky_settings any_settings(enum site site, bool gate)
{
	struct leaky_settings s = {
		.mask = LEAKY_SET_RATES | LEAKY_SET_QUOTAS | LEAKY_SET_GAP | LEAKY_SET_CAPACITY |
			LEAKY_SET_PER_CLIENT | LEAKY_SET_MAX_ACTIVE | LEAKY_SET_SLACK |
			LEAKY_SET_MAX_STALL,
	};
	__u32 limits = ONE_OF(1, 1, 2, 4);

	s.capacity = ONE_OF(1, 4, 30, 200);
	s.per_client = ONE_OF(0, 0, 3, 50);
	s.max_active = gate && one_in(6) ? ONE_OF(1, 3, 10) : 0;
	s.slack_ns = ONE_OF(0, 50 * US, LEAKY_SLACK_AUTO);
	s.max_stall_ns = ONE_OF(DAY, SHORT_STALL);
	s.limits[0] = any_limit(site <= SITE_GAP ? LEAKY_RATE + site : LEAKY_RATE + roll(3));
	for (__u32 i = 1; i < limits; i++)
		s.limits[i] = any_limit(ONE_OF(LEAKY_RATE, LEAKY_QUOTA));
	/* A keeper cannot give a margin to a driver's bucket. */
	if (site != SITE_DRIVER && one_in(2))
		s.limits[MIN(limits, LEAKY_LIMITS_MAX - 1)] = lasting_quota();
	return s;
}

static struct leaky_settings any_key_settings(bool gate)
{
	struct leaky_settings s = { .mask = LEAKY_SET_KEY_ALL, .capacity = ONE_OF(1, 8, 64) };

	s.max_active = gate && one_in(8) ? ONE_OF(1, 3) : 0;
	for (__u32 i = roll(3); i; i--)
		s.limits[i - 1] = any_limit(i == 1 && one_in(8) ? LEAKY_GAP : LEAKY_RATE + roll(2));
	return s;
}

static bool has_room_for_a_reserve(const struct leaky_settings *s)
{
	for (int i = 0; i < LEAKY_LIMITS_MAX; i++)
		if (s->limits[i].kind == LEAKY_QUOTA && s->limits[i].amount == 1)
			return false;
	return s->capacity > 1 && s->max_active != 1;
}

static bool can_be_shared(const struct leaky_change *change)
{
	const struct leaky_limit *limits = change->settings.limits;

	return !change->extras.reserve &&
	       (limits[0].kind != LEAKY_GAP || limits[1].kind || change->extras.key_by);
}

/* Replaces everything. Its calendars last until the thread's next call. */
struct leaky_change any_change(enum site site, bool gate, bool keyed)
{
	static __thread struct leaky_calendar calendar, key_calendar;
	struct leaky_change change = { any_settings(site, gate), { LEAKY_EXTRA_RESERVE } };
	struct leaky_extras *e = &change.extras;

	e->mask |= LEAKY_EXTRA_MAX_LEASE | (site == SITE_DRIVER ? 0 : LEAKY_EXTRA_CALENDARS);
	e->max_lease_ns = gate ? ONE_OF(0, 0, 300 * US, 5 * MS) : 0;
	if (site != SITE_DRIVER && one_in(3))
		e->calendars = calendars_for(&change.settings, &calendar);
	e->reserve = has_room_for_a_reserve(&change.settings) && one_in(4) ? 30 : 0;
	if (keyed) {
		e->key_by = LEAKY_KEY_BY_REQUEST;
		e->max_keys = ONE_OF(4, KEYS, 1000);
		e->keys = any_key_settings(gate);
	}
	if (site != SITE_DRIVER) {
		e->mask |= LEAKY_EXTRA_SHARED | LEAKY_EXTRA_KEY_CALENDARS | LEAKY_EXTRA_FOLLOW;
		e->follow = one_in(8);
		if (can_be_shared(&change) && one_in(2))
			e->shared[0] = "st"[roll(2)];
		e->mask |= LEAKY_EXTRA_SHARED_MAX_ACTIVE;
		e->shared_max_active = gate && e->shared[0] && one_in(8) ? ONE_OF(1, 3, 10) : 0;
		if (one_in(4))
			e->key_calendars = calendars_for(&e->keys, &key_calendar);
	}
	*e = with_extra_masks(*e);
	return change;
}

static void begin_era(struct keeper *keeper)
{
	struct leaky_info in = {};

	if (look(keeper->fd, &in) && keeper->site != SITE_WILD)
		keeper->era = era_of(&in);
}

static void end_era(struct keeper *keeper)
{
	keeper->era.to = now();
	if (keeper->era.bucket)
		record_era(keeper->era);
}

/* Only the wild bucket can lose its handler to another keeper. */
static void control(struct keeper *keeper, unsigned long cmd, const void *arg)
{
	int err = ctl(keeper->fd, cmd, arg);

	must(!err || (err == -ENODEV && keeper->site == SITE_WILD));
	count(tally->changes, 1);
}

static void start_afresh(struct keeper *keeper, unsigned long cmd, const void *arg)
{
	end_era(keeper);
	control(keeper, cmd, arg);
	begin_era(keeper);
}

/* Credit does not follow a bucket to another record, and only this keeper can give it more. */
static void replace_settings(struct keeper *keeper, const struct leaky_change *change)
{
	struct leaky_info in = {};
	struct grant none = {};
	bool moves = look(keeper->fd, &in) && change->extras.shared[0] &&
		     change->extras.shared[0] != in.extras.shared[0];

	start_afresh(keeper, LEAKY_IOC_CHANGE, change);
	if (!moves || keeper->site == SITE_WILD || !look(keeper->fd, &in))
		return;

	must(!in.credit_ns && !in.lease_ns);
	none.era = creditless(&in);
	nap();
	end_grant(&none);
	count(tally->moves, 1);
}

static void hold_up(struct keeper *keeper)
{
	struct leaky_hold pause = { .duration_ns = ONE_OF(MS, 5 * MS, 20 * MS) };
	struct era held = { keeper->era.bucket, .to = now() + pause.duration_ns, .held = true };
	__u64 woken;

	if (keeper->era.settings.max_stall_ns == SHORT_STALL && one_in(2)) {
		held.to = now() + SHORT_STALL;
		must(hold(keeper->fd, DAY) == -ERANGE);
	} else {
		control(keeper, LEAKY_IOC_HOLD, &pause);
	}
	held.from = now();
	sleep_for(ONE_OF(MS, 20 * MS));
	woken = now();
	held.to = MIN(held.to, woken);
	if (held.bucket)
		record_era(held);
	if (one_in(2))
		control(keeper, LEAKY_IOC_RESUME, NULL);
}

/* A refusal's pause is audited as a hold. */
static void refuse(struct keeper *keeper)
{
	struct leaky_follow reply = {
		.flags = LEAKY_FOLLOW_REFUSED, .retry_ns = DAY, .longest_ns = 5 * MS,
	};
	struct era held = { keeper->era.bucket, .to = now() + reply.longest_ns, .held = true };

	control(keeper, LEAKY_IOC_FOLLOW, &reply);
	held.from = now();
	sleep_for(reply.longest_ns);
	if (held.bucket)
		record_era(held);
	control(keeper, LEAKY_IOC_RESUME, NULL);
}

/* Adds the usage of the bucket and its keys to themselves, as if it were another's. */
static void restore_own_usage(struct keeper *keeper)
{
	__u64 instance = 2 + 2ULL * roll(INT32_MAX);
	static struct saved saved;
	int err = save(keeper->fd, keeper->keyed ? LEAKY_KEY_FIRST : LEAKY_USAGE_BUCKET, &saved);

	for (bool last = !keeper->keyed; err != -ENODEV;) {
		saved.usage.instance = instance;
		err = err ?: restore(keeper->fd, &saved);
		must(!err || err == -ENOENT || err == -EBUSY || err == -ENODEV);
		count(tally->restores, !err);
		if (last)
			break;
		last = err == -ENOENT;
		err = save(keeper->fd, last ? LEAKY_USAGE_BUCKET : LEAKY_KEY_NEXT, &saved);
	}
}

/* This is never done during a grant that is audited, where it would look like a turn. */
int charge_some(int fd, bool keyed)
{
	struct leaky_charge charge = { roll(3), roll(2), .flags = ONE_OF(0, LEAKY_OUTPUT) };
	int err;

	charge.output = charge.flags ? roll(4) : 0;
	if (keyed && one_in(2))
		charge.key = BYTES(any_key(), 2);
	err = ctl(fd, LEAKY_IOC_CHARGE, &charge);
	return err == -ERANGE || (err == -EBUSY && charge.key.len) ? 0 : err;
}

/* A closed bucket is audited as a held one. */
static void close_and_restore(struct keeper *keeper)
{
	struct era closed = { keeper->era.bucket, .held = true };
	int err;

	control(keeper, LEAKY_IOC_CLOSE, NULL);
	closed.from = now();
	restore_own_usage(keeper);
	closed.to = now();
	if (closed.bucket)
		record_era(closed);
	control(keeper, LEAKY_IOC_OPEN, NULL);
	err = charge_some(keeper->fd, keeper->keyed);
	must(!err || (err == -ENODEV && keeper->site == SITE_WILD));
}

/* The key is one that is not audited. A driver's bucket cannot be reached for this. */
static void change_a_key(struct keeper *keeper)
{
	char name[] = { 'k', (char)('1' + KEYS_AUDITED + roll(KEYS - KEYS_AUDITED)) };
	struct leaky_key_change change = { BYTES(name, sizeof(name)), LEAKY_KEY_REPLACE };
	int err;

	if (one_in(2))
		change.settings = any_key_settings(keeper->gate);
	err = ctl(keeper->fd, LEAKY_IOC_CHANGE_KEY, &change);
	must(!err || err == -EBUSY || (err == -ENODEV && keeper->site == SITE_WILD));
}

/* The promises hold across a hold, and across a change that leaves the limits alone. */
static void meddle(struct keeper *keeper)
{
	struct leaky_change change = any_change(keeper->site, keeper->gate, keeper->keyed);
	__u32 what = roll(10);

	if (what < 2) {
		replace_settings(keeper, &change);
	} else if (what < 3) {
		start_afresh(keeper, LEAKY_IOC_RESET, NULL);
	} else if (what < 4 && keeper->site != SITE_DRIVER && one_in(2)) {
		refuse(keeper);
	} else if (what < 5) {
		hold_up(keeper);
	} else if (what < 7 && keeper->site != SITE_DRIVER) {
		close_and_restore(keeper);
	} else if (what < 9 && keeper->keyed && keeper->site != SITE_DRIVER) {
		change_a_key(keeper);
	} else {
		change.settings = SETTINGS(.capacity = 1 + change.settings.capacity);
		control(keeper, LEAKY_IOC_CONFIGURE, &change.settings);
	}
}

static const char *any_handler(enum site site)
{
	static const char *const handlers[] = { "", TORTURE_HANDLER, "echo" };

	if (site <= SITE_GAP)
		return "";
	return handlers[site == SITE_HANDLER ? 1 : roll(site == SITE_DRIVER ? 2 : 3)];
}

/* Returns false if the handler's module was away, or left at once. */
static bool build(struct keeper *keeper)
{
	struct leaky_create wish = plan(site_names[keeper->site]);
	const char *handler = any_handler(keeper->site);
	struct leaky_change change;
	struct leaky_info in = {};
	int err;

	keeper->gate = !*handler;
	keeper->keyed = one_in(2);
	memcpy(wish.handler, handler, strlen(handler));
	change = any_change(keeper->site, keeper->gate, keeper->keyed);
	wish.settings = change.settings;
	wish.extras = change.extras;

	if (keeper->site == SITE_DRIVER) {
		keeper->fd = open(TORTURE_DEVICE, O_RDWR);
		must(!ctl(keeper->fd, LEAKY_IOC_CREATE, &wish));
		return true;
	}

	wish.account = ONE_OF(0, 1000, 1001);
	wish.flags |= wish.account ? LEAKY_CREATE_ACCOUNT : 0;
	err = create(wish);
	keeper->fd = err ?: open_bucket(wish.name, O_RDWR);
	must(keeper->fd >= 0 || keeper->site == SITE_WILD);
	must(keeper->fd < 0 || !look(keeper->fd, &in) || in.account == wish.account);
	return keeper->fd >= 0;
}

static void cycle_module(void)
{
	must(!unload_module(HANDLER_MODULE));
	load_module(HANDLER_MODULE);
	count(tally->unloads, 1);
}

static void demolish(struct keeper *keeper)
{
	struct leaky_info in = {};

	if (look(keeper->fd, &in))
		count(tally->expired_leases, in.expired);
	if (keeper->site == SITE_HANDLER && !one_in(3)) {
		cycle_module();
		must(ctl(keeper->fd, LEAKY_IOC_RESUME, NULL) == -ENODEV);
	} else if (keeper->site != SITE_DRIVER) {
		control(keeper, LEAKY_IOC_REMOVE, NULL);
	}
	must(!close(keeper->fd));
	end_era(keeper);
	count(tally->removals, 1);
}

/* The workers have gone, and so must their requests, once the handler has returned. */
static void await_calm(struct keeper *keeper)
{
	struct leaky_info in = {};

	while (keeper->site != SITE_DRIVER && look(keeper->fd, &in)) {
		must(!in.waiting[0] && !in.waiting[1] && !in.waiting[2]);
		if (!in.active)
			break;
		must(!keeper->gate);
		sleep_for(MS);
	}
}

/* Paced by the work done, so that a slow machine does not spend all its time on changes. */
static void bide(struct keeper *keeper)
{
	unsigned long goal = peek(tally->requests) + roll(3000);
	struct leaky_info answered = {};
	struct grant grant = {};
	int naps = 50;

	do {
		if (keeper->site == SITE_DRIVER) {
			run_driver(keeper->fd, 0);
		} else {
			serve(keeper->fd, keeper->site == SITE_WILD, &grant);
			answer_news(keeper->fd, &answered);
		}
		nap();
	} while (peek(tally->requests) < goal && naps-- && !peek(tally->keepers_stop));
	end_grant(&grant);
}

void keep(enum site site)
{
	while (!peek(tally->keepers_stop)) {
		struct keeper keeper = { .site = site };

		if (!build(&keeper)) {
			nap();
			continue;
		}

		begin_era(&keeper);
		for (__u32 n = 1 + roll(12); n && !peek(tally->keepers_stop); n--) {
			bide(&keeper);
			meddle(&keeper);
		}
		if (peek(tally->keepers_stop))
			await_calm(&keeper);
		demolish(&keeper);
	}
}
