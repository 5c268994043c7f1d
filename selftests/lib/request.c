// SPDX-License-Identifier: GPL-2.0
/* Making requests, and checking how and when they end. */
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "bucket.h"

struct leaky_outcome issue(int fd, unsigned long cmd, struct leaky_call *call)
{
	const int unfilled = 1;
	int ret;

	call->outcome.result = unfilled;
	ret = ctl(fd, cmd, call);
	must(call->outcome.result == ret || (ret < 0 && call->outcome.result == unfilled));
	call->outcome.result = ret;
	return call->outcome;
}

void enqueue(int fd, unsigned int count, struct leaky_call call)
{
	while (count--)
		must(!issue(fd, LEAKY_IOC_SUBMIT, &call).result);
}

int pass(int fd, unsigned long cost)
{
	return (int)or_errno(ioctl(fd, LEAKY_IOC_PASS, cost));
}

int cancel(int fd, __u64 id)
{
	return ctl(fd, LEAKY_IOC_CANCEL, &(struct leaky_cancel){ id });
}

int finish(int fd, __u64 id)
{
	return ctl(fd, LEAKY_IOC_FINISH, &(struct leaky_finish){ .id = id });
}

int finish_at_cost(int fd, __u64 id, __u32 cost)
{
	return ctl(fd, LEAKY_IOC_FINISH, &(struct leaky_finish){ id, LEAKY_FINISH_COST, cost });
}

struct leaky_completion reap(int fd)
{
	struct leaky_completion done;

	must(read(fd, &done, sizeof(done)) == sizeof(done));
	return done;
}

static bool same(const char *what, long long wanted, long long seen)
{
	if (wanted != seen)
		fprintf(stderr, "# wanted %s %lld, seen %lld\n", what, wanted, seen);
	return wanted == seen;
}

bool ends(int fd, __u64 tag, int result, __u64 ms)
{
	struct leaky_completion done = reap(fd);

	return same("tag", (long long)tag, (long long)done.tag) &&
	       same("result", result, done.outcome.result) &&
	       is_at(ms, result ? now() : done.outcome.turn_ns);
}

bool paced(int fd, unsigned int count, __u64 ms, __u64 period_ms)
{
	for (; count--; ms += period_ms) {
		struct leaky_outcome out = reap(fd).outcome;

		if (!same("result", 0, out.result) || !is_at(ms, out.turn_ns))
			return false;
	}
	return true;
}

bool spaced(int fd, unsigned int count, __u64 gap_ns)
{
	for (__u64 due = 0; count; count--) {
		struct leaky_outcome out = reap(fd).outcome;

		if (!same("result", 0, out.result))
			return false;
		if (out.turn_ns < due) {
			fprintf(stderr, "# a turn came %llu ns early\n", due - out.turn_ns);
			return false;
		}
		due = out.turn_ns + gap_ns;
	}
	return true;
}

static int make_request(int fd, struct caller *caller)
{
	long written;

	if (!caller->text)
		return issue(fd, LEAKY_IOC_DO, &caller->call).result;

	written = or_errno(write(fd, caller->text, strlen(caller->text)));
	must(written < 0 || written == strlen(caller->text));
	return written < 0 ? (int)written : 0;
}

struct caller *start_caller(int fd, __u64 ms, struct caller what)
{
	struct caller *caller = mmap(NULL, sizeof(*caller), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t pid;

	must(caller != MAP_FAILED);
	*caller = what;
	pid = spawn();
	if (pid) {
		caller->pid = pid;
		return caller;
	}

	sleep_to(ms);
	caller->result = make_request(fd, caller);
	caller->end_ns = now();
	/* An exit is much work, which would delay the others that are due now. */
	sleep_for(20 * MS);
	_exit(0);
}

int result_of(struct caller *caller)
{
	join(caller->pid);
	return caller->result;
}

bool returns(struct caller *caller, int result, __u64 ms)
{
	return same("result", result, result_of(caller)) &&
	       is_at(ms, result || caller->text ? caller->end_ns : caller->call.outcome.turn_ns);
}
