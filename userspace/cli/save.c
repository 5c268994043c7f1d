// SPDX-License-Identifier: MIT
/* The verb save, which writes what every bucket has used. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "common/delay.h"
#include "state_file.h"

/* The file's moment of the boot may be this much too late, and still be used. */
#define BOOT_MOMENT_SLACK_NS (10 * LEAKY_MSEC)

static uint64_t boot_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return now.tv_sec * LEAKY_SEC + now.tv_nsec;
}

/*
 * The two clocks cannot be read at once, so each measurement differs a little, and
 * would change every moment in the file. It errs late, which brings no turn early.
 */
uint64_t boot_moment(const struct state_file *file)
{
	uint64_t before = boot_clock_ns(), wall = wall_clock_ns(), after = boot_clock_ns();
	uint64_t earliest = wall - MIN(wall, after), latest = wall - MIN(wall, before);
	uint64_t known = file->state.boot_ns;

	return known >= earliest && known <= latest + BOOT_MOMENT_SLACK_NS ? known : latest;
}

/* Release 1.0 tells only how much counts now, so all of that is taken to have just been used. */
static void usage_from_info(const struct leaky_info *info, struct usage *usage)
{
	struct leaky_usage *head = &usage->head;

	head->now_ns = info->now_ns;
	head->hold_ns = info->blocked_by == LEAKY_BLOCKED_HOLD ? info->blocked_ns : 0;
	memcpy(head->limits, info->settings.limits, sizeof(head->limits));
	for (unsigned int i = 0; i < count_limits(&info->settings); i++) {
		const struct leaky_limit *limit = &head->limits[i];
		struct leaky_use use = { .limit = i, .amount = info->used[i] };

		if (limit->kind == LEAKY_GAP && info->active)
			use.amount = 1;
		if (!use.amount)
			continue;
		if (limit->kind != LEAKY_QUOTA)
			use.amount = 1 + (__u64)((long double)use.amount * limit->window_ns /
						 limit->amount);
		usage->uses[head->count++] = use;
	}
}

static void ask_for(struct usage *usage, uint32_t flags)
{
	usage->head = (struct leaky_usage){
		.flags = flags,
		.uses = (uintptr_t)usage->uses,
		.room = ARRAY_SIZE(usage->uses),
	};
}

/* It stops early if the text has grown too large to be kept. */
static int print_keys(FILE *out, int fd, uint64_t boot_ns, const size_t *len)
{
	struct usage usage;
	int err;

	ask_for(&usage, LEAKY_KEY_FIRST);
	while (!(err = leaky_save(fd, &usage.head)) && !fflush(out) && *len <= STATE_SIZE_MAX)
		if (!is_unused(&usage))
			print_usage(out, &usage, boot_ns);
	return err == -ENOENT ? 0 : err;
}

int take_usage(int fd, const struct leaky_info *info, uint64_t boot_ns, struct entry *entry)
{
	struct usage usage;
	char *text = NULL;
	size_t len = 0;
	FILE *out = allocated(open_memstream(&text, &len));
	int err = info->extras.key_by ? print_keys(out, fd, boot_ns, &len) : 0;

	ask_for(&usage, LEAKY_USAGE_BUCKET);
	if (is_release_1_0(info))
		usage_from_info(info, &usage);
	else
		err = err ?: leaky_save(fd, &usage.head);
	if (!err && (ftell(out) || !is_unused(&usage)))
		print_usage(out, &usage, boot_ns);
	if (ferror(out) | fclose(out))
		err = -ENOMEM;

	*entry = (struct entry){
		.uid = info->uid,
		.admin = info->flags & LEAKY_INFO_ADMIN,
		.instance = instance_of(info),
		.saved_ns = boot_ns + usage.head.now_ns,
		.text = text,
		.len = len,
	};
	memcpy(entry->name, info->name, sizeof(entry->name));
	return err;
}

/* Adds the entries of @old that still matter, unless one of the @saved has their usage. */
static void keep_entries(struct state *state, const struct state *old, const struct saved *saved,
			 size_t count)
{
	bool *replaced = allocated(calloc(old->count + 1, sizeof(*replaced)));
	uint64_t now_ns = wall_clock_ns();

	for (size_t i = 0; i < count; i++) {
		struct state named = entries_named(old, saved[i].info.name);

		for (size_t j = 0; j < named.count; j++)
			replaced[named.entries + j - old->entries] =
				has_usage_of(&saved[i].info, &named, named.entries + j);
	}
	for (size_t i = 0; i < old->count; i++)
		if (!replaced[i] && still_matters(&old->entries[i], now_ns))
			add_entry(state, &old->entries[i]);
	free(replaced);
}

/* One bucket with very many keys must not keep all the others from being saved. */
static int drop_largest_entries(struct state *state)
{
	for (int status = 0;; status = EXIT_FAILURE) {
		struct entry *largest = state->entries;
		uint64_t size = STATE_LINE_MAX;

		for (size_t i = 0; i < state->count; i++) {
			size += STATE_LINE_MAX + state->entries[i].len;
			if (state->entries[i].len > largest->len)
				largest = &state->entries[i];
		}
		if (size <= STATE_SIZE_MAX)
			return status;
		say("'%s' is not saved: the file would pass 1 GiB; lower --max-keys",
		    largest->name);
		*largest = state->entries[--state->count];
	}
}

int save_buckets(struct state_file *file, uint64_t boot_ns, const struct saved *saved,
		 size_t count)
{
	struct state state = { .boot_ns = boot_ns };
	int status;

	for (size_t i = 0; i < count; i++) {
		if (saved[i].entry.len)
			add_entry(&state, &saved[i].entry);
		/* So it stays closed after another reboot too, until somebody resumes it. */
		state.lost |= file->state.lost && saved[i].awaits_usage;
	}
	keep_entries(&state, &file->state, saved, count);
	status = drop_largest_entries(&state);
	sort_entries(&state);
	status |= write_state(file, &state);
	free(state.entries);
	return status;
}

struct saving {
	uint64_t boot_ns;
	struct saved *saved;
	size_t count;
	size_t room;
};

static int take_bucket(int fd, const struct leaky_info *info, void *context)
{
	struct saving *saving = context;
	struct saved saved = {
		.info = *info,
		.awaits_usage = is_closed(info) && has_quota(fd, info),
	};
	int err = take_usage(fd, info, saving->boot_ns, &saved.entry);

	if (err) {
		free((void *)saved.entry.text);
		return is_out_of_reach(err) ? 0 : report_control(fd, "save", err);
	}
	if (saving->count == saving->room) {
		saving->room = 2 * saving->room + 16;
		saving->saved = allocated(reallocarray(saving->saved, saving->room, sizeof(saved)));
	}
	saving->saved[saving->count++] = saved;
	return 0;
}

static int save_all(struct state_file *file)
{
	struct saving saving = { .boot_ns = boot_moment(file) };
	int status = each_bucket(take_bucket, &saving);

	if (saving.count || !status)
		status |= save_buckets(file, saving.boot_ns, saving.saved, saving.count);
	for (size_t i = 0; i < saving.count; i++)
		free((void *)saving.saved[i].entry.text);
	free(saving.saved);
	return status;
}

int verb_save(struct options *opts)
{
	struct state_file file;
	int status = open_state(&file, opts->operands[0]) ?: save_all(&file);

	close_state(&file);
	return status;
}
