/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_CALLER_KEY_H
#define LEAKY_CALLER_KEY_H

#include "entry.h"

/* A key that was copied from the caller, or named after it. Its length is zero for none. */
struct leaky_key_copy {
	struct leaky_key_name name;
	char bytes[LEAKY_KEY_MAX + 1];
};

int leaky_key_from_user(struct leaky_key_copy *key, const struct leaky_key_ref *ref);
int leaky_key_from_text(struct leaky_key_copy *key, const char *text);
int leaky_prepare_with_key(const struct leaky_bucket *bucket, struct leaky_entry *entry,
			   struct leaky_terms *terms, struct leaky_key_copy *key);

#endif /* LEAKY_CALLER_KEY_H */
