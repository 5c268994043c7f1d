/* SPDX-License-Identifier: MIT */
/* Users and groups. */
#ifndef COMMON_ACCOUNT_H
#define COMMON_ACCOUNT_H

#include "spec.h"

/* These return the name, or the number if there is no name. */
struct text user_text(uid_t uid);
struct text group_text(gid_t gid);

bool in_group(gid_t gid);
/* Looks up the group that @spec names, if it names one, and sets its gid. */
bool resolve_group(struct bucket_spec *spec, struct text *why);

#endif
