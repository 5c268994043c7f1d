// SPDX-License-Identifier: GPL-2.0
/* Making, changing and inspecting buckets. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "bucket.h"

static int watched_fd;
static struct leaky_info watched;

struct leaky_settings with_mask(struct leaky_settings s)
{
	static const __u32 bit_of[] = {
		[LEAKY_RATE] = LEAKY_SET_RATES,
		[LEAKY_QUOTA] = LEAKY_SET_QUOTAS,
		[LEAKY_GAP] = LEAKY_SET_GAP,
	};

	for (int i = 0; i < LEAKY_LIMITS_MAX; i++)
		s.mask |= bit_of[s.limits[i].kind];
	s.mask |= s.capacity ? LEAKY_SET_CAPACITY : 0;
	s.mask |= s.per_client ? LEAKY_SET_PER_CLIENT : 0;
	s.mask |= s.max_active ? LEAKY_SET_MAX_ACTIVE : 0;
	s.mask |= s.slack_ns ? LEAKY_SET_SLACK : 0;
	s.mask |= s.max_stall_ns ? LEAKY_SET_MAX_STALL : 0;
	return s;
}

int ctl(int fd, unsigned long cmd, const void *arg)
{
	return (int)or_errno(ioctl(fd, cmd, arg));
}

int configure(int fd, struct leaky_settings settings)
{
	return ctl(fd, LEAKY_IOC_CONFIGURE, &settings);
}

int hold(int fd, __u64 ns)
{
	return ctl(fd, LEAKY_IOC_HOLD, &(struct leaky_hold){ .duration_ns = ns });
}

struct leaky_create plan(const char *name)
{
	struct leaky_create wish = { .mode = 0600 };

	wish.settings = SETTINGS(.limits = { EVERY(HOUR) });
	memcpy(wish.name, name, strnlen(name, sizeof(wish.name)));
	return wish;
}

struct leaky_create numbered_plan(const char *prefix, int n)
{
	char name[LEAKY_NAME_SIZE];

	snprintf(name, sizeof(name), "%s%d", prefix, n);
	return plan(name);
}

int create(struct leaky_create wish)
{
	int fd = open(CONTROL, O_WRONLY), ret;

	must(fd >= 0);
	ret = ctl(fd, LEAKY_IOC_CREATE, &wish);
	close(fd);
	return ret;
}

int open_bucket(const char *name, int flags)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), NODES "%s", name);
	return (int)or_errno(open(strcmp(name, "default") ? path : CONTROL, flags));
}

struct stat node_of(const char *name)
{
	int fd = open_bucket(name, O_PATH);
	struct stat node;

	must(!fstat(fd, &node) && S_ISCHR(node.st_mode));
	close(fd);
	return node;
}

int client_of(const char *name)
{
	int fd = open_bucket(name, O_RDWR);

	must(fd >= 0);
	return fd;
}

int make_from(struct leaky_create wish)
{
	must(!create(wish));
	return client_of(wish.name);
}

int make(const char *handler, struct leaky_settings settings)
{
	struct leaky_create wish = plan(NAME);

	snprintf(wish.handler, sizeof(wish.handler), "%s", handler);
	wish.settings = settings;
	return make_from(wish);
}

void remove_buckets(void)
{
	DIR *dir = opendir(NODES);
	struct dirent *entry;

	if (!dir)
		return;

	while ((entry = readdir(dir))) {
		int fd;

		if (entry->d_type != DT_CHR)
			continue;
		fd = client_of(entry->d_name);
		must((info(fd).flags & LEAKY_INFO_DRIVER) || !ctl(fd, LEAKY_IOC_REMOVE, NULL));
		close(fd);
	}
	closedir(dir);
}

bool leaky_is_gone(void)
{
	return access(CONTROL, F_OK) && access(NODES, F_OK) && access("/sys/class/leaky", F_OK) &&
	       !strstr(read_file("/proc/devices"), "leaky");
}

static unsigned int waiting_in(const struct leaky_info *in)
{
	return in->waiting[0] + in->waiting[1] + in->waiting[2];
}

bool balanced(const struct leaky_info *in)
{
	const struct leaky_counters *c = &in->counters;
	__u64 ended = c->served + c->full + c->not_free + c->too_late + c->timed_out +
		      c->abandoned + c->cancelled + c->interrupted + c->unfit + c->removed +
		      c->revoked;

	return c->submitted == waiting_in(in) + in->active + ended &&
	       c->turns == in->active + c->served + c->abandoned + c->revoked;
}

struct leaky_info info(int fd)
{
	struct leaky_info in = {};

	must(!ctl(fd, LEAKY_IOC_INFO, &in) && balanced(&in));
	return in;
}

unsigned int depth(int fd)
{
	struct leaky_info in = info(fd);

	return waiting_in(&in);
}

void await_depth(int fd, unsigned int waiting)
{
	while (depth(fd) != waiting)
		sleep_for(10 * MS);
}

int armed_timers(void)
{
	return count_of(read_file("/proc/timer_list"), " [leaky]");
}

static struct leaky_info timeless_info(int fd)
{
	struct leaky_info in = info(fd);

	in.now_ns = 0;
	in.blocked_ns = 0;
	in.expected_ns = 0;
	in.credit_ns = 0;
	in.report_age_ns = 0;
	for (int i = 0; i < LEAKY_LIMITS_MAX; i++)
		in.refills[i].in_ns = 0;
	in.following.spacing_ends_ns = 0;
	for (int i = 0; i < LEAKY_ALLOWANCES_MAX; i++)
		in.following.allowances[i].ends_ns = 0;
	return in;
}

void watch(int fd)
{
	watched_fd = fd;
	watched = timeless_info(fd);
}

bool unchanged(void)
{
	struct leaky_info in = timeless_info(watched_fd);

	return !memcmp(&in, &watched, sizeof(in));
}
