// SPDX-License-Identifier: GPL-2.0
/* Works leaky_torture.ko. Its blocking calls are this process's, and so get its signals. */
#include <string.h>
#include <sys/ioctl.h>

#include "torture.h"

void run_driver(int fd, unsigned long calls)
{
	int requests = ioctl(fd, TORTURE_STEP, calls);
	struct turn turns[16];
	ssize_t len;

	must(requests >= 0);
	count(tally->requests, requests);
	count(tally->kernel_requests, requests);
	do {
		len = read(fd, turns, sizeof(turns));
		must(len >= 0);
		for (size_t i = 0; i < len / sizeof(*turns); i++)
			record_turn(turns[i]);
	} while (len == sizeof(turns));
}

void be_driver(enum site site)
{
	struct torture_lookup lookup = { .seed = roll(INT32_MAX), .meddle = site == SITE_WILD };
	int fd = open(TORTURE_DEVICE, O_RDWR), err;
	struct leaky_info in = {};

	memcpy(lookup.name, site_names[site], strlen(site_names[site]));
	err = ctl(fd, TORTURE_LOOKUP, &lookup);
	must(!err || err == -ENOENT || err == -ENODEV);
	if (err)
		nap();

	for (__u32 steps = err ? 0 : roll(16); steps && look(fd, &in); steps--)
		run_driver(fd, 100);
	must(!close(fd));
}
