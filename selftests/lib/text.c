// SPDX-License-Identifier: GPL-2.0
/* Writing text to a node, and reading its answers. */
#include <string.h>

#include "bucket.h"

long put(int fd, const char *text)
{
	return or_errno(write(fd, text, strlen(text)));
}

/* It reads a byte at a time, as a shell does. */
const char *next_answer(int fd)
{
	static char line[128];
	size_t len = 0;

	do
		must(len < sizeof(line) && read(fd, &line[len], 1) == 1);
	while (line[len++] != '\n');
	line[len - 1] = '\0';
	return line;
}
