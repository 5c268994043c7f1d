/* SPDX-License-Identifier: MIT */
/*
 * Keys as text. As in the module's own text, %XX stands for any byte, so what is
 * printed is ASCII without blanks, reads back as the same key, and is no other key's.
 */
#ifndef CLI_KEY_H
#define CLI_KEY_H

#include "parse/parse.h"

struct key {
	uint32_t len;	/* It is zero for no key. */
	uint8_t name[LEAKY_KEY_MAX + 1];	/* Zeroes follow it, so memcmp() compares keys. */
};

/* A % that two hexadecimal digits do not follow stands for itself. */
bool parse_key(const char *text, struct key *key, struct text *why);
struct text key_text(const struct key *key);
/* This is the same for any @len bytes, up to LEAKY_KEY_MAX. It can leave spaces as they are. */
struct text escape_bytes(const void *bytes, size_t len, bool keep_spaces);
/* Puts printable ASCII in double quotes, for JSON or a label of Prometheus's. */
struct text quoted(const char *text);

/* Returns the key's bytes, or NULL for no key, as the library takes them. */
const void *key_bytes(const struct key *key);
struct leaky_key_ref key_ref(const struct key *key);

#endif
