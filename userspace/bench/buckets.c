// SPDX-License-Identifier: MIT
/* The benchmark's buckets, and leaky as a limiter. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

static int created;
static int bucket;

/* Valid until the next call. */
const char *bucket_name(int index)
{
	static char name[LEAKY_NAME_SIZE];

	snprintf(name, sizeof(name), "leaky-bench.%d", index);
	return name;
}

/* Makes the next bucket, counting from 0. */
void bucket_create_with(uint64_t period, uint32_t capacity, const char *handler,
			const struct leaky_extras *extras)
{
	struct leaky_create create = {
		.mode = 0600,
		.settings.mask = LEAKY_SET_RATES | LEAKY_SET_CAPACITY,
		.settings.capacity = capacity,
		.settings.limits = { { .kind = LEAKY_RATE, .amount = 1, .window_ns = period } },
		.extras = *extras,
	};

	snprintf(create.name, sizeof(create.name), "%s", bucket_name(created));
	snprintf(create.handler, sizeof(create.handler), "%s", handler);
	check(leaky_create(&create), create.name);
	created++;
}

void bucket_create(uint64_t period, uint32_t capacity, const char *handler)
{
	bucket_create_with(period, capacity, handler, &(struct leaky_extras){});
}

int bucket_open(int index)
{
	return (int)CHECK(leaky_open(bucket_name(index), O_RDWR));
}

void buckets_remove(void)
{
	while (created) {
		int fd = bucket_open(--created);

		CHECK(leaky_remove(fd));
		close(fd);
	}
}

static void create_gate(void)
{
	bucket_create(board->period, LEAKY_CAPACITY_DEFAULT, "");
}

static void create_echo(void)
{
	bucket_create(board->period, LEAKY_CAPACITY_DEFAULT, "echo");
}

/* It stands in for the agent once, with more credit than a measurement can use. */
static void create_shared(void)
{
	const struct leaky_extras extras = { .mask = LEAKY_EXTRA_SHARED, .shared = "leaky-bench" };
	struct leaky_credit credit = {
		.amount = { LEAKY_AMOUNT_MAX, LEAKY_AMOUNT_MAX },
		.life_ns = 3600 * LEAKY_SEC,
	};
	struct leaky_report latest;
	int fd;

	bucket_create_with(board->period, LEAKY_CAPACITY_DEFAULT, "", &extras);
	fd = bucket_open(0);
	CHECK(leaky_report(fd, &latest));
	credit.serial = latest.serial;
	CHECK(leaky_give_credit(fd, &credit));
	close(fd);
}

static void create_one_each(void)
{
	for (uint64_t i = 0; i < board->callers; i++)
		create_gate();
}

static void attach(void)
{
	bucket = bucket_open(0);
}

/* Spreads the callers over the period, so that each turn has its own interrupt. */
static void attach_own(void)
{
	bucket = bucket_open(caller);
	sleep_until(CLOCK_MONOTONIC, own_phase());
}

static void library_turn(void)
{
	int result = leaky_wait(bucket, 1, LEAKY_FOREVER);

	if (result)
		check(result, "leaky_wait");
}

/* For a turn that is not free, leaky_wait() makes this same call but drops the outcome. */
static void call_turn(void)
{
	struct leaky_call call = {};

	CHECK(leaky_do(bucket, &call));
	given_ns = call.outcome.turn_ns;
}

static void text_turn(void)
{
	static const char ask[] = "ask 1\n", ok[] = "1 ok";
	char answer[64];

	if (write(bucket, ask, strlen(ask)) < 0 || read(bucket, answer, sizeof(answer)) < 0)
		err(1, "text");
	if (memcmp(answer, ok, strlen(ok)) != 0)
		errx(1, "text gave no turn");
}

static void write_turn(void)
{
	if (write(bucket, "\n", 1) < 0)
		check(-1, "write");
}

static void echo_turn(void)
{
	char text[16] = "sixteen bytes...";
	struct leaky_call call = {
		.payload = (uintptr_t)text, .payload_len = sizeof(text),
		.reply = (uintptr_t)text, .reply_size = sizeof(text),
	};

	CHECK(leaky_do(bucket, &call));
}

const struct limiter by_library = { "leaky", create_gate, attach, library_turn, buckets_remove };
const struct limiter by_call = { "leaky", create_gate, attach, call_turn, buckets_remove };
const struct limiter by_credit = { "credit", create_shared, attach, library_turn, buckets_remove };
const struct limiter by_text = { "text", create_gate, attach, text_turn, buckets_remove };
const struct limiter by_write = { "write", create_gate, attach, write_turn, buckets_remove };
const struct limiter by_echo = { "echo", create_echo, attach, echo_turn, buckets_remove };
const struct limiter by_own_bucket = {
	"leaky", create_one_each, attach_own, library_turn, buckets_remove
};
