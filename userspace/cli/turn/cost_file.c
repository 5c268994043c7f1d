// SPDX-License-Identifier: MIT
/* The true cost that the command of "leaky run" may leave in a file, and its charging. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "turn.h"

#define VARIABLE	"LEAKY_COST_FILE"
#define FILE_NAME	"/cost"

/* This is the keeper's one cost file. It is empty if no directory could be made for it. */
static char path[PATH_MAX];

/* Most commands never write the file, so they must run even where nothing can be written. */
void offer_cost_file(void)
{
	const char *tmp = getenv("TMPDIR");

	snprintf(path, sizeof(path) - strlen(FILE_NAME), "%s/leaky-XXXXXX",
		 tmp && tmp[0] == '/' ? tmp : P_tmpdir);
	if (mkdtemp(path)) {
		memcpy(path + strlen(path), FILE_NAME, sizeof(FILE_NAME));
		setenv(VARIABLE, path, 1);
	} else {
		path[0] = '\0';
		unsetenv(VARIABLE);
	}
}

/* A missing file is no error, and leaves @text as it was. */
static bool read_cost_file(char *text, size_t size, struct text *why)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	ssize_t len = fd < 0 ? -1 : read(fd, text, size);
	int err = len < 0 ? errno : 0;

	if (fd >= 0)
		close(fd);
	if (len < 0)
		return err == ENOENT || refuse(why, "cannot be read: %s", strerror(err));
	if ((size_t)len == size || memchr(text, '\0', len))
		return refuse(why, "is not one number in UTF-8");
	text[len - (len && text[len - 1] == '\n')] = '\0';
	return true;
}

static bool parse_cost(const char *text, uint64_t *cost, struct text *why)
{
	return parse_count(text, cost, why) || refuse(why, "holds '%s': %s", text, why->s);
}

/* Returns whether a true cost was written, and removes the directory. */
static bool collect_cost(uint64_t *cost)
{
	char text[128] = "";
	struct text why;
	bool readable;

	if (!path[0])
		return false;
	readable = read_cost_file(text, sizeof(text), &why);
	remove(path);
	*strrchr(path, '/') = '\0';
	rmdir(path);

	if (readable && !*skip_blanks(text))
		return false;
	if (readable && parse_cost(text, cost, &why))
		return true;
	say("the cost asked for stands, as $" VARIABLE " %s", why.s);
	return false;
}

/*
 * A lease ends with a cost of 32 bits, so any more is charged first, in parts, while the
 * lease still keeps the next request waiting. No limit has room for over LEAKY_AMOUNT_MAX.
 * Returns false if a part was past the max-stall.
 */
static bool charge_overflow(const struct run *run, uint64_t cost)
{
	bool within = true;

	for (cost = MIN(cost, LEAKY_AMOUNT_MAX); cost > UINT32_MAX;) {
		uint32_t part = MIN(cost - UINT32_MAX, UINT32_MAX);

		if (leaky_charge(run->fd, key_bytes(run->key), run->key->len, part, 0) == -ERANGE)
			within = false;
		cost -= part;
	}
	return within;
}

/*
 * It is no error that the lease was revoked, or that its bucket was removed. Messages come
 * once the lease has ended, since writing them could block.
 */
static void finish_with_cost(const struct run *run, uint64_t cost)
{
	bool within = charge_overflow(run, cost);
	struct leaky_info info;

	/* A lease that is kept has been charged already, so it then ends with no cost. */
	if (leaky_finish_cost(run->fd, run->lease, MIN(cost, UINT32_MAX)) == -ERANGE) {
		leaky_finish(run->fd, run->lease);
		within = false;
	}
	if ((within && cost <= UINT32_MAX) || leaky_info(run->fd, &info))
		return;
	if (!within)
		say("%s", describe_overcharge(&info, textf("a true cost of %s",
							   count_text(cost).s).s).s);
	if (cost > UINT32_MAX && info.extras.key_by && !run->key->len)
		say("%s: its key is charged only %u of the true cost, as no --key named it",
		    run->name, UINT32_MAX);
}

void end_lease(const struct run *run)
{
	uint64_t cost;

	if (collect_cost(&cost))
		finish_with_cost(run, cost);
	else
		leaky_finish(run->fd, run->lease);
}
