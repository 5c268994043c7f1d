// SPDX-License-Identifier: MIT
/* What the agent of a shared bucket calls. */
#include "call.h"

int leaky_report_sized(int fd, struct leaky_report *report, size_t size)
{
	return send_sized(fd, LEAKY_IOC_REPORT, report, size, LEAKY_REPORT_SIZE_VER0);
}

int leaky_give_credit_sized(int fd, const struct leaky_credit *credit, size_t size)
{
	return send_sized(fd, LEAKY_IOC_CREDIT, credit, size, LEAKY_CREDIT_SIZE_VER0);
}

int leaky_key_report_sized(int fd, struct leaky_key_report *report, size_t size)
{
	return send_sized(fd, LEAKY_IOC_KEY_REPORT, report, size, LEAKY_KEY_REPORT_SIZE_VER0);
}

int leaky_give_key_credit_sized(int fd, const struct leaky_key_credit *credit, size_t size)
{
	return send_sized(fd, LEAKY_IOC_KEY_CREDIT, credit, size, LEAKY_KEY_CREDIT_SIZE_VER0);
}
