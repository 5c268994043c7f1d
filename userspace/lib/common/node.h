/* SPDX-License-Identifier: MIT */
/* Finding buckets and looking at them. Unless it says otherwise, an int is a negative errno. */
#ifndef COMMON_NODE_H
#define COMMON_NODE_H

#include <dirent.h>

#include "text.h"

#define PERMISSION_BITS	0777

/* A bucket and its node at one moment. */
struct bucket {
	char name[LEAKY_NAME_SIZE];
	int err;	/* If this negative errno is set, only the name is known. */
	mode_t mode;
	gid_t gid;
	struct leaky_info info;
};

struct text path_of(const char *name);
bool is_device(const char *name);
/* This is as leaky_open(), but never returns the number of a standard stream. */
int try_open(const char *name, int flags);
int snapshot(int fd, struct bucket *bucket);
/* Opens the bucket in any way that is allowed, takes a snapshot and closes it. */
int look_at(const char *name, struct bucket *bucket);

/*
 * These list the nodes in LEAKY_DIR, and the files there that are not nodes, in
 * order of name. They return how many there are. Pass both to free_entries().
 */
int list_nodes(struct dirent ***entries);
int list_strays(struct dirent ***entries);
void free_entries(struct dirent **entries, int count);

/* Reads the start of a file as a string. Returns its length, or zero if it cannot be read. */
size_t read_text(const char *path, char *text, size_t size);

#endif
