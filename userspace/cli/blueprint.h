/* SPDX-License-Identifier: MIT */
/* All that it takes to make a bucket again in another module, apart from its usage. */
#ifndef CLI_BLUEPRINT_H
#define CLI_BLUEPRINT_H

#include <sys/stat.h>

#include "cli.h"

struct blueprint {
	struct leaky_info info;
	struct stat node;
	char *acl;			/* This is NULL if the node has none. */
	size_t acl_len;
	struct leaky_key_info *keys;	/* These are the keys that have settings of their own. */
	size_t key_count;
};

/* Fills in a zeroed @blueprint. Free it even if this fails. */
int take_blueprint(int fd, const struct leaky_info *info, struct blueprint *blueprint);
void free_blueprint(struct blueprint *blueprint);
/* Makes the bucket, closed and with room for all its keys, and returns a descriptor. */
int start_remaking(const struct blueprint *blueprint);
/* Gives it the rest, and opens it if it was open and is @restored. */
int finish_remaking(int fd, const struct blueprint *blueprint, bool restored);

#endif
