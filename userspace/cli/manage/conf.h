/* SPDX-License-Identifier: MIT */
/* The configuration file. */
#ifndef CLI_CONF_H
#define CLI_CONF_H

#include "../options.h"

#define CONF_PATH "/etc/leaky.conf"

extern const struct syntax conf_syntax;

/* One line that is more than a comment. A bad one has at most its name and its key. */
struct conf_entry {
	unsigned int line;
	bool valid;
	struct bucket_spec spec;	/* Its group points into the file's text. */
	struct key key;			/* With a key, the line gives that key's own settings. */
};

struct conf_reader {
	char *text;
	char *next;
	char *end;
	unsigned int line;
	void *names;		/* This tsearch() tree holds each valid line's name and key. */
};

/* Takes over @text, which came from malloc() and has a NUL after its @len bytes. */
void start_conf(struct conf_reader *reader, char *text, size_t len);
/* Reads a file, or standard input for "-". It is silent, and returns 0 or a negative errno. */
int open_conf(struct conf_reader *reader, const char *path);
/* Returns false after the last entry. If an entry is not valid, @why says why. */
bool next_entry(struct conf_reader *reader, struct conf_entry *entry, struct text *why);
void close_conf(struct conf_reader *reader);

/* A line states the whole bucket, so whatever it leaves out goes back to the default. */
struct bucket_spec whole_bucket(const struct bucket_spec *spec, gid_t default_gid);

#endif
