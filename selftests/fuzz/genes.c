// SPDX-License-Identifier: GPL-2.0
/* From genes to arguments: mostly valid, often at a limit, and now and then just past one. */
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "driver.h"
#include "fuzz.h"

/* Holds the longest argument that an ioctl's number can describe. */
#define BUFFER_SIZE	(1 << 16)

/* Each is followed by a page that cannot be touched. */
static char *input, *output, *argument;
static const struct op *current;
static unsigned int used;

static char *guarded_buffer(void)
{
	char *buffer = mmap(NULL, 2UL * BUFFER_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	must(buffer != MAP_FAILED && !mprotect(buffer, BUFFER_SIZE, PROT_READ | PROT_WRITE));
	return buffer;
}

/* Every aligned payload is an order that leaky_driver.ko soon carries out. */
void map_buffers(void)
{
	static const struct order orders[] = { { 0, 0 }, { 1, -1 }, { 8, 1 }, { 40, 0 } };

	input = guarded_buffer();
	output = guarded_buffer();
	argument = guarded_buffer();
	for (size_t at = 0; at < BUFFER_SIZE; at += sizeof(orders))
		memcpy(input + at, orders, sizeof(orders));
	must(!mprotect(input, BUFFER_SIZE, PROT_READ));
}

void express(const struct op *op)
{
	current = op;
	used = 0;
}

/* A number below @sides, which is at most 256. */
__u32 gene(__u32 sides)
{
	return current->genes[used++ % GENES] % sides;
}

bool rarely(void)
{
	return gene(256) >= 250;
}

__u64 pick_time(void)
{
	if (rarely())
		return PICK(0, 1, 99, 100, DAY, DAY + 1, LEAKY_WINDOW_MAX, LEAKY_WINDOW_MAX + 1,
			    INT64_MAX, UINT64_MAX - 1, UINT64_MAX);
	return PICK(US, 100 * US, 333333, MS, 3 * MS, 7 * MS + 1, 10 * MS, 30 * MS, 100 * MS, SEC);
}

__u64 pick_amount(void)
{
	if (rarely())
		return PICK(0, UINT32_MAX, 1ULL << 32, LEAKY_AMOUNT_MAX - 1, LEAKY_AMOUNT_MAX,
			    LEAKY_AMOUNT_MAX + 1, UINT64_MAX);
	return PICK(1, 1, 2, 3, 7, 10, 100, 1000003);
}

__u32 pick_cost(void)
{
	return rarely() ? PICK(101, 1000003, INT32_MAX, UINT32_MAX) : PICK(0, 0, 1, 1, 2, 3, 7);
}

static __u32 pick_count(void)
{
	if (rarely())
		return PICK(0, LEAKY_CAPACITY_MAX, LEAKY_CAPACITY_MAX + 1, UINT32_MAX);
	return PICK(1, 2, 3, 4, 5, 16, 33, 200);
}

__u32 pick_length(void)
{
	if (rarely())
		return PICK(LEAKY_DATA_MAX - 1, LEAKY_DATA_MAX, LEAKY_DATA_MAX + 1, UINT32_MAX);
	return PICK(0, 1, 7, sizeof(struct order), sizeof(struct order), sizeof(struct order), 100);
}

static char *bad_place(char *buffer, size_t len)
{
	char *half_mapped = buffer + BUFFER_SIZE - (len / 2 % BUFFER_SIZE & ~7UL);
	void *places[] = { half_mapped, half_mapped, buffer + BUFFER_SIZE, NULL, MAP_FAILED };

	return places[gene(LENGTH(places))];
}

const void *pick_input(size_t len)
{
	return rarely() ? bad_place(input, len) : input + gene(4) * sizeof(struct order);
}

void *pick_output(size_t len)
{
	if (!rarely())
		return output;
	return gene(4) ? bad_place(output, len) : input;
}

static struct leaky_limit pick_limit(void)
{
	struct leaky_limit limit = { .amount = 1 };

	limit.kind = PICK(LEAKY_RATE, LEAKY_RATE, LEAKY_RATE, LEAKY_QUOTA, LEAKY_QUOTA, LEAKY_GAP);
	limit.window_ns = pick_time();
	if (limit.kind != LEAKY_GAP) {
		limit.amount = pick_amount();
		limit.flags = PICK(0, 0, 0, LEAKY_LIMIT_REQUESTS, LEAKY_LIMIT_OUTPUT);
	}
	if (limit.kind == LEAKY_RATE && gene(2))
		limit.burst = pick_amount();
	return limit;
}

struct leaky_settings pick_settings(bool whole)
{
	unsigned int limits = whole ? PICK(1, 1, 1, 2, 2, 3, 4) : PICK(0, 0, 1, 1, 2, 4);
	struct leaky_settings s = {};

	s.mask = gene(256);
	s.mask &= gene(256);
	s.capacity = s.mask & LEAKY_SET_CAPACITY ? pick_count() : 0;
	s.per_client = s.mask & LEAKY_SET_PER_CLIENT ? pick_count() : 0;
	s.max_active = s.mask & LEAKY_SET_MAX_ACTIVE ? PICK(0, 0, 0, 0, 1, 2, UINT32_MAX) : 0;
	s.slack_ns = s.mask & LEAKY_SET_SLACK && gene(2) ? pick_time() : 0;
	s.max_stall_ns = s.mask & LEAKY_SET_MAX_STALL ? pick_time() : 0;
	for (unsigned int i = 0; i < limits; i++)
		s.limits[i] = pick_limit();
	return with_mask(s);
}

struct leaky_settings pick_key_settings(void)
{
	struct leaky_settings s = pick_settings(false);

	if (rarely())
		return s;
	s.mask &= LEAKY_SET_KEY_ALL;
	s.per_client = 0;
	s.slack_ns = 0;
	s.max_stall_ns = 0;
	return s;
}

struct leaky_calendars pick_calendars(const struct leaky_settings *s, int slot)
{
	static struct leaky_calendar calendars[2];
	struct leaky_calendar *calendar = &calendars[slot];
	struct leaky_calendars list = gene(2) ? calendars_for(s, calendar) :
						(struct leaky_calendars){};

	/* The audit takes the moments to be even, so the damage ends them or is refused. */
	if (rarely())
		calendar->runs[0].count = PICK(0, 1, 3, UINT32_MAX);
	if (rarely())
		calendar->count = PICK(0, 2, LEAKY_RUNS_MAX, UINT32_MAX);
	return list;
}

struct leaky_extras pick_extras(__u32 key_by, const struct leaky_settings *bucket)
{
	struct leaky_extras e = { .key_by = key_by };

	e.mask = gene(4) ? 0 : LEAKY_EXTRA_CALENDARS | LEAKY_EXTRA_KEY_CALENDARS;
	e.max_lease_ns = gene(4) ? 0 : pick_time();
	e.calendars = pick_calendars(bucket, 0);
	e.reserve = gene(4) ? 0 : PICK(1, 20, 50, 99, 100);
	e.mask |= gene(4) ? 0 : LEAKY_EXTRA_FOLLOW;
	e.follow = e.mask & LEAKY_EXTRA_FOLLOW ? gene(2) + rarely() : 0;
	e.mask |= gene(2) ? LEAKY_EXTRA_SHARED : 0;
	e.shared[0] = (char)(e.mask & LEAKY_EXTRA_SHARED ? PICK(0, 0, 's', 't') : 0);
	e.mask |= e.mask & LEAKY_EXTRA_SHARED ? LEAKY_EXTRA_SHARED_MAX_ACTIVE : 0;
	if (e.shared[0] ? !gene(4) : rarely())
		e.shared_max_active = PICK(1, 2, UINT32_MAX);
	if (key_by || rarely()) {
		e.max_keys = rarely() ? PICK(LEAKY_MAX_KEYS_MAX, UINT32_MAX) : PICK(0, 0, 1, 2, 4);
		e.keys = pick_key_settings();
		e.key_calendars = pick_calendars(&e.keys, 1);
	}
	return with_extra_masks(e);
}

static const char key_names[KEYS][2] = { "k1", "k2", "k3", "k4", "k5", "k6", "k7", "k8" };

struct leaky_key_ref named_key(unsigned int index)
{
	return BYTES(key_names[index], sizeof(*key_names));
}

/* As a rule it is one of the named keys, from index @first on. */
struct leaky_key_ref pick_key(unsigned int first)
{
	__u32 len = PICK(0, 1, 64, 65, LEAKY_KEY_MAX, LEAKY_KEY_MAX + 1);

	if (gene(16) == 15)
		return BYTES(pick_input(len), len);
	return named_key(first + gene(KEYS - first));
}

unsigned int key_number(struct leaky_key_ref key)
{
	__u64 offset = key.name - (uintptr_t)key_names;

	return key.len == 2 && offset < sizeof(key_names) ? offset / 2 + 1 : 0;
}

static __u32 pick_flags(const struct leaky_info *info)
{
	__u32 flags = PICK(0, 0, 0, 0, LEAKY_TRY, LEAKY_FAIL_FAST, LEAKY_TRY | LEAKY_FAIL_FAST);
	bool capped = info->settings.max_active || info->extras.shared_max_active;
	bool lease = info->flags & LEAKY_INFO_GATE ? gene(2) || capped : false;

	return flags | (lease != rarely() ? LEAKY_LEASE : 0);
}

static __u64 pick_moment(void)
{
	__u64 time = pick_time();

	return PICK(now() + time, now() + time, now() + time, now() - time, time);
}

struct leaky_call pick_call(const struct leaky_info *info, bool blocking)
{
	struct leaky_call call = { .flags = pick_flags(info) };

	call.cost = pick_cost();
	if (!gene(3)) {
		call.flags |= LEAKY_OUTPUT;
		call.output = pick_cost();
	}
	call.priority = gene(LEAKY_PRIORITIES);
	call.deadline_ns = gene(2) ? pick_moment() : 0;
	call.tag = gene(256);
	if (info->extras.key_by == LEAKY_KEY_BY_REQUEST ? gene(8) : rarely())
		call.key = pick_key(0);
	if (!(info->flags & LEAKY_INFO_GATE) || rarely()) {
		call.payload_len = pick_length();
		call.payload = (uintptr_t)pick_input(call.payload_len);
		call.reply_size = pick_length();
	}
	if (blocking) {
		call.reply = (uintptr_t)pick_output(call.reply_size);
		call.since_ns = gene(4) ? 0 : now() - pick_time();
	}
	return call;
}

/* Spares addresses, through which the module would overwrite the fuzzer. */
static void flip_bit(unsigned int cmd, char *arg)
{
	size_t at = (gene(256) << 8 | gene(256)) % _IOC_SIZE(cmd);

	if ((cmd == LEAKY_IOC_DO || cmd == LEAKY_IOC_SUBMIT) &&
	    at >= offsetof(struct leaky_call, payload) && at < offsetof(struct leaky_call, tag))
		return;
	/* The audit must know which key a call named. */
	if (((cmd == LEAKY_IOC_DO || cmd == LEAKY_IOC_SUBMIT) &&
	     at >= offsetof(struct leaky_call, key)) ||
	    ((cmd == LEAKY_IOC_CHANGE_KEY || cmd == LEAKY_IOC_KEY_CREDIT) &&
	     at < sizeof(struct leaky_key_ref)))
		return;
	arg[at] = (char)(arg[at] ^ 1 << gene(8));
}

static unsigned int resized(unsigned int cmd)
{
	__u32 size = PICK(0, _IOC_SIZE(cmd) - 1, _IOC_SIZE(cmd) + 8, 4097, _IOC_SIZEMASK);

	return _IOC(_IOC_DIR(cmd), _IOC_TYPE(cmd), _IOC_NR(cmd), size & _IOC_SIZEMASK);
}

static int misplaced_ioctl(int fd, unsigned int cmd)
{
	size_t size = _IOC_SIZE(cmd);
	int ret = ctl(fd, cmd, bad_place(argument, size));

	must(ret || !size);
	return (int)documented(ret);
}

/* May damage the call first. Leaves in @arg what the module saw and answered. */
int mangled_ioctl(int fd, unsigned int cmd, void *arg)
{
	size_t size = _IOC_SIZE(cmd);
	int ret;

	if (size && gene(16) == 15)
		flip_bit(cmd, arg);
	if (rarely())
		return misplaced_ioctl(fd, cmd);
	if (rarely())
		cmd = resized(cmd);
	if (!size)
		return (int)documented(ctl(fd, cmd, NULL));

	/* The module takes what a shorter struct lacks as zero. */
	if (_IOC_SIZE(cmd) < size)
		memset((char *)arg + _IOC_SIZE(cmd), 0, size - _IOC_SIZE(cmd));
	memset(argument, 0, _IOC_SIZE(cmd));
	argument[size] = (char)rarely();
	memcpy(argument, arg, size);
	ret = ctl(fd, cmd, argument);
	memcpy(arg, argument, size);
	return (int)documented(ret);
}
