// SPDX-License-Identifier: GPL-2.0
/*
 * Times save and restore on the instruction clock, with the default number of keys and with a
 * million. It fails if a key costs half as much again among the many, or if the memory grows.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>

#include "bucket.h"

#define STATE "/run/state-scale"

struct costs {
	__u64 save, idle_save, restore;
	long memory_kb;		/* This is the most that any run has had so far. */
};

static int make_keyed(__u32 keys)
{
	struct leaky_create wish = plan(NAME);

	wish.settings = SETTINGS();
	wish.extras = (struct leaky_extras){
		.mask = LEAKY_EXTRA_KEY_BY | LEAKY_EXTRA_MAX_KEYS,
		.key_by = LEAKY_KEY_BY_REQUEST,
		.max_keys = keys,
		.keys = SETTINGS(.limits = { QUOTA(1, DAY) }),
	};
	return make_from(wish);
}

static int try_key(int fd, __u32 n)
{
	char name[32];
	__u32 len = snprintf(name, sizeof(name), "host-%u.example", n);

	return DO(fd, .flags = LEAKY_TRY, .key = { .name = (uintptr_t)name, .len = len }).result;
}

static __u64 time_of(const char *verb)
{
	__u64 start = now();

	run_leaky(verb, STATE, NULL);
	return now() - start;
}

static struct costs measure(__u32 keys)
{
	int fd = make_keyed(keys);
	struct rusage usage;
	struct costs costs;

	for (__u32 n = 0; n < keys; n++)
		must(!try_key(fd, n));
	costs.save = time_of("save") / keys;
	costs.idle_save = time_of("save") / keys;
	close(fd);
	remove_buckets();

	fd = make_keyed(keys);
	costs.restore = time_of("restore") / keys;
	must(info(fd).keys == keys && try_key(fd, keys - 1) == -EAGAIN);
	close(fd);
	remove_buckets();
	unlink(STATE);
	must(!getrusage(RUSAGE_CHILDREN, &usage));
	costs.memory_kb = usage.ru_maxrss;

	printf("%u keys, instructions each: save %llu, unchanged %llu, restore %llu; %ld KiB\n",
	       keys, costs.save, costs.idle_save, costs.restore, costs.memory_kb);
	fflush(stdout);
	return costs;
}

int main(void)
{
	struct costs few, many;

	/* The first run reads the command from the host, which must not be timed. */
	run_leaky("save", STATE, NULL);
	few = measure(LEAKY_MAX_KEYS_DEFAULT);
	many = measure(1000000);
	return 2 * many.save > 3 * few.save || 2 * many.idle_save > 3 * few.idle_save ||
	       2 * many.restore > 3 * few.restore || 10 * many.memory_kb > 11 * few.memory_kb;
}
