// SPDX-License-Identifier: MIT
/* leaky under many requests and many buckets: throughput, depth, memory and idleness. */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define HOUR (3600 * LEAKY_SEC)

static uint64_t submit(int fd)
{
	struct leaky_call call = {};

	CHECK(leaky_submit(fd, &call));
	return call.outcome.id;
}

/* The module's time of the turn that was collected last. */
static uint64_t last_turn;

/* Reads a batch of completions, which must all have @result, and returns how many. */
static int collect(int fd, int result)
{
	static struct leaky_completion batch[256];
	const struct leaky_completion *done = NULL;
	ssize_t len = CHECK(leaky_read(fd, batch, sizeof(batch)));
	int count = 0;

	for (; (done = leaky_next(batch, len, done)); count++) {
		if (done->outcome.result != result)
			errx(1, "a request ended with %d", done->outcome.result);
		last_turn = done->outcome.turn_ns;
	}
	return count;
}

/*
 * An event loop that replaces each request as it completes. Returns turns a second, from
 * the last turn of the call before. The loop itself lags the turns by a varying time.
 */
static double event_loop(int fd, int turns)
{
	struct pollfd ready = { .fd = fd, .events = POLLIN };
	uint64_t start = last_turn;
	int done = 0;

	while (done < turns) {
		CHECK(poll(&ready, 1, -1));
		for (int count = collect(fd, 0); count; count--, done++)
			submit(fd);
	}
	return done * 1e9 / (double)(last_turn - start);
}

static double async_rate(uint64_t period)
{
	double rate;
	int fd;

	bucket_create(period, LEAKY_CAPACITY_DEFAULT, "");
	fd = bucket_open(0);
	for (int i = 0; i < 256; i++)
		submit(fd);
	event_loop(fd, 5000);
	rate = event_loop(fd, 100000);
	close(fd);
	buckets_remove();
	return rate;
}

void part_async(void)
{
	report("async-paced", "leaky", async_rate(LEAKY_SEC / 200000));
	report("async-free", "leaky", async_rate(FREE));
}

/* Opens a bucket whose next turn is an hour away. */
static int open_blocked(int index)
{
	int fd = bucket_open(index);

	CHECK(leaky_wait(fd, 1, 0));
	return fd;
}

/* Cancels a request from anywhere in the line and submits another. */
static void measure_depth(const char *subject, int depth)
{
	uint64_t ids[LEAKY_CAPACITY_MAX], cancels = 0, submits = 0, clock = 0;
	const int rounds = 4 * LEAKY_CAPACITY_MAX;
	unsigned short seed[3] = { 1 };
	int fd;

	bucket_create(HOUR, LEAKY_CAPACITY_MAX, "");
	fd = open_blocked(0);
	for (int i = 0; i < depth; i++)
		ids[i] = submit(fd);

	for (int i = 0; i < rounds; i++) {
		uint64_t *id = &ids[nrand48(seed) % depth];
		uint64_t before = now(), start = now(), middle;

		CHECK(leaky_cancel(fd, *id));
		middle = now();
		*id = submit(fd);
		submits += now() - middle;
		cancels += middle - start;
		clock += start - before;
		collect(fd, -ECANCELED);
	}
	report("submit", subject, (double)(submits - clock) / rounds);
	report("cancel", subject, (double)(cancels - clock) / rounds);
	close(fd);
	buckets_remove();
}

void part_depth(void)
{
	measure_depth("shallow", 16);
	measure_depth("deep", LEAKY_CAPACITY_MAX);
}

/* Adds up the numbers that follow @key in a file, counting a line with none as 1. */
static double tally(const char *path, const char *key)
{
	FILE *file = fopen(path, "r");
	char line[256], *at, *end;
	double sum = 0, value;

	if (!file)
		err(1, "%s", path);
	while (fgets(line, sizeof(line), file)) {
		at = strstr(line, key);
		if (!at)
			continue;
		at += strlen(key);
		value = strtod(at, &end);
		sum += end == at ? 1 : value;
	}
	fclose(file);
	return sum;
}

/* The pause lets deferred frees and the per-CPU counts catch up. */
double memory_used(void)
{
	sleep_for(3 * LEAKY_SEC);
	return 1024 * (tally("/proc/meminfo", "Slab:") + tally("/proc/meminfo", "VmallocUsed:"));
}

void part_memory(void)
{
	double before = memory_used();
	int fds[16];

	for (int i = 0; i < BUCKETS_MAX; i++)
		bucket_create(HOUR, LEAKY_CAPACITY_DEFAULT, "");
	report("bucket-bytes", "leaky", (memory_used() - before) / BUCKETS_MAX);
	buckets_remove();

	for (int i = 0; i < 16; i++) {
		bucket_create(HOUR, LEAKY_CAPACITY_MAX, "");
		fds[i] = open_blocked(i);
	}
	before = memory_used();
	for (int i = 0; i < 16 * LEAKY_CAPACITY_MAX; i++)
		submit(fds[i % 16]);
	report("request-bytes", "leaky", (memory_used() - before) / (16 * LEAKY_CAPACITY_MAX));
	for (int i = 0; i < 16; i++)
		close(fds[i]);
	buckets_remove();
}

/* A timer that is not armed cannot fire. */
void part_idle(void)
{
	const char *list = "/proc/timer_list", *ours = "[leaky]";
	double others;
	uint64_t id;
	int fd;

	if (access(list, R_OK)) {
		warn("idle timers are not measured: %s", list);
		return;
	}
	others = tally(list, ours);
	bucket_create(HOUR, LEAKY_CAPACITY_DEFAULT, "");
	fd = open_blocked(0);
	id = submit(fd);
	if (tally(list, ours) == others)
		errx(1, "%s does not show a busy bucket's timer", list);
	CHECK(leaky_cancel(fd, id));
	report("idle-timers", "leaky", tally(list, ours) - others);
	close(fd);
	buckets_remove();
}
