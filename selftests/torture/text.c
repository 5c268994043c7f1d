// SPDX-License-Identifier: GPL-2.0
/* One thread writes lines of text while another reads, and each ask must get exactly one answer. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "torture.h"

#define ASKS_MAX	300
#define ANSWER_MAX	160

/* A process has one client at a time. */
static int fd;
static bool following;
static bool awaited[ASKS_MAX + 1];

static void say(long ret)
{
	errno = (int)-ret;
	must(ret > 0 || ret == -ENOENT || ret == -ERANGE || ret == -ECANCELED);
}

static void say_ask(unsigned int id, bool keyed)
{
	static const char *const words[] = {
		"", "lease", "lease cost=2", "lease priority=high", "try", "timeout_ms=2",
		"lease timeout_ms=20 fail_fast", "lease timed", "lease timed since_ns=1",
		"lease output=2",
	};
	char key[16] = "";

	if (keyed)
		snprintf(key, sizeof(key), "key=k%u", 1 + roll(KEYS));
	__atomic_store_n(&awaited[id], true, __ATOMIC_RELEASE);
	must(dprintf(fd, "ask %u %s %s\n", id, words[roll(LENGTH(words))], key) > 0);
	count(tally->requests, 1);
	count(tally->text_requests, 1);
}

/* Whatever it says is soon over, so that the bucket stays busy. */
static void say_reply(unsigned long id)
{
	static const char *const words[] = {
		"", "refused", "left=3 for_ms=9", "left=0 of=9 for_ms=2 steady",
		"left=9 for_ms=9 unit=cost left=5 for_ms=9 unit=output name=out",
	};
	long ret = or_errno(dprintf(fd, "follow id=%lu longest_ms=2 %s\n", id,
				    words[id / 2 % LENGTH(words)]));

	if (ret != -ENODEV)
		say(ret);
	count(tally->text_replies, ret > 0);
}

/* Returns false once the bucket is gone and every answer has been read. */
static bool read_line(char *line, size_t size)
{
	size_t len = 0;

	while (!len || line[len - 1] != '\n') {
		long ret = or_errno(read(fd, line + len, 1));

		must(ret == 1 || ret == -EINTR || (ret == -ENODEV && !len));
		if (ret == -ENODEV)
			return false;
		len += ret == 1;
		must(len < size);
	}
	line[len] = '\0';
	return true;
}

static unsigned long take_answer(const char *line)
{
	static const char *const endings[] = { "", "", "cost=3", "unused", "output=1" };
	char *word;
	unsigned long id = strtoul(line, &word, 10);

	must(id <= ASKS_MAX && __atomic_exchange_n(&awaited[id], false, __ATOMIC_ACQUIRE));
	if (strncmp(word, " ok", strlen(" ok")) != 0)
		return id;

	if (following && id % 2)
		say_reply(id);
	say(or_errno(dprintf(fd, "done %lu %s\n", id, endings[id % LENGTH(endings)])));
	return id;
}

/* The id 0 is asked last, and only tries, so its answer is the last. */
static void *read_answers(void *unused)
{
	char line[ANSWER_MAX];

	while (read_line(line, sizeof(line)) && take_answer(line))
		;
	return unused;
}

void use_text(int client, bool keyed, bool follows)
{
	unsigned int asks = roll(ASKS_MAX);
	pthread_t reader;
	char line[ANSWER_MAX];

	fd = client;
	following = follows;
	must(!fcntl(fd, F_SETFL, 0) && !pthread_create(&reader, NULL, read_answers, NULL));
	for (unsigned int id = 1; id <= asks; id++) {
		say_ask(id, keyed);
		if (one_in(4))
			say(or_errno(dprintf(fd, "cancel %u\n", 1 + roll(id))));
	}
	for (unsigned int id = 1; id <= asks; id++)
		say(or_errno(dprintf(fd, "cancel %u\n", id)));
	__atomic_store_n(&awaited[0], true, __ATOMIC_RELEASE);
	must(put(fd, "ask 0 try\n") > 0 && !pthread_join(reader, NULL));

	/* A removal may have sent the reader away while the asks went on. */
	while (awaited[0] && read_line(line, sizeof(line)))
		take_answer(line);
	must(!memchr(awaited, true, sizeof(awaited)));
}
