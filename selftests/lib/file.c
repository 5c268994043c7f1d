// SPDX-License-Identifier: GPL-2.0
/* The kernel's text files, tracefs among them. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

#define TRACING "/sys/kernel/tracing/"

void give_up(const char *file, int line, const char *what)
{
	fprintf(stderr, "# %s:%d: failed: %s (errno: %m)\n", file, line, what);
	abort();
}

long or_errno(long ret)
{
	return ret < 0 ? -errno : ret;
}

char *read_file(const char *path)
{
	static char *text;
	static size_t size;
	FILE *file = fopen(path, "r");

	must(file);
	must(getdelim(&text, &size, '\0', file) > 0);
	fclose(file);
	return text;
}

int write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_TRUNC);
	long ret;

	must(fd >= 0);
	ret = or_errno(write(fd, text, strlen(text)));
	close(fd);
	return ret < 0 ? (int)ret : 0;
}

long long read_number(const char *path, const char *key)
{
	const char *found = strstr(read_file(path), key);

	must(found);
	return strtoll(found + strlen(key), NULL, 10);
}

int count_of(const char *text, const char *word)
{
	int count = 0;

	while ((text = strstr(text, word))) {
		text += strlen(word);
		count++;
	}
	return count;
}

void start_trace(const char *events)
{
	must(!write_file(TRACING "trace_clock", "boot"));
	must(!write_file(TRACING "trace", ""));
	must(!write_file(TRACING "set_event", events));
}

char *stop_trace(void)
{
	must(!write_file(TRACING "set_event", ""));
	return read_file(TRACING "trace");
}
