/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_USAGE_H
#define LEAKY_USAGE_H

#include "state.h"

/* Saved usage that has been checked, with the memory that adding it needs. */
struct leaky_restore {
	const struct leaky_usage *usage;
	const struct leaky_use *uses;
	struct leaky_rules *rules;	/* These are the limits that it was saved under. */
	struct leaky_record *scratch;
};

int leaky_line_save(struct leaky_line *line, struct leaky_usage *usage, struct leaky_use *uses,
		    u64 now);

/* Of these, only commit needs the lock. */
int leaky_restore_prepare(struct leaky_restore *restore, const struct leaky_usage *usage,
			  const struct leaky_use *uses);
int leaky_restore_commit(const struct leaky_restore *restore, struct leaky_line *line,
			 struct leaky_key *key, u64 now);
void leaky_restore_free(struct leaky_restore *restore);

#endif /* LEAKY_USAGE_H */
