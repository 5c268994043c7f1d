// SPDX-License-Identifier: MIT
/* Turns with keys. Each must pass a rate of its key's and a rate that all keys share. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define KEYS		LEAKY_MAX_KEYS_DEFAULT
#define MANY_KEYS	(10 * KEYS)
#define SPAN		(100 * LEAKY_MSEC)

uint32_t key_count;
static char names[MANY_KEYS][KEY_LEN];
static uint32_t next;

/* This is the caller's own work, so it is done before any is timed. callers.go does the same. */
static void make_names(void)
{
	char name[KEY_LEN] = "s0000000.example";

	for (uint32_t i = 0; i < MANY_KEYS; i++) {
		for (uint32_t rest = i, at = 7; rest; rest /= 10)
			name[at--] = (char)('0' + rest % 10);
		memcpy(names[i], name, KEY_LEN);
	}
}

/* Goes round all the keys. The name has KEY_LEN bytes, and no zero after them. */
const char *next_key(void)
{
	if (next == key_count)
		next = 0;
	return names[next++];
}

static void create_keyed(void)
{
	const struct leaky_extras extras = {
		.mask = LEAKY_EXTRA_KEY_BY | LEAKY_EXTRA_MAX_KEYS,
		.key_by = LEAKY_KEY_BY_REQUEST,
		.max_keys = key_count,
		.keys.mask = LEAKY_SET_RATES,
		.keys.limits = { { .kind = LEAKY_RATE, .amount = 1, .window_ns = FREE } },
	};

	bucket_create_with(FREE, LEAKY_KEYED_CAPACITY_MAX, "", &extras);
}

/* One file cannot hold all the requests that may wait. */
static int files[LEAKY_KEYED_CAPACITY_MAX / LEAKY_CLIENT_MAX];

static void keyed_turn(void)
{
	int err = leaky_wait_key(files[0], next_key(), KEY_LEN, 1, LEAKY_FOREVER);

	if (err)
		check(err, "leaky_wait_key");
}

static void attach_keyed(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		files[i] = bucket_open(0);
	for (uint32_t i = 0; i < key_count; i++)
		keyed_turn();
}

static const struct limiter by_key = {
	"leaky", create_keyed, attach_keyed, keyed_turn, buckets_remove
};

static void report_for(const char *figure, uint32_t count, const char *subject, double value)
{
	char name[64];

	snprintf(name, sizeof(name), "%s-%u", figure, count);
	report(name, subject, value);
}

static void measure_leaky(void)
{
	double before = memory_used();

	crew_start(&by_key, 1, FREE);
	report_for("key-free", key_count, by_key.name, crew_turn_ns(SPAN));
	crew_kill();
	if (key_count >= KEYS)
		report_for("key-bytes", key_count, by_key.name,
			   (memory_used() - before) / key_count);
	crew_stop();
}

static void measure_go(void)
{
	report_for("key-free", key_count, go_map.name, free_turn_ns(&go_map, 1, SPAN));
	if (key_count >= KEYS)
		report_for("key-bytes", key_count, go_map.name, (double)board->bytes / key_count);
}

/* nginx gives no turn without serving a request, so the cost of serving is taken off. */
static void measure_nginx(void)
{
	static double plain;

	if (!plain) {
		plain = free_turn_ns(&nginx_plain, 1, 4 * SPAN);
		report("request", nginx_plain.name, plain);
	}
	report_for("key-free", key_count, nginx_limited.name,
		   free_turn_ns(&nginx_limited, 1, 4 * SPAN) - plain);
}

void part_keys(void)
{
	static const uint32_t counts[] = { 1, KEYS, MANY_KEYS };

	make_names();
	report("unkeyed", by_library.name, free_turn_ns(&by_library, 1, SPAN));
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		key_count = counts[i];
		measure_leaky();
		if (quick)
			continue;
		measure_go();
		/* To teach nginx more keys would take longer than all the other parts. */
		if (key_count <= KEYS)
			measure_nginx();
	}
}

/* So many of the keys have a request in the queue. They are served in a circle. */
static uint32_t waiting, served;

static void submit_for(uint32_t key)
{
	struct leaky_call call = {
		.tag = key, .key = { .name = (uintptr_t)names[key], .len = KEY_LEN },
	};

	CHECK(leaky_submit(files[key / LEAKY_CLIENT_MAX], &call));
}

static void attach_waiting(void)
{
	const struct leaky_settings paced = {
		.mask = LEAKY_SET_RATES,
		.limits = { { .kind = LEAKY_RATE, .amount = 1, .window_ns = board->period } },
	};

	attach_keyed();
	CHECK(leaky_configure(files[0], &paced));
	CHECK(leaky_hold(files[0], 3600 * LEAKY_SEC));
	for (uint32_t key = 0; key < waiting; key++)
		submit_for(key);
	CHECK(leaky_resume(files[0]));
}

static void waiting_turn(void)
{
	uint32_t key = served++ % waiting;
	struct leaky_completion done;

	CHECK(leaky_read(files[key / LEAKY_CLIENT_MAX], &done, sizeof(done)));
	if (done.outcome.result || done.tag != key)
		errx(1, "key %llu got %d in key %u's turn", done.tag, done.outcome.result, key);
	submit_for(key);
}

static const struct limiter by_waiting_keys = {
	"leaky", create_keyed, attach_waiting, waiting_turn, buckets_remove
};

static void measure_waiting(const char *figure, uint32_t count, uint32_t known)
{
	waiting = count;
	key_count = known;
	report_for(figure, count, "leaky", queued_turn_ns(&by_waiting_keys, 1, QUEUED_PERIOD));
}

void part_fair(void)
{
	make_names();
	measure_waiting("key-queued", 10, 10);
	measure_waiting("key-queued", 10000, 10000);
	measure_waiting("key-queued", KEYS, KEYS);
	measure_waiting("key-queued-many", 10000, MANY_KEYS);
}
