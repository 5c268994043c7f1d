// SPDX-License-Identifier: GPL-2.0
/* What must hold whatever a program does. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "fuzz.h"

struct audit audit;

static struct watch watches[OPS_MAX + 1];
static unsigned int nr_watches;

long documented(long ret)
{
	static const int errors[] = {
		E2BIG, EACCES, EAGAIN, EALREADY, EBADF, EBUSY, ECANCELED, EDQUOT, EEXIST, EFAULT,
		EINPROGRESS, EINTR, EINVAL, EIO, EMSGSIZE, ENODEV, ENOENT, ENOTTY, EPERM, ERANGE,
		ESTALE, ETIME, ETIMEDOUT,
	};
	bool known = ret >= 0;

	for (size_t i = 0; i < LENGTH(errors); i++)
		known |= ret == -errors[i];
	must(known);
	return ret;
}

static struct watch *watch_of(const struct leaky_info *in)
{
	struct watch *watch = watches;

	while (watch < watches + nr_watches && watch->info.id != in->id)
		watch++;
	if (watch == watches + nr_watches) {
		must(nr_watches++ < LENGTH(watches));
		*watch = (struct watch){ .info = *in, .since = in->now_ns };
	}
	return watch;
}

void adopt(struct client *client, int fd)
{
	struct leaky_info in = info(fd);

	client->fd = fd;
	client->watch = watch_of(&in);
}

/* It lasted at least until the last snapshot. */
static void end_era(struct watch *watch)
{
	const struct leaky_info *in = &watch->info;
	struct era era = era_of(in);

	era.from = watch->since;
	era.to = in->now_ns;
	record_era(era);
}

static void check_snapshot(const struct leaky_info *in)
{
	const struct leaky_counters *c = &in->counters;
	__u64 waiting = (__u64)in->waiting[0] + in->waiting[1] + in->waiting[2], binned = 0;

	must(balanced(in));
	must(waiting <= CALLS_MAX && in->active <= (in->flags & LEAKY_INFO_GATE ? CALLS_MAX : 1));

	for (int i = 0; i < LEAKY_WAIT_BINS; i++)
		binned += in->waits.bins[i];
	must(binned == c->turns);

	must(in->blocked_by == in->blocker && in->blocker <= LEAKY_BLOCKED_REPLIES);
	must(in->blocked_limit < LEAKY_LIMITS_MAX);
	must(in->blocked_by != LEAKY_BLOCKED_LIMIT || in->settings.limits[in->blocked_limit].kind);
	must(in->keys_waiting <= MIN(in->keys, waiting) && in->keys_full <= c->full);
	must(in->expired <= c->revoked && c->given_back <= c->served);
	must(in->blocker != LEAKY_BLOCKED_HOLD || in->blocked_ns <= in->settings.max_stall_ns);

	check_following(&in->following, in->active, in->settings.max_stall_ns);
	must(in->blocker != LEAKY_BLOCKED_REPLIES || in->following.out);
	must(in->blocker != LEAKY_BLOCKED_ALLOWANCE || in->blocked_limit < in->following.count);
	if (in->blocker == LEAKY_BLOCKED_ALLOWANCE || in->blocker == LEAKY_BLOCKED_SPACING)
		must(in->blocked_ns && in->blocked_ns <= in->settings.max_stall_ns);
}

/* All but the cost, which refunds lower. */
static void check_growth(const struct leaky_counters *old, const struct leaky_counters *new)
{
	const __u64 *before = (const __u64 *)old, *after = (const __u64 *)new;

	for (size_t i = 0; i < offsetof(struct leaky_counters, cost) / sizeof(__u64); i++)
		must(after[i] >= before[i]);
}

/* Unless the last call began a @new_era, the settings must be as they were. */
void inspect(struct client *client, bool new_era)
{
	struct watch *watch = client->watch;
	struct leaky_info in = {};
	int ret = ctl(client->fd, LEAKY_IOC_INFO, &in);

	if (ret == -ENODEV)
		return;

	must(!ret && in.id == watch->info.id);
	check_snapshot(&in);
	check_growth(&watch->info.counters, &in.counters);
	check_credit(watch, &in);
	check_margin(watch, &in);
	if (new_era) {
		end_era(watch);
		watch->since = in.now_ns;
	} else {
		must(!memcmp(&in.settings, &watch->info.settings, sizeof(in.settings)));
		must(!memcmp(&in.extras, &watch->info.extras, sizeof(in.extras)));
	}
	watch->info = in;
}

static void check_outcome(const struct leaky_call *call, const struct leaky_outcome *out)
{
	bool refused = out->result == -EBUSY || out->result == -EAGAIN || out->result == -ETIME;

	must(!!out->retry_ns == refused);
	must(!!out->turn_ns == (!out->result || out->result == -EINPROGRESS));
	must(out->turn_ns <= now() && (!call->deadline_ns || out->turn_ns <= call->deadline_ns));
	must(out->reply_len <= (out->result ? 0 : MIN(call->reply_size, call->payload_len)));
	must(out->result != -ETIMEDOUT || (call->deadline_ns && call->deadline_ns <= now()));
}

static struct turn turn_of(const struct client *client, const struct leaky_call *call)
{
	__u32 cost = call->cost ?: 1;

	return (struct turn){
		client->watch->info.id, call->outcome.turn_ns, 0, cost, cost, key_number(call->key),
	};
}

void note_call(struct client *client, const struct leaky_call *call, int ret, bool blocking)
{
	const struct leaky_outcome *out = &call->outcome;

	if (ret == out->result && (ret || blocking))
		check_outcome(call, out);
	if (ret)
		return;

	must(!out->result && !!out->id == (!blocking || call->flags & LEAKY_LEASE));
	if (!out->id) {
		record_turn(turn_of(client, call));
		return;
	}

	must(out->id > client->last_id && out->id <= CALLS_MAX);
	client->last_id = out->id;
	client->jobs[out->id] = (struct job){ *call, turn_of(client, call), .unread = !blocking };
	client->unread += !blocking;
}

static void note_completion(struct client *client, const struct leaky_completion *done)
{
	struct job *job;

	must(done->outcome.id <= client->last_id);
	job = &client->jobs[done->outcome.id];
	must(job->unread && done->tag == job->call.tag);
	documented(done->outcome.result);
	check_outcome(&job->call, &done->outcome);
	must(!done->fresh_ns || (done->fresh_ns >= 100 * MS && job->call.flags & LEAKY_LEASE &&
				 !done->outcome.result));

	job->turn.at = done->outcome.turn_ns;
	job->unread = false;
	client->unread--;
}

void note_completions(struct client *client, const char *records, long len)
{
	while (len > 0) {
		const struct leaky_completion *done = (const void *)records;

		must(done->size <= len && done->size % 8 == 0);
		must(done->reply_offset + done->outcome.reply_len <= done->size);
		note_completion(client, done);
		records += done->size;
		len -= done->size;
	}
}

/* The call began @when. */
void note_finish(struct client *client, const struct leaky_finish *finish, int ret, __u64 when)
{
	struct job *job;

	if (ret && ret != -ECANCELED && ret != -ERANGE)
		return;

	must(finish->id <= client->last_id);
	job = &client->jobs[finish->id];
	must(job->call.flags & LEAKY_LEASE && !job->finished);
	job->stalled |= ret == -ERANGE;
	job->finished = ret != -ERANGE;
	if (ret)
		return;

	job->turn.until = when;
	if (finish->flags & (LEAKY_FINISH_COST | LEAKY_FINISH_UNUSED) && !job->stalled) {
		job->turn.kept = MIN(job->turn.cost, finish->cost);
		job->turn.given_back = finish->flags == LEAKY_FINISH_UNUSED;
	}
}

/* Each request that was accepted must yield one completion, and then there is no other. */
void drain(struct client *client)
{
	static __u64 records[LEAKY_COMPLETION_MAX];
	__u64 give_up_at = now() + 10 * SEC;
	long len;

	for (__u64 id = 1; id <= client->last_id; id++)
		if (client->jobs[id].unread)
			must(documented(cancel(client->fd, id)) != -ENOENT);

	must(!fcntl(client->fd, F_SETFL, O_NONBLOCK));
	do {
		len = documented(or_errno(read(client->fd, records, sizeof(records))));
		note_completions(client, (char *)records, len);
		if (client->unread && len < 0) {
			must(len == -EAGAIN && now() < give_up_at);
			sleep_for(10 * MS);
		}
	} while (client->unread || len > 0);
}

void disown(struct client *client)
{
	for (__u64 id = 1; id <= client->last_id; id++)
		if (client->jobs[id].turn.at)
			record_turn(client->jobs[id].turn);

	must(!close(client->fd));
	memset(client->jobs, 0, (client->last_id + 1) * sizeof(struct job));
	client->watch = NULL;
	client->last_id = 0;
	client->unread = 0;
	client->agent = false;
	client->watcher = false;
}

void close_books(void)
{
	while (nr_watches) {
		end_era(&watches[--nr_watches]);
		end_grant(&watches[nr_watches]);
	}
	audit_ledger(&audit);
	must(!audit.broken);
}
