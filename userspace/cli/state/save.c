// SPDX-License-Identifier: MIT
/* The verb save, which writes how every bucket is set up and what it has used. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "state.h"

/* Every write has each node's access list, so it must be short. This has room for 127 entries. */
#define ACL_MAX		1024
/* Any user can make and remove buckets without end, so only this much of theirs is kept. */
#define REMOVED_MAX	(64 << 20)

/* Each function before print_bucket() that can fail returns 0 or a negative errno. */
static int take_node(int fd, struct definition *def)
{
	ssize_t len;
	struct stat node;

	if (fstat(fd, &node))
		return -errno;
	def->uid = node.st_uid;
	def->gid = node.st_gid;
	def->mode = node.st_mode & PERMISSION_BITS;

	def->acl = allocated(malloc(ACL_MAX));
	len = fgetxattr(fd, ACL_NAME, def->acl, ACL_MAX);
	def->acl_len = MAX(len, 0);
	/* Without its list the node would be open to its whole group, so only its owner gets it. */
	if (len < 0 && errno == ERANGE)
		def->mode &= 0700;
	return 0;
}

static int take_definition(int fd, const struct leaky_info *info, struct definition *def)
{
	/* An older module does not tell the account, and then it is the owner's. */
	def->account = info->account ?: info->uid;
	def->keys = info->keys > info->extras.max_keys ? info->keys : 0;
	def->spec = spec_of_bucket(info);
	if (def->keep)
		memcpy(def->restored, info->restored, sizeof(def->restored));
	return take_node(fd, def);
}

static void ask_for(struct usage *usage, uint32_t flags)
{
	usage->head = (struct leaky_usage){
		.flags = flags,
		.uses = (uintptr_t)usage->uses,
		.room = ARRAY_SIZE(usage->uses),
	};
}

/* A bucket that is removed meanwhile has no more keys. */
static int end_of_keys(int err)
{
	return err == -ENOENT || err == -ENODEV ? 0 : err;
}

static int print_keys_settings(FILE *out, int fd)
{
	struct leaky_key_info key = { .flags = LEAKY_KEY_FIRST };
	struct own_settings own;
	int err;

	while (!(err = next_own_settings(fd, &key, &own)))
		print_own_settings(out, &own);
	return end_of_keys(err);
}

static int print_keys_usage(FILE *out, int fd, uint64_t boot_ns)
{
	struct usage usage;
	int err;

	ask_for(&usage, LEAKY_KEY_FIRST);
	while (!(err = leaky_save(fd, &usage.head)))
		if (!is_unused(&usage))
			print_usage(out, &usage, boot_ns);
	return end_of_keys(err);
}

/* Drivers make their own buckets again. The settings of "default" outlast only a reload. */
static bool needs_definition(const struct leaky_info *info, enum keep keep)
{
	return !(info->flags & LEAKY_INFO_DRIVER) &&
	       (keep || strcmp(info->name, LEAKY_DEFAULT_NAME) != 0);
}

int print_bucket(FILE *out, int fd, const struct leaky_info *info, const struct state *head,
		 enum keep keep, const struct leaky_units *margin)
{
	struct definition def = { .load = head->load, .keep = keep };
	struct entry entry = {
		.uid = info->uid,
		.admin = info->flags & LEAKY_INFO_ADMIN,
		.instance = info->instance,
		.definition = needs_definition(info, keep) ? &def : NULL,
		.has_margin = margin,
		.margin = margin ? *margin : (struct leaky_units){},
	};
	bool keys = info->extras.key_by && !margin;
	struct usage total;
	int err;

	/* The total is read first, so that the entry can be ended even if the bucket goes. */
	ask_for(&total, LEAKY_USAGE_BUCKET);
	err = leaky_save(fd, &total.head) ?: take_definition(fd, info, &def);
	if (!err && (entry.definition || margin || keys || !is_unused(&total))) {
		memcpy(entry.name, info->name, sizeof(entry.name));
		print_entry(out, &entry);
		err = keys && entry.definition ? print_keys_settings(out, fd) : 0;
		err = err ?: (keys ? print_keys_usage(out, fd, head->boot_ns) : 0);
		print_usage(out, &total, head->boot_ns);
	}
	free(def.acl);
	return err == -ENODEV ? 0 : report_control(fd, "save", err);
}

/* What becomes of an entry of the old file. */
enum fate { UNSEEN, NAME_TAKEN, REPLACED };

struct saving {
	struct saved *saved;
	const struct closed_for_reload *reload;
	struct writer writer;
	enum fate *fates;
	size_t buckets;
	bool failed;		/* An entry is incomplete, so the old file is the better one. */
	bool lost;
};

int compare_instances(const void *a, const void *b)
{
	return (*(const __u64 *)a > *(const __u64 *)b) - (*(const __u64 *)a < *(const __u64 *)b);
}

bool was_open(const struct closed_for_reload *reload, const struct leaky_info *info)
{
	return reload->count && bsearch(&info->instance, reload->instances, reload->count,
					sizeof(info->instance), compare_instances);
}

static enum keep how_to_keep(const struct closed_for_reload *reload, const struct leaky_info *info)
{
	if (!reload)
		return KEEP_IF_USED;
	return !is_closed(info) || was_open(reload, info) ? KEEP_OPEN : KEEP_CLOSED;
}

static int save_bucket(int fd, const struct leaky_info *info, void *context)
{
	struct saving *saving = context;
	const struct state *old = &saving->saved->main.state;
	struct state named = entries_named(old, info->name);
	enum keep keep = how_to_keep(saving->reload, info);

	for (size_t i = 0; i < named.count; i++)
		saving->fates[named.entries + i - old->entries] =
			has_usage_of(info, &named, named.entries + i) ? REPLACED : NAME_TAKEN;
	/* A bucket that is closed for lost usage must stay closed after the next reboot too. */
	saving->lost |= old->lost && is_closed(info) && keep != KEEP_OPEN && has_quota(fd, info);
	saving->buckets++;
	saving->failed |= print_bucket(saving->writer.out, fd, info, &saving->saved->now,
				       keep, NULL);
	return 0;
}

/* Copies the entries that no bucket has the usage of, for as long as they matter. */
static void keep_entries(struct saving *saving)
{
	const struct saved *saved = saving->saved;
	off_t removed = 0;

	for (size_t i = 0; i < saved->main.state.count && !saving->failed; i++) {
		struct entry *entry = &saved->main.state.entries[i];

		if (saving->fates[i] == REPLACED)
			continue;
		if (is_of_this_load(saved, entry) &&
		    (saving->fates[i] == NAME_TAKEN || !is_device(entry->name)))
			drop_definition(entry);
		if (!still_matters(entry, wall_clock_ns()))
			continue;
		if (!entry->definition && !entry->admin) {
			off_t size = MAX(entry->keys.end - entry->keys.start, BUFSIZ);

			if (removed + size > REMOVED_MAX)
				continue;
			removed += size;
		}
		if (!copy_entry(saving->writer.out, entry))
			saving->failed = fail("cannot read %s: %m", saved->main.path);
	}
}

int save_buckets(struct saved *saved, const struct closed_for_reload *reload)
{
	/* The file is dated by the start of the save, so it never seems newer than its usage. */
	uint64_t time_ns = saved->now.boot_ns + boot_clock_ns();
	struct saving saving = { .saved = saved, .reload = reload };
	int status;

	if (start_writing(&saving.writer, &saved->main, &saved->now))
		return EXIT_FAILURE;
	saving.fates = allocated(calloc(saved->main.state.count + 1, sizeof(*saving.fates)));
	status = each_bucket(save_bucket, &saving);
	keep_entries(&saving);
	free(saving.fates);
	if (saving.failed || (status && !saving.buckets)) {
		abandon_writing(&saving.writer);
		return EXIT_FAILURE;
	}

	if (saving.lost)
		print_lost(saving.writer.out);
	if (finish_writing(&saving.writer, time_ns))
		return EXIT_FAILURE;
	/* What a crash left is in the main file now, and must not be counted again. */
	if (saved->margins.in && saved->margins.state.load != saved->now.load &&
	    remove_file(&saved->margins))
		return EXIT_FAILURE;
	saved->written = true;
	return status;
}

int save_finally(struct saved *saved, const struct closed_for_reload *reload)
{
	return save_buckets(saved, reload) ?: remove_file(&saved->margins);
}

int save_once(const char *path)
{
	struct saved saved;
	int status = open_saved(&saved, path) ?: save_buckets(&saved, NULL);

	close_saved(&saved);
	return status;
}

int forget_definition(const char *name)
{
	struct saved saved;
	int status = open_saved(&saved, NULL) ?: -ENOENT;
	struct state named = entries_named(&saved.main.state, name);

	for (size_t i = 0; i < named.count && status <= 0; i++) {
		status = named.entries[i].definition ? 0 : status;
		drop_definition(&named.entries[i]);
	}
	status = status ?: save_buckets(&saved, NULL);
	close_saved(&saved);
	return status;
}
