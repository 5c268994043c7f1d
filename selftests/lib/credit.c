// SPDX-License-Identifier: GPL-2.0
/* Shared buckets, as their agent uses them. */
#include <poll.h>
#include <string.h>

#include "bucket.h"

int share(int fd, const char *record)
{
	struct leaky_extras extras = { LEAKY_EXTRA_SHARED };

	memcpy(extras.shared, record, strnlen(record, sizeof(extras.shared)));
	return change_extras(fd, extras);
}

struct leaky_report take_report(int fd)
{
	struct leaky_report report = {};

	must(!ctl(fd, LEAKY_IOC_REPORT, &report));
	return report;
}

int give_credit(int fd, struct leaky_credit credit)
{
	return ctl(fd, LEAKY_IOC_CREDIT, &credit);
}

void grant(int fd, __u64 cost, __u64 requests, __u64 life_ns)
{
	struct leaky_credit credit = { take_report(fd).serial, { cost, requests }, life_ns };

	must(!give_credit(fd, credit));
}

bool report_due(int fd)
{
	struct pollfd wait = { .fd = fd, .events = POLLPRI };

	must(poll(&wait, 1, 0) >= 0);
	return wait.revents & POLLPRI;
}

int report_key(int fd, __u32 question, const char *name, struct leaky_key_report *report)
{
	*report = (struct leaky_key_report){ question, strlen(name) };
	memcpy(report->name, name, report->len);
	return ctl(fd, LEAKY_IOC_KEY_REPORT, report);
}

int give_key_credit(int fd, struct leaky_key_credit credit)
{
	return ctl(fd, LEAKY_IOC_KEY_CREDIT, &credit);
}
