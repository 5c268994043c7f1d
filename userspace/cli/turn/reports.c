// SPDX-License-Identifier: MIT
/* The files in which the command of "leaky run" reports its true use, and its reply's headers. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "turn.h"

enum report { COST, OUTPUT, HEADERS, REPORTS };

static const struct {
	const char *name, *variable;
} reports[REPORTS] = {
	[COST]		= { "cost", "LEAKY_COST_FILE" },
	[OUTPUT]	= { "output", "LEAKY_OUTPUT_FILE" },
	[HEADERS]	= { "headers", "LEAKY_HEADERS_FILE" },
};

/* This is the keeper's one directory. It is empty if it could not be made. */
static char directory[PATH_MAX - NAME_MAX];

/* The result lasts until the next call. */
static const char *path_for(enum report report)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, reports[report].name);
	return path;
}

/* Most commands never write the files, so they must run even where nothing can be written. */
void offer_report_files(void)
{
	const char *tmp = getenv("TMPDIR");

	snprintf(directory, sizeof(directory), "%s/leaky-XXXXXX",
		 tmp && tmp[0] == '/' ? tmp : P_tmpdir);
	if (!mkdtemp(directory))
		directory[0] = '\0';
	for (enum report report = 0; report < REPORTS; report++) {
		if (directory[0])
			setenv(reports[report].variable, path_for(report), 1);
		else
			unsetenv(reports[report].variable);
	}
}

/* Opens the file and removes it. Returns a descriptor or a negative errno. */
static int take_file(enum report report)
{
	int fd;

	if (!directory[0])
		return -ENOENT;
	fd = open(path_for(report), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	fd = fd < 0 ? -errno : fd;
	if (fd != -ENOENT)
		remove(path_for(report));
	return fd;
}

/* A missing file is no error, and leaves @text as it was. */
static bool read_short_file(enum report report, char *text, size_t size, struct text *why)
{
	scoped_fd fd = take_file(report);
	ssize_t len = fd < 0 ? -1 : read(fd, text, size);

	if (len < 0)
		return fd == -ENOENT ||
		       refuse(why, "cannot be read: %s", strerror(fd < 0 ? -fd : errno));
	if ((size_t)len == size || memchr(text, '\0', len))
		return refuse(why, "is not one number in UTF-8");
	text[len - (len && text[len - 1] == '\n')] = '\0';
	return true;
}

/* Returns whether a number was written, and then replaces *@number with it. */
static bool collect_number(enum report report, __u64 *number)
{
	char text[128] = "";
	struct text why;
	uint64_t value;

	if (read_short_file(report, text, sizeof(text), &why)) {
		if (!*skip_blanks(text))
			return false;
		if (parse_count(text, &value, &why)) {
			*number = value;
			return true;
		}
		why = textf("holds '%s': %s", text, why.s);
	}
	say("the %s asked for stands, as $%s %s", reports[report].name, reports[report].variable,
	    why.s);
	return false;
}

/* Reports the headers with the lease, and returns what is to be said about them, if anything. */
static struct text follow_headers(const struct run *run)
{
	struct leaky_follow reply = { .id = run->lease };
	scoped_fd fd = take_file(HEADERS);
	struct text why = {};
	int err;

	if (fd < 0)
		return fd == -ENOENT ? why : textf("%s", strerror(-fd));
	if (!read_headers(fd, 0, &reply, &why))
		return why;
	err = leaky_follow(run->fd, &reply);
	return !err || err == -ECANCELED || err == -ENODEV ? why : explain_ioctl(err);
}

/* What the command really used. */
struct true_use {
	__u64 cost, output;
	bool has_output;	/* Without one, the cost is counted in its place. */
};

/* Takes from *@amount a part of what does not fit in 32 bits. No limit is over 2^48. */
static uint32_t take_overflow(__u64 *amount)
{
	uint32_t part;

	*amount = MIN(*amount, LEAKY_AMOUNT_MAX);
	part = MIN(*amount - MIN(*amount, UINT32_MAX), UINT32_MAX);
	*amount -= part;
	return part;
}

/*
 * A lease ends with amounts of 32 bits, so any more is charged first, in parts, while the
 * lease still keeps the next request waiting. Returns false if any was past the max-stall.
 */
static bool charge_and_finish(const struct run *run, struct true_use use)
{
	const void *key = key_bytes(run->key);
	bool within = true;
	int err;

	while (MAX(use.cost, use.output) > UINT32_MAX) {
		uint32_t cost = take_overflow(&use.cost), output = take_overflow(&use.output);

		err = use.has_output ?
		      leaky_charge_output(run->fd, key, run->key->len, cost, 0, output) :
		      leaky_charge(run->fd, key, run->key->len, cost, 0);
		within &= err != -ERANGE;
	}
	err = use.has_output ? leaky_finish_output(run->fd, run->lease, use.cost, use.output) :
			       leaky_finish_cost(run->fd, run->lease, use.cost);
	/* A lease that is kept has been charged already, so it then ends with no cost. */
	if (err == -ERANGE)
		leaky_finish(run->fd, run->lease);
	return within && err != -ERANGE;
}

/*
 * It is no error that the lease was revoked, or that its bucket was removed. Messages come
 * once the lease has ended, since writing them could block.
 */
static void finish_with(const struct run *run, struct true_use use)
{
	struct text amount = textf("a true cost of %s", count_text(use.cost).s);
	struct leaky_info info;
	bool too_old, within;

	if (leaky_info(run->fd, &info))
		return;
	too_old = use.has_output && predates_following(&info);
	use.has_output &= !too_old;
	if (use.has_output)
		append(&amount, " with an output of %s", count_text(use.output).s);
	within = charge_and_finish(run, use);

	if (too_old)
		check_takes_output(&info);
	if (!within)
		say("%s", describe_overcharge(&info, amount.s).s);
	if (MAX(use.cost, use.output) > UINT32_MAX && info.extras.key_by && !run->key->len)
		say("%s: its key is charged only %u of the true %s, as no --key named it",
		    run->name, UINT32_MAX, reports[use.cost > UINT32_MAX ? COST : OUTPUT].name);
}

void end_lease(const struct run *run)
{
	struct true_use use = { .cost = run->call->cost ?: 1, .output = run->call->output };
	struct text ignored = follow_headers(run);
	bool wrote_cost = collect_number(COST, &use.cost);
	bool wrote_output = collect_number(OUTPUT, &use.output);

	if (directory[0])
		rmdir(directory);
	use.has_output = wrote_output || run->call->flags & LEAKY_OUTPUT;
	if (wrote_cost || wrote_output)
		finish_with(run, use);
	else
		leaky_finish(run->fd, run->lease);
	if (ignored.s[0])
		say("warning: $%s: %s", reports[HEADERS].variable, ignored.s);
}
