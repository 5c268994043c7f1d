// SPDX-License-Identifier: MIT
/* Why something failed, and what to do about it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bucket.h"

#define NAMES_SHOWN	8

static bool module_loaded(void)
{
	return !access("/sys/class/leaky", F_OK);
}

static struct text sysfs_dev(const char *name)
{
	return textf("/sys/class/leaky/leaky.d!%s/dev", name);
}

struct text explain_no_node(const char *name)
{
	struct text path = path_of(name), mknod = {};
	char number[32], *colon;

	read_text(sysfs_dev(name).s, number, sizeof(number));
	colon = strchr(number, ':');
	if (colon)
		mknod = textf(", or run 'sudo mknod -m 600 %s c %lu %lu'", path.s,
			      strtoul(number, NULL, 10), strtoul(colon + 1, NULL, 10));
	return textf("'%s' exists, but there is no %s here; pass it into this container%s", name,
		     path.s, mknod.s);
}

static struct text explain_missing(const char *name)
{
	struct text names = textf(LEAKY_DEFAULT_NAME);
	struct dirent **nodes;
	int count = list_nodes(&nodes);

	for (int i = 0; i < count && i < NAMES_SHOWN - 1; i++)
		append(&names, ", %s", nodes[i]->d_name);
	if (count > NAMES_SHOWN - 1)
		append(&names, " and %d more", count - (NAMES_SHOWN - 1));
	free_entries(nodes, count);

	if (is_device(LEAKY_DEFAULT_NAME))
		return textf("no bucket '%s' (there %s %s); make it with 'leaky create %s %s'",
			     name, count > 0 ? "are" : "is only", names.s, name, "--rate N/s");
	if (count <= 0 && !module_loaded())
		return textf("the module is not loaded; run 'sudo modprobe leaky'");
	return textf("there is no %s here; pass that device into this container", path_of(name).s);
}

static struct text explain_denied(const char *path)
{
	struct text cure;
	struct stat node;

	if (stat(path, &node))
		return textf("cannot reach %s: %m", path);
	if (node.st_uid == geteuid())
		cure = textf("run 'chmod u+rw %s'", path);
	else if (node.st_mode & 0020 && !in_group(node.st_gid))
		cure = textf("you are not in group %s: 'sudo usermod -aG %s %s' and log in anew",
			     group_text(node.st_gid).s, group_text(node.st_gid).s,
			     user_text(geteuid()).s);
	else
		cure = textf("ask its owner to give a group of yours mode 660, or use sudo");
	return textf("no permission for %s (%s:%s, mode %03o); %s", path, user_text(node.st_uid).s,
		     group_text(node.st_gid).s, node.st_mode & PERMISSION_BITS, cure.s);
}

struct text explain_open(const char *name, int err)
{
	struct text path = path_of(name);

	switch (-err) {
	case ENOENT:
		if (!access(sysfs_dev(name).s, F_OK))
			return explain_no_node(name);
		return explain_missing(name);
	case EACCES:
		return explain_denied(path.s);
	case EPERM:
		return textf("%s is barred by a device policy; allow it in this container or unit",
			     path.s);
	case ENOTTY:
		return textf("%s is not a bucket, and limits nothing; remove it and create one",
			     path.s);
	case EBUSY:
		return textf("cannot open %s while a reload is in progress; try again in a moment",
			     path.s);
	case ESTALE:
		return textf("%s is the node of another bucket; use that bucket's own name",
			     path.s);
	case ENODEV:
		return textf("the bucket behind %s is gone; %s", path.s, module_loaded() ?
			     "create it again" : "run 'sudo modprobe leaky' and create it again");
	default:
		return textf("cannot open %s: %s", path.s, strerror(-err));
	}
}

/* A module gives E2BIG for a field that it does not know, and ENOTTY for such an ioctl. */
struct text explain_ioctl(int err)
{
	if (err == -E2BIG || err == -ENOTTY)
		return textf("the loaded module is older than this program; %s",
			     "run 'sudo leaky reload', or reboot");
	return textf("%s", strerror(-err));
}

struct text explain_no_keys(const struct leaky_info *info)
{
	return textf("it has no keys, and cannot gain any; %s; %s",
		     "make it anew with --fair or a limit such as --key-rate",
		     explain_remaking(info->name).s);
}

struct text explain_remaking(const char *name)
{
	return textf("to keep its usage, run 'leaky save FILE' and 'leaky rm %s', %s", name,
		     "make it again, and run 'leaky restore FILE'");
}
