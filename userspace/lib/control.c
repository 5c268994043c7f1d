// SPDX-License-Identifier: MIT
/* Making, inspecting, changing and removing buckets. */
#include <leaky.h>
#include <unistd.h>

#include "call.h"

const char *leaky_version(void)
{
	return LEAKY_VERSION;
}

int leaky_info_sized(int fd, struct leaky_info *info, size_t size)
{
	return send_sized(fd, LEAKY_IOC_INFO, info, size, LEAKY_INFO_SIZE_VER0);
}

int leaky_key_info_sized(int fd, struct leaky_key_info *info, size_t size)
{
	return send_sized(fd, LEAKY_IOC_KEY_INFO, info, size, LEAKY_KEY_INFO_SIZE_VER0);
}

int leaky_create_sized(const struct leaky_create *create, size_t size)
{
	int fd = leaky_open(LEAKY_DEFAULT_NAME, O_WRONLY);
	int err;

	/* From this function, ENOENT means that there is no such handler. */
	if (fd < 0)
		return fd == -ENOENT ? -ENODEV : fd;
	err = send_sized(fd, LEAKY_IOC_CREATE, create, size, LEAKY_CREATE_SIZE_VER0);
	close(fd);
	return err;
}

int leaky_configure_sized(int fd, const struct leaky_settings *settings, size_t size)
{
	return send_sized(fd, LEAKY_IOC_CONFIGURE, settings, size, LEAKY_SETTINGS_SIZE_VER0);
}

int leaky_change_key_sized(int fd, const struct leaky_key_change *change, size_t size)
{
	return send_sized(fd, LEAKY_IOC_CHANGE_KEY, change, size, LEAKY_KEY_CHANGE_SIZE_VER0);
}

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

int leaky_remove(int fd)
{
	return send_ioctl(fd, LEAKY_IOC_REMOVE, NULL);
}
