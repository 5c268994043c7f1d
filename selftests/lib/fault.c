// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "fault.h"
#include "system.h"

#define DEBUGFS "/sys/kernel/debug/"

static int fail_nth = -1;

/* By default, allocations that may sleep are spared, and each fault prints a stack. */
static void spare_nothing(void)
{
	static const char *const switches[] = {
		DEBUGFS "failslab/ignore-gfp-wait", DEBUGFS "failslab/verbose",
		DEBUGFS "fail_page_alloc/ignore-gfp-wait", DEBUGFS "fail_page_alloc/verbose",
		DEBUGFS "fail_page_alloc/ignore-gfp-highmem", DEBUGFS "fail_page_alloc/min-order",
		DEBUGFS "fail_usercopy/verbose",
	};

	for (size_t i = 0; i < sizeof(switches) / sizeof(*switches); i++)
		must(!write_file(switches[i], "0"));
}

void arm_fault(int nth)
{
	char text[16];

	if (fail_nth < 0) {
		spare_nothing();
		fail_nth = open("/proc/thread-self/fail-nth", O_RDWR);
	}
	must(write(fail_nth, text, snprintf(text, sizeof(text), "%d", nth)) > 0);
}

/* These two calls copy too. If the fault strikes either, that disarms it. */
int disarm_fault(void)
{
	char text[16] = "";
	int left = pread(fail_nth, text, sizeof(text) - 1, 0) < 0 ? 1 : (int)strtol(text, NULL, 10);

	must(write(fail_nth, "0", 1) == 1 || left == 2);
	return left;
}
