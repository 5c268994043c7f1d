// SPDX-License-Identifier: MIT
/* Requests, blocking and not, and leases. */
#include <leaky.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "call.h"

/* Returns zero, which means no deadline, if the kernel's signed clock would never get there. */
static uint64_t deadline_after(uint64_t timeout_ns)
{
	struct timespec ts;
	uint64_t now;

	clock_gettime(CLOCK_BOOTTIME, &ts);
	now = ts.tv_sec * LEAKY_SEC + ts.tv_nsec;
	return timeout_ns < INT64_MAX - now ? now + timeout_ns : 0;
}

static void set_timeout(struct leaky_call *call, uint64_t timeout_ns)
{
	if (!timeout_ns)
		call->flags |= LEAKY_TRY;
	else if (timeout_ns != LEAKY_FOREVER)
		call->deadline_ns = deadline_after(timeout_ns);
}

/* This function is not told the struct's size, so it may touch only the first fields. */
void leaky_set_timeout(struct leaky_call *call, uint64_t timeout_ns)
{
	call->flags &= ~LEAKY_TRY;
	call->deadline_ns = 0;
	set_timeout(call, timeout_ns);
}

static int wait_through_signals(int fd, struct leaky_call *call, uint64_t timeout_ns)
{
	int err;

	set_timeout(call, timeout_ns);
	do
		err = send_ioctl(fd, LEAKY_IOC_DO, call);
	while (err == -EINTR);
	return err;
}

/*
 * A wait first tries the shortcut, a PASS ioctl, which gives only a turn that is free now.
 * This is the last descriptor that had to wait. It will probably have to wait again, so it
 * skips the shortcut. A wrong guess costs time and changes no result.
 */
static atomic_int busy_fd = -1;

static bool is_busy(int fd)
{
	return atomic_load_explicit(&busy_fd, memory_order_relaxed) == fd;
}

/* A very short timeout could expire before a free turn is taken, so it needs the shortcut. */
static bool skips_shortcut(int fd, uint64_t timeout_ns)
{
	return is_busy(fd) && (timeout_ns == LEAKY_FOREVER || !timeout_ns);
}

/* If this were inlined, every free turn would pay for the large struct on the stack. */
__attribute__((noinline)) static int wait_in_line(int fd, uint32_t cost, uint64_t timeout_ns,
						  const struct leaky_key_ref *key)
{
	struct leaky_call call = { .cost = cost, .key = key ? *key : key_ref(NULL, 0) };
	int err = wait_through_signals(fd, &call, timeout_ns);
	bool busy = err || call.outcome.waited_ns;

	if (busy != is_busy(fd))
		atomic_store_explicit(&busy_fd, busy ? fd : -1, memory_order_relaxed);
	return err;
}

int leaky_wait(int fd, uint32_t cost, uint64_t timeout_ns)
{
	if (!skips_shortcut(fd, timeout_ns) && send_pass(fd, LEAKY_IOC_PASS, cost))
		return 0;
	return wait_in_line(fd, cost, timeout_ns, NULL);
}

int leaky_wait_key(int fd, const void *key, size_t len, uint32_t cost, uint64_t timeout_ns)
{
	struct leaky_pass pass = { .key = key_ref(key, len), .cost = cost };

	if (!skips_shortcut(fd, timeout_ns) &&
	    send_pass(fd, LEAKY_IOC_PASS_KEY, (uintptr_t)&pass))
		return 0;
	return wait_in_line(fd, pass.cost, timeout_ns, &pass.key);
}

int leaky_acquire_key(int fd, const void *key, size_t len, uint32_t cost, uint64_t timeout_ns,
		      uint64_t *lease)
{
	struct leaky_call call = { .flags = LEAKY_LEASE, .cost = cost, .key = key_ref(key, len) };
	int err = wait_through_signals(fd, &call, timeout_ns);

	*lease = err ? 0 : call.outcome.id;
	return err;
}

int leaky_acquire(int fd, uint32_t cost, uint64_t timeout_ns, uint64_t *lease)
{
	return leaky_acquire_key(fd, NULL, 0, cost, timeout_ns, lease);
}

int leaky_finish(int fd, uint64_t lease)
{
	struct leaky_finish finish = { .id = lease };

	return send_ioctl(fd, LEAKY_IOC_FINISH, &finish);
}

int leaky_finish_cost(int fd, uint64_t lease, uint32_t cost)
{
	struct leaky_finish finish = { .id = lease, .flags = LEAKY_FINISH_COST, .cost = cost };

	return send_ioctl(fd, LEAKY_IOC_FINISH, &finish);
}

int leaky_finish_output(int fd, uint64_t lease, uint32_t cost, uint32_t output)
{
	struct leaky_finish finish = {
		.id = lease, .flags = LEAKY_FINISH_COST | LEAKY_FINISH_OUTPUT, .cost = cost,
		.output = output,
	};

	return send_ioctl(fd, LEAKY_IOC_FINISH, &finish);
}

int leaky_give_back(int fd, uint64_t lease)
{
	struct leaky_finish finish = { .id = lease, .flags = LEAKY_FINISH_UNUSED };

	return send_ioctl(fd, LEAKY_IOC_FINISH, &finish);
}

int leaky_do_sized(int fd, struct leaky_call *call, size_t size)
{
	return send_sized(fd, LEAKY_IOC_DO, call, size, LEAKY_CALL_SIZE_VER0);
}

int leaky_submit_sized(int fd, struct leaky_call *call, size_t size)
{
	return send_sized(fd, LEAKY_IOC_SUBMIT, call, size, LEAKY_CALL_SIZE_VER0);
}

int leaky_cancel(int fd, uint64_t id)
{
	struct leaky_cancel cancel = { .id = id };

	return send_ioctl(fd, LEAKY_IOC_CANCEL, &cancel);
}

ssize_t leaky_read(int fd, void *batch, size_t size)
{
	ssize_t len = read(fd, batch, size);

	return len < 0 ? -errno : len;
}

const struct leaky_completion *leaky_next(const void *batch, ssize_t len,
					  const struct leaky_completion *prev)
{
	const char *start = batch;
	const char *next = prev ? (const char *)prev + prev->size : start;

	return next - start < len ? (const void *)next : NULL;
}

const void *leaky_reply(const struct leaky_completion *done)
{
	return (const char *)done + done->reply_offset;
}
