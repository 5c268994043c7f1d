// SPDX-License-Identifier: MIT
/* Reporting what a server said, from options or from a file of headers. */
#include <string.h>

#include "manage.h"

/* The parser ignores all of a longer text, and says so. */
#define HEADERS_MAX		1048576
#define TOO_MANY_REQUESTS	429

/* A file of another kind must not pass for a reply that has no limits. */
static bool check_headers(const char *text, size_t len, bool understood, struct text *why)
{
	size_t first = strcspn(text, "\r\n");

	if (first < len && !text[first])
		return refuse(why, "it is not text in UTF-8; save it as 'curl -D' does");
	if (first < len && !memchr(text, '\n', len) && *skip_blanks(text + first))
		return refuse(why, "its lines have no line feeds; save it as 'curl -D' does");
	return understood || !*skip_blanks(text) || strcasestr(text, "HTTP/") ||
	       refuse(why, "it has no status line and no limit; save it as 'curl -D' does");
}

bool read_headers(int fd, unsigned int status, struct leaky_follow *reply, struct text *why)
{
	static char text[HEADERS_MAX + 2];
	size_t len = 0;
	ssize_t got;

	while ((got = read(fd, text + len, sizeof(text) - 1 - len)) > 0)
		len += got;
	if (got < 0)
		return refuse(why, "%m");
	text[len] = '\0';
	leaky_parse_reply(reply, status, text, len, wall_clock_ns(), why->s);
	return len <= HEADERS_MAX &&
	       check_headers(text, len, reply->flags || reply->count || why->s[0], why);
}

static int take_headers(const struct options *opts, struct leaky_follow *reply)
{
	bool piped = !strcmp(opts->headers, "-");
	const char *name = piped ? "standard input" : opts->headers;
	scoped_fd fd = piped ? dup(STDIN_FILENO) : open(name, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	struct text why;

	if (fd < 0)
		return fail("cannot read %s: %m", name);
	if (!read_headers(fd, opts->given[OPT_REFUSED] ? TOO_MANY_REQUESTS : 0, reply, &why))
		return fail("cannot read %s: %s", name, why.s);
	if (why.s[0])
		say("warning: %s: %s", name, why.s);
	return 0;
}

static int check_options(const struct options *opts)
{
	const bool *given = opts->given;

	if (given[OPT_HEADERS] && (given[OPT_LEFT] || given[OPT_UNTIL]))
		return misuse("--headers goes with neither --left nor --until; report them apart");
	for (enum option_id id = OPT_OF; id <= OPT_NAME && !given[OPT_LEFT]; id++)
		if (given[id] && !(id == OPT_UNTIL && given[OPT_REFUSED]))
			return misuse("--%s needs --left", command_options[id].usage.name);
	if (given[OPT_LEFT] && !given[OPT_UNTIL])
		return misuse("--left needs --until, the moment at which the allowance ends");
	if (given[OPT_STEADY] && !opts->allowance.of)
		return misuse("--steady needs --of, up to which room comes back");
	if (!given[OPT_HEADERS] && !given[OPT_LEFT] && !given[OPT_REFUSED])
		return misuse("nothing to report; give --headers, --left or --refused");
	return 0;
}

int verb_follow(struct options *opts)
{
	struct leaky_follow reply = { .key = key_ref(&opts->key) };
	struct bucket bucket;
	int fd, status = check_options(opts);

	if (status)
		return status;
	if (opts->given[OPT_REFUSED])
		reply.flags = LEAKY_FOLLOW_REFUSED;
	if (opts->given[OPT_STEADY])
		opts->allowance.steady_ns = opts->allowance.ends_ns;
	if (opts->given[OPT_LEFT])
		reply.allowances[reply.count++] = opts->allowance;
	else
		reply.retry_ns = opts->allowance.ends_ns;
	if (opts->headers && take_headers(opts, &reply))
		return EXIT_FAILURE;

	fd = open_and_look(opts->bucket.create.name, &opts->key, &bucket);
	if (fd < 0)
		return EXIT_FAILURE;
	return report_control(fd, "report a reply to", leaky_follow(fd, &reply));
}
