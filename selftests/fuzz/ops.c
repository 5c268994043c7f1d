// SPDX-License-Identifier: GPL-2.0
/* The operations, and running a program of them from a clean state back to one. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "driver.h"
#include "fuzz.h"

/* A signal comes this often, so that no call blocks for good. */
#define PATIENCE_US	25000

static const char *const names[] = { "a", "b", "default", DRIVER_BUCKET };

static struct client clients[4];
static struct leaky_settings default_settings;
static int control, driver;
static unsigned int calls;
/* Whether the current operation changed limits, or forgot what was owed. */
static bool new_era;

static void reopen(struct client *client, const char *name, int flags)
{
	int fd = (int)documented(open_bucket(name, flags));

	if (fd < 0)
		return;
	if (client->watch)
		disown(client);
	adopt(client, fd);
}

static void op_open(struct client *client __always_unused)
{
	const char *name = names[PICK(0, 0, 0, 1, 2, 3)];

	reopen(&clients[gene(LENGTH(clients))], name,
	       (int)PICK(O_RDWR, O_RDWR, O_RDWR | O_NONBLOCK, O_WRONLY, O_RDONLY));
}

static void op_create(struct client *client)
{
	static const char *const handlers[] = { "", "", "", "", "echo", "obey", "obey", "secret" };
	const char *handler = handlers[gene(LENGTH(handlers))];
	struct leaky_create wish = plan(names[PICK(0, 0, 0, 1)]);

	memcpy(wish.handler, handler, strlen(handler));
	wish.mode = PICK(0666, 0666, 0660, 0600);
	wish.flags = PICK(0, 0, 0, LEAKY_CREATE_GID);
	wish.gid = wish.flags ? PICK(0, STAFF, UINT32_MAX) : 0;
	wish.settings = pick_settings(true);
	wish.extras = pick_extras(PICK(0, 0, 0, 1, 1, 1, 2, 3), &wish.settings);
	wish.flags |= gene(16) == 15 ? LEAKY_CREATE_CLOSED : 0;
	if (gene(8) == 7) {
		wish.flags |= LEAKY_CREATE_ACCOUNT;
		wish.account = PICK(0, ALICE, UINT32_MAX);
	}
	if (!mangled_ioctl(rarely() ? client->fd : control, LEAKY_IOC_CREATE, &wish))
		reopen(client, wish.name, O_RDWR);
}

static void op_close(struct client *client)
{
	if (gene(2))
		drain(client);
	disown(client);
}

static void op_do(struct client *client)
{
	struct leaky_call call = pick_call(&client->watch->info, true);
	unsigned int restarts = gene(3);
	int ret;

	do {
		ret = mangled_ioctl(client->fd, LEAKY_IOC_DO, &call);
		note_call(client, &call, ret, true);
	} while (ret == -EINTR && restarts-- && calls++ < CALLS_MAX);
}

static void op_pass(struct client *client)
{
	unsigned long cost = rarely() ? ULONG_MAX : pick_cost();

	if (gene(2))
		documented(or_errno(ioctl(client->fd, LEAKY_IOC_PASS, cost)));
	else
		mangled_ioctl(client->fd, LEAKY_IOC_PASS_KEY,
			      &(struct leaky_pass){ pick_key(0), cost });
}

static void op_submit(struct client *client)
{
	struct leaky_call call = pick_call(&client->watch->info, false);

	note_call(client, &call, mangled_ioctl(client->fd, LEAKY_IOC_SUBMIT, &call), false);
}

/* Cancelling as it goes leaves holes in the ring. */
static void op_flood(struct client *client)
{
	struct leaky_call call = pick_call(&client->watch->info, false);
	unsigned int count = PICK(2, 3, 5, 9, 20, 40), holes = PICK(0, 0, 1, 2);

	for (; count && calls < CALLS_MAX; count--, calls++) {
		int ret = (int)documented(ctl(client->fd, LEAKY_IOC_SUBMIT, &call));

		note_call(client, &call, ret, false);
		if (!ret && holes && count % holes == 0)
			documented(cancel(client->fd, call.outcome.id));
	}
}

__u64 pick_id(const struct client *client)
{
	return gene(2) ? client->last_id - gene(4) : gene(8);
}

static void op_cancel(struct client *client)
{
	struct leaky_cancel which = { pick_id(client) };

	if (!mangled_ioctl(client->fd, LEAKY_IOC_CANCEL, &which))
		must(which.id <= client->last_id && client->jobs[which.id].unread);
}

static void op_finish(struct client *client)
{
	struct leaky_finish end = { .id = pick_id(client) };
	__u64 when = now();

	end.flags = PICK(0, LEAKY_FINISH_COST, LEAKY_FINISH_COST, LEAKY_FINISH_UNUSED);
	end.cost = end.flags == LEAKY_FINISH_COST ? pick_cost() : 0;
	if (end.flags != LEAKY_FINISH_UNUSED && gene(2)) {
		end.flags |= LEAKY_FINISH_OUTPUT;
		end.output = pick_cost();
	}
	note_finish(client, &end, mangled_ioctl(client->fd, LEAKY_IOC_FINISH, &end), when);
}

static void op_read(struct client *client)
{
	size_t size = PICK(0, 71, 72, 80, 200, 1000, LEAKY_COMPLETION_MAX, 4UL * LEAKY_DATA_MAX);
	char *records = pick_output(size);

	note_completions(client, records, documented(or_errno(read(client->fd, records, size))));
}

static void op_write(struct client *client)
{
	/* None has the length of an order, as which it would be a very long sleep. */
	static const char *const texts[] = {
		"", "\n", "\n", "1", "2\n", "7", "0", "+1", "x", "1\n\n",
		"4294967295", "4294967296",
	};
	const char *data = texts[gene(LENGTH(texts))];
	size_t len = strlen(data), cut;
	struct iovec pieces[2];
	long ret;

	if (!gene(3)) {
		len = pick_length();
		data = pick_input(len);
	}
	cut = gene(len % 16 + 1);
	pieces[0] = (struct iovec){ (void *)data, cut };
	pieces[1] = (struct iovec){ (void *)(data + cut), len - cut };
	ret = or_errno(gene(4) ? write(client->fd, data, len) : writev(client->fd, pieces, 2));
	must(documented(ret) < 0 || ret == len);
}

static void op_poll(struct client *client)
{
	struct pollfd wait = { .fd = client->fd, .events = POLLIN | POLLPRI };

	poll(&wait, 1, (int)PICK(0, 5));
	must(!(wait.revents & POLLIN) || client->unread);
	must(!(wait.revents & POLLPRI) || client->agent || client->watcher);
}

/* A hold past max_stall lasts that long. */
static void op_hold(struct client *client)
{
	struct leaky_hold pause = { .duration_ns = pick_time() };
	struct leaky_info in;
	__u64 when = now();
	int ret;

	if (gene(2))
		pause.key = pick_key(0);
	ret = mangled_ioctl(client->fd, LEAKY_IOC_HOLD, &pause);
	if (ret && ret != -ERANGE)
		return;

	in = info(client->fd);
	must(!ret == (pause.duration_ns <= in.settings.max_stall_ns));
	if (!pause.key.name && in.now_ns - when < MIN(pause.duration_ns, in.settings.max_stall_ns))
		must(in.blocker == LEAKY_BLOCKED_HOLD || in.blocker == LEAKY_BLOCKED_CLOSED);
}

static void op_resume(struct client *client)
{
	struct leaky_key_ref key = pick_key(0);

	if (gene(2))
		mangled_ioctl(client->fd, LEAKY_IOC_RESUME, NULL);
	else
		mangled_ioctl(client->fd, LEAKY_IOC_RESUME_KEY, &key);
}

static void op_reset(struct client *client)
{
	inspect(client, false);
	new_era = !mangled_ioctl(client->fd, LEAKY_IOC_RESET, NULL);
}

static void op_configure(struct client *client)
{
	struct leaky_settings change = pick_settings(false);

	inspect(client, false);
	new_era = !mangled_ioctl(client->fd, LEAKY_IOC_CONFIGURE, &change);
}

static void op_change(struct client *client)
{
	const struct leaky_info *in = &client->watch->info;
	struct leaky_change change = { .extras = pick_extras(in->extras.key_by, &in->settings) };

	inspect(client, false);
	new_era = !mangled_ioctl(client->fd, LEAKY_IOC_CHANGE, &change);
}

static void op_change_key(struct client *client)
{
	struct leaky_key_change change = { pick_key(KEYS_AUDITED), gene(2) };

	if (gene(4))
		change.settings = pick_key_settings();
	change.calendars = pick_calendars(&change.settings, 0);
	change.flags |= change.calendars.count ? LEAKY_KEY_CALENDARS : 0;
	mangled_ioctl(client->fd, LEAKY_IOC_CHANGE_KEY, &change);
}

/* A quota takes all of a charge, even of one that is past max_stall. */
static void op_charge(struct client *client)
{
	struct leaky_charge charge = { pick_cost(), pick_cost() };
	struct leaky_info in;
	__u64 when = now();
	int ret;

	if (gene(2))
		charge.key = pick_key(0);
	charge.flags = PICK(0, LEAKY_OUTPUT);
	charge.output = charge.flags ? pick_cost() : 0;
	ret = mangled_ioctl(client->fd, LEAKY_IOC_CHARGE, &charge);
	if (ret && ret != -ERANGE)
		return;

	in = info(client->fd);
	for (int i = 0; i < LEAKY_LIMITS_MAX; i++) {
		const struct leaky_limit *limit = &in.settings.limits[i];
		const __u32 units[] = {
			[0] = charge.cost,
			[LEAKY_LIMIT_REQUESTS] = charge.requests,
			[LEAKY_LIMIT_OUTPUT] = charge.flags ? charge.output : charge.cost,
		};

		if (limit->kind == LEAKY_QUOTA && !in.refills[i].calendar[0] &&
		    in.now_ns - when < limit->window_ns)
			must(in.used[i] >= units[limit->flags]);
	}
}

static void op_close_or_open(struct client *client)
{
	mangled_ioctl(client->fd, PICK(LEAKY_IOC_CLOSE, LEAKY_IOC_OPEN, LEAKY_IOC_OPEN), NULL);
}

static struct saved saved;

static void op_save(struct client *client)
{
	documented(save(client->fd, PICK(LEAKY_USAGE_BUCKET, LEAKY_KEY_FIRST, LEAKY_KEY_NEXT, 0),
			&saved));
}

/* Restores whatever was saved last, of any bucket, perhaps with one number changed. */
static void op_restore(struct client *client)
{
	struct leaky_use *use = &saved.uses[gene(4)];
	struct leaky_usage usage = saved.usage;

	if (gene(2))
		*(gene(2) ? &use->age_ns : gene(2) ? &use->amount : &use->until_ns) = pick_time();
	usage.flags &= ~LEAKY_KEY_NEXT;
	usage.instance += gene(4);
	mangled_ioctl(client->fd, LEAKY_IOC_RESTORE, &usage);
}

/* A listing shows as many keys as the bucket says it has. */
static void op_list_keys(struct client *client)
{
	struct leaky_key_info key = { .flags = gene(4), .len = 2, .name = "k1" };
	struct leaky_info in = {};
	__u32 count = 0;

	mangled_ioctl(client->fd, LEAKY_IOC_KEY_INFO, &key);
	key = (struct leaky_key_info){ .flags = LEAKY_KEY_FIRST };
	for (; !documented(ctl(client->fd, LEAKY_IOC_KEY_INFO, &key)); count++)
		check_following(&key.following, key.active, info(client->fd).settings.max_stall_ns);
	must(ctl(client->fd, LEAKY_IOC_INFO, &in) || in.keys == count);
}

/* What a bucket reports is fit to give back, and changes nothing. */
static void op_restate(struct client *client)
{
	const struct leaky_info *in = &client->watch->info;
	struct leaky_change same = { in->settings, in->extras };

	must(documented(ctl(client->fd, LEAKY_IOC_CHANGE, &same)) != -EINVAL);
}

/* Seldom, as it leaves the rest of a program little to do. */
static void op_remove(struct client *client)
{
	if (gene(4) == 3)
		mangled_ioctl(client->fd, LEAKY_IOC_REMOVE, NULL);
}

static void op_info(struct client *client)
{
	struct leaky_info in = {};

	mangled_ioctl(client->fd, LEAKY_IOC_INFO, &in);
}

static void op_unknown(struct client *client)
{
	unsigned int number = gene(32);

	must(ctl(client->fd, _IOC(gene(4), LEAKY_IOC_TYPE, number, 4), NULL) < 0);
}

static void op_fdinfo(struct client *client)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", client->fd);
	if (!geteuid())
		must(read_number(path, "leaky-unread:") <= client->unread);
}

/* The fuzzer's own files are always open, so no reload may begin. */
static void op_reload(struct client *client __always_unused)
{
	pid_t pid = (pid_t)PICK(0, getpid(), getppid(), INT_MAX);

	if (!geteuid())
		must(set_reloader(pid) == (!pid ? 0 : pid == INT_MAX ? -ESRCH : -EBUSY));
}

static void op_sleep(struct client *client __always_unused)
{
	sleep_for(PICK(100 * US, MS, 3 * MS, 10 * MS, 35 * MS, 110 * MS));
}

static void op_switch_user(struct client *client __always_unused)
{
	must(!seteuid(0) && !seteuid(PICK(0, 0, ALICE, BOB)));
}

static void set_record(struct client *client, const char *record)
{
	inspect(client, false);
	inspect(client, !documented(share(client->fd, record)));
}

static void (*const requests[])(struct client *client) = { op_do, op_submit, op_flood };

/*
 * A turn on credit takes sharing, a report, its credit and a request, in that order and within
 * the credit's life. Single operations seldom line up so.
 */
static void op_serve(struct client *client)
{
	bool stays_shared = client->watch->info.extras.shared[0] || gene(8) == 7;

	set_record(client, "s");
	for (unsigned int rounds = 1 + gene(4); rounds && calls++ < CALLS_MAX; rounds--) {
		op_grant(client);
		requests[gene(LENGTH(requests))](client);
	}
	/* Left shared, the bucket would give the rest of the program few turns. */
	if (!stays_shared)
		set_record(client, "");
}

/* A turn on a margin likewise takes a lasting limit, a watcher, its answer and a request. */
static void op_guard(struct client *client)
{
	struct leaky_limit daily = QUOTA(1000, DAY, .flags = PICK(0, LEAKY_LIMIT_REQUESTS));

	inspect(client, false);
	inspect(client, !documented(CONFIGURE(client->fd, .limits = { daily })));
	op_watch(client);
	for (unsigned int rounds = 1 + gene(4); rounds && calls++ < CALLS_MAX; rounds--) {
		op_margin(client);
		requests[gene(LENGTH(requests))](client);
	}
	if (gene(2))
		op_hang(client);
}

/* A program begins with the first, as a rule. The others are listed by their weight. */
static void (*const operations[])(struct client *client) = {
	op_create, op_open, op_open, op_close, op_do, op_do, op_do, op_submit, op_submit,
	op_submit, op_submit, op_flood, op_cancel, op_cancel, op_finish, op_finish, op_finish,
	op_read, op_read, op_write, op_write, op_poll, op_hold, op_resume, op_reset, op_configure,
	op_configure, op_restate, op_remove, op_info, op_unknown, op_fdinfo, op_sleep, op_sleep,
	op_switch_user, op_pass, op_text, op_text, op_change, op_change_key, op_list_keys,
	op_charge, op_close_or_open, op_save, op_restore, op_report, op_credit, op_grant, op_grant,
	op_serve, op_serve, op_watch, op_unwatch, op_margin, op_hang, op_guard, op_guard,
	op_follow, op_follow, op_follow, op_key_report, op_key_credit, op_reload,
};

static struct client *pick_client(void)
{
	struct client *client = &clients[gene(LENGTH(clients))];

	if (!client->watch)
		client = clients;
	if (!client->watch)
		adopt(client, client_of("default"));
	return client;
}

static void run_op(const struct op *op)
{
	void (*operation)(struct client *client);
	struct client *client;

	express(op);
	operation = operations[gene(LENGTH(operations))];
	client = pick_client();
	new_era = false;

	start_coverage();
	operation(client);
	collect_coverage();
	if (client->watch)
		inspect(client, new_era);
}

static void on_alarm(int number)
{
}

static void set_alarm(long us)
{
	must(!setitimer(ITIMER_REAL, &(struct itimerval){ { 0, us }, { 0, us } }, NULL));
}

void prepare_ops(void)
{
	map_buffers();
	open_ledger(CALLS_MAX, CALLS_MAX + 4UL * OPS_MAX + 2);
	load_module("leaky_driver");
	must(!chmod(CONTROL, 0666));
	control = client_of("default");
	driver = client_of(DRIVER_BUCKET);
	default_settings = info(control).settings;
	must(!sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL));
}

/* Closed files leave nothing behind but, for a while, a handler call. */
static void rest(int fd)
{
	must(!depth(fd));
	must(!ctl(fd, LEAKY_IOC_RESET, NULL));
}

unsigned int run_program(const struct program *program)
{
	calls = 0;
	set_alarm(PATIENCE_US);
	for (unsigned int i = 0; i < program->count && calls++ < CALLS_MAX; i++)
		run_op(&program->ops[i]);
	set_alarm(0);

	must(!seteuid(0));
	for (struct client *client = clients; client < clients + LENGTH(clients); client++) {
		if (!client->watch)
			continue;
		drain(client);
		inspect(client, false);
		disown(client);
	}
	op_unwatch(NULL);
	close_books();

	remove_buckets();
	must(!ctl(control, LEAKY_IOC_CHANGE, &(struct leaky_change){
		default_settings, { LEAKY_EXTRA_RESERVE | LEAKY_EXTRA_SHARED | LEAKY_EXTRA_FOLLOW |
				    LEAKY_EXTRA_CALENDARS | LEAKY_EXTRA_SHARED_MAX_ACTIVE } }));
	rest(control);
	rest(driver);
	return calls;
}
