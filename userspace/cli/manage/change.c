// SPDX-License-Identifier: MIT
/* Changing a bucket that exists, for the verbs that do so. */
#include <errno.h>
#include <sys/stat.h>

#include "manage.h"

int check_configurable(const struct leaky_info *info)
{
	if (info->flags & LEAKY_INFO_DRIVER)
		return fail("'%s' belongs to a driver, which alone may change or remove it",
			    info->name);
	return 0;
}

/* The module checks authority even for an empty change. */
int check_authority(int fd)
{
	return report_control(fd, "change", leaky_configure(fd, &(struct leaky_settings){}));
}

static int change_node(int fd, const struct leaky_create *wanted)
{
	if (wanted->flags & LEAKY_CREATE_GID && fchown(fd, -1, wanted->gid))
		return fail("cannot give '%s' to group %s; its owner may pick one that 'id' lists",
			    wanted->name, group_text(wanted->gid).s);
	if (wanted->mode && fchmod(fd, wanted->mode))
		return fail("cannot change the mode of '%s': %m; ask its owner, or use sudo",
			    wanted->name);
	return 0;
}

static int change_settings(int fd, const struct leaky_change *change, const char *name)
{
	int err = leaky_change(fd, change);

	if (err == -EDQUOT)
		return fail("'%s' may not have room for so many keys; %s", name,
			    "lower --max-keys here or elsewhere, or raise the module's max_keys");
	/* All else has been checked, but only the module looks at every key. */
	if (err == -EINVAL && change->extras.keys.mask & LEAKY_SET_LIMITS)
		return fail("a key of '%s' would have over four limits, with its own; %s", name,
			    "see 'leaky keys'");
	/* That module shares nothing but a rate or a quota. */
	if (err == -EINVAL && module_is_older())
		err = -E2BIG;
	return report_control(fd, "change", err);
}

/* The node is changed first, because that is the likelier step to be refused. */
int change_bucket(int fd, const struct bucket_spec *spec)
{
	const struct bucket_spec fitted = fit_to_module(spec, fd), *wanted = &fitted;
	struct leaky_change change = { wanted->create.settings, wanted->create.extras };
	struct calendar_room rooms[LEVELS] = {};
	struct leaky_info info, after;
	struct text why;
	int status = report_control(fd, "change", leaky_info(fd, &info));

	if (status)
		return status;
	/* A bucket that has keys keeps its own way of naming them. */
	if (info.extras.key_by) {
		change.extras.mask &= ~LEAKY_EXTRA_KEY_BY;
		change.extras.key_by = 0;
	}
	if (!add_calendars(wanted, &info, rooms, &change.extras, &why))
		return fail("%s", why.s);
	status = change_node(fd, &wanted->create);
	if (status)
		return status;
	if (!(wanted->scopes & SCOPE_SETTINGS || change.settings.mask)) {
		/* The module does not see a node change, so an empty change tells the watcher. */
		leaky_configure(fd, &change.settings);
		return 0;
	}
	status = change_settings(fd, &change, info.name);
	if (!status && !leaky_info(fd, &after))
		advise_on_change(&info, &after);
	return status;
}
