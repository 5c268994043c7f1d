// SPDX-License-Identifier: MIT
/* The verb reload, which closes and saves the buckets, swaps the module and restores them. */
#include <signal.h>

#include "state.h"

struct reload {
	struct saved saved;
	struct closed_for_reload closed;
	size_t buckets;
};

static int close_bucket(int fd, const struct leaky_info *info, void *context)
{
	struct reload *reload = context;
	struct closed_for_reload *closed = &reload->closed;

	reload->buckets++;
	if (is_closed(info))
		return 0;
	closed->instances = grown(closed->instances, closed->count, sizeof(*closed->instances));
	closed->instances[closed->count++] = info->instance;
	return report_control(fd, "close", leaky_set_closed(fd, true));
}

static int reopen_bucket(int fd, const struct leaky_info *info, void *context)
{
	if (!was_open(context, info))
		return 0;
	return report_control(fd, "open", leaky_set_closed(fd, false));
}

static int close_save_and_unload(struct reload *reload)
{
	struct closed_for_reload *closed = &reload->closed;
	int status = each_bucket(close_bucket, reload);

	if (closed->count)
		qsort(closed->instances, closed->count, sizeof(*closed->instances),
		      compare_instances);
	/* The watcher may have written since the files were opened, but has let go by now. */
	if (status || reread_saved(&reload->saved) || save_finally(&reload->saved, closed))
		return fail("nothing was changed");
	if (count_devices() != reload->buckets)
		return fail("nothing was changed: %s",
			    "a bucket in /sys/class/leaky is new, or has no node");
	return unload_module();
}

/* It ends with an ordinary save, after which idle buckets no longer come back at a boot. */
static int swap_modules(struct reload *reload)
{
	struct saved *saved = &reload->saved;
	struct parameters parameters;
	int status;

	if (read_parameters(&parameters))
		return EXIT_FAILURE;
	if (close_save_and_unload(reload)) {
		each_bucket(reopen_bucket, &reload->closed);
		if (saved->written && !reread_saved(saved))
			save_buckets(saved, NULL);
		return EXIT_FAILURE;
	}
	if (load_module(&parameters))
		return EXIT_FAILURE;

	status = reread_saved(saved);
	if (!status) {
		status = restore_buckets(saved);
		status |= save_buckets(saved, NULL);
	}
	return status | set_bounds(&parameters);
}

int verb_reload(struct options *opts __always_unused)
{
	struct reload reload = {};
	sigset_t all;
	int status;

	if (geteuid())
		return fail("only root may reload the module; use sudo");
	signal(SIGCHLD, SIG_DFL);
	/* The files are locked first, so that a save in progress can end and close its buckets. */
	status = open_saved(&reload.saved, NULL) ?: check_module_replaceable() ?: keep_others_out();

	/* From here on, an early end would leave buckets closed or missing until a restore. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	status = status ?: swap_modules(&reload);
	let_others_in();
	close_saved(&reload.saved);
	free(reload.closed.instances);
	return status;
}
