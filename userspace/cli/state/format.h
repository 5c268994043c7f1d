/* SPDX-License-Identifier: MIT */
/*
 * Saved buckets, in the format of leaky.state(5). Nothing here opens a file or reads a clock.
 * A moment is a Unix time in nanoseconds.
 */
#ifndef CLI_STATE_FORMAT_H
#define CLI_STATE_FORMAT_H

#include "../cli.h"

#define STATE_MAGIC	"leaky-state "
#define STATE_VERSION	2
/* The longest line has a key, with an escape for each byte. */
#define STATE_LINE_SIZE	(4 * LEAKY_KEY_MAX + 128)

/* What a bucket or one of its keys has used and learnt, as the module gives and takes it. */
struct usage {
	struct leaky_usage head;
	struct leaky_use uses[LEAKY_USES_MAX];
};

/* The settings that one key has of its own. The mask of @rules names them. */
struct own_settings {
	__u8 name[LEAKY_KEY_MAX + 1];
	__u32 len;
	struct rules rules;
};

/* Whether a bucket was saved for a reload, and so comes back even if it has used nothing. */
enum keep { KEEP_IF_USED, KEEP_OPEN, KEEP_CLOSED };

/* All that it takes to make a bucket again, apart from its keys' own settings. */
struct definition {
	__u64 load;		/* This names the loading of the module that had the bucket. */
	__u32 account;
	__u32 keys;		/* This counts its keys if they outnumber a lowered max_keys. */
	__u32 uid, gid, mode;	/* These three and the ACL are its node's. */
	__u8 *acl;
	size_t acl_len;
	struct bucket_spec spec;	/* Its masks are not saved, and are zero once it is read. */
	enum keep keep;
	__u64 restored[LEAKY_RESTORED_MAX];	/* Only a reload saves these. */
};

/* Some whole lines of an open file. Keys are many, so they stay there until they are needed. */
struct section {
	FILE *in;
	off_t start, end;
};

/* One saved bucket. */
struct entry {
	char name[LEAKY_NAME_SIZE];
	__u32 uid;
	bool admin;
	__u64 instance;
	__u64 saved_ns;
	/* The entry owns this. It is NULL for a bucket that was removed, or is a driver's. */
	struct definition *definition;
	/* With a margin, the bucket may have used that much more before the moment of a crash. */
	bool has_margin;
	struct leaky_units margin;
	__u64 crash_ns;		/* The watcher's file is written before a crash, so has zero. */
	struct section own, keys, total;
	bool remade;		/* This process has made its bucket again. */
};

struct state {
	__u64 boot_ns;		/* This is the moment at which CLOCK_BOOTTIME was zero. */
	__u64 boot_id, load;	/* These name the boot and the module's loading, or are zero. */
	__u64 time_ns;		/* This is the moment of the save. */
	off_t time_offset;	/* Two saves of the same buckets are the same up to here. */
	bool lost;		/* An earlier file was damaged, so usage may be missing. */
	struct entry *entries;
	size_t count;
};

/* Goes through a file, or a section of it, one line at a time. */
struct reader {
	FILE *in;
	off_t offset;		/* The line starts here. */
	size_t number;
	__u64 hash;		/* This covers all that was read before the line. */
	const char *next;
	char line[STATE_LINE_SIZE];
};

/* entries.c */
/* The state takes over the entry's definition. */
void add_entry(struct state *state, const struct entry *entry);
void drop_definition(struct entry *entry);
void free_state(struct state *state);
/* Sorts them by name, and then from old to new. */
void sort_entries(struct state *state);
/* Returns the part of a sorted state that has this name, as a view into its array. */
struct state entries_named(const struct state *state, const char *name);
/* Continues an FNV-1a hash that began as HASH_START. */
#define HASH_START	UINT64_C(0xcbf29ce484222325)
uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t len);

/* print.c */
/* A file is its head, its entries, a line if some usage is lost, and its end. */
void print_head(FILE *out, const struct state *state);
/* Prints an entry as far as it is in memory. Its own settings, keys and total come next. */
void print_entry(FILE *out, const struct entry *entry);
void print_own_settings(FILE *out, const struct own_settings *own);
void print_usage(FILE *out, const struct usage *usage, uint64_t boot_ns);
/* Prints an entry that was read, with its sections. Returns false if they cannot be read. */
bool copy_entry(FILE *out, const struct entry *entry);
void print_lost(FILE *out);
/* Returns the end of a file, given the @hash of all that is before it. */
struct text end_of_file(uint64_t time_ns, uint64_t hash);

/* parse.c */
/* Checks all of a file and fills in a zeroed @state, which is to be freed in any case. */
bool parse_state(FILE *in, struct state *state, struct text *why);
void start_reading(struct reader *reader, const struct section *section);
bool read_own_settings(struct reader *reader, struct own_settings *own);
/* Reads one usage of @entry as it stands at @now_ns. What no longer counts is left out. */
bool read_usage(struct reader *reader, const struct entry *entry, uint64_t now_ns,
		struct usage *usage);
/* Does the same for the bucket's own usage, with all that it may have used before a crash. */
bool read_total(const struct entry *entry, uint64_t now_ns, struct usage *usage);
/* Whether a restore at @now_ns would bring anything back. In doubt it says yes. */
bool still_matters(const struct entry *entry, uint64_t now_ns);

/* margin.c */
/* Returns the margin that a bucket should have, if it used @lately in the last minute. */
struct leaky_units choose_margin(const struct leaky_info *info, struct leaky_units lately);
/* Adds to a bucket's @usage all that it may have used before a crash, which was @age_ns ago. */
void add_margin(struct usage *usage, struct leaky_units margin, uint64_t age_ns);

static inline bool is_total(const struct usage *usage)
{
	return usage->head.flags == LEAKY_USAGE_BUCKET;
}

static inline bool is_unused(const struct usage *usage)
{
	const struct leaky_following *following = &usage->head.following;

	for (unsigned int i = 0; i < following->count; i++)
		if (following->allowances[i].ends_ns)
			return false;
	return !usage->head.count && !usage->head.hold_ns && !following->spacing_ns;
}

static inline bool has_more(const struct reader *reader, const struct section *section)
{
	return reader->offset < section->end;
}

#endif
