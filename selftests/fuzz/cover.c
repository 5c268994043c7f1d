// SPDX-License-Identifier: GPL-2.0
/* KCOV. A feature is a step from one block to another, with roughly how often a call took it. */
#include <fcntl.h>
#include <linux/kcov.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "fuzz.h"

#define TRACE_WORDS	(1UL << 18)
#define TEXT_MAX	(1 << 20)
#define EDGES		(1 << 16)

unsigned int nr_blocks, nr_features;

static unsigned long *trace;		/* the count, then the addresses */
static unsigned long text;
static bool reached[TEXT_MAX];		/* by offset in the module's text */
static __u8 seen[EDGES];		/* a bit for each power of four */

void open_coverage(void)
{
	int fd = open("/sys/kernel/debug/kcov", O_RDWR);

	must(fd >= 0 && !ioctl(fd, KCOV_INIT_TRACE, TRACE_WORDS));
	trace = mmap(NULL, TRACE_WORDS * sizeof(*trace), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	must(trace != MAP_FAILED && !ioctl(fd, KCOV_ENABLE, KCOV_TRACE_PC));
	text = strtoul(read_file("/sys/module/leaky/sections/.text"), NULL, 16);
}

void start_coverage(void)
{
	__atomic_store_n(trace, 0, __ATOMIC_RELAXED);
}

static void add_feature(__u16 edge, unsigned int hits)
{
	__u8 bit = 1 << (31 - __builtin_clz(hits)) / 2 % 8;

	nr_features += !(seen[edge] & bit);
	seen[edge] |= bit;
}

void collect_coverage(void)
{
	unsigned long count = __atomic_load_n(trace, __ATOMIC_RELAXED), previous = 0;
	static unsigned int hits[EDGES];
	static __u16 taken[EDGES];
	unsigned int nr_taken = 0;

	for (unsigned long i = 1; i <= count; i++) {
		unsigned long offset = trace[i] - text;
		__u16 edge = offset ^ previous * 40503;

		if (offset >= TEXT_MAX)
			continue;
		nr_blocks += !reached[offset];
		reached[offset] = true;
		if (!hits[edge]++)
			taken[nr_taken++] = edge;
		previous = offset;
	}

	while (nr_taken--) {
		add_feature(taken[nr_taken], hits[taken[nr_taken]]);
		hits[taken[nr_taken]] = 0;
	}
}

void save_coverage(const char *path)
{
	FILE *file = fopen(path, "w");

	must(file);
	for (unsigned int offset = 0; offset < TEXT_MAX; offset++)
		if (reached[offset])
			fprintf(file, "%x\n", offset);
	must(!fclose(file));
}
