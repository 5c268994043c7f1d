/* SPDX-License-Identifier: MIT */
/* Making, changing and controlling buckets, by hand or from the configuration file. */
#ifndef CLI_MANAGE_H
#define CLI_MANAGE_H

#include "../cli.h"

/* conf.c */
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
	void *names;		/* This tsearch() tree has each valid line's name and key. */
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

/* create.c */
/* Passes on what make_bucket() or ensure_bucket() had to say. */
int report_creation(const struct leaky_create *wanted, int result, const struct text *message);
int create_as_asked(struct bucket_spec *spec);

/* change.c */
int check_configurable(const struct leaky_info *info);
int check_authority(int fd);
/* Changes what @spec gives: the node's group and mode, and the settings in its masks. */
int change_bucket(int fd, const struct bucket_spec *spec);

/* key.c */
/* Checks the rules of a key that gets @change, and has @rest for all that it does not name. */
bool check_key_result(const struct bucket_spec *change, const struct rules *rest, bool gate,
		      struct text *why);
/* Whether the key's own settings are exactly those in @spec. */
bool key_has_only(int fd, const struct key *key, const struct bucket_spec *spec);
/* Makes the --key-* of @spec the key's own. @flags may be LEAKY_KEY_REPLACE. */
int change_key(int fd, const struct key *key, const struct bucket_spec *spec, uint32_t flags);

/* set.c */
/* Warns if a line of the configuration file differs from the bucket, or from that key of it. */
void warn_if_undone(int fd, const struct key *key);

/* dropped.c */
/* Names each limit, burst and calendar of @old that @now lacks. */
void name_dropped(const struct rules *old, const struct rules *now);

/* control.c */
/* Says what became of a charge or a true cost of @amount that gave ERANGE. */
struct text describe_overcharge(const struct leaky_info *info, const char *amount);

/* follow.c */
/*
 * Reads a reply's headers from @fd to their end. @status is zero for that of their status line.
 * It is silent. After a success, @why says what was ignored, or is empty.
 */
bool read_headers(int fd, unsigned int status, struct leaky_follow *reply, struct text *why);

/* shared.c */
/* Says which of a shared bucket's settings stay each host's own, if it has any such. */
void note_unshared(const struct leaky_settings *settings, const struct leaky_extras *extras);
/* Gives the advice that a new bucket would get, unless it already applied before the change. */
void advise_on_change(const struct leaky_info *before, const struct leaky_info *after);
/* Says that a shared bucket's other hosts need the same @verb of leaky-share. */
void point_to_fleet(const struct leaky_info *info, const char *verb);

#endif
