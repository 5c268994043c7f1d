// SPDX-License-Identifier: GPL-2.0
/*
 * Each operation is tried with its first allocation or copy failing, then its second, until one
 * try gets through untouched. The rig looks for leaked memory afterwards.
 */
#include <sys/epoll.h>
#include <sys/uio.h>

#include "../modules/leaky_torture.h"
#include "driver.h"
#include "fault.h"
#include "fixture.h"
#include "watcher.h"

#define FREE	.limits = { RATE(SEC, SEC, .burst = SEC) }
#define OUTPUT	.limits = { QUOTA(9999, DAY, .flags = LEAKY_LIMIT_OUTPUT) }
#define TEXT	"eleven long"

/* Refilling a slab or a checker's pool shifts the count now and then, so each is tried twice. */
#define REPEATS	2

static struct {
	int tries, failures;
	bool over;
} sweep;

static int nth(void)
{
	return (sweep.tries + REPEATS - 1) / REPEATS;
}

/* Whether another try is needed. A sweep in which nothing failed has tested nothing. */
static bool sweeping(void)
{
	if (!sweep.over || sweep.tries % REPEATS)
		return ++sweep.tries;

	fprintf(stderr, "# %d tries, %d errors\n", sweep.tries, sweep.failures);
	must(sweep.failures);
	memset(&sweep, 0, sizeof(sweep));
	return false;
}

static long tried(long ret)
{
	sweep.over = disarm_fault();
	sweep.failures += ret < 0;
	errno = (int)-ret;
	must(ret >= 0 || (!sweep.over && (ret == -ENOMEM || ret == -EFAULT)));
	return ret;
}

/* @call gives a negative errno, which must be ENOMEM or EFAULT, and only after a fault. */
#define TRY(call) (arm_fault(nth()), tried(call))

/* Waits until the handler has returned and nothing is owed, so that the bucket stays as it is. */
static void watch_at_rest(int fd)
{
	sleep_for(10 * MS);
	watch(fd);
}

/*
 * A request that fails has no effect. But DO copies its answer after the turn, which fails only
 * if the memory went away during the call. That turn is spent, and leaves no lease.
 */
static void sweep_call(int fd, unsigned long cmd, struct leaky_call wish)
{
	while (sweeping()) {
		struct leaky_call call = wish;
		__u64 served;
		long ret;

		watch_at_rest(fd);
		served = info(fd).counters.served;
		ret = TRY(ctl(fd, cmd, &call));
		must(!ret || unchanged() || (cmd == LEAKY_IOC_DO && ret == -EFAULT &&
					     info(fd).counters.served == served + 1));
	}
}

static bool nothing_to_read(int fd)
{
	struct leaky_completion done;

	must(!fcntl(fd, F_SETFL, O_NONBLOCK));
	return or_errno(read(fd, &done, sizeof(done))) == -EAGAIN;
}

TEST_F(leaky, open)
{
	while (sweeping()) {
		int fd = (int)TRY(or_errno(open(CONTROL, O_RDWR)));

		EXPECT_TRUE(fd < 0 || (!depth(fd) && !close(fd)));
	}
}

TEST_F(leaky, do_with_a_reply)
{
	int fd = HANDLED("echo", FREE);
	char reply[sizeof(TEXT)] = "";

	sweep_call(fd, LEAKY_IOC_DO, (struct leaky_call){
		PAYLOAD(TEXT, sizeof(TEXT)), REPLY(reply, sizeof(reply)) });
	EXPECT_STREQ(TEXT, reply);
}

TEST_F(leaky, submit_with_a_payload)
{
	int fd = HANDLED("echo", FREE);

	sweep_call(fd, LEAKY_IOC_SUBMIT, (struct leaky_call){ PAYLOAD(TEXT, sizeof(TEXT)) });
	for (__u64 n = info(fd).counters.submitted; n; n--)
		EXPECT_EQ(0, reap(fd).outcome.result);
	EXPECT_TRUE(nothing_to_read(fd));
}

TEST_F(leaky, requests_to_a_gate_leave_the_client_all_its_room)
{
	const struct leaky_call plain = {}, lease = { .flags = LEAKY_LEASE };
	int fd = GATE(FREE);

	sweep_call(fd, LEAKY_IOC_DO, plain);
	sweep_call(fd, LEAKY_IOC_DO, lease);
	sweep_call(fd, LEAKY_IOC_SUBMIT, lease);

	ENQUEUE(fd, LEAKY_CLIENT_MAX - info(fd).active);
	EXPECT_EQ(-EBUSY, SUBMIT(fd).result);
}

static void sweep_write(int fd, const char *text, int pieces)
{
	size_t len = strlen(text);
	const struct iovec halves[] = { { (void *)text, 1 }, { (void *)text + 1, len - 1 } };

	while (sweeping()) {
		long ret;

		watch_at_rest(fd);
		ret = TRY(or_errno(pieces > 1 ? writev(fd, halves, 2) : write(fd, text, len)));
		must(ret < 0 ? unchanged() : ret == len);
	}
}

TEST_F(leaky, write_a_cost)
{
	int fd = GATE(FREE);

	sweep_write(fd, "12\n", 1);
	sweep_write(fd, "12\n", 2);
	EXPECT_EQ(12 * info(fd).counters.turns, info(fd).counters.cost);
}

TEST_F(leaky, write_a_payload)
{
	int fd = HANDLED("echo", FREE);

	sweep_write(fd, TEXT, 1);
	sweep_write(fd, TEXT, 2);
}

TEST_F(leaky, read_loses_no_completion)
{
	struct {
		struct leaky_completion done;
		char reply[16];
	} records[3] = {};
	int fd = HANDLED("echo", FREE);

	while (sweeping()) {
		long len;

		for (int tag = 0; tag < 3; tag++)
			ENQUEUE(fd, 1, PAYLOAD(TEXT, sizeof(TEXT)), .reply_size = 16, .tag = tag);
		sleep_for(10 * MS);
		memset(records, 0xff, sizeof(records));

		len = TRY(or_errno(read(fd, records, sizeof(records))));
		len = len < 0 ? 0 : len;
		if (len < sizeof(records))
			len += read(fd, (char *)records + len, sizeof(records) - len);
		ASSERT_EQ(sizeof(records), len);
		for (int tag = 0; tag < 3; tag++)
			EXPECT_TRUE(records[tag].done.tag == tag &&
				    !strcmp(records[tag].reply, TEXT));
		EXPECT_TRUE(nothing_to_read(fd));
	}
}

TEST_F(leaky, poll_loses_no_wakeup)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd = HANDLED("echo", FREE);

	while (sweeping()) {
		int poller = epoll_create1(0);

		if (!TRY(or_errno(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event)))) {
			ENQUEUE(fd, 1);
			EXPECT_EQ(1, epoll_wait(poller, &event, 1, 1000));
			reap(fd);
		}
		close(poller);
	}
}

TEST_F(leaky, finish_keeps_the_lease)
{
	const struct leaky_call lease = { .flags = LEAKY_LEASE | LEAKY_OUTPUT, .output = 9 };
	struct leaky_finish ways[] = {
		{}, { .flags = LEAKY_FINISH_OUTPUT, .output = 5 }, { .flags = LEAKY_FINISH_UNUSED },
	};
	int fd = GATE(OUTPUT);

	for (struct leaky_finish *how = ways; how < ways + ARRAY_SIZE(ways); how++) {
		while (sweeping()) {
			__u64 used = info(fd).used[0] + (how->flags ? how->output : lease.output);

			how->id = DO(fd, .flags = lease.flags, .output = lease.output).id;
			watch_at_rest(fd);
			EXPECT_TRUE(!TRY(ctl(fd, LEAKY_IOC_FINISH, how)) ||
				    (unchanged() && !ctl(fd, LEAKY_IOC_FINISH, how)));
			EXPECT_EQ(used, info(fd).used[0]);
		}
	}
	sweep_call(fd, LEAKY_IOC_DO, lease);
}

TEST_F(leaky, finish_keeps_a_lease_that_has_no_output)
{
	int fd = GATE(FREE);

	while (sweeping()) {
		__u64 id = DO(fd, .flags = LEAKY_LEASE).id;

		watch_at_rest(fd);
		EXPECT_TRUE(!TRY(finish(fd, id)) || (unchanged() && !finish(fd, id)));
		EXPECT_EQ(0, info(fd).active);
	}
}

TEST_F(leaky, text_follows_and_finishes)
{
	int fd = KEYED(SETTINGS(OUTPUT));
	char name[16], done[512];

	/* A write of this length is not parsed on the stack. */
	snprintf(done, sizeof(done), "%-500s\n", "done 1 output=5");
	while (sweeping()) {
		must(put(fd, "ask 1 lease output=9\n") > 0 && !strcmp("1 ok", next_answer(fd)));
		watch(fd);
		EXPECT_TRUE(TRY(put(fd, done)) > 0 || (unchanged() && put(fd, done) > 0));
		EXPECT_EQ(5 * sweep.tries, info(fd).used[0]);
	}
	while (sweeping()) {
		long ret;

		snprintf(name, sizeof(name), "%d", sweep.tries);
		must(dprintf(fd, "ask 1 lease key=%s\n", name) > 0);
		EXPECT_STREQ("1 ok", next_answer(fd));
		ret = TRY(put(fd, "follow id=1 left=7 for_ms=9000\n"));
		EXPECT_EQ(ret > 0, key_info(fd, name).following.count);
		EXPECT_LT(0, put(fd, "done 1\n"));
	}
}

TEST_F(leaky, cancel_keeps_the_request)
{
	int fd = GATE(FREE);

	ASSERT_EQ(0, hold(fd, HOUR));
	while (sweeping()) {
		__u64 id = SUBMIT(fd).id;

		watch(fd);
		EXPECT_TRUE(!TRY(cancel(fd, id)) || (unchanged() && !cancel(fd, id)));
		EXPECT_EQ(-ECANCELED, reap(fd).outcome.result);
	}
}

TEST_F(leaky, hold_and_info)
{
	struct leaky_info in = {};
	int fd = GATE(FREE);

	while (sweeping()) {
		watch(fd);
		EXPECT_TRUE(!TRY(hold(fd, HOUR)) || unchanged());
	}
	while (sweeping())
		EXPECT_TRUE(TRY(ctl(fd, LEAKY_IOC_INFO, &in)) || in.blocked_ns);
}

/* A large allocation that fails may be made another way, so each try needs a new bucket. */
TEST_F(leaky, configure_keeps_the_waiters)
{
	const struct leaky_settings change = SETTINGS(.capacity = LEAKY_CAPACITY_MAX,
						      .limits = { QUOTA(5, SEC), QUOTA(9, DAY) });

	while (sweeping()) {
		int fd = GATE(.capacity = 2, FREE);

		ASSERT_EQ(0, hold(fd, HOUR));
		ENQUEUE(fd, 2);
		watch(fd);
		EXPECT_TRUE(!TRY(configure(fd, change)) || unchanged());

		ASSERT_EQ(0, ctl(fd, LEAKY_IOC_RESUME, NULL));
		EXPECT_TRUE(spaced(fd, 2, 0));
		close(fd);
		remove_buckets();
	}
}

TEST_F(leaky, new_key)
{
	int fd = KEYED(NO_SETTINGS, .keys.limits = { QUOTA(9, HOUR) }), text = client_of(NAME);

	while (sweeping()) {
		struct leaky_call call = { .key = BYTES(&sweep.tries, sizeof(sweep.tries)) };

		watch(fd);
		EXPECT_TRUE(!TRY(ctl(fd, LEAKY_IOC_SUBMIT, &call)) || unchanged());
	}
	while (sweeping()) {
		__u64 submitted = info(fd).counters.submitted;
		char line[32];

		snprintf(line, sizeof(line), "ask 1 key=%d\n", sweep.tries);
		if (TRY(put(text, line)) < 0)
			must(info(fd).counters.submitted == submitted && nothing_to_read(text));
		else
			must(!strcmp("1 ok", next_answer(text)));
	}
	while (sweeping()) {
		struct leaky_hold pause = { HOUR, BYTES(&sweep.tries, 3) };

		watch(fd);
		EXPECT_TRUE(!TRY(ctl(fd, LEAKY_IOC_HOLD, &pause)) || unchanged());
	}
}

TEST_F(leaky, charge_to_a_new_key)
{
	int fd = KEYED(SETTINGS(OUTPUT), .keys = { OUTPUT });
	char name[16];

	while (sweeping()) {
		__u64 used = info(fd).used[0];

		snprintf(name, sizeof(name), "%d", sweep.tries);
		watch(fd);
		if (TRY(CHARGE(fd, 1, 1, KEY(name), LEAKY_OUTPUT, 5)))
			must(unchanged());
		else
			must(info(fd).used[0] == used + 5 && key_info(fd, name).used[0] == 5);
	}
}

TEST_F(leaky, change_keeps_what_keys_have_used)
{
	int fd = KEYED(NO_SETTINGS, .keys.limits = { QUOTA(9, DAY) });
	__u64 amount = 9;

	ASSERT_EQ(0, CHANGE_KEY(fd, KEY("own"), .capacity = 1));
	DO(fd, .key = KEY("own"), .cost = 2);
	DO(fd, .key = KEY("common"), .cost = 3);
	while (sweeping()) {
		struct leaky_extras raise = { .keys.limits = { QUOTA(amount + 1, DAY) } };

		watch(fd);
		if (TRY(change_extras(fd, raise)))
			must(unchanged());
		else
			amount++;
		EXPECT_EQ(amount, key_info(fd, "own").settings.limits[0].amount);
		EXPECT_EQ(5, key_info(fd, "own").used[0] + key_info(fd, "common").used[0]);
	}
	while (sweeping()) {
		__u32 before = key_info(fd, "common").settings.capacity;
		long ret = TRY(CHANGE_KEY(fd, KEY("common"), .capacity = before + 1));

		EXPECT_EQ(before + !ret, key_info(fd, "common").settings.capacity);
		EXPECT_EQ(3, key_info(fd, "common").used[0]);
	}
}

TEST_F(leaky, calendars_saving_and_restoring)
{
	int fd = GATE(.limits = { QUOTA(9999, DAY) });
	static struct leaky_calendar calendar;
	static struct saved saved;

	calendar = every(DAY, now() + HOUR);
	DO(fd);
	while (sweeping()) {
		watch(fd);
		EXPECT_TRUE(!TRY(CHANGE_EXTRAS(fd, .calendars = ONLY(calendar))) || unchanged());
	}
	while (sweeping())
		EXPECT_TRUE(TRY(save(fd, LEAKY_USAGE_BUCKET, &saved)) || saved.usage.count == 1);
	while (sweeping()) {
		__u64 used = info(fd).used[0];

		saved.usage.instance += 2;
		used += !TRY(restore(fd, &saved));
		EXPECT_EQ(used, info(fd).used[0]);
	}
}

/* A restore that failed is run again, after which the key must have the usage exactly once. */
TEST_F(leaky, restoring_a_key_and_what_its_server_said)
{
	int fd = KEYED(NO_SETTINGS, .keys.limits = { QUOTA(9, DAY) });
	static struct saved saved;
	char *name = (char *)saved.usage.name;

	DO(fd, .key = KEY("A"), .cost = 3);
	ASSERT_EQ(0, FOLLOW(fd, 0, KEY("A"), .count = 1, .allowances = { LEFT(7, HOUR) }));
	ASSERT_EQ(0, save(fd, LEAKY_KEY_FIRST, &saved));
	saved.usage.instance += 2;
	for (int known = 0; known < 2; known++) {
		while (sweeping()) {
			saved.usage.len = sprintf(name, "%d.%d", known, sweep.tries);
			must(!known || !DO(fd, .key = KEY(name)).result);
			watch(fd);
			EXPECT_TRUE(!TRY(restore(fd, &saved)) ||
				    (unchanged() && !restore(fd, &saved)));
			EXPECT_EQ(3 + known, key_info(fd, name).used[0]);
			EXPECT_EQ(7, key_info(fd, name).following.allowances[0].left);
		}
	}
}

TEST_F(leaky, reply_that_gives_a_key_its_follow_state)
{
	int fd = KEYED(SETTINGS(FREE));
	char name[16];

	while (sweeping()) {
		__u64 id;
		long ret;

		snprintf(name, sizeof(name), "leased%d", sweep.tries);
		id = DO(fd, .flags = LEAKY_LEASE, .key = KEY(name)).id;
		ret = TRY(FOLLOW(fd, id, .flags = LEAKY_FOLLOW_REFUSED));
		EXPECT_EQ(!ret, key_info(fd, name).following.refusals);
		EXPECT_EQ(0, finish(fd, id));
	}
	for (int known = 0; known < 2; known++) {
		while (sweeping()) {
			long ret;

			snprintf(name, sizeof(name), "%d.%d", known, sweep.tries);
			must(!known || !DO(fd, .key = KEY(name)).result);
			ret = TRY(FOLLOW(fd, 0, KEY(name), .count = 1,
					 .allowances = { LEFT(0, DAY) }));
			EXPECT_EQ(ret ? 0 : -EAGAIN,
				  DO(fd, .flags = LEAKY_TRY, .key = KEY(name)).result);
		}
	}
}

TEST_F(leaky, new_key_of_a_bucket_that_follows)
{
	int fd = KEYED(SETTINGS(FREE), .follow = 1);
	char name[16];

	while (sweeping()) {
		snprintf(name, sizeof(name), "%d", sweep.tries);
		TRY(ctl(fd, LEAKY_IOC_DO, &(struct leaky_call){ .key = KEY(name) }));
		EXPECT_EQ(0, DO(fd, .key = KEY(name)).result);
		EXPECT_NE(0, key_info(fd, name).following.slow_start);
	}
}

/* A report whose copy fails at the last moment has taken the credit back, but never adds any. */
TEST_F(leaky, sharing_reports_and_credit)
{
	struct leaky_report report;
	int fd = GATE(FREE);

	while (sweeping()) {
		watch(fd);
		EXPECT_TRUE(!TRY(share(fd, "api")) || unchanged());
	}
	while (sweeping()) {
		long ret;

		grant(fd, 9, 9, HOUR);
		DO(fd);
		watch(fd);
		ret = TRY(ctl(fd, LEAKY_IOC_REPORT, &report));
		EXPECT_TRUE(!info(fd).credit.cost || (ret && unchanged()));
		EXPECT_EQ(sweep.tries, take_report(fd).used.cost);
	}
	while (sweeping()) {
		struct leaky_credit credit = { take_report(fd).serial, { 9, 9 }, HOUR };

		watch(fd);
		EXPECT_TRUE(!TRY(give_credit(fd, credit)) ||
			    (unchanged() && !give_credit(fd, credit)));
		EXPECT_EQ(9, info(fd).credit.cost);
	}
}

/* No failure loses a key's use: a report whose copy fails has merely gone unanswered. */
TEST_F(leaky, sharing_keys_their_reports_and_credit)
{
	static const __u32 questions[] = { LEAKY_KEY_NEWS, LEAKY_KEY_NAMED, LEAKY_KEY_FIRST, 0 };
	int fd = KEYED(NO_SETTINGS, .keys = { FREE }), charged = 0;
	struct leaky_key_report key;
	char name[16];

	ASSERT_EQ(0, DO(fd, .key = KEY("A")).result);
	while (sweeping()) {
		ASSERT_EQ(0, share(fd, ""));
		watch_at_rest(fd);
		EXPECT_TRUE(!TRY(share(fd, "api")) || unchanged());
	}
	for (int i = 0; i < ARRAY_SIZE(questions); i++) {
		while (sweeping()) {
			ASSERT_EQ(0, CHARGE(fd, 1, 0, KEY("A")));
			charged++;
			take_report(fd);
			EXPECT_TRUE(TRY(report_key(fd, questions[i], "A", &key)) ||
				    key.settings.limits[0].amount == SEC);
			take_report(fd);
			EXPECT_EQ(0, report_key(fd, LEAKY_KEY_NEWS, "", &key));
			EXPECT_EQ(charged, key.used.cost);
		}
	}
	while (sweeping()) {
		struct leaky_key_credit credit = { KEY("A"), take_report(fd).serial, { 9, 9 } };

		EXPECT_EQ(0, report_key(fd, LEAKY_KEY_NEWS, "", &key));
		EXPECT_TRUE(!TRY(give_key_credit(fd, credit)) || !give_key_credit(fd, credit));
	}
	while (sweeping()) {
		struct leaky_key_ref ref = BYTES(name, sprintf(name, "%d", sweep.tries));
		long ret = TRY(ctl(fd, LEAKY_IOC_RESUME_KEY, &ref));

		take_report(fd);
		EXPECT_TRUE(ret || (!report_key(fd, LEAKY_KEY_NAMED, name, &key) &&
				    key.events == LEAKY_KEY_RESUMED));
	}
}

TEST_F(leaky, watching_and_margins)
{
	int fd = GATE(.limits = { QUOTA(9999, DAY) });

	while (sweeping()) {
		int watcher = client_of("default");

		TRY(ctl(watcher, LEAKY_IOC_WATCH, &(struct leaky_watch){ LEAKY_WATCH_BEGIN }));
		close(watcher);
		EXPECT_EQ(UNBOUNDED, info(fd).margin.cost);
	}

	become_watcher();
	while (sweeping()) {
		struct leaky_margin margin = margin_for(fd, sweep.tries, 0);
		__u64 before = info(fd).margin.cost;
		long ret = TRY(ctl(fd, LEAKY_IOC_MARGIN, &margin));

		EXPECT_EQ(ret ? before : sweep.tries, info(fd).margin.cost);
	}
}

static bool published(const char *name)
{
	char node[64], device[64];

	snprintf(node, sizeof(node), NODES "%s", name);
	snprintf(device, sizeof(device), "/sys/class/leaky/leaky.d!%s", name);
	must(access(node, F_OK) == access(device, F_OK));
	return !access(node, F_OK);
}

/* Each try has a new name, and so a new minor. Unloading would hang on a bucket half made. */
static void sweep_create(struct __test_metadata *_metadata, __u32 flags, uid_t account)
{
	int control = client_of("default");

	load_module("leaky_driver");
	while (sweeping()) {
		struct leaky_create wish = numbered_plan("new", sweep.tries);
		long ret;

		memcpy(wish.handler, "obey", 4);
		wish.flags |= flags;
		wish.account = account;
		wish.extras = with_extra_masks((struct leaky_extras){ .key_by = sweep.tries % 2 });
		ret = TRY(ctl(control, LEAKY_IOC_CREATE, &wish));
		EXPECT_EQ(!ret, published(wish.name));
		remove_buckets();
	}
	EXPECT_EQ(0, unload_module("leaky_driver"));
}

TEST_F_TIMEOUT(leaky, create, 300)
{
	sweep_create(_metadata, 0, 0);
}

/* This user has no account yet, so one must be made. */
TEST_F_TIMEOUT(leaky, create_for_another_user, 300)
{
	sweep_create(_metadata, LEAKY_CREATE_ACCOUNT, 1000);
}

TEST_F_TIMEOUT(leaky, remove_cannot_fail, 300)
{
	for (int n = 1, left = 0; !left; n++) {
		int fd = GATE(.limits = { EVERY(HOUR) }), ret;

		ASSERT_EQ(0, hold(fd, HOUR));
		ENQUEUE(fd, 1);
		arm_fault(n);
		ret = ctl(fd, LEAKY_IOC_REMOVE, NULL);
		left = disarm_fault();

		ASSERT_EQ(0, ret);
		EXPECT_EQ(-ENODEV, reap(fd).outcome.result);
		ASSERT_FALSE(published(NAME));
		close(fd);
	}
}

TEST_F(leaky, pass_resume_reset_and_close_cannot_fail)
{
	int other = GATE(FREE);

	for (int n = 1, left = 0; !left; n++) {
		int fd = client_of(NAME), errors;

		ENQUEUE(fd, 1, .flags = LEAKY_LEASE);
		arm_fault(n);
		errors = ctl(fd, LEAKY_IOC_PASS, NULL) || ctl(fd, LEAKY_IOC_RESUME, NULL) ||
			 ctl(fd, LEAKY_IOC_RESET, NULL) || close(fd);
		left = disarm_fault();

		EXPECT_FALSE(errors);
		EXPECT_EQ(n, info(other).counters.revoked);
	}
}

TEST_F(leaky, driver_creates_a_bucket)
{
	struct leaky_create wish = plan(NAME);

	wish.mode = 0;
	load_module("leaky_torture");
	while (sweeping()) {
		int fd = open(TORTURE_DEVICE, O_RDWR);

		TRY(ctl(fd, LEAKY_IOC_CREATE, &wish));
		EXPECT_EQ(0, close(fd));
	}
	EXPECT_EQ(0, unload_module("leaky_torture"));
}

TEST_F(leaky, driver_waits_for_a_handler)
{
	int fd = HANDLED("echo", FREE), take;

	load_module("leaky_driver");
	take = open(DRIVER_TAKE, O_WRONLY);
	while (sweeping()) {
		watch_at_rest(fd);
		EXPECT_TRUE(TRY(or_errno(pwrite(take, NAME, strlen(NAME), 0))) > 0 || unchanged());
	}
	EXPECT_LT(0, info(fd).counters.served);
}

TEST_HARNESS_MAIN
