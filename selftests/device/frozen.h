/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The interface of release 1.0, as a program that was compiled then still knows it. Never
 * change this to follow <linux/leaky.h>: installed programs cannot follow it either.
 */
#ifndef SELFTESTS_FROZEN_H
#define SELFTESTS_FROZEN_H

#include <linux/types.h>
#include <sys/types.h>

#define IOC_DO		0xc070bf00
#define IOC_FINISH	0x4010bf01
#define IOC_HOLD	0x4008bf02
#define IOC_SUBMIT	0xc070bf03
#define IOC_CANCEL	0x4008bf04
#define IOC_INFO	0x86f8bf05
#define IOC_CONFIGURE	0x40c0bf06
#define IOC_RESUME	0x0000bf07
#define IOC_RESET	0x0000bf08
#define IOC_REMOVE	0x0000bf09
#define IOC_CREATE	0x4110bf0a
#define IOC_PASS	0x0000bf0b

enum { KIND_RATE = 1, KIND_QUOTA = 2 };
enum { SET_RATES = 0x1, SET_QUOTAS = 0x2, SET_CAPACITY = 0x8 };
enum { CALL_TRY = 0x1, CALL_LEASE = 0x4 };
enum { PRIORITY_LOW = 2 };
enum { FINISH_COST = 0x1 };
enum { CREATE_GID = 0x1 };
enum { BLOCKED_NONE = 0, BLOCKED_LIMIT = 1, BLOCKED_HOLD = 2 };
enum { COMPLETION_MAX = 4352 };

struct limit {
	__u32 kind, flags;
	__aligned_u64 amount, window_ns, burst;
};

struct settings {
	__u32 mask, capacity, per_client, max_active;
	__aligned_u64 slack_ns, max_stall_ns;
	struct limit limits[4];
	__aligned_u64 reserved[4];
};

struct create {
	char name[32], handler[32];
	__u32 flags, mode, gid, reserved;
	struct settings settings;
};

struct outcome {
	__aligned_u64 id, turn_ns, waited_ns, retry_ns;
	__s32 result, status;
	__u32 reply_len, flags;
};

struct call {
	__u32 flags, cost, priority, payload_len, reply_size, reserved;
	__aligned_u64 deadline_ns, payload, reply, tag, since_ns;
	struct outcome outcome;
};

struct completion {
	__u32 size, reply_offset;
	__aligned_u64 tag;
	struct outcome outcome;
};

struct cancel {
	__aligned_u64 id;
};

struct finish {
	__aligned_u64 id;
	__u32 flags, cost;
};

struct hold {
	__aligned_u64 duration_ns;
};

struct counters {
	__aligned_u64 submitted, served, full, not_free, too_late, timed_out, abandoned, cancelled;
	__aligned_u64 interrupted, unfit, removed, revoked, turns, cost, reserved[2];
};

struct waits {
	__aligned_u64 total_ns, max_ns, bins[160];
};

struct info {
	char name[32], handler[32];
	__aligned_u64 id, now_ns;
	__u32 flags, uid, waiting[3], active, blocked_by, blocked_limit;
	__aligned_u64 blocked_ns;
	__u32 hold_pid, reserved;
	__aligned_u64 expected_ns, used[4];
	struct settings settings;
	struct counters counters;
	struct waits waits;
};

/* The functions of libleaky that are given one of these structs. */
int leaky_do_sized(int fd, struct call *call, size_t size);
int leaky_submit_sized(int fd, struct call *call, size_t size);
int leaky_info_sized(int fd, struct info *info, size_t size);
int leaky_create_sized(const struct create *create, size_t size);
int leaky_configure_sized(int fd, const struct settings *settings, size_t size);
void leaky_set_timeout(struct call *call, __u64 timeout_ns);

#endif
