// SPDX-License-Identifier: GPL-2.0
/* Threads that share one open file, and check each ending against what was asked. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "torture.h"

#define THREADS_MAX	3
#define OPS_MAX		200
#define BURST_MAX	24
#define JOBS_MAX	(THREADS_MAX * OPS_MAX * BURST_MAX)

/* Written by the thread that submits it, and read by the one that gets its completion. */
struct job {
	struct leaky_call call;
	struct stamp payload;
	__u64 made, id;
	char key[2];
	bool awaited;
};

struct client {
	int fd;
	enum site site;
	__u64 bucket;
	bool gate, keyed, follows;
	/* Atomic. */
	bool removed;
	unsigned int nr_jobs, awaited;
	__u64 last_id;
};

struct thread {
	pthread_t id;
	__u32 seed;
};

/* A process has one client at a time. */
static struct client client;
static struct job jobs[JOBS_MAX];

#define load(field)		__atomic_load_n(&client.field, __ATOMIC_RELAXED)
#define store(field, value)	__atomic_store_n(&client.field, value, __ATOMIC_RELAXED)
#define add(field, n)		__atomic_fetch_add(&client.field, n, __ATOMIC_RELAXED)

/* Aborts if @err is an error other than ENODEV and @errors, which end with zero. */
static int allow(long err, const int *errors)
{
	if (err == -ENODEV)
		store(removed, true);
	while (*errors && err != -*errors)
		errors++;
	errno = (int)-err;
	must(err >= 0 || err == -ENODEV || *errors);
	return (int)err;
}

#define ALLOW(err, ...) allow(err, (const int[]){ __VA_ARGS__, 0 })
/* A change can make a cost too high, or a gate require a lease. */
#define ALLOW_REFUSAL(err, ...) \
	ALLOW(err, EBUSY, EAGAIN, ETIME, ETIMEDOUT, ERANGE, client.gate ? EINVAL : ERANGE, \
	      __VA_ARGS__)

static void plan_job(struct job *job)
{
	struct leaky_call *call = &job->call;

	*job = (struct job){ .made = now() };
	call->flags = ONE_OF(0, 0, 0, 0, LEAKY_TRY, LEAKY_FAIL_FAST);
	call->cost = ONE_OF(1, 1, 1, 2, 3);
	if (one_in(4)) {
		call->flags |= LEAKY_OUTPUT;
		call->output = roll(4);
	}
	call->priority = roll(LEAKY_PRIORITIES);
	call->deadline_ns = one_in(3) ? 0 : job->made + ONE_OF(200 * US, 2 * MS, 10 * MS, 50 * MS);
	if (client.keyed && !one_in(8)) {
		memcpy(job->key, any_key(), sizeof(job->key));
		call->key = BYTES(job->key, sizeof(job->key));
	}
	if (client.gate) {
		call->flags |= client.site == SITE_GAP || one_in(2) ? LEAKY_LEASE : 0;
		return;
	}

	job->payload.ticket = 2 * count(tally->tickets, 1) + 1;
	job->payload.sleep_us = one_in(16) ? 3000 : 0;
	call->payload = (uintptr_t)&job->payload;
	call->payload_len = sizeof(struct stamp);
	call->reply_size = sizeof(struct stamp);
}

static void count_request(int result)
{
	count(tally->requests, 1);
	count(tally->endings[-result % ERRNOS], 1);
}

/* A true cost past max_stall keeps the lease, and finishing it again refunds nothing. */
static void finish_dearly(__u64 id, __u32 cost)
{
	if (ALLOW(finish_at_cost(client.fd, id, cost), ECANCELED, ERANGE) != -ERANGE)
		return;

	count(tally->stalls, 1);
	ALLOW(finish_at_cost(client.fd, id, roll(cost + 1)), ECANCELED);
}

/* Whatever it says is soon over, so that the bucket stays busy. */
static void report_reply(__u64 id, struct leaky_key_ref key)
{
	struct leaky_follow reply = { id, key, .count = roll(3), .longest_ns = ONE_OF(MS, 5 * MS) };

	reply.flags = one_in(16) ? LEAKY_FOLLOW_REFUSED : 0;
	for (__u32 i = 0; i < reply.count; i++)
		reply.allowances[i] = (struct leaky_allowance){
			roll(20), 10ULL * roll(3), DAY, ONE_OF(0, MS), roll(3),
		};
	count(tally->replies,
	      !ALLOW(ctl(client.fd, LEAKY_IOC_FOLLOW, &reply), id ? ECANCELED : EBUSY));
}

static void op_follow(void)
{
	if (client.follows)
		report_reply(0, client.keyed && one_in(2) ? KEY("k2") : NO_KEY);
}

/* Now and then leaves the lease for close() to end. */
static void end_lease(__u64 id, struct turn *turn)
{
	struct leaky_finish unused = { id, LEAKY_FINISH_UNUSED };
	__u32 cost = one_in(64) ? 40 : roll(4);

	if (client.follows && one_in(2))
		report_reply(id, NO_KEY);
	turn->until = now();
	turn->kept = MIN(turn->cost, cost);
	if (one_in(64))
		return;

	turn->given_back = !cost && one_in(2);
	if (turn->given_back)
		count(tally->given_back,
		      !ALLOW(ctl(client.fd, LEAKY_IOC_FINISH, &unused), ECANCELED));
	else if (cost > turn->cost)
		finish_dearly(id, cost);
	else if (cost < turn->cost)
		ALLOW(finish_at_cost(client.fd, id, cost), ECANCELED);
	else if (one_in(2))
		ALLOW(FINISH(client.fd, id, LEAKY_FINISH_OUTPUT), ECANCELED);
	else
		ALLOW(finish(client.fd, id), ECANCELED);
	must(!one_in(16) || ALLOW(finish(client.fd, id), ENOENT));
}

/* Only a lease can go stale, and under a quota each one can. */
static void check_freshness(const struct job *job, __u64 fresh_ns)
{
	if (job->call.flags & LEAKY_LEASE)
		must(fresh_ns >= 100 * MS || (!fresh_ns && client.site != SITE_QUOTA));
	else
		must(!fresh_ns);
}

static void ended(const struct job *job, const struct leaky_outcome *out, const struct stamp *reply)
{
	struct turn turn = { client.bucket, out->turn_ns, 0, job->call.cost, job->call.cost };
	__u64 deadline = job->call.deadline_ns ?: UINT64_MAX;

	turn.key = job->key[0] ? job->key[1] - '0' : 0;
	turn.output = job->call.output;
	count_request(out->result);
	must((out->result != -ETIMEDOUT && out->result != -EINPROGRESS) || now() >= deadline);
	if (out->result)
		return;

	must(out->turn_ns >= job->made && out->turn_ns <= deadline && out->turn_ns <= now());
	must(out->reply_len == job->call.reply_size);
	if (out->reply_len) {
		must(reply->ticket == job->payload.ticket);
		turn.until = reply->ended;
	}
	if (job->call.flags & LEAKY_LEASE)
		end_lease(out->id, &turn);
	record_turn(turn);
}

static void op_do(void)
{
	struct stamp reply = {};
	struct leaky_outcome out;
	struct job job;

	plan_job(&job);
	job.call.reply = (uintptr_t)&reply;
	do
		out = issue(client.fd, LEAKY_IOC_DO, &job.call);
	while (out.result == -EINTR && one_in(2));
	ALLOW_REFUSAL(out.result, EINTR, EINPROGRESS);
	if (!out.result)
		check_freshness(&job, job.call.fresh_ns);
	ended(&job, &out, &reply);
}

static void op_write(void)
{
	struct job job;
	long ret;

	plan_job(&job);
	ret = or_errno(client.gate ? write(client.fd, "\n", 1) :
				     write(client.fd, &job.payload, sizeof(job.payload)));
	count_request(ALLOW_REFUSAL(MIN(ret, 0), EINTR));
}

static void op_pass(void)
{
	if (!ALLOW(one_in(2) ? pass(client.fd, 1) : pass_key(client.fd, KEY("k1"), 1), EAGAIN))
		count_request(0);
}

/* The one ending of a job: its refusal or its completion. */
static void strike_off(struct job *job)
{
	must(__atomic_exchange_n(&job->awaited, false, __ATOMIC_ACQUIRE));
	add(awaited, -1);
}

static void op_submit(void)
{
	struct job *job = &jobs[add(nr_jobs, 1)];
	struct leaky_outcome out;
	struct leaky_call call;

	plan_job(job);
	call = job->call;
	call.tag = job - jobs;
	add(awaited, 1);
	__atomic_store_n(&job->awaited, true, __ATOMIC_RELEASE);

	out = issue(client.fd, LEAKY_IOC_SUBMIT, &call);
	if (ALLOW_REFUSAL(out.result, 0)) {
		strike_off(job);
		ended(job, &out, NULL);
	} else {
		job->id = out.id;
		store(last_id, out.id);
	}
}

/* Enough to end together in more than one batch. */
static void op_burst(void)
{
	for (int n = 0; n < BURST_MAX; n++)
		op_submit();
}

static void op_cancel(void)
{
	ALLOW(cancel(client.fd, load(last_id) - roll(4)), ENOENT, EALREADY);
}

static long read_some(void)
{
	struct {
		struct leaky_completion done;
		struct stamp reply;
	} record, buffer[32];
	long len = or_errno(read(client.fd, buffer, ONE_OF(sizeof(record), sizeof(buffer))));

	for (long at = 0; at < len; at += record.done.size) {
		memcpy(&record, (char *)buffer + at, MIN(sizeof(record), len - at));
		must(record.done.tag < load(nr_jobs));
		strike_off(&jobs[record.done.tag]);
		ALLOW(record.done.outcome.result, EAGAIN, ETIMEDOUT, ECANCELED, ERANGE);
		if (!record.done.outcome.result)
			check_freshness(&jobs[record.done.tag], record.done.fresh_ns);
		ended(&jobs[record.done.tag], &record.done.outcome, &record.reply);
	}
	return ALLOW(len, EAGAIN, EINTR);
}

static void op_read(void)
{
	if (one_in(4))
		poll(&(struct pollfd){ .fd = client.fd, .events = POLLIN }, 1, 1);
	read_some();
}

static void op_list_keys(void)
{
	struct leaky_key_info in = { .flags = LEAKY_KEY_FIRST };

	while (client.keyed && !ALLOW(ctl(client.fd, LEAKY_IOC_KEY_INFO, &in), ENOENT))
		must(in.len <= 2);
	if (client.keyed)
		list_shared_keys(client.fd);
}

/* The holds of keys are not audited, so anyone may make and lift them. */
static void op_hold_or_resume_key(void)
{
	struct leaky_hold pause = { MS, BYTES(any_key(), 2) };

	if (client.keyed)
		ALLOW(one_in(2) ? ctl(client.fd, LEAKY_IOC_HOLD, &pause) :
				  ctl(client.fd, LEAKY_IOC_RESUME_KEY, &pause.key), EBUSY);
}

static void op_meddle(void)
{
	struct leaky_change change = any_change(SITE_WILD, client.gate, client.keyed);
	struct leaky_info in = {};

	if (client.site != SITE_WILD)
		look(client.fd, &in);
	else if (one_in(4))
		ALLOW(charge_some(client.fd, client.keyed), 0);
	else if (one_in(2))
		ALLOW(ctl(client.fd, LEAKY_IOC_CHANGE, &change), 0);
	else
		ALLOW(ctl(client.fd, one_in(50) ? LEAKY_IOC_REMOVE : LEAKY_IOC_RESET, NULL), 0);
}

static void *use_client(void *arg)
{
	static void (*const ops[])(void) = {
		op_submit, op_submit, op_submit, op_submit, op_submit, op_submit, op_submit,
		op_submit, op_read, op_read, op_read, op_read, op_cancel, op_cancel, op_do, op_do,
		op_pass,
	};
	static void (*const rare_ops[])(void) = {
		op_write, op_burst, op_burst, op_meddle, op_list_keys, op_follow,
		op_hold_or_resume_key,
	};

	seed_dice(((struct thread *)arg)->seed);
	for (__u32 n = roll(OPS_MAX); n && !load(removed) && !peek(tally->workers_stop); n--)
		(one_in(16) ? rare_ops[roll(LENGTH(rare_ops))] : ops[roll(LENGTH(ops))])();
	return NULL;
}

/* A lost completion hangs this, or on a removed bucket brings ENODEV too soon. */
static void drain(void)
{
	for (struct job *job = jobs; job < jobs + client.nr_jobs; job++)
		if (job->awaited)
			ALLOW(cancel(client.fd, job->id), EALREADY);

	must(!fcntl(client.fd, F_SETFL, 0));
	while (client.awaited)
		must(read_some() != -ENODEV);
	must(!fcntl(client.fd, F_SETFL, O_NONBLOCK) && read_some() < 0);
}

static void run_threads(__u32 count)
{
	struct thread threads[THREADS_MAX];

	for (__u32 i = 0; i < THREADS_MAX; i++)
		threads[i].seed = roll(INT32_MAX);
	for (__u32 i = 1; i < count; i++)
		must(!pthread_create(&threads[i].id, NULL, use_client, &threads[i]));
	use_client(threads);
	for (__u32 i = 1; i < count; i++)
		must(!pthread_join(threads[i].id, NULL));
}

/* The other buckets keep their short path. */
static bool follows(const struct leaky_info *in)
{
	return in->id % 2;
}

void be_client(enum site site)
{
	int fd = open_bucket(site_names[site], O_RDWR | O_NONBLOCK);
	struct leaky_info in = {};

	/* A node can lose its bucket between the lookup and the open. */
	if (ALLOW(fd, ENOENT) < 0) {
		nap();
		return;
	}

	if (!look(fd, &in)) {
		nap();
	} else if (in.flags & LEAKY_INFO_GATE && one_in(8)) {
		use_text(fd, in.extras.key_by, follows(&in));
	} else {
		client = (struct client){ .fd = fd, .site = site, .bucket = in.id };
		client.gate = in.flags & LEAKY_INFO_GATE;
		client.keyed = in.extras.key_by;
		client.follows = follows(&in);
		run_threads(ONE_OF(1, 2, THREADS_MAX));
		if (!one_in(3))
			drain();
	}
	must(!close(fd));
}
