// SPDX-License-Identifier: MIT
/* Users and groups. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bucket.h"

#define ENTRY_SIZE 4096

struct text user_text(uid_t uid)
{
	struct passwd entry, *user;
	char strings[ENTRY_SIZE];

	if (getpwuid_r(uid, &entry, strings, sizeof(strings), &user) || !user)
		return textf("%u", uid);
	return textf("%s", user->pw_name);
}

/*
 * Finds a group by @name or, if that is NULL, by @gid. Its entry lists all its
 * members, so it may need any amount of room.
 */
static bool find_group(const char *name, gid_t *gid, struct text *found_name)
{
	struct group entry, *group = NULL;
	int err = ERANGE;

	for (size_t size = ENTRY_SIZE; err == ERANGE; size *= 2) {
		char *strings = malloc(size);

		if (!strings)
			return false;
		err = name ? getgrnam_r(name, &entry, strings, size, &group) :
			     getgrgid_r(*gid, &entry, strings, size, &group);
		if (!err && group) {
			*gid = group->gr_gid;
			*found_name = textf("%s", group->gr_name);
		}
		free(strings);
	}
	return !err && group;
}

struct text group_text(gid_t gid)
{
	struct text name;

	return find_group(NULL, &gid, &name) ? name : textf("%u", gid);
}

bool in_group(gid_t gid)
{
	int count = getgroups(0, NULL);
	gid_t *groups = calloc(count + 1, sizeof(*groups));
	bool found = gid == getegid();

	count = groups && count > 0 ? getgroups(count, groups) : 0;
	for (int i = 0; i < count; i++)
		found |= groups[i] == gid;
	free(groups);
	return found;
}

static bool parse_gid(const char *text, gid_t *gid)
{
	unsigned long long number = strtoull(text, NULL, 10);

	*gid = number;
	return *text && !text[strspn(text, DIGITS)] && number < UINT32_MAX;
}

bool resolve_group(struct bucket_spec *spec, struct text *why)
{
	struct text name;
	gid_t gid = 0;

	if (!spec->group)
		return true;
	if (!find_group(spec->group, &gid, &name) && !parse_gid(spec->group, &gid))
		return refuse(why, "no group '%.80s'; give a name from 'getent group', or a number",
			      spec->group);
	spec->create.gid = gid;
	spec->create.flags |= LEAKY_CREATE_GID;
	return true;
}
