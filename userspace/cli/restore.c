// SPDX-License-Identifier: MIT
/* The verb restore, which gives saved usage back to the buckets, and opens them. */
#include <errno.h>

#include "common/delay.h"
#include "state_file.h"

int restore_entry(int fd, const struct leaky_info *info, const struct entry *entry)
{
	const char *next = entry->text;
	size_t left_out = 0;
	struct usage usage;

	if (is_release_1_0(info))
		return report_control(fd, "restore", -ENOTTY);

	while (next < entry->text + entry->len &&
	       read_usage(&next, entry, wall_clock_ns(), &usage)) {
		int err;

		if (!is_total(&usage) && (is_unused(&usage) || !info->extras.key_by))
			continue;
		err = leaky_restore(fd, &usage.head);
		if (err == -EALREADY)
			return 0;
		if (err == -EBUSY)
			left_out++;
		else if (err)
			return report_control(fd, "restore", err);
	}
	if (left_out)
		return fail("%zu keys of '%s' are not restored: its max-keys of %u is too low",
			    left_out, info->name, info->extras.max_keys);
	return 0;
}

static int restore_named(int fd, const struct leaky_info *info, const struct state *state)
{
	struct state named = entries_named(state, info->name);

	for (size_t i = 0; i < named.count; i++) {
		const struct entry *entry = &named.entries[i];

		if (has_usage_of(info, &named, entry) || !still_matters(entry, wall_clock_ns()))
			continue;
		if (!same_owner(entry, info))
			say("warning: '%s' has another owner, so %s's usage is not restored",
			    info->name, user_text(entry->uid).s);
		else if (restore_entry(fd, info, entry))
			return EXIT_FAILURE;
	}
	return 0;
}

int fail_still_closed(const char *name)
{
	return fail("'%s' stays closed, since some of its usage is unknown; %s 'leaky resume %s'",
		    name, "to open it all the same, run", name);
}

static int restore_and_open(int fd, const struct leaky_info *info, void *context)
{
	const struct state *state = context;
	int status = restore_named(fd, info, state), err;

	if (!is_closed(info))
		return status;
	if (status || (state->lost && has_quota(fd, info)))
		return fail_still_closed(info->name);
	err = leaky_set_closed(fd, false);
	return is_out_of_reach(err) ? 0 : report_control(fd, "open", err);
}

/* Even if the file cannot be read, it goes on to open the buckets that have no quota. */
int verb_restore(struct options *opts)
{
	struct state_file file;
	int status = open_state(&file, opts->operands[0]);

	if (file.damaged) {
		write_state(&file, &file.state);
		status = EXIT_FAILURE;
	}
	if (!status && !file.text && opts->operands[0])
		say("warning: there is no %s, so nothing is restored", file.path);
	status |= each_bucket(restore_and_open, &file.state);
	close_state(&file);
	return status;
}
