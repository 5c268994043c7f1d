/* SPDX-License-Identifier: MIT */
/* The configuration file's text. Nothing here does I/O. */
#ifndef CLI_CONF_H
#define CLI_CONF_H

#include "options.h"

struct conf_entry {
	unsigned int line;
	bool valid;		/* if not, opts.error says why */
	struct options opts;	/* without operands; the group points into the text */
};

struct conf {
	struct conf_entry *entries;	/* one for each line that says something; free() it */
	size_t count;
};

/* Cuts up @text, which has a NUL after its @len bytes. Returns false if memory ran out. */
bool parse_conf(char *text, size_t len, struct conf *conf);
const struct conf_entry *find_entry(const struct conf *conf, const char *name);

#endif
