// SPDX-License-Identifier: MIT
/* The verbs that take a turn: wait, run and do. */
#include <errno.h>
#include <string.h>

#include "turn.h"

/* A bucket that could not take the request's key is not worth making. */
static int create_for_request(struct options *opts)
{
	enum leaky_key_by key_by = opts->bucket.create.extras.key_by;

	if (opts->key.len && key_by > LEAKY_KEY_BY_REQUEST)
		return misuse("with --key-by the module names the key; leave out --key");
	if (opts->key.len && !key_by && !opts->bucket.if_missing)
		return misuse("--key needs a bucket with keys; add --key-rate or --fair");
	return create_as_asked(&opts->bucket);
}

static int check_output(int fd, const struct options *opts)
{
	struct leaky_info info;

	if (!opts->given[OPT_OUTPUT] || leaky_info(fd, &info))
		return 0;
	if (check_takes_output(&info))
		return EXIT_FAILURE;
	/* A limit that release 1.1 made from the word "output" still counts cost. */
	if (!is_counted(fd, &info, &opts->key, UNIT_OUTPUT) &&
	    !counts_unit(&info.extras.keys, UNIT_OUTPUT))
		say("warning: no limit of '%s' counts output; give it one with 'leaky set', %s",
		    info.name, "such as --rate '8k output tokens/min'");
	return 0;
}

int open_for_request(struct options *opts, int *fd)
{
	int status = opts->bucket.scopes ? create_for_request(opts) : 0;

	if (status)
		return status;
	*fd = open_bucket(opts->bucket.create.name);
	return *fd < 0 ? EXIT_FAILURE : check_output(*fd, opts);
}

/* The bucket stays open as *@bucket_fd, so that a lease lasts. */
static int take_turn(struct options *opts, int *bucket_fd)
{
	struct leaky_call *call = &opts->call;
	int fd, err;

	err = open_for_request(opts, &fd);
	if (err)
		return err;
	*bucket_fd = fd;

	call->key = key_ref(&opts->key);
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
	return take_turn(opts, &fd) ?: run_command(opts, fd);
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
