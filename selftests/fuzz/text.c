// SPDX-License-Identifier: GPL-2.0
/* Lines of text: made of real words, now and then damaged, and each ask answered exactly once. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

#define LINES_MAX	6

static bool damaged;

static size_t pick_line(char *line)
{
	static const char *const verbs[] = { "ask", "ask", "ask", "done", "cancel", "hold", "as" };
	static const char *const words[] = {
		"lease", "lease", "try", "fail_fast", "cost=2", "cost=0", "cost=4294967296",
		"priority=high", "priority=low", "timeout_ms=0", "timeout_ms=3", "ms=2",
		"timeout_ms=18446744073709551615", "key=k1", "key=k%32", "key=%0", "\r", "=",
		"timed", "timed=1", "unused", "unused", "since_ns=1", "cost=4294967295",
		"since_ns=18446744073709551615", "ms=18446744073709551616", "output=0", "output=3",
	};
	static const char *const replies[] = {
		"left=0 for_ms=3", "left=2 of=5 for_ms=9 steady", "left=1 for_ms=1 name=a",
		"left=18446744073709551616 unit=output for_ms=2", "left=1", "of=1", "name=%00",
		"refused", "refused ms=2", "longest_ms=1", "id=1", "id=2", "key=k1",
	};
	const char *verb = verbs[gene(LENGTH(verbs))];
	size_t len = *verb == 'h' ? sprintf(line, "hold") : sprintf(line, "%s %u", verb, gene(6));

	for (int n = PICK(0, 1, 1, 2); n; n--)
		len += sprintf(line + len, " %s", words[gene(LENGTH(words))]);
	if (!gene(6)) {
		len = sprintf(line, "follow");
		for (int n = PICK(0, 1, 2, 2, 5); n; n--)
			len += sprintf(line + len, " %s", replies[gene(LENGTH(replies))]);
	}
	if (rarely())
		len += sprintf(line + len, " key=%0*d", (int)PICK(255, 256, 1100), 0);
	line[len++] = '\n';
	if (gene(16) == 15) {
		line[gene(len < 256 ? len : 256)] = (char)gene(256);
		damaged = true;
	}
	return len;
}

static int count_asks(const char *text, long len)
{
	int asks = 0;

	for (const char *line = text; line < text + len; line = strchr(line, '\n') + 1)
		asks += !strncmp(line + strspn(line, " \t\r"), "ask", 3);
	return asks;
}

static int count_answers(int fd)
{
	static char text[LINES_MAX * 4 * 160];
	size_t len = 0, piece = PICK(1, 7, 64);
	long ret;

	while ((ret = or_errno(read(fd, text + len, piece))) > 0)
		len += ret;
	must(ret == -EAGAIN && (!len || text[len - 1] == '\n'));
	text[len] = '\0';
	return count_of(text, "\n");
}

/* A file of its own, so that the oracle's client keeps to the ioctls. */
void op_text(struct client *client)
{
	static char text[LINES_MAX * 1400];
	const struct leaky_info *in = &client->watch->info;
	int fd = (int)documented(open_bucket(in->name, O_RDWR | O_NONBLOCK));
	int asks = 0, answers;

	if (fd < 0)
		return;

	damaged = false;
	for (__u32 writes = 1 + gene(3); writes && info(fd).flags & LEAKY_INFO_GATE; writes--) {
		size_t len = 0;
		long ret;

		for (__u32 lines = 1 + gene(LINES_MAX); lines; lines--)
			len += pick_line(text + len);
		/* A first byte that is no letter would make it a blocking request. */
		if (text[0] < 'a' || text[0] > 'z')
			text[0] = 'x';
		ret = documented(or_errno(write(fd, text, len)));
		must(ret <= 0 || text[ret - 1] == '\n');
		asks += count_asks(text, ret);
	}

	/* Only a damaged line can have asked under another id, and so still be waiting. */
	for (int id = 0; asks && id < 6; id++)
		must(dprintf(fd, "cancel %d\n", id) > 0);
	answers = asks ? count_answers(fd) : 0;
	must(answers == asks || (damaged && answers < asks));
	must(!close(fd));
}
