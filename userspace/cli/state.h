/* SPDX-License-Identifier: MIT */
/*
 * Saved usage, in the format of leaky.state(5). Nothing here opens a file or reads a clock.
 * A moment is a Unix time in nanoseconds.
 */
#ifndef CLI_STATE_H
#define CLI_STATE_H

#include <stdio.h>

#include "common/text.h"

#define STATE_MAGIC	"leaky-state "
#define STATE_VERSION	1
#define STATE_SIZE_MAX	(1U << 30)
/* No line but a key's is longer than this. */
#define STATE_LINE_MAX	128

/* What a bucket or one of its keys has used, as the module gives and takes it. */
struct usage {
	struct leaky_usage head;
	struct leaky_use uses[LEAKY_USES_MAX];
};

/* One saved bucket. Its usage stays text, so that it is cheap to keep and to compare. */
struct entry {
	char name[LEAKY_NAME_SIZE];
	uint32_t uid;
	bool admin;
	__u64 instance;
	__u64 saved_ns;
	const char *text;	/* These are the lines of its keys and its total. It owns none. */
	size_t len;
};

struct state {
	__u64 boot_ns;		/* This is the moment at which CLOCK_BOOTTIME was zero. */
	bool lost;		/* An earlier file was damaged, so usage may be missing. */
	struct entry *entries;	/* The caller frees this array. */
	size_t count;
	size_t room;
};

/* state.c */
void add_entry(struct state *state, const struct entry *entry);
/* Sorts them by name, and then from old to new. */
void sort_entries(struct state *state);
/* Returns the part of a sorted state that has this name, which shares its array. */
struct state entries_named(const struct state *state, const char *name);
/* Whether they differ at most in when their entries were saved. */
bool same_state(const struct state *a, const struct state *b);
/* Continues an FNV-1a hash that began as HASH_START. */
#define HASH_START	UINT64_C(0xcbf29ce484222325)
uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t len);

/* state_print.c */
void print_usage(FILE *out, const struct usage *usage, uint64_t boot_ns);
void print_state(FILE *out, const struct state *state);

/* state_parse.c */
/* Fills in a zeroed @state, which points into @text. That has a NUL after its @len bytes. */
bool parse_state(const char *text, size_t len, struct state *state, struct text *why);
/*
 * Reads the usage at *@next, which starts as @entry's text, as it stands at @now_ns.
 * What no longer counts is left out. The entry's last usage is the bucket's own.
 */
bool read_usage(const char **next, const struct entry *entry, uint64_t now_ns, struct usage *usage);
bool still_matters(const struct entry *entry, uint64_t now_ns);

static inline bool is_total(const struct usage *usage)
{
	return usage->head.flags == LEAKY_USAGE_BUCKET;
}

static inline bool is_unused(const struct usage *usage)
{
	return !usage->head.count && !usage->head.hold_ns;
}

#endif
