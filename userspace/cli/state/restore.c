// SPDX-License-Identifier: MIT
/* The verb restore, which makes saved buckets again, gives them their usage and opens them. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "state.h"

/* One pass over either root's buckets or all others. */
struct restoring {
	const struct saved *saved;
	bool admins;
};

/* Another owner must not be able to stall the bucket for longer than its own settings can. */
static void bound_usage(struct usage *usage, uint64_t max_stall_ns)
{
	usage->head.hold_ns = 0;
	usage->head.following = (struct leaky_following){};
	for (struct leaky_use *use = usage->uses; use < usage->uses + usage->head.count; use++) {
		use->until_ns = 0;
		if (usage->head.limits[use->limit].kind != LEAKY_QUOTA)
			use->amount = MIN(use->amount, use->age_ns + max_stall_ns);
	}
}

/* Returns 0 or a negative errno. */
static int give_usage(int fd, const struct leaky_info *info, const struct entry *entry,
		      struct usage *usage)
{
	if (!same_owner(entry, info))
		bound_usage(usage, info->settings.max_stall_ns);
	for (int i = 0; i < LEAKY_LIMITS_MAX && predates_following(info); i++)
		usage->head.limits[i].flags &= ~LEAKY_LIMIT_OUTPUT;
	return is_total(usage) || !is_unused(usage) ? leaky_restore(fd, &usage->head) : 0;
}

/* Returns 0 or a negative errno, and counts the keys that find no room. */
static int restore_keys(int fd, const struct leaky_info *info, const struct entry *entry,
			size_t *left_out)
{
	struct reader reader;
	struct usage usage;

	for (start_reading(&reader, &entry->keys); has_more(&reader, &entry->keys);) {
		int err = read_usage(&reader, entry, wall_clock_ns(), &usage) ?
			  give_usage(fd, info, entry, &usage) : -EIO;

		if (err == -EBUSY)
			++*left_out;
		else if (err)
			return err;
	}
	return 0;
}

/* The total comes last, since with it the bucket notes that it has all of the entry. */
static int restore_usage(int fd, const struct leaky_info *info, const struct entry *entry)
{
	size_t left_out = 0;
	struct usage total;
	int err = info->extras.key_by ? restore_keys(fd, info, entry, &left_out) : 0;

	if (!err)
		err = read_total(entry, wall_clock_ns(), &total) ?
		      give_usage(fd, info, entry, &total) : -EIO;
	if (err)
		return err == -EALREADY ? 0 : report_control(fd, "restore", err);
	if (left_out)
		return fail("%zu keys of '%s' are not restored: its max-keys of %u is too low",
			    left_out, info->name, info->extras.max_keys);
	return 0;
}

static int restore_own_entry(int fd, const struct leaky_info *info, const struct saved *saved,
			     const struct entry *entry)
{
	bool defined = entry->definition && !is_of_this_load(saved, entry);

	if (defined && !strcmp(info->name, LEAKY_DEFAULT_NAME) && redefine_bucket(fd, entry))
		return EXIT_FAILURE;
	if (defined && remake_keys(fd, info, entry))
		return EXIT_FAILURE;
	return restore_usage(fd, info, entry) | (entry->remade ? finish_remaking(fd, entry) : 0);
}

/* An entry of version 1 never has a definition, so its time has to tell. */
static bool existed_at_last_save(const struct state *state, const struct entry *entry)
{
	return entry->definition || (!state->boot_id && entry->saved_ns >= state->boot_ns);
}

/*
 * Root's bucket takes over the usage of a user's bucket with its name, so that a limit that
 * moves into leaky.conf starts no fresh quota. A user's bucket never takes over another's.
 */
static void take_over(int fd, const struct leaky_info *info, const struct state *state,
		      const struct entry *entry)
{
	if (!(info->flags & LEAKY_INFO_ADMIN) || info->flags & LEAKY_INFO_DRIVER ||
	    !existed_at_last_save(state, entry))
		say("warning: '%s' has another owner, so %s's usage is not restored", info->name,
		    user_text(entry->uid).s);
	else if (!restore_usage(fd, info, entry))
		say("'%s' takes over the usage of %s's bucket of that name", info->name,
		    user_text(entry->uid).s);
}

/* Sets *@keep if a reload saved the bucket. */
static int restore_named(int fd, const struct leaky_info *info, const struct saved *saved,
			 enum keep *keep)
{
	struct state named = entries_named(&saved->main.state, info->name);

	for (size_t i = 0; i < named.count; i++) {
		const struct entry *entry = &named.entries[i];

		if (entry->definition && same_owner(entry, info))
			*keep = entry->definition->keep;
		if (has_usage_of(info, &named, entry) ||
		    !(entry->remade || still_matters(entry, wall_clock_ns())))
			continue;
		if (!same_owner(entry, info))
			take_over(fd, info, &saved->main.state, entry);
		else if (restore_own_entry(fd, info, saved, entry))
			return EXIT_FAILURE;
	}
	return 0;
}

static int restore_and_open(int fd, const struct leaky_info *info, void *context)
{
	const struct restoring *restoring = context;
	enum keep keep = KEEP_IF_USED;
	int status, err;

	if (!(info->flags & LEAKY_INFO_ADMIN) == restoring->admins)
		return 0;

	status = restore_named(fd, info, restoring->saved, &keep);
	if (!is_closed(info) && keep != KEEP_CLOSED)
		return status;
	if (status || (restoring->saved->main.state.lost && !keep && has_quota(fd, info)))
		return fail("'%s' stays closed, since some of its usage is unknown; %s %s'",
			    info->name, "to open it all the same, run 'leaky resume", info->name);
	err = leaky_set_closed(fd, keep == KEEP_CLOSED);
	return is_out_of_reach(err) ? 0 : report_control(fd, "open", err);
}

static bool is_missing(const struct restoring *restoring, const struct entry *entry)
{
	return entry->definition && entry->admin == restoring->admins &&
	       (!geteuid() || entry->uid == geteuid()) && !is_device(entry->name) &&
	       !is_of_this_load(restoring->saved, entry) && still_matters(entry, wall_clock_ns());
}

/* Of several entries with one name, the newest gets it. */
static int remake_missing(const struct restoring *restoring)
{
	const struct state *state = &restoring->saved->main.state;
	int status = 0;

	for (size_t i = state->count; i--;)
		if (is_missing(restoring, &state->entries[i]))
			status |= remake_bucket(&state->entries[i]);
	/* It has been reported, and no user may make root's service fail. */
	return restoring->admins || geteuid() ? status : 0;
}

/* Root's buckets come first, so that no user can take their names or delay them. */
int restore_buckets(struct saved *saved)
{
	struct restoring admins = { saved, true }, others = { saved, false };
	int status;

	if (!is_device(LEAKY_DEFAULT_NAME) && access(LEAKY_DIR, F_OK))
		return fail_to_open(LEAKY_DEFAULT_NAME, -ENOENT);
	status = remake_missing(&admins);
	status |= each_bucket(restore_and_open, &admins);
	status |= remake_missing(&others);
	return status | each_bucket(restore_and_open, &others);
}

/* The file must learn of a bucket that was made again, or "leaky rm" could not make it forget. */
static bool is_outdated(const struct saved *saved)
{
	const struct state *state = &saved->main.state;

	for (size_t i = 0; i < state->count; i++)
		if (state->entries[i].remade && !strcmp(saved->main.path, STATE_PATH))
			return true;
	return false;
}

/* Even if the file cannot be read, it goes on to open the buckets that have no quota. */
int verb_restore(struct options *opts)
{
	struct saved saved;
	int unread = open_saved(&saved, opts->operands[0]), status;
	bool damaged = saved.main.damaged || saved.margins.damaged;

	if (!unread && !saved.main.in && !saved.margins.in && opts->operands[0])
		say("warning: there is no %s, so nothing is restored", saved.main.path);
	status = unread | damaged | restore_buckets(&saved);
	if (!unread && (damaged || is_outdated(&saved)))
		status |= save_buckets(&saved, NULL);
	close_saved(&saved);
	return status;
}
