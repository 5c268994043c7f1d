/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * leaky: the interface of /dev/leaky and /dev/leaky.d/NAME.
 *
 * Every struct has one layout for 32 and 64 bits. Zero it before filling it
 * in: unknown flags and non-zero reserved fields get EINVAL.
 *
 * An ioctl's struct may grow at its end, and the ioctl's number carries the size
 * that the caller knows. The module accepts any size from LEAKY_*_SIZE_VER0 up.
 * Fields missing from a shorter struct count as zero, and nothing is written past its end.
 * It accepts a longer one than it knows if the excess is zero (E2BIG otherwise),
 * and zeroes the excess of one that it fills. A struct in the middle of another
 * keeps its size: new fields take reserved ones, or go at the end of the outer.
 *
 * Times are nanoseconds. Moments are on CLOCK_BOOTTIME, as the caller's time
 * namespace sees it.
 *
 * Besides its own errors, any operation may give EBADF (the file is not open
 * for what it needs), EFAULT, ENOMEM, or ENODEV (the bucket was removed).
 */
#ifndef _UAPI_LINUX_LEAKY_H
#define _UAPI_LINUX_LEAKY_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* A name is 1 to 31 of A-Za-z0-9_.- and starts with a letter or a digit. */
#define LEAKY_NAME_SIZE		32
#define LEAKY_LIMITS_MAX	4
#define LEAKY_CAPACITY_MAX	4096
#define LEAKY_KEYED_CAPACITY_MAX 65536
/* A key is 1 to this many bytes, of any value. */
#define LEAKY_KEY_MAX		255
#define LEAKY_MAX_KEYS_MAX	(1U << 22)
/* The most bytes in a payload, and in a reply. */
#define LEAKY_DATA_MAX		4096
/* The most requests of one open file, with its leases and unread completions. */
#define LEAKY_CLIENT_MAX	8192
#define LEAKY_AMOUNT_MAX	(1ULL << 48)
/* 366 days: the longest window, burst x period, slack and max_stall. */
#define LEAKY_WINDOW_MAX	(366ULL * 86400 * 1000000000)

#define LEAKY_CAPACITY_DEFAULT	1024
#define LEAKY_KEYED_CAPACITY_DEFAULT 65536
#define LEAKY_KEY_CAPACITY_DEFAULT 64
#define LEAKY_MAX_KEYS_DEFAULT	65536
#define LEAKY_MAX_STALL_DEFAULT	(86400ULL * 1000000000)
/* The default slack: half of each rate's period, kept from 100 us to 1 ms. */
#define LEAKY_SLACK_AUTO	(~0ULL)

/**
 * enum leaky_kind - how a limit delays requests
 * @LEAKY_RATE: spaces turns evenly, one unit a period (window / amount)
 * @LEAKY_QUOTA: lets at most the amount into any window, with no spacing
 * @LEAKY_GAP: one request at a time, and a window of rest after each lease or
 *	handler call. Its amount is 1, and a bucket has at most one.
 */
enum leaky_kind {
	LEAKY_RATE	= 1,
	LEAKY_QUOTA	= 2,
	LEAKY_GAP	= 3,
};

/* Count requests, whatever their cost. A gap does so without the flag. */
#define LEAKY_LIMIT_REQUESTS	(1U << 0)
/* Count output. A request that states none has its cost counted instead. */
#define LEAKY_LIMIT_OUTPUT	(1U << 1)

/**
 * struct leaky_limit - an amount per window
 * @kind: an &enum leaky_kind
 * @flags: at most one of LEAKY_LIMIT_*; zero counts cost. A gap takes no flag.
 * @amount: 1 to LEAKY_AMOUNT_MAX
 * @window_ns: 1 to LEAKY_WINDOW_MAX
 * @burst: for a rate, a request passes when its units and those still owed are at
 *	most this, or when none are owed. Zero means 1, and is reported as 1. Zero
 *	for the other kinds.
 */
struct leaky_limit {
	__u32 kind;
	__u32 flags;
	__aligned_u64 amount;
	__aligned_u64 window_ns;
	__aligned_u64 burst;
};

/* Each of these three replaces all limits of its kind, possibly with none. */
#define LEAKY_SET_RATES		(1U << 0)
#define LEAKY_SET_QUOTAS	(1U << 1)
#define LEAKY_SET_GAP		(1U << 2)
#define LEAKY_SET_CAPACITY	(1U << 3)
#define LEAKY_SET_PER_CLIENT	(1U << 4)
#define LEAKY_SET_MAX_ACTIVE	(1U << 5)
#define LEAKY_SET_SLACK		(1U << 6)
#define LEAKY_SET_MAX_STALL	(1U << 7)

/**
 * struct leaky_settings - what can be changed about a bucket
 * @mask: LEAKY_SET_* for the fields present. An absent field must be zero; it
 *	keeps its value, or takes its default in a new bucket.
 * @capacity: how many requests may wait, 1 to LEAKY_CAPACITY_MAX, or in all the
 *	keys of a bucket together to LEAKY_KEYED_CAPACITY_MAX
 * @per_client: how many of them may be one open file's, up to the same bound;
 *	zero, the default, sets no cap
 * @max_active: how many leases a gate has out at once; zero, the default, sets
 *	no cap. With a cap or a gap, a gate serves only requests for a lease.
 * @slack_ns: how much lateness of the timer a rate makes up, or
 *	LEAKY_SLACK_AUTO; zero gives a strict minimum gap
 * @max_stall_ns: the longest hold, and the longest that a cost above 1 may take
 *	to pay at any rate; zero allows neither. Lowering it shortens a longer hold.
 * @limits: each of a kind that @mask names; unused entries are all zero. A
 *	bucket has up to four, and reports rates, then quotas, then the gap. It
 *	needs one, unless it has @max_active or keys, or follows its server.
 * @reserved: zero
 */
struct leaky_settings {
	__u32 mask;
	__u32 capacity;
	__u32 per_client;
	__u32 max_active;
	__aligned_u64 slack_ns;
	__aligned_u64 max_stall_ns;
	struct leaky_limit limits[LEAKY_LIMITS_MAX];
	__aligned_u64 reserved[4];
};

#define LEAKY_SET_LIMITS	(LEAKY_SET_RATES | LEAKY_SET_QUOTAS | LEAKY_SET_GAP)
/* The settings that a key can have. Its slack and max_stall are the bucket's. */
#define LEAKY_SET_KEY_ALL	(LEAKY_SET_LIMITS | LEAKY_SET_CAPACITY | LEAKY_SET_MAX_ACTIVE)

/**
 * enum leaky_key_by - whether a bucket has keys, and who names them
 * @LEAKY_KEY_BY_NONE: it has none, and a key in any call is EINVAL
 * @LEAKY_KEY_BY_REQUEST: each request brings its key; those without use the empty one
 * @LEAKY_KEY_BY_USER: the key is the caller's effective uid on the host, in
 *	decimal, and a request that brings one is EINVAL
 * @LEAKY_KEY_BY_CGROUP: likewise, the first LEAKY_KEY_MAX bytes of the path of
 *	the caller's cgroup v2 on the host
 */
enum leaky_key_by {
	LEAKY_KEY_BY_NONE	= 0,
	LEAKY_KEY_BY_REQUEST	= 1,
	LEAKY_KEY_BY_USER	= 2,
	LEAKY_KEY_BY_CGROUP	= 3,
};

#define LEAKY_RUNS_MAX			128
#define LEAKY_CALENDAR_TEXT_SIZE	64

/**
 * struct leaky_run - moments that are evenly spaced
 * @first_ns: the first, in Unix time; later than all those of the run before
 * @step_ns: the time from each to the next; not zero
 * @count: how many; not zero
 * @reserved: zero
 */
struct leaky_run {
	__aligned_u64 first_ns;
	__aligned_u64 step_ns;
	__u32 count;
	__u32 reserved;
};

/**
 * struct leaky_calendar - the moments at which all of a quota's room comes back
 * @window_ns: it belongs to the quota that has this window and these flags
 * @flags: LEAKY_LIMIT_*
 * @count: entries in @runs, from 1
 * @text: what the moments were worked out from, in printable ASCII, padded with
 *	zeroes. The module only reports it, and compares it with the one before.
 * @runs: the moments. They should begin a window in the past. After the last of them
 *	the quota never resets.
 *
 * The module reads the wall clock when it is given the calendar, and ignores any
 * later step of that clock. To follow a step, give the calendar again with the same
 * @text. A moment that has already reset the quota does not reset it again. Each
 * use then counts until the first moment after it, by the new time.
 */
struct leaky_calendar {
	__aligned_u64 window_ns;
	__u32 flags;
	__u32 count;
	char text[LEAKY_CALENDAR_TEXT_SIZE];
	struct leaky_run runs[LEAKY_RUNS_MAX];
};

/**
 * struct leaky_calendars - all the calendars of one list of limits
 * @list: address of an array of &struct leaky_calendar
 * @count: its length, up to LEAKY_LIMITS_MAX; zero for none
 * @reserved: zero
 *
 * Calendars stay through any change that does not replace them. A change that would
 * leave a calendar without its quota gives EINVAL.
 */
struct leaky_calendars {
	__aligned_u64 list;
	__u32 count;
	__u32 reserved;
};

#define LEAKY_EXTRA_KEY_BY	(1U << 0)
#define LEAKY_EXTRA_MAX_KEYS	(1U << 1)
#define LEAKY_EXTRA_RESERVE	(1U << 2)
#define LEAKY_EXTRA_MAX_LEASE	(1U << 3)
/* Only userspace can give these two, and a snapshot never has them. */
#define LEAKY_EXTRA_CALENDARS		(1U << 4)
#define LEAKY_EXTRA_KEY_CALENDARS	(1U << 5)
#define LEAKY_EXTRA_SHARED	(1U << 6)
#define LEAKY_EXTRA_FOLLOW	(1U << 7)
#define LEAKY_EXTRA_SHARED_MAX_ACTIVE	(1U << 8)

/**
 * struct leaky_extras - the settings that &struct leaky_settings has no room for
 * @mask: LEAKY_EXTRA_* for the fields present, as in &leaky_settings.mask
 * @key_by: an &enum leaky_key_by, which is fixed when the bucket is made
 * @max_keys: how many keys it may remember, 1 to LEAKY_MAX_KEYS_MAX; zero for a
 *	bucket without keys
 * @reserve: the percentage, below 100, of its capacity, its max_active, each
 *	quota and each burst that only requests of high priority may use. The
 *	rest is rounded down and must not be zero, but a burst's is at least 1.
 * @keys: what each key has, unless it has settings of its own. Its mask is
 *	within LEAKY_SET_KEY_ALL, and it needs no limit. It is all zero for a
 *	bucket without keys.
 * @max_lease_ns: on a gate, a lease that lasts this long is revoked; up to
 *	LEAKY_WINDOW_MAX. Zero, the default, sets no limit.
 * @calendars: those of the bucket's quotas
 * @key_calendars: those of the quotas in @keys
 * @shared: the name of the record that its rates and quotas are shared through,
 *	spelt as a bucket's and padded with zeroes; empty, the default, for none. All
 *	the limits of keys that requests bring are shared too. A shared bucket gives no
 *	turn without credit. It needs a rate, a quota, such keys, @follow or
 *	@shared_max_active, and can have no @reserve.
 * @follow: 1 to start slowly wherever nothing is known of the server, or zero, the
 *	default. Any bucket takes LEAKY_IOC_FOLLOW, whatever this is.
 * @shared_max_active: how many leases all the hosts of a shared gate have out at once;
 *	zero, the default, sets no cap. It is also a &leaky_settings.max_active of this host.
 * @reserved: zero
 *
 * All zero asks for nothing.
 */
struct leaky_extras {
	__u32 mask;
	__u32 key_by;
	__u32 max_keys;
	__u32 reserve;
	struct leaky_settings keys;
	__aligned_u64 max_lease_ns;
	struct leaky_calendars calendars;
	struct leaky_calendars key_calendars;
	char shared[LEAKY_NAME_SIZE];
	__u32 follow;
	__u32 shared_max_active;
	__u32 reserved[6];
};

/**
 * struct leaky_change - a change of any of a bucket's settings, made as one
 * @settings: as for LEAKY_IOC_CONFIGURE
 * @extras: the others
 */
struct leaky_change {
	struct leaky_settings settings;
	struct leaky_extras extras;
};

/**
 * struct leaky_key_ref - a key in the caller's memory; all zero for none
 * @name: address of its bytes
 * @len: how many, 1 to LEAKY_KEY_MAX; EINVAL otherwise
 * @reserved: zero
 */
struct leaky_key_ref {
	__aligned_u64 name;
	__u32 len;
	__u32 reserved;
};

/* Drop the key's own settings first. With an empty mask it then has none. */
#define LEAKY_KEY_REPLACE	(1U << 0)
/* &leaky_key_change.calendars is present. */
#define LEAKY_KEY_CALENDARS	(1U << 1)

/**
 * struct leaky_key_change - the settings that one key has of its own
 * @key: the key
 * @flags: LEAKY_KEY_REPLACE, LEAKY_KEY_CALENDARS
 * @reserved: zero
 * @settings: with a mask within LEAKY_SET_KEY_ALL. What it names becomes the key's
 *	own, and all else follows &leaky_extras.keys as before.
 * @calendars: those of its own quotas, to which the keys' common calendars do not apply
 */
struct leaky_key_change {
	struct leaky_key_ref key;
	__u32 flags;
	__u32 reserved;
	struct leaky_settings settings;
	struct leaky_calendars calendars;
};

/* Use &leaky_create.gid, not the caller's own group. */
#define LEAKY_CREATE_GID	(1U << 0)
/* Make it closed, as LEAKY_IOC_CLOSE would. */
#define LEAKY_CREATE_CLOSED	(1U << 1)
/* Use &leaky_create.account, not the caller's own. */
#define LEAKY_CREATE_ACCOUNT	(1U << 2)

/**
 * struct leaky_create - a new bucket, /dev/leaky.d/NAME
 * @name: padded with zeroes; not "default"
 * @handler: a registered handler's name, padded with zeroes; empty for a gate
 * @flags: LEAKY_CREATE_*
 * @mode: the node's permissions, non-zero and within 0666
 * @gid: the node's group with LEAKY_CREATE_GID, which needs membership or
 *	CAP_CHOWN; otherwise zero
 * @account: with LEAKY_CREATE_ACCOUNT, which needs CAP_SETUID, the user whose bounds
 *	on buckets and keys it counts against; otherwise zero
 * @settings: its limits and its capacity
 * @extras: the rest of its settings
 */
struct leaky_create {
	char name[LEAKY_NAME_SIZE];
	char handler[LEAKY_NAME_SIZE];
	__u32 flags;
	__u32 mode;
	__u32 gid;
	__u32 account;
	struct leaky_settings settings;
	struct leaky_extras extras;
};

/**
 * enum leaky_priority - which requests go first; strict
 * @LEAKY_PRIORITY_NORMAL: the default
 * @LEAKY_PRIORITY_HIGH: before every other
 * @LEAKY_PRIORITY_LOW: only when no other waits
 */
enum leaky_priority {
	LEAKY_PRIORITY_NORMAL	= 0,
	LEAKY_PRIORITY_HIGH	= 1,
	LEAKY_PRIORITY_LOW	= 2,
};

#define LEAKY_PRIORITIES	3

/* The retry hint depends on a lease or on credit, so the true wait may be much longer. */
#define LEAKY_OUTCOME_UNKNOWN	(1U << 0)
/* The reply was longer than &leaky_call.reply_size. */
#define LEAKY_OUTCOME_TRUNCATED	(1U << 1)
/* The EBUSY is this key's: it is full, or new while max_keys are in use. */
#define LEAKY_OUTCOME_KEY_FULL	(1U << 2)

/**
 * struct leaky_outcome - how a request ended
 * @id: names a submitted request or a lease within its open file, which never
 *	reuses it; zero for any other request
 * @turn_ns: the moment of its turn; zero if it had none
 * @waited_ns: from its first arrival to its turn
 * @retry_ns: with EBUSY, EAGAIN and ETIME, how long before the same request
 *	could be accepted, if nobody ahead leaves: a lower bound, at least 1.
 *	Otherwise zero.
 * @result: zero if it had its turn, or a negative errno:
 *	EBUSY, the bucket, this file's part of it or the key is full;
 *	EAGAIN, try-only, and the turn is not free;
 *	ETIME, fail-fast, and the expected wait is past the deadline;
 *	ETIMEDOUT, the deadline passed in the queue, so a retry is safe;
 *	EINPROGRESS, the deadline passed while the handler ran;
 *	ECANCELED, cancelled; EINTR, interrupted in the queue;
 *	ENODEV, the bucket was removed;
 *	ERANGE, it can never fit its bucket's or key's limits, or no longer can;
 *	EINVAL, malformed: also a payload for a gate, a lease from a handler's
 *	bucket, or no lease from a gate that requires one.
 * @status: what the handler returned; zero on a gate
 * @reply_len: bytes of reply delivered
 * @flags: LEAKY_OUTCOME_*
 */
struct leaky_outcome {
	__aligned_u64 id;
	__aligned_u64 turn_ns;
	__aligned_u64 waited_ns;
	__aligned_u64 retry_ns;
	__s32 result;
	__s32 status;
	__u32 reply_len;
	__u32 flags;
};

/* EAGAIN unless the turn is free now. A try may still wait for the watcher's next write. */
#define LEAKY_TRY		(1U << 0)
/* ETIME at once if the expected wait is past the deadline. */
#define LEAKY_FAIL_FAST		(1U << 1)
/* On a gate: stay active from the turn until finished, or the file is closed. */
#define LEAKY_LEASE		(1U << 2)
/* &leaky_call.output is stated, even if it is zero. */
#define LEAKY_OUTPUT		(1U << 3)

/**
 * struct leaky_call - one request
 * @flags: LEAKY_TRY, LEAKY_FAIL_FAST, LEAKY_LEASE, LEAKY_OUTPUT
 * @cost: units to charge; zero means 1
 * @priority: an &enum leaky_priority
 * @payload_len: bytes at @payload; EMSGSIZE past LEAKY_DATA_MAX
 * @reply_size: the most reply bytes wanted; EMSGSIZE past LEAKY_DATA_MAX
 * @output: with LEAKY_OUTPUT an estimate, and otherwise zero. It is reserved while the
 *	lease is out. With no lease, or above a rate's burst, it is charged at the turn.
 * @deadline_ns: the last moment for its turn; zero means none
 * @payload: address of the handler's input
 * @reply: address for the reply of LEAKY_IOC_DO, which may overwrite all
 *	@reply_size bytes. Zero for LEAKY_IOC_SUBMIT, whose reply is read().
 * @tag: the caller's own, repeated in the completion
 * @since_ns: zero for a new request. When a signal interrupts LEAKY_IOC_DO it
 *	is set to the arrival, so the same struct, passed again, keeps its
 *	place in the order. Every other ending clears it. To keep that place after
 *	giving a turn back, set this to the outcome's turn_ns less its waited_ns.
 * @outcome: ignored on entry. Filled in whenever the request got as far as
 *	the bucket, refusals included.
 * @key: the key whose limits it must also pass, and whose fair share it uses
 * @fresh_ns: ignored on entry. When LEAKY_IOC_DO gives a lease, this is the age past
 *	which its turn is stale, or zero if it never is. Work that starts on a stale
 *	turn may come too close to that of later turns, so give such a turn back.
 */
struct leaky_call {
	__u32 flags;
	__u32 cost;
	__u32 priority;
	__u32 payload_len;
	__u32 reply_size;
	__u32 output;
	__aligned_u64 deadline_ns;
	__aligned_u64 payload;
	__aligned_u64 reply;
	__aligned_u64 tag;
	__aligned_u64 since_ns;
	struct leaky_outcome outcome;
	struct leaky_key_ref key;
	__aligned_u64 fresh_ns;
};

/**
 * struct leaky_pass - a free turn of one key
 * @key: the key
 * @cost: units to charge; zero means 1
 * @reserved: zero
 *
 * This struct never grows.
 */
struct leaky_pass {
	struct leaky_key_ref key;
	__u32 cost;
	__u32 reserved;
};

/**
 * struct leaky_completion - the start of each record that read() returns
 * @size: bytes from here to the next record, a multiple of 8
 * @reply_offset: bytes from here to the reply. This struct may grow, so do not
 *	use sizeof() for either.
 * @tag: as submitted
 * @outcome: how it ended
 * @fresh_ns: as in &struct leaky_call, or zero without a lease. An older module's
 *	records lack it, as @reply_offset shows.
 *
 * read() returns as many whole records as fit, or EMSGSIZE if the first does
 * not; LEAKY_COMPLETION_MAX bytes always have room for one. With none ready it waits, or
 * gives EAGAIN under O_NONBLOCK. poll() reports POLLIN while one is ready.
 * When the bucket is removed the last records can still be read; after them
 * read() gives ENODEV. poll() reports POLLOUT until then, and POLLHUP after.
 */
struct leaky_completion {
	__u32 size;
	__u32 reply_offset;
	__aligned_u64 tag;
	struct leaky_outcome outcome;
	__aligned_u64 fresh_ns;
};

#define LEAKY_COMPLETION_MAX	(256 + LEAKY_DATA_MAX)

/**
 * struct leaky_cancel - which request to cancel
 * @id: its &leaky_outcome.id
 */
struct leaky_cancel {
	__aligned_u64 id;
};

/* &leaky_finish.cost is the true cost. */
#define LEAKY_FINISH_COST	(1U << 0)
/* The turn is given back unused, which refunds the quotas that count requests too. */
#define LEAKY_FINISH_UNUSED	(1U << 1)
/* &leaky_finish.output is the true output. */
#define LEAKY_FINISH_OUTPUT	(1U << 2)

/**
 * struct leaky_finish - the end of a lease
 * @id: its &leaky_outcome.id
 * @flags: LEAKY_FINISH_*, of which LEAKY_FINISH_UNUSED goes with no other
 * @cost: with LEAKY_FINISH_COST the true cost, which may be zero; otherwise
 *	zero. An excess is charged now to every limit that counts cost. A refund
 *	goes only to allowances, and to quotas that still have the turn on record.
 * @output: with LEAKY_FINISH_OUTPUT the true output, and otherwise zero. It is charged
 *	in place of what was reserved. What was charged at the turn is corrected as a cost.
 * @reserved: zero
 */
struct leaky_finish {
	__aligned_u64 id;
	__u32 flags;
	__u32 cost;
	__u32 output;
	__u32 reserved;
};

/**
 * struct leaky_hold - a pause in turns
 * @duration_ns: counted from now; a hold that ends later stands
 * @key: the only key to pause, or none for the whole bucket
 */
struct leaky_hold {
	__aligned_u64 duration_ns;
	struct leaky_key_ref key;
};

/**
 * struct leaky_charge - use that took no turn here
 * @cost: charged now to every limit that counts cost
 * @requests: charged now to every rate and quota that counts requests
 * @key: a key to charge as well as the bucket, or none
 * @flags: LEAKY_OUTPUT or zero
 * @output: with LEAKY_OUTPUT this is charged, in place of @cost, to every limit that
 *	counts output; otherwise zero
 */
struct leaky_charge {
	__u32 cost;
	__u32 requests;
	struct leaky_key_ref key;
	__u32 flags;
	__u32 output;
};

#define LEAKY_ALLOWANCES_MAX		4
#define LEAKY_ALLOWANCE_NAME_SIZE	20

/**
 * struct leaky_allowance - how much more a server allows, and for how long
 * @left: the units that may still be used
 * @of: the server's whole limit, such as 100 in "7 of 100"; zero if it is not known
 * @ends_ns: how long it lasts. After that the turns that await a reply may add up to @of,
 *	or to one turn if that is more, until a turn given after the end has had its reply.
 * @steady_ns: zero if no room comes back before the end. Otherwise room comes back
 *	evenly, and would be @of after this long.
 * @unit: LEAKY_LIMIT_REQUESTS, LEAKY_LIMIT_OUTPUT, or zero for cost
 * @name: the server's name for it, if any, in printable ASCII and padded with zeroes.
 *	Allowances are told apart by their @unit, their @of and this.
 */
struct leaky_allowance {
	__aligned_u64 left;
	__aligned_u64 of;
	__aligned_u64 ends_ns;
	__aligned_u64 steady_ns;
	__u32 unit;
	char name[LEAKY_ALLOWANCE_NAME_SIZE];
};

/* The server refused the request for its rate. */
#define LEAKY_FOLLOW_REFUSED	(1U << 0)

/**
 * struct leaky_follow - what a server's reply said
 * @id: the lease whose reply it was, which must not be finished yet, or zero for none.
 *	A lease's reply is for the key that its request brought, or else for the bucket.
 *	Turns that the server may not have counted yet come off each allowance, and the
 *	reply to a later turn replaces the reply to an earlier one. With no lease, an
 *	allowance counts from now, less the leases that are out, and cannot raise an old one.
 * @key: with no @id, the key that it is for, or none for the whole bucket
 * @flags: LEAKY_FOLLOW_REFUSED, or zero if the request was accepted
 * @count: entries in @allowances
 * @retry_ns: how long a refusal said to wait, which is a hold. Zero means that it did not
 *	say, and pauses for 250 ms, doubling with each refusal in a row up to a minute.
 * @longest_ns: no hold, pause or allowance of this reply lasts longer; zero means the
 *	bucket's max_stall, which bounds them in any case
 * @allowances: a bucket or a key keeps the LEAKY_ALLOWANCES_MAX tightest that it is given
 */
struct leaky_follow {
	__aligned_u64 id;
	struct leaky_key_ref key;
	__u32 flags;
	__u32 count;
	__aligned_u64 retry_ns;
	__aligned_u64 longest_ns;
	struct leaky_allowance allowances[LEAKY_ALLOWANCES_MAX];
};

/**
 * struct leaky_following - what a bucket or a key has learnt from its server
 * @refusals: how many refusals have been reported
 * @held_ns: the total time for which those refusals have held it
 * @spacing_ns: the least time between turns, as learnt from refusals, or zero
 * @spacing_ends_ns: how much longer that lasts, unless another refusal comes
 * @out: the leases whose reply has not been reported, and that are under a minute old
 * @slow_start: how many of those there may be, or zero outside a slow start
 * @count: entries in @allowances
 * @reserved: zero
 * @allowances: as they stand now. One whose &leaky_allowance.ends_ns is zero has ended.
 */
struct leaky_following {
	__aligned_u64 refusals;
	__aligned_u64 held_ns;
	__aligned_u64 spacing_ns;
	__aligned_u64 spacing_ends_ns;
	__u32 out;
	__u32 slow_start;
	__u32 count;
	__u32 reserved;
	struct leaky_allowance allowances[LEAKY_ALLOWANCES_MAX];
};

/**
 * struct leaky_counters - what became of the requests since the bucket was made
 * @submitted: all well-formed requests. Always equal to those waiting, those
 *	active, and the sum of the fields from @served to @revoked.
 * @served: had their turn, and their handler call or lease has ended
 * @full: EBUSY
 * @not_free: EAGAIN
 * @too_late: ETIME
 * @timed_out: ETIMEDOUT
 * @abandoned: the handler ran, but its caller had timed out, died or closed
 * @cancelled: ECANCELED, or their file was closed
 * @interrupted: EINTR; a restarted call is submitted anew
 * @unfit: ERANGE, after a change of settings
 * @removed: ENODEV
 * @revoked: leases ended by a reset, by removal or by max_lease
 * @turns: turns given
 * @cost: their cost, corrected by true costs
 * @given_back: those of @served whose turn was given back unused
 * @reserved: zero
 */
struct leaky_counters {
	__aligned_u64 submitted;
	__aligned_u64 served;
	__aligned_u64 full;
	__aligned_u64 not_free;
	__aligned_u64 too_late;
	__aligned_u64 timed_out;
	__aligned_u64 abandoned;
	__aligned_u64 cancelled;
	__aligned_u64 interrupted;
	__aligned_u64 unfit;
	__aligned_u64 removed;
	__aligned_u64 revoked;
	__aligned_u64 turns;
	__aligned_u64 cost;
	__aligned_u64 given_back;
	__aligned_u64 reserved;
};

#define LEAKY_WAIT_BINS		160
/* The shortest wait that bin @i counts: four bins to each doubling. */
#define LEAKY_WAIT_BIN_NS(i) \
	((i) < 4 ? 1024ULL * (i) : (4ULL + (i) % 4) << ((i) / 4 + 9))

/**
 * struct leaky_waits - how long the requests that had a turn waited for it
 * @total_ns: all waits together, modulo 2^64
 * @max_ns: the longest
 * @bins: how many fell from LEAKY_WAIT_BIN_NS(i) to just under that of i + 1;
 *	the last bin has no upper end
 */
struct leaky_waits {
	__aligned_u64 total_ns;
	__aligned_u64 max_ns;
	__aligned_u64 bins[LEAKY_WAIT_BINS];
};

/**
 * enum leaky_blocker - what the head of the line is waiting for
 * @LEAKY_BLOCKED_NONE: nothing; its turn is due
 * @LEAKY_BLOCKED_LIMIT: the limit at &leaky_info.blocked_limit
 * @LEAKY_BLOCKED_HOLD: a hold
 * @LEAKY_BLOCKED_LEASES: the end of a lease
 * @LEAKY_BLOCKED_HANDLER: the end of a handler call
 * @LEAKY_BLOCKED_KEYS: every key that waits is blocked by its own limits or hold
 * @LEAKY_BLOCKED_CLOSED: the bucket is closed, which is named before all else
 * @LEAKY_BLOCKED_CREDIT: credit, and nothing else. Its time is what is left of
 *	&leaky_credit.wait_ns.
 * @LEAKY_BLOCKED_MARGIN: the watcher's next write, and nothing else
 * @LEAKY_BLOCKED_ALLOWANCE: the allowance at &leaky_info.blocked_limit
 * @LEAKY_BLOCKED_SPACING: the spacing that refusals have taught
 * @LEAKY_BLOCKED_REPLIES: the reply to a turn that is out, as in a slow start
 */
enum leaky_blocker {
	LEAKY_BLOCKED_NONE	= 0,
	LEAKY_BLOCKED_LIMIT	= 1,
	LEAKY_BLOCKED_HOLD	= 2,
	LEAKY_BLOCKED_LEASES	= 3,
	LEAKY_BLOCKED_HANDLER	= 4,
	LEAKY_BLOCKED_KEYS	= 5,
	LEAKY_BLOCKED_CLOSED	= 6,
	LEAKY_BLOCKED_CREDIT	= 7,
	LEAKY_BLOCKED_MARGIN	= 8,
	LEAKY_BLOCKED_ALLOWANCE	= 9,
	LEAKY_BLOCKED_SPACING	= 10,
	LEAKY_BLOCKED_REPLIES	= 11,
};

/* It has no handler. */
#define LEAKY_INFO_GATE		(1U << 0)
/* Authority over it needs CAP_SYS_ADMIN, because its maker had that or was the kernel. */
#define LEAKY_INFO_ADMIN	(1U << 1)
/* A driver made it: userspace cannot configure or remove it. */
#define LEAKY_INFO_DRIVER	(1U << 2)
/* &leaky_info.expected_ns depends on a lease or on credit, so may be much too short. */
#define LEAKY_INFO_UNKNOWN	(1U << 3)
/* The minor that its name hashes to was taken, so its minor may change at a reload. */
#define LEAKY_INFO_OTHER_MINOR	(1U << 4)
/* A limit of it or its keys remembers for over a minute, and the watcher is absent or late. */
#define LEAKY_INFO_UNSAVED	(1U << 5)

#define LEAKY_RESTORED_MAX	8

/**
 * struct leaky_refill - when room comes back to a quota; all zero for other limits
 * @in_ns: the time until its calendar's next moment, or ~0 if that has no more.
 *	Without a calendar, until the oldest use is forgotten, or zero if none is.
 * @calendar: the &leaky_calendar.text; empty if it has none
 */
struct leaky_refill {
	__aligned_u64 in_ns;
	char calendar[LEAKY_CALENDAR_TEXT_SIZE];
};

/**
 * struct leaky_amount - some requests
 * @cost: the cost of the requests
 * @requests: their number
 */
struct leaky_amount {
	__aligned_u64 cost;
	__aligned_u64 requests;
};

/**
 * struct leaky_units - some use, in each of the units that a limit may count
 * @cost: the cost of the requests
 * @requests: their number
 * @output: their output
 */
struct leaky_units {
	__aligned_u64 cost;
	__aligned_u64 requests;
	__aligned_u64 output;
};

/**
 * struct leaky_info - a bucket at one moment
 * @name: "default" for /dev/leaky
 * @handler: the registered handler's name; empty for a gate, and for a
 *	driver's own handler
 * @id: differs between any two buckets while the module is loaded
 * @now_ns: the moment of this snapshot
 * @flags: LEAKY_INFO_*
 * @uid: its creator
 * @waiting: requests in the queue, indexed by &enum leaky_priority
 * @active: leases out, or 1 during a handler call
 * @blocked_by: an &enum leaky_blocker, for the head of the line or, if nobody
 *	waits, for a new request of cost 1. A hold is named first, then a lease
 *	or handler, then the limit that allows the turn last.
 * @blocked_limit: an index into the limits or the allowances if one blocks, else zero
 * @blocked_ns: how much longer it blocks; zero if time alone will not end that
 * @hold_pid: the process whose hold stands; zero if there is none, or it is the
 *	kernel's, or from outside the caller's pid namespace
 * @reserved: zero
 * @expected_ns: a lower bound on the wait of a new normal request of cost 1
 * @used: for each limit, the units that a quota has on record, or that a rate
 *	or gap is still owed, rounded up
 * @settings: all of them, fit to pass to LEAKY_IOC_CONFIGURE
 * @counters: what became of the requests
 * @waits: how long they waited
 * @blocker: the same as @blocked_by
 * @keys: how many keys it remembers
 * @keys_waiting: how many of them have a request in the queue
 * @account: the user whose bounds on buckets and keys it counts against
 * @keys_full: those of &leaky_counters.full that found max_keys in use
 * @expired: those of &leaky_counters.revoked that lasted max_lease
 * @instance: a random number that no other bucket has, in this boot or another
 * @restored: the instances whose usage it was last given, newest first
 * @refills: for each limit
 * @key_calendars: for each limit in &leaky_extras.keys, the text of its calendar
 * @credit: what a shared bucket may still spend
 * @credit_ns: how much longer that lasts; zero if there is none
 * @report_age_ns: how long ago an agent took a shared bucket's report, or ~0 if
 *	none has; zero if it is not shared
 * @margin: what it may still use before the watcher must write again; ~0 in a unit
 *	with no such bound, and in every unit if there is no watcher
 * @spent: the running total that &leaky_margin.ceiling bounds; zero without a watcher
 * @margin_serial: for &leaky_margin.serial; zero without a watcher
 * @margin_need: the cost of the last request that asked for more margin
 * @margin_need_output: its output
 * @extras: all of them, fit to pass to LEAKY_IOC_CHANGE. Its mask is zero only
 *	if the module is too old to have any.
 * @following: what it has learnt from its server
 * @lease_ns: how much longer other hosts count its leases, after which they are revoked;
 *	zero if there is no such bound
 */
struct leaky_info {
	char name[LEAKY_NAME_SIZE];
	char handler[LEAKY_NAME_SIZE];
	__aligned_u64 id;
	__aligned_u64 now_ns;
	__u32 flags;
	__u32 uid;
	__u32 waiting[LEAKY_PRIORITIES];
	__u32 active;
	__u32 blocked_by;
	__u32 blocked_limit;
	__aligned_u64 blocked_ns;
	__u32 hold_pid;
	__u32 reserved;
	__aligned_u64 expected_ns;
	__aligned_u64 used[LEAKY_LIMITS_MAX];
	struct leaky_settings settings;
	struct leaky_counters counters;
	struct leaky_waits waits;
	__u32 blocker;
	__u32 keys;
	__u32 keys_waiting;
	__u32 account;
	__aligned_u64 keys_full;
	__aligned_u64 expired;
	__aligned_u64 instance;
	__aligned_u64 restored[LEAKY_RESTORED_MAX];
	struct leaky_refill refills[LEAKY_LIMITS_MAX];
	char key_calendars[LEAKY_LIMITS_MAX][LEAKY_CALENDAR_TEXT_SIZE];
	struct leaky_amount credit;
	__aligned_u64 credit_ns;
	__aligned_u64 report_age_ns;
	struct leaky_units margin;
	struct leaky_units spent;
	__aligned_u64 margin_serial;
	__u32 margin_need;
	__u32 margin_need_output;
	struct leaky_extras extras;
	struct leaky_following following;
	__aligned_u64 lease_ns;
};

/* Describe the key that follows the one named, which need not exist any more. */
#define LEAKY_KEY_NEXT		(1U << 0)
/* Describe the first key, whatever is named. */
#define LEAKY_KEY_FIRST		(1U << 1)

/**
 * struct leaky_key_info - a key at one moment
 * @flags: LEAKY_KEY_NEXT, LEAKY_KEY_FIRST or zero. This and the next two fields
 *	are the question, and the others are ignored on entry. It comes back as
 *	LEAKY_KEY_NEXT, so passing the same struct again and again lists each key
 *	that exists throughout exactly once, in no useful order.
 * @len: bytes in @name; zero for the empty key, which requests without a key use
 * @name: the key, padded with zeroes on return
 * @now_ns: the moment of this snapshot
 * @waiting: requests in the queue, indexed by &enum leaky_priority
 * @active: leases out, or 1 during a handler call
 * @blocked_by: as in &struct leaky_info, by the key's own limits and hold alone
 * @blocked_limit: an index into its limits or its allowances if one blocks, else zero
 * @blocked_ns: how much longer that limit or hold blocks, else zero
 * @turns: turns given since the bucket last came to know the key
 * @cost: their cost, corrected by true costs
 * @used: as in &struct leaky_info
 * @own: LEAKY_SET_* for those of its settings that are its own
 * @reserved: zero
 * @settings: those in effect
 * @refills: for each limit
 * @following: what it has learnt from its server
 */
struct leaky_key_info {
	__u32 flags;
	__u32 len;
	__u8 name[LEAKY_KEY_MAX + 1];
	__aligned_u64 now_ns;
	__u32 waiting[LEAKY_PRIORITIES];
	__u32 active;
	__u32 blocked_by;
	__u32 blocked_limit;
	__aligned_u64 blocked_ns;
	__aligned_u64 turns;
	__aligned_u64 cost;
	__aligned_u64 used[LEAKY_LIMITS_MAX];
	__u32 own;
	__u32 reserved;
	struct leaky_settings settings;
	struct leaky_refill refills[LEAKY_LIMITS_MAX];
	struct leaky_following following;
};

#define LEAKY_USE_MAX		(1ULL << 54)
/* The most uses that a bucket has, and that a key has. */
#define LEAKY_USES_MAX		512
#define LEAKY_KEY_USES_MAX	64

/**
 * struct leaky_use - something that is on a quota's record, or owed to a rate or gap
 * @limit: an index into &leaky_usage.limits
 * @reserved: zero
 * @amount: for a quota the units, below LEAKY_USE_MAX; otherwise the nanoseconds
 *	that were owed @age_ns ago
 * @age_ns: how long ago it was
 * @until_ns: for a quota with a calendar, the moment in Unix time at which it is
 *	forgotten; otherwise zero. Do not restore a use for which that has passed.
 */
struct leaky_use {
	__u32 limit;
	__u32 reserved;
	__aligned_u64 amount;
	__aligned_u64 age_ns;
	__aligned_u64 until_ns;
};

/* The usage is that of the bucket itself, and names no key. */
#define LEAKY_USAGE_BUCKET	(1U << 2)

/**
 * struct leaky_usage - all that a bucket or one key has used, and its hold
 * @flags: LEAKY_USAGE_BUCKET, or for a key as in &struct leaky_key_info. To restore
 *	a key it is zero.
 * @len: bytes in @name
 * @name: the key
 * @instance: the &leaky_info.instance of the bucket that it is from; not zero
 * @now_ns: the moment that the ages count back from; ignored when restoring
 * @hold_ns: how much longer its hold lasts
 * @limits: those that it was used under, as a snapshot reports them
 * @uses: address of an array of &struct leaky_use. They go by limit, and then from
 *	old to new. A rate or a gap has at most one. Reserved output counts as used.
 * @count: entries at @uses
 * @room: when saving, how many fit there: at least LEAKY_USES_MAX, or for a key
 *	LEAKY_KEY_USES_MAX (EMSGSIZE otherwise); ignored when restoring
 * @reserved: zero
 * @following: what it has learnt from its server. A restore takes the spacing, and the
 *	allowances as if they came with no lease.
 */
struct leaky_usage {
	__u32 flags;
	__u32 len;
	__u8 name[LEAKY_KEY_MAX + 1];
	__aligned_u64 instance;
	__aligned_u64 now_ns;
	__aligned_u64 hold_ns;
	struct leaky_limit limits[LEAKY_LIMITS_MAX];
	__aligned_u64 uses;
	__u32 count;
	__u32 room;
	__aligned_u64 reserved;
	struct leaky_following following;
};

/**
 * struct leaky_underway - the work that a shared bucket or key has not finished
 * @active: leases out, or 1 during a handler call
 * @count: entries in @allowances
 * @reserved_output: the output that those leases have stated
 * @out: the turns whose reply has not been reported, but the stated output of all its
 *	leases. Those from before it heard from a server are taken to have its mean cost.
 * @allowances: those that it has been given since its last report that was answered, as
 *	they stand now
 * @turn_ages_ns: for each, the age of the turn whose reply brought it, or ~0 if none did
 */
struct leaky_underway {
	__u32 active;
	__u32 count;
	__aligned_u64 reserved_output;
	struct leaky_units out;
	struct leaky_allowance allowances[LEAKY_ALLOWANCES_MAX];
	__aligned_u64 turn_ages_ns[LEAKY_ALLOWANCES_MAX];
};

/* The bucket is closed, so its usage may be yet to be restored. */
#define LEAKY_REPORT_CLOSED	(1U << 0)
/* Its keys are shared too, so each LEAKY_IOC_REPORT is followed by those of keys. */
#define LEAKY_REPORT_KEYS	(1U << 1)

/**
 * struct leaky_report - what a shared bucket has spent and needs, for its agent
 * @serial: rises with each report. Credit must name the latest.
 * @instance: as in &struct leaky_info
 * @flags: LEAKY_REPORT_*
 * @need: the cost of the head of the line, if it lacks only credit. Otherwise it is
 *	the highest cost of any request, such as a try, that lacked only credit since the
 *	last report and for which no credit has come. It is zero if there is none.
 * @waiting: all that is in the queue
 * @used: all turns, charges and excess costs while it was shared, modulo 2^64
 * @refund: by how much true costs were lower, since the last report, for turns
 *	that were given under this @shared
 * @refund_age_ns: the age of the oldest turn that has a part in @refund
 * @holds: how many holds the bucket has been given, not counting its keys'
 * @hold_ns: how much longer its hold lasts
 * @shared: as in &struct leaky_extras
 * @limits: as a snapshot reports them
 * @refills: for each limit
 * @resets_ns: for each limit, its calendar's next moment in Unix time; ~0 if that
 *	has no more, and zero if it has none
 * @refund_requests: how many of the turns in @refund were given back unused
 * @used_output: the output that goes with @used. What a lease has stated counts when it
 *	ends. A turn that states none counts its cost if there is a limit of output,
 *	and otherwise nothing. That of a charge or an excess always counts.
 * @refund_output: the output that goes with @refund
 * @need_output: the output that goes with @need, counted likewise
 * @reserved: zero
 * @term: this changes whenever @shared does
 * @underway: its unfinished work
 */
struct leaky_report {
	__aligned_u64 serial;
	__aligned_u64 instance;
	__u32 flags;
	__u32 need;
	struct leaky_amount waiting;
	struct leaky_amount used;
	__aligned_u64 refund;
	__aligned_u64 refund_age_ns;
	__aligned_u64 holds;
	__aligned_u64 hold_ns;
	char shared[LEAKY_NAME_SIZE];
	struct leaky_limit limits[LEAKY_LIMITS_MAX];
	struct leaky_refill refills[LEAKY_LIMITS_MAX];
	__aligned_u64 resets_ns[LEAKY_LIMITS_MAX];
	__aligned_u64 refund_requests;
	__aligned_u64 used_output;
	__aligned_u64 refund_output;
	__u32 need_output;
	__u32 reserved;
	__aligned_u64 term;
	struct leaky_underway underway;
};

/* &leaky_credit.output is present. A limit of output allows no stated output without it. */
#define LEAKY_CREDIT_OUTPUT	(1U << 0)
/* Every key needs credit of its own, even one that has no limits. */
#define LEAKY_CREDIT_ALL_KEYS	(1U << 1)

/**
 * struct leaky_credit - the answer to a report
 * @serial: the &leaky_report.serial
 * @amount: a turn takes its cost and one request from this, and needs both
 * @life_ns: how long it can be spent, up to LEAKY_WINDOW_MAX
 * @wait_ns: for how long there will be no more, up to the same bound; it goes into
 *	hints, which are wrong if more comes sooner, and blocks nothing
 * @output: a turn needs its output from this too, as &leaky_report.used_output counts it
 * @lease_ns: if it is not zero, other hosts count this bucket's leases for so long, up to
 *	the same bound. They are all revoked then, as by max_lease, unless a later answer
 *	has come. A bucket with &leaky_extras.shared_max_active takes no credit without it.
 * @flags: LEAKY_CREDIT_*
 * @reserved: zero
 *
 * All times count from the report, so a delay on the way only shortens them.
 */
struct leaky_credit {
	__aligned_u64 serial;
	struct leaky_amount amount;
	__aligned_u64 life_ns;
	__aligned_u64 wait_ns;
	__aligned_u64 output;
	__aligned_u64 lease_ns;
	__u32 flags;
	__u32 reserved;
};

/* Report the key that would be served next, of those that only their own credit blocks. */
#define LEAKY_KEY_NEEDY		(1U << 3)
/* Report the key whose news is oldest, or that the last report left unanswered. */
#define LEAKY_KEY_NEWS		(1U << 4)
/* Report the key that is named, as LEAKY_KEY_NEWS would, whether or not it has news. */
#define LEAKY_KEY_NAMED		(1U << 5)

/* A try of this key has lacked only credit, its own or the bucket's. This is reported once. */
#define LEAKY_KEY_TRIED		(1U << 0)
/* The key has been resumed, before any hold that it has now. This is told until answered. */
#define LEAKY_KEY_RESUMED	(1U << 1)
/* The key has been held or paused, or had a hold when it came to this record. Likewise. */
#define LEAKY_KEY_HELD		(1U << 2)

/**
 * struct leaky_key_report - what a key of a shared bucket has spent and needs
 * @flags: the question. LEAKY_KEY_NEEDY, LEAKY_KEY_NEWS and LEAKY_KEY_NAMED each choose a key
 *	that has not been reported since the last LEAKY_IOC_REPORT, which must then be answered.
 *	Otherwise it is as in &struct leaky_key_info, and needs no answer: @underway then has all
 *	the key's allowances, and the fields from @events to @idle_ns are zero.
 * @len: bytes in @name
 * @name: the key
 * @events: LEAKY_KEY_TRIED, LEAKY_KEY_RESUMED, LEAKY_KEY_HELD
 * @need: with LEAKY_KEY_NEEDY the cost of its first waiter. Otherwise it is the highest
 *	cost of the tries behind LEAKY_KEY_TRIED, or zero.
 * @need_output: the output that goes with @need
 * @reserved: zero
 * @waited_ns: how long its first waiter has waited
 * @waiting: all that is in its queue
 * @first_serial: the &leaky_report.serial of the first report that had the key since its last
 *	answer, so that nothing that is told again need be counted twice
 * @used: all turns, charges and excess costs since its last report that was answered
 * @refund: by how much true costs were lower. This is reported once.
 * @refund_age_ns: the age of the oldest turn that has a part in @refund
 * @idle_ns: the age of its latest turn, charge or end of a lease, or ~0 if it has had none
 *	since its last report that was answered
 * @hold_ns: how much longer its hold lasts
 * @settings: those in effect
 * @refills: for each limit
 * @resets_ns: as in &struct leaky_report
 * @underway: its unfinished work
 * @resumed_ns: with LEAKY_KEY_RESUMED, the age of its latest resume
 */
struct leaky_key_report {
	__u32 flags;
	__u32 len;
	__u8 name[LEAKY_KEY_MAX + 1];
	__u32 events;
	__u32 need;
	__u32 need_output;
	__u32 reserved;
	__aligned_u64 waited_ns;
	struct leaky_amount waiting;
	__aligned_u64 first_serial;
	struct leaky_units used;
	struct leaky_units refund;
	__aligned_u64 refund_age_ns;
	__aligned_u64 idle_ns;
	__aligned_u64 hold_ns;
	struct leaky_settings settings;
	struct leaky_refill refills[LEAKY_LIMITS_MAX];
	__aligned_u64 resets_ns[LEAKY_LIMITS_MAX];
	struct leaky_underway underway;
	__aligned_u64 resumed_ns;
};

/**
 * struct leaky_key_credit - the answer to a key's report
 * @key: the key; all zero for the empty one
 * @serial: the latest &leaky_report.serial
 * @amount: what its turns may take, for as long as the bucket's credit of that serial lasts
 * @wait_ns: the key is not reported as needy for this long from now, up to LEAKY_WINDOW_MAX.
 *	That also goes into hints.
 */
struct leaky_key_credit {
	struct leaky_key_ref key;
	__aligned_u64 serial;
	struct leaky_units amount;
	__aligned_u64 wait_ns;
};

/* A watcher that leaves news unanswered for this long is late, and no turn waits for it. */
#define LEAKY_WATCHER_LATE_NS	2000000000ULL

/* A bucket has used half of its margin, or a request waits for more. */
#define LEAKY_NEWS_MARGIN	(1U << 0)
/* A bucket was made, changed or removed, or got a hold or use that outlasts a minute. */
#define LEAKY_NEWS_BUCKET	(1U << 1)
/* The same happened to keys. */
#define LEAKY_NEWS_KEYS		(1U << 2)

/* The watcher is about to read every bucket, so only what happens from now on is news. */
#define LEAKY_WATCH_BEGIN	(1U << 0)

/**
 * struct leaky_watch - what the watcher asks and hears
 * @flags: LEAKY_WATCH_BEGIN or zero
 * @news: ignored on entry, and filled in with the LEAKY_NEWS_* since the last call
 */
struct leaky_watch {
	__u32 flags;
	__u32 news;
};

/**
 * struct leaky_margin - the watcher's answer to a bucket, once it has written
 * @instance: from a snapshot that was taken before the usage was read
 * @serial: that snapshot's &leaky_info.margin_serial
 * @ceiling: its &leaky_info.spent, plus the margin that is now on the disk. That must
 *	be no less than its &leaky_info.margin, which the bucket may have used since.
 */
struct leaky_margin {
	__aligned_u64 instance;
	__aligned_u64 serial;
	struct leaky_units ceiling;
};

/* The first size of each ioctl's struct, which every later module accepts. */
#define LEAKY_CALL_SIZE_VER0		112
#define LEAKY_FINISH_SIZE_VER0		16
#define LEAKY_HOLD_SIZE_VER0		8
#define LEAKY_CANCEL_SIZE_VER0		8
#define LEAKY_INFO_SIZE_VER0		1784
#define LEAKY_SETTINGS_SIZE_VER0	192
#define LEAKY_CREATE_SIZE_VER0		272
#define LEAKY_KEY_REF_SIZE_VER0		16
#define LEAKY_KEY_CHANGE_SIZE_VER0	232
#define LEAKY_KEY_INFO_SIZE_VER0	840
#define LEAKY_CHARGE_SIZE_VER0		24
#define LEAKY_USAGE_SIZE_VER0		440
#define LEAKY_REPORT_SIZE_VER0		568
#define LEAKY_CREDIT_SIZE_VER0		40
#define LEAKY_WATCH_SIZE_VER0		8
#define LEAKY_MARGIN_SIZE_VER0		40
#define LEAKY_FOLLOW_SIZE_VER0		272
#define LEAKY_KEY_REPORT_SIZE_VER0	1200
#define LEAKY_KEY_CREDIT_SIZE_VER0	56

#define LEAKY_IOC_TYPE		0xBF

/*
 * These need a file open for writing.
 *
 * DO makes one blocking request, and fails with its result. SA_RESTART applies.
 *
 * write() does the same, with no deadline and no reply, even under O_NONBLOCK.
 * On a gate the bytes are a decimal cost from 1, a newline, or both; otherwise
 * they are the payload, and EIO means the handler failed. A gate also takes lines
 * of text, which leaky(4) describes. A file that has used them gets EINVAL for
 * SUBMIT and for a lease.
 *
 * FINISH gives ENOENT for no such lease, and ECANCELED for one that was revoked. A revoked
 * lease is finished all the same, and if max_lease revoked it an excess is still charged.
 *
 * A true cost, a HOLD or a CHARGE that would stall the bucket past its max_stall gives
 * ERANGE. A hold or a rate still takes it up to that bound, and a quota takes all of it.
 * FINISH then keeps the lease. Finishing it again charges only a further excess, and
 * refunds nothing.
 * HOLD, CHARGE and FOLLOW give EBUSY for a new key while max_keys are in use.
 *
 * FOLLOW gives ENOENT for no such lease, and ECANCELED for one that a reset revoked.
 */
#define LEAKY_IOC_DO		_IOWR(LEAKY_IOC_TYPE, 0, struct leaky_call)
#define LEAKY_IOC_FINISH	_IOW(LEAKY_IOC_TYPE, 1, struct leaky_finish)
#define LEAKY_IOC_HOLD		_IOW(LEAKY_IOC_TYPE, 2, struct leaky_hold)
#define LEAKY_IOC_CHARGE	_IOW(LEAKY_IOC_TYPE, 16, struct leaky_charge)
#define LEAKY_IOC_FOLLOW	_IOW(LEAKY_IOC_TYPE, 25, struct leaky_follow)

/*
 * These, and read(), need a file open for reading and writing.
 *
 * SUBMIT fills in the outcome's id. One completion follows if and only if it
 * succeeds; a refusal is its error, with the hint in the outcome.
 *
 * CANCEL ends a waiting request, whose completion then says ECANCELED. It gives
 * EALREADY if the request has left the queue, and ENOENT once it is forgotten.
 */
#define LEAKY_IOC_SUBMIT	_IOWR(LEAKY_IOC_TYPE, 3, struct leaky_call)
#define LEAKY_IOC_CANCEL	_IOW(LEAKY_IOC_TYPE, 4, struct leaky_cancel)

/*
 * These need a file open for reading or writing, and take no turn. KEY_INFO and SAVE give
 * ENOENT for a key that the bucket does not remember, and after the last.
 */
#define LEAKY_IOC_INFO		_IOR(LEAKY_IOC_TYPE, 5, struct leaky_info)
#define LEAKY_IOC_KEY_INFO	_IOWR(LEAKY_IOC_TYPE, 14, struct leaky_key_info)
#define LEAKY_IOC_SAVE		_IOWR(LEAKY_IOC_TYPE, 17, struct leaky_usage)

/*
 * These need a file open for writing, and give EPERM without authority: the
 * caller must be the creator or have CAP_SYS_ADMIN, and must have it for a
 * bucket that was made with it. Those with no struct take an argument of zero.
 *
 * CHANGE is CONFIGURE with a longer struct. It gives EDQUOT past the number of keys
 * that the bucket's maker may have. CHANGE_KEY gives EBUSY as HOLD does.
 *
 * RESUME lifts the bucket's hold and clears what it has learnt from its server, and
 * RESUME_KEY does so for a key; for a shared one it may give EBUSY. RESET does so for all,
 * forgets what is owed and revokes leases.
 *
 * After CLOSE a bucket gives no turn, for however long, until OPEN, RESUME or RESET.
 * A driver's bucket cannot be closed.
 *
 * RESTORE adds saved usage to what has been used, matching limits as a change does.
 * Restore the keys first and the bucket last, which notes the instance. From then on
 * usage from that instance gets EALREADY, as usage from the bucket's own always does.
 * Before that, a key ignores usage from the instance that it was last given, so a
 * restore that was cut short can be repeated. A new key may get EBUSY.
 */
#define LEAKY_IOC_CONFIGURE	_IOW(LEAKY_IOC_TYPE, 6, struct leaky_settings)
#define LEAKY_IOC_CHANGE	_IOW(LEAKY_IOC_TYPE, 6, struct leaky_change)
#define LEAKY_IOC_CHANGE_KEY	_IOW(LEAKY_IOC_TYPE, 12, struct leaky_key_change)
#define LEAKY_IOC_RESUME_KEY	_IOW(LEAKY_IOC_TYPE, 13, struct leaky_key_ref)
#define LEAKY_IOC_RESTORE	_IOW(LEAKY_IOC_TYPE, 18, struct leaky_usage)
#define LEAKY_IOC_CLOSE		_IO(LEAKY_IOC_TYPE, 19)
#define LEAKY_IOC_OPEN		_IO(LEAKY_IOC_TYPE, 20)
#define LEAKY_IOC_RESUME	_IO(LEAKY_IOC_TYPE, 7)
#define LEAKY_IOC_RESET		_IO(LEAKY_IOC_TYPE, 8)
#define LEAKY_IOC_REMOVE	_IO(LEAKY_IOC_TYPE, 9)

/*
 * These are for the agent of a shared bucket, and need authority too.
 *
 * REPORT takes back the credit that is left. From then on poll() gives that file
 * POLLPRI while another report is due: credit is needed, there was use or a refund
 * that left none, or there was a hold or a change. Credit that merely expires makes no
 * report due. Nor does a new need while a reported one is unmet, so the agent must try
 * again by itself.
 *
 * CREDIT answers the latest report, once. It gives ESTALE for any other, if the
 * bucket has been changed, closed or opened since, and if it is not shared. A change,
 * a closing or an opening also ends the credit that it had.
 *
 * A key that a request brings needs credit of its own too, if it has a limit or max_active.
 * REPORT takes back that of every key. KEY_REPORT then gives one key after another, and ENOENT
 * after the last. A key has news once it has had credit, a charge, a refund, a hold, a resume,
 * an allowance, a refused try or new limits while it has work under way, or once work that it
 * reported has ended. It is not forgotten until KEY_CREDIT has answered that. A hold or a resume
 * makes a report due at once, as does news that the agent left untaken. So does a try, unless its
 * key was told to wait or the answer that is on its way covers it. Other news does once no credit
 * is left.
 *
 * Report all keys, then answer them, then give CREDIT. KEY_REPORT chooses no key once CREDIT would
 * give ESTALE. KEY_CREDIT gives that too, and also for a key that awaits no answer. A change of one
 * key counts as a change of the bucket.
 */
#define LEAKY_IOC_REPORT	_IOR(LEAKY_IOC_TYPE, 21, struct leaky_report)
#define LEAKY_IOC_CREDIT	_IOW(LEAKY_IOC_TYPE, 22, struct leaky_credit)
#define LEAKY_IOC_KEY_REPORT	_IOWR(LEAKY_IOC_TYPE, 26, struct leaky_key_report)
#define LEAKY_IOC_KEY_CREDIT	_IOW(LEAKY_IOC_TYPE, 27, struct leaky_key_credit)

/*
 * These are for the watcher, which saves usage, and need authority too.
 *
 * WATCH needs /dev/leaky, and makes that file the watcher until it is closed. It gives
 * EBUSY if another is. From then on poll() gives the file POLLPRI while there is news.
 * A bucket with a limit that remembers for over a minute then gives no turn past the
 * ceiling of its last MARGIN, unless the watcher is late. Each bucket needs a MARGIN
 * as the answer to any news. It gives ESTALE if the limits have changed since the snapshot.
 *
 * While the module is being reloaded, open() gives EBUSY. The files of the watcher
 * and of agents then get POLLHUP and ENODEV, and must be closed.
 */
#define LEAKY_IOC_WATCH		_IOWR(LEAKY_IOC_TYPE, 23, struct leaky_watch)
#define LEAKY_IOC_MARGIN	_IOW(LEAKY_IOC_TYPE, 24, struct leaky_margin)

/*
 * This needs /dev/leaky, open for writing; other nodes give ENOTTY. It gives
 * EEXIST if the name is taken, EDQUOT past the caller's buckets or keys,
 * ENOENT for no such handler, and EPERM for a group that is not the caller's or,
 * without CAP_SYS_ADMIN, a handler that is not public.
 */
#define LEAKY_IOC_CREATE	_IOW(LEAKY_IOC_TYPE, 10, struct leaky_create)

/*
 * A shortcut, on a file open for writing: takes an empty gate's free turn, with
 * no struct to copy. Its argument is the cost itself, and zero means 1. It may
 * give EAGAIN for any reason, having counted nothing; then ask with DO.
 * PASS_KEY is the same for a request that brings a key.
 */
#define LEAKY_IOC_PASS		_IO(LEAKY_IOC_TYPE, 11)
#define LEAKY_IOC_PASS_KEY	_IOW(LEAKY_IOC_TYPE, 15, struct leaky_pass)

#endif /* _UAPI_LINUX_LEAKY_H */
