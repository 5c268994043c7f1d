/* SPDX-License-Identifier: MIT */
/*
 * What the headers of an HTTP reply say about a server's limits. The file "cases" has an
 * example of each form and each rule.
 *
 * Headers are a stranger's text. Those that matter are copied into a table of a fixed size,
 * and all further work is done on that.
 */
#ifndef LIBLEAKY_REPLY_H
#define LIBLEAKY_REPLY_H

#include "../parse/parse.h"

#define HTTP_TEXT_MAX		(1 << 20)
#define HTTP_HEADERS_MAX	48

/* Both strings are in lower case. The values of a repeated header are joined by commas. */
struct http_header {
	char name[64];
	char value[512];
	bool too_long;		/* then the value is empty */
};

struct http_reply {
	unsigned int status;
	unsigned int count;
	struct http_header headers[HTTP_HEADERS_MAX];
	uint64_t date_ns;	/* the Unix time from which moments are measured */

	/* The first header that could not be read, if any, and why. */
	const struct http_header *unread;
	struct text message;

	/* Whether a limit has nothing left, and the latest reset of those that have nothing. */
	bool spent;
	uint64_t spent_ns;
	/* The spare entry holds a newcomer until the loosest has been dropped. */
	unsigned int kept;
	struct leaky_allowance allowances[LEAKY_ALLOWANCES_MAX + 1];
};

enum http_unit { HTTP_REQUESTS, HTTP_TOKENS, HTTP_OUTPUT, HTTP_AT_ONCE, HTTP_OTHER };

/* One limit, as the server has stated it. */
struct http_limit {
	struct text name;
	enum http_unit unit;
	uint64_t left;
	uint64_t doubt;		/* by how much @left may have been rounded up */
	uint64_t of;
	uint64_t reset_ns;
	uint64_t window_ns;	/* zero if it is not known */
	bool has_of;
	bool has_reset;
	bool steady;
};

/* headers.c: fills in the status and the headers of a zeroed @reply. */
void http_split(struct http_reply *reply, const char *text, size_t len);
const struct http_header *http_find(const struct http_reply *reply, const char *name);

/* values.c: the parts of a value */
/* Moves past the next part of @list, which ends at any of @marks that is not in quotes. */
bool http_next(const char **list, const char *marks, struct text *part);
/* Finds "@key=value" in @list, and gives the value without quotes. */
bool http_parameter(const char *list, const char *key, struct text *value);
struct text http_unquote(const char *text);
/* Whether any run of letters in @text is one of @names. */
bool http_has_word(const char *text, const char *names);
void http_complain(struct http_reply *reply, const struct http_header *header,
		   const struct text *why);

/* These read @text, which is a part of @header, or else complain of that header. */
bool http_count(struct http_reply *reply, const struct http_header *header, const char *text,
		uint64_t *count);
bool http_delay(struct http_reply *reply, const struct http_header *header, const char *text,
		uint64_t *ns);
/* Gives the longest time that @header lists, each followed by @unit. It may be NULL. */
bool http_longest_delay(struct http_reply *reply, const struct http_header *header,
			const char *unit, uint64_t *ns);

/* allowances.c: turns a limit into an allowance if that is safe, and keeps the tightest. */
void http_add_limit(struct http_reply *reply, const struct http_limit *limit);

/* separate.c and ietf.c: each adds the limits of its forms that @header says are left. */
void http_read_separate(struct http_reply *reply, const struct http_header *header);
void http_read_ietf(struct http_reply *reply, const struct http_header *header);

/* reply.c: this is leaky_parse_reply(), for valid arguments. It returns the message. */
struct text http_parse(struct leaky_follow *follow, unsigned int status, const char *text,
		       size_t len, uint64_t now_ns);

#endif
