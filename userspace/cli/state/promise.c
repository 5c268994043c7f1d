// SPDX-License-Identifier: MIT
/* One write of the watcher's file, and the margins that the buckets get once it is on the disk. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "state.h"

/* What the file says that one bucket may use. */
struct promise {
	struct leaky_margin margin;	/* Promises are sorted by its first field, the instance. */
	char name[LEAKY_NAME_SIZE];
	struct leaky_units spent;
	struct leaky_units lately;	/* It used about this much in the minute before. */
	/* If the bucket was found gone at this moment, the main file has yet to take its entry. */
	uint64_t gone_at;
};

struct writing {
	const struct margins *margins;
	struct writer writer;
	uint64_t elapsed_ns;		/* The last write was this long ago. */
	struct promise *promises;
	size_t count;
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

static struct promise *find_promise(struct promise *promises, size_t count, __u64 instance)
{
	return count ? bsearch(&instance, promises, count, sizeof(*promises), compare_instances) :
		       NULL;
}

static void add_promise(struct writing *writing, const struct promise *promise)
{
	writing->promises = grown(writing->promises, writing->count, sizeof(*promise));
	writing->promises[writing->count++] = *promise;
}

static void sort_promises(struct writing *writing)
{
	if (writing->count)
		qsort(writing->promises, writing->count, sizeof(struct promise), compare_instances);
}

static struct leaky_units used_lately(const struct writing *writing, const struct leaky_info *info)
{
	const struct margins *margins = writing->margins;
	const struct promise *last = find_promise(margins->promises, margins->count,
						  info->instance);
	struct leaky_units lately = {};

	for (enum unit unit = 0; last && unit < UNITS; unit++) {
		uint64_t since = amount_in(&info->spent, unit) - amount_in(&last->spent, unit);

		set_amount(&lately, unit, in_last_minute(amount_in(&last->lately, unit), since,
							 writing->elapsed_ns));
	}
	return lately;
}

/* The usage is read after @info, so it and the margin together cover at least the ceiling. */
static int write_bucket(int fd, const struct leaky_info *info, void *context)
{
	struct writing *writing = context;
	struct promise promise = { .spent = info->spent, .lately = used_lately(writing, info) };
	struct leaky_units margin = choose_margin(info, promise.lately);

	promise.margin = (struct leaky_margin){
		.instance = info->instance,
		.serial = info->margin_serial,
		.ceiling = { info->spent.cost + margin.cost,
			     info->spent.requests + margin.requests,
			     info->spent.output + margin.output },
	};
	memcpy(promise.name, info->name, sizeof(promise.name));
	add_promise(writing, &promise);
	writing->failed |= print_bucket(writing->writer.out, fd, info, &writing->margins->head,
					KEEP_IF_USED, &margin);
	return 0;
}

/*
 * Only this file knows how much a bucket that has gone may have used. Its entry therefore
 * stays, with no definition, until a save has moved it to the main file.
 */
static int keep_gone(struct writing *writing, struct margins *margins)
{
	const struct state *old = &margins->file.state;
	size_t present = writing->count;
	bool failed = false;

	sort_promises(writing);
	margins->newly_gone = false;
	for (size_t i = 0; i < margins->count; i++) {
		struct promise last = margins->promises[i];

		if (find_promise(writing->promises, present, last.margin.instance))
			continue;
		margins->newly_gone |= !last.gone_at;
		last.gone_at = last.gone_at ?: boot_clock_ns();
		add_promise(writing, &last);
	}
	if (writing->count == present)
		return 0;

	if (read_file(&margins->file, true))
		return EXIT_FAILURE;
	for (struct entry *entry = old->entries; entry < old->entries + old->count; entry++) {
		drop_definition(entry);
		if (find_promise(writing->promises + present, writing->count - present,
				 entry->instance))
			failed |= !copy_entry(writing->writer.out, entry);
	}
	forget_contents(&margins->file);
	sort_promises(writing);
	return failed ? fail("cannot read %s: %m", margins->file.path) : 0;
}

bool forget_gone(struct margins *margins, uint64_t began)
{
	size_t count = margins->count;

	margins->count = 0;
	for (size_t i = 0; i < count; i++)
		if (!margins->promises[i].gone_at || margins->promises[i].gone_at >= began)
			margins->promises[margins->count++] = margins->promises[i];
	return margins->count < count;
}

/* A bucket that has gone or changed meanwhile has raised news, so another write follows. */
static int keep_promise(const struct promise *promise)
{
	scoped_fd fd = try_open(promise->name, O_WRONLY);
	int err = fd < 0 ? fd : leaky_give_margin(fd, &promise->margin);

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
	status = each_bucket(write_bucket, &writing) || writing.failed ||
		 keep_gone(&writing, margins);
	if (status)
		abandon_writing(&writing.writer);
	/* Its time is that of its end, so only a save that began later counts as newer. */
	status = status ?: finish_writing(&writing.writer, margins->head.boot_ns + boot_clock_ns());
	if (status) {
		free(writing.promises);
		return status;
	}

	for (size_t i = 0; i < writing.count; i++)
		status |= writing.promises[i].gone_at ? 0 : keep_promise(&writing.promises[i]);
	free(margins->promises);
	margins->promises = writing.promises;
	margins->count = writing.count;
	margins->written_at = now;
	return status;
}
