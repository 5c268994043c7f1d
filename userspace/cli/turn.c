// SPDX-License-Identifier: MIT
/* The verbs that take a turn: wait, run and do. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "run.h"

static struct text retry_text(const struct leaky_outcome *outcome)
{
	if (outcome->flags & LEAKY_OUTCOME_UNKNOWN)
		return textf("try again later");
	if (outcome->retry_ns < LEAKY_MSEC)
		return textf("try again in a moment");
	return textf("try again in %s", rough_time(outcome->retry_ns).s);
}

static int explain_no_turn(const struct options *opts, const struct leaky_info *info, int err)
{
	struct text retry = retry_text(&opts->call.outcome);
	const char *name = opts->bucket.create.name;

	if (opts->given[OPT_QUIET])
		return EXIT_NO_TURN;
	if (err == -EBUSY)
		say("%s: full, at capacity %u; %s", name, info->settings.capacity, retry.s);
	else if (err == -EAGAIN)
		say("%s: no turn is free; %s", name, retry.s);
	else if (err == -ETIME)
		say("%s: the wait would be over %s; %s", name, rough_time(opts->timeout_ns).s,
		    retry.s);
	else
		say("%s: timed out after %s (%s)", name, rough_time(opts->timeout_ns).s,
		    describe_state(info).s);
	return EXIT_NO_TURN;
}

static int explain_mismatch(const struct leaky_call *call, const struct leaky_info *info)
{
	if (!(info->flags & LEAKY_INFO_GATE))
		return fail("'%s' has a handler, so gives no lease; use 'leaky do' or 'leaky wait'",
			    info->name);
	if (call->payload_len)
		return fail("'%s' has no handler for a payload; use 'leaky wait' or 'leaky run'",
			    info->name);
	return fail("'%s' has a gap or max-active, so must see the work end; use 'leaky run'",
		    info->name);
}

static int explain_turn(int fd, const struct options *opts, int err)
{
	const char *name = opts->bucket.create.name;
	struct leaky_info info;

	if (leaky_info(fd, &info))
		return fail("'%s' was removed during the wait; create it again", name);
	switch (-err) {
	case EBUSY:
	case EAGAIN:
	case ETIME:
	case ETIMEDOUT:
		return explain_no_turn(opts, &info, err);
	case EINPROGRESS:
		return fail("%s: timed out while the handler ran; it may yet take effect", name);
	case ERANGE:
		return fail("%s: a cost of %u can never fit (%s, max-stall %s); split the work",
			    name, opts->call.cost, describe_limits(&info).s,
			    time_text(info.settings.max_stall_ns).s);
	case EINVAL:
		return explain_mismatch(&opts->call, &info);
	default:
		return fail("%s: %s", name, explain_ioctl(err).s);
	}
}

/* The bucket stays open as *@bucket_fd, so that a lease lasts. */
static int take_turn(struct options *opts, int *bucket_fd)
{
	struct leaky_call *call = &opts->call;
	int fd, err;

	if (opts->bucket.scopes) {
		err = create_as_asked(&opts->bucket);
		if (err)
			return err;
	}
	fd = open_bucket(opts->bucket.create.name);
	if (fd < 0)
		return EXIT_FAILURE;
	*bucket_fd = fd;

	if (opts->given[OPT_FAIL_FAST])
		call->flags |= LEAKY_FAIL_FAST;
	leaky_set_timeout(call, opts->given[OPT_NONBLOCK] ? 0 : opts->timeout_ns);
	if (!opts->given[OPT_QUIET])
		start_note(fd);
	do
		err = leaky_do(fd, call);
	while (err == -EINTR);
	stop_note();
	return err ? explain_turn(fd, opts, err) : 0;
}

int verb_wait(struct options *opts)
{
	int fd;

	return take_turn(opts, &fd);
}

int verb_run(struct options *opts)
{
	int fd;

	opts->call.flags |= LEAKY_LEASE;
	return take_turn(opts, &fd) ?: run_command(opts->operands + 1, opts->bucket.create.name, fd,
						   opts->call.outcome.id);
}

static void print_reply(const char *reply, size_t len)
{
	fwrite(reply, 1, len, stdout);
	if (len && reply[len - 1] != '\n' && isatty(STDOUT_FILENO))
		putchar('\n');
}

int verb_do(struct options *opts)
{
	static char input[LEAKY_DATA_MAX + 1], reply[LEAKY_DATA_MAX];
	const char *payload = opts->operands[1];
	struct leaky_call *call = &opts->call;
	size_t len = strlen(payload);
	int status, fd;

	if (!strcmp(payload, "-")) {
		payload = input;
		len = fread(input, 1, sizeof(input), stdin);
		if (ferror(stdin))
			return fail("cannot read the payload: %m");
	}
	if (len > LEAKY_DATA_MAX)
		return fail("the payload is over %d bytes; split it", LEAKY_DATA_MAX);
	call->payload = (uintptr_t)payload;
	call->payload_len = len;
	call->reply = (uintptr_t)reply;
	call->reply_size = sizeof(reply);

	status = take_turn(opts, &fd);
	if (status)
		return status;
	print_reply(reply, call->outcome.reply_len);
	if (call->outcome.status < 0)
		return fail("%s: the handler failed: %s", opts->bucket.create.name,
			    strerror(-call->outcome.status));
	return 0;
}
