// SPDX-License-Identifier: MIT
/* Charges, holds and resets. */
#include "call.h"

int leaky_charge(int fd, const void *key, size_t len, uint32_t cost, uint32_t requests)
{
	struct leaky_charge charge = {
		.cost = cost, .requests = requests, .key = key_ref(key, len)
	};

	return send_ioctl(fd, LEAKY_IOC_CHARGE, &charge);
}

int leaky_charge_output(int fd, const void *key, size_t len, uint32_t cost, uint32_t requests,
			uint32_t output)
{
	struct leaky_charge charge = {
		.cost = cost, .requests = requests, .key = key_ref(key, len), .flags = LEAKY_OUTPUT,
		.output = output,
	};

	return send_ioctl(fd, LEAKY_IOC_CHARGE, &charge);
}

int leaky_follow_sized(int fd, const struct leaky_follow *reply, size_t size)
{
	return send_sized(fd, LEAKY_IOC_FOLLOW, reply, size, LEAKY_FOLLOW_SIZE_VER0);
}

int leaky_hold_key(int fd, const void *key, size_t len, uint64_t duration_ns)
{
	struct leaky_hold hold = { .duration_ns = duration_ns, .key = key_ref(key, len) };

	return send_ioctl(fd, LEAKY_IOC_HOLD, &hold);
}

int leaky_hold(int fd, uint64_t duration_ns)
{
	return leaky_hold_key(fd, NULL, 0, duration_ns);
}

int leaky_resume_key(int fd, const void *key, size_t len)
{
	struct leaky_key_ref ref = key_ref(key, len);

	return send_ioctl(fd, LEAKY_IOC_RESUME_KEY, &ref);
}

int leaky_resume(int fd)
{
	return send_ioctl(fd, LEAKY_IOC_RESUME, NULL);
}

int leaky_reset(int fd)
{
	return send_ioctl(fd, LEAKY_IOC_RESET, NULL);
}
