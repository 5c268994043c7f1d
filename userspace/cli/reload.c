// SPDX-License-Identifier: MIT
/* The verb reload, which swaps in the installed module and keeps the buckets. */
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "blueprint.h"
#include "module.h"
#include "state_file.h"

/* Release 1.0 cannot close a bucket, so it is held, for far longer than a reload takes. */
#define PAUSE_NS HOUR_NS

struct reload {
	struct state_file file;
	struct parameters parameters;
	uint64_t boot_ns;
	/* These two have an item for each bucket that was paused. */
	struct blueprint *blueprints;
	struct saved *saved;
	size_t count;
	size_t room;
};

static int set_max_stall(int fd, uint64_t ns)
{
	return leaky_configure(fd, &(struct leaky_settings){ .mask = LEAKY_SET_MAX_STALL,
							     .max_stall_ns = ns });
}

/* Returns how much is left at @now_ns of the hold that @info shows. */
static uint64_t hold_left(const struct leaky_info *info, uint64_t now_ns)
{
	uint64_t end = info->blocked_by == LEAKY_BLOCKED_HOLD ? info->now_ns + info->blocked_ns : 0;

	return MAX(end, now_ns) - now_ns;
}

/* Stops all turns. @info receives a later snapshot, which shows nothing of the pause. */
static int pause_bucket(int fd, const struct leaky_info *before, struct leaky_info *info)
{
	int err;

	*info = *before;
	if (!is_release_1_0(before))
		return leaky_set_closed(fd, true);

	err = set_max_stall(fd, MAX(before->settings.max_stall_ns, PAUSE_NS)) ?:
	      leaky_hold(fd, PAUSE_NS) ?: leaky_info(fd, info);
	info->settings = before->settings;
	info->blocked_ns = hold_left(before, info->now_ns);
	return err;
}

static int unpause_bucket(int fd, const struct leaky_info *before)
{
	struct leaky_info now;

	if (!is_release_1_0(before))
		return leaky_set_closed(fd, is_closed(before));
	/* A lower max_stall shortens the hold, so the bucket's own hold is never lifted. */
	return leaky_info(fd, &now) ?: set_max_stall(fd, hold_left(before, now.now_ns)) ?:
	       set_max_stall(fd, before->settings.max_stall_ns);
}

static int pause_and_take(int fd, const struct leaky_info *info, void *context)
{
	struct reload *reload = context;
	struct saved *saved = &reload->saved[reload->count];

	if (reload->count == reload->room)
		return fail("'%s' was made just now; try again", info->name);
	if (take_blueprint(fd, info, &reload->blueprints[reload->count++]))
		return EXIT_FAILURE;
	saved->awaits_usage = is_closed(info) && has_quota(fd, info);
	return report_control(fd, "save", pause_bucket(fd, info, &saved->info) ?:
			      take_usage(fd, &saved->info, reload->boot_ns, &saved->entry));
}

static void unpause_all(const struct reload *reload)
{
	for (size_t i = 0; i < reload->count; i++) {
		const struct leaky_info *info = &reload->blueprints[i].info;
		int fd = open_bucket(info->name);

		if (fd < 0)
			continue;
		report_control(fd, "resume", unpause_bucket(fd, info));
		close(fd);
	}
}

static int save_and_unload(struct reload *reload)
{
	if (each_bucket(pause_and_take, reload) ||
	    save_buckets(&reload->file, reload->boot_ns, reload->saved, reload->count))
		return fail("nothing was changed");
	if (count_devices() != reload->count)
		return fail("nothing was changed: %s",
			    "a bucket in /sys/class/leaky is new, or has no node");
	return unload_module();
}

static int remake(const struct blueprint *blueprint, const struct entry *entry)
{
	int fd = start_remaking(blueprint), status;
	struct leaky_info info;

	if (fd < 0)
		return EXIT_FAILURE;
	status = report_control(fd, "restore", leaky_info(fd, &info)) ?:
		 restore_entry(fd, &info, entry);
	status = finish_remaking(fd, blueprint, !status);
	close(fd);
	return status;
}

static int swap_modules(struct reload *reload)
{
	int status = 0;

	if (save_and_unload(reload)) {
		unpause_all(reload);
		return EXIT_FAILURE;
	}
	if (load_module(&reload->parameters))
		return EXIT_FAILURE;
	for (size_t i = 0; i < reload->count; i++)
		status |= remake(&reload->blueprints[i], &reload->saved[i].entry);
	if (is_release_1_0(&reload->blueprints[0].info))
		say("release 1.0 tells how much was used but not when, %s",
		    "so it counts as used just now");
	return status | set_bounds(&reload->parameters);
}

static int reload_with_file(struct reload *reload)
{
	sigset_t all;
	int status;

	/* From here on, an early end would leave buckets paused or lost. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);

	reload->boot_ns = boot_moment(&reload->file);
	reload->room = count_devices();
	reload->blueprints = allocated(calloc(reload->room + 1, sizeof(*reload->blueprints)));
	reload->saved = allocated(calloc(reload->room + 1, sizeof(*reload->saved)));
	status = swap_modules(reload);
	for (size_t i = 0; i < reload->count; i++) {
		free_blueprint(&reload->blueprints[i]);
		free((void *)reload->saved[i].entry.text);
	}
	free(reload->blueprints);
	free(reload->saved);
	return status;
}

int verb_reload(struct options *opts __always_unused)
{
	struct reload reload = {};
	int status;

	if (geteuid())
		return fail("only root may reload the module; use sudo");
	/* The file comes first: its lock waits for a save, which has buckets open. */
	status = open_state(&reload.file, NULL) ?: check_module_replaceable() ?:
		 read_parameters(&reload.parameters) ?: reload_with_file(&reload);
	close_state(&reload.file);
	return status;
}
