/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_SETTINGS_H
#define LEAKY_SETTINGS_H

#include "state.h"

bool leaky_spelling_valid(const char *name);
int leaky_settings_merge(struct leaky_change *result, const struct leaky_change *old,
			 const struct leaky_change *change, bool gate);
int leaky_settings_merge_key(struct leaky_settings *result, const struct leaky_settings *old,
			     const struct leaky_settings *change, bool gate);
void leaky_line_key_settings(const struct leaky_line *line, const struct leaky_key *key,
			     struct leaky_settings *settings);
void leaky_settings_init(struct leaky_change *settings, u32 key_by);

#endif /* LEAKY_SETTINGS_H */
