// SPDX-License-Identifier: MIT
/* One write of the watcher's file, and the margins that the buckets get once it is on the disk. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "state.h"

#define MINUTE_NS (60 * LEAKY_SEC)

/* What the file says that one bucket may use. */
struct promise {
	struct leaky_margin margin;	/* It starts with the instance, by which these are sorted. */
	char name[LEAKY_NAME_SIZE];
	struct leaky_amount spent;
	struct leaky_amount lately;	/* It used about this much in the minute before. */
};

struct writing {
	const struct margins *margins;
	struct writer writer;
	uint64_t elapsed_ns;		/* The last write was this long ago. */
	struct promise *promises;
	size_t count;
	size_t room;
	bool failed;
};

/* Returns the use in the last minute, as if it had been even before and since the last write. */
static uint64_t in_last_minute(uint64_t before, uint64_t since, uint64_t elapsed_ns)
{
	double minutes = (double)elapsed_ns / MINUTE_NS;

	if (minutes >= 1)
		return (uint64_t)((double)since / minutes);
	return (uint64_t)((double)before * (1 - minutes)) + since;
}

static struct leaky_amount used_lately(const struct writing *writing, const struct leaky_info *info)
{
	const struct margins *margins = writing->margins;
	const struct promise *last = margins->count ?
		bsearch(&info->instance, margins->promises, margins->count, sizeof(*last),
			compare_instances) : NULL;

	if (!last)
		return (struct leaky_amount){};
	return (struct leaky_amount){
		.cost = in_last_minute(last->lately.cost, info->spent.cost - last->spent.cost,
				       writing->elapsed_ns),
		.requests = in_last_minute(last->lately.requests,
					   info->spent.requests - last->spent.requests,
					   writing->elapsed_ns),
	};
}

/* @info is older than the usage that is read here, so the disk counts at least the ceiling. */
static int write_bucket(int fd, const struct leaky_info *info, void *context)
{
	struct writing *writing = context;
	struct promise promise = { .spent = info->spent, .lately = used_lately(writing, info) };
	struct leaky_amount margin = choose_margin(info, promise.lately);

	promise.margin = (struct leaky_margin){
		.instance = info->instance,
		.serial = info->margin_serial,
		.ceiling = { info->spent.cost + margin.cost, info->spent.requests + margin.requests },
	};
	memcpy(promise.name, info->name, sizeof(promise.name));
	if (writing->count == writing->room) {
		writing->room = 2 * writing->room + 16;
		writing->promises = allocated(reallocarray(writing->promises, writing->room,
							   sizeof(promise)));
	}
	writing->promises[writing->count++] = promise;
	writing->failed |= print_bucket(writing->writer.out, fd, info, &writing->margins->head,
					KEEP_IF_USED, &margin);
	return 0;
}

/* A bucket that has gone or changed meanwhile has raised news, so another write follows. */
static int keep_promise(const struct promise *promise)
{
	int fd = try_open(promise->name, O_WRONLY);
	int err = fd < 0 ? fd : leaky_give_margin(fd, &promise->margin);

	if (fd >= 0)
		close(fd);
	if (!err || err == -ESTALE || is_out_of_reach(err))
		return 0;
	return fail("cannot give '%s' its margin: %s", promise->name, strerror(-err));
}

int write_margins(struct margins *margins)
{
	uint64_t now = boot_clock_ns();
	struct writing writing = { .margins = margins, .elapsed_ns = now - margins->written_at };
	int status;

	follow_clock(&margins->head);
	if (start_writing(&writing.writer, &margins->file, &margins->head))
		return EXIT_FAILURE;

	/* The old file covers the margins that are out, so only a complete one may replace it. */
	status = each_bucket(write_bucket, &writing) || writing.failed;
	if (status)
		abandon_writing(&writing.writer);
	/* Its time is that of its end, so only a save that began later counts as newer. */
	status = status ?: finish_writing(&writing.writer, margins->head.boot_ns + boot_clock_ns());
	if (status) {
		free(writing.promises);
		return status;
	}

	for (size_t i = 0; i < writing.count; i++)
		status |= keep_promise(&writing.promises[i]);
	if (writing.count)
		qsort(writing.promises, writing.count, sizeof(*writing.promises), compare_instances);
	free(margins->promises);
	margins->promises = writing.promises;
	margins->count = writing.count;
	margins->written_at = now;
	return status;
}
