/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_SETUP_H
#define LEAKY_SETUP_H

#include "state.h"

/* New settings with the memory that they need, which are made ready without the lock. */
struct leaky_setup {
	struct leaky_settings settings;
	struct leaky_pace *pace;	/* This is NULL if nothing changes. */
	struct leaky_rings rings;
};

int leaky_line_init(struct leaky_line *line, const struct leaky_settings *settings, bool gate);
void leaky_line_free(struct leaky_line *line);

/* A change takes these four calls, in this order. */
int leaky_setup_prepare(struct leaky_setup *setup, const struct leaky_line *line,
			const struct leaky_settings *change);
void leaky_setup_grow(struct leaky_setup *setup, struct leaky_line *line);
void leaky_setup_commit(struct leaky_setup *setup, struct leaky_line *line, u64 now);
void leaky_setup_free(struct leaky_setup *setup);

int leaky_line_hold(struct leaky_line *line, u64 duration, u64 now);
void leaky_line_resume(struct leaky_line *line, u64 now);
void leaky_line_reset(struct leaky_line *line, u64 now);
void leaky_line_remove(struct leaky_line *line);

#endif /* LEAKY_SETUP_H */
