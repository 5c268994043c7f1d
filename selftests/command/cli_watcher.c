// SPDX-License-Identifier: GPL-2.0
/* cli_watcher NAME COST: becomes the watcher, gives one margin, says so, and answers no more. */
#include <leaky.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int control = leaky_open(LEAKY_DEFAULT_NAME, O_WRONLY);
	int fd = argc == 3 ? leaky_open(argv[1], O_WRONLY) : -1;
	struct leaky_watch watch = { .flags = LEAKY_WATCH_BEGIN };
	struct leaky_margin margin;
	struct leaky_info info;

	if (leaky_watch(control, &watch) || leaky_info(fd, &info))
		return EXIT_FAILURE;
	margin = (struct leaky_margin){ info.instance, info.margin_serial, info.spent };
	margin.ceiling.cost += strtoul(argv[2], NULL, 10);
	if (leaky_give_margin(fd, &margin))
		return EXIT_FAILURE;
	puts("ready");
	fflush(stdout);
	return pause();
}
