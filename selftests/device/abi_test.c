// SPDX-License-Identifier: GPL-2.0
/* The ABI as compiled programs know it. These numbers hold for every word size, for good. */
#include <kselftest_harness.h>
#include <linux/leaky.h>

#define SIZE(type, bytes) EXPECT_EQ(bytes, sizeof(struct leaky_##type))
/* An ioctl's number carries the size of its struct, which may have grown since. */
#define NUMBER(first, cmd) do { \
	const unsigned int now = (cmd), then = (first); \
\
	EXPECT_EQ(then & ~IOCSIZE_MASK, now & ~IOCSIZE_MASK); \
	EXPECT_LE(_IOC_SIZE(then), _IOC_SIZE(now)); \
} while (0)
#define FIELD(type, field, offset, bytes) do { \
	struct leaky_##type whole; \
	__auto_type part = &whole.field; \
\
	EXPECT_EQ(offset, (char *)part - (char *)&whole); \
	EXPECT_EQ(bytes, sizeof(*part)); \
} while (0)

TEST(ioctl_numbers)
{
	NUMBER(0xc070bf00, LEAKY_IOC_DO);
	NUMBER(0x4010bf01, LEAKY_IOC_FINISH);
	NUMBER(0x4008bf02, LEAKY_IOC_HOLD);
	NUMBER(0xc070bf03, LEAKY_IOC_SUBMIT);
	EXPECT_EQ(0x4008bf04, LEAKY_IOC_CANCEL);
	NUMBER(0x86f8bf05, LEAKY_IOC_INFO);
	EXPECT_EQ(0x40c0bf06, LEAKY_IOC_CONFIGURE);
	EXPECT_EQ(0x0000bf07, LEAKY_IOC_RESUME);
	EXPECT_EQ(0x0000bf08, LEAKY_IOC_RESET);
	EXPECT_EQ(0x0000bf09, LEAKY_IOC_REMOVE);
	NUMBER(0x4110bf0a, LEAKY_IOC_CREATE);
	EXPECT_EQ(0x0000bf0b, LEAKY_IOC_PASS);
	NUMBER(0x41d8bf06, LEAKY_IOC_CHANGE);
	NUMBER(0x40e8bf0c, LEAKY_IOC_CHANGE_KEY);
	EXPECT_EQ(0x4010bf0d, LEAKY_IOC_RESUME_KEY);
	NUMBER(0xc348bf0e, LEAKY_IOC_KEY_INFO);
	EXPECT_EQ(0x4018bf0f, LEAKY_IOC_PASS_KEY);
	NUMBER(0x4018bf10, LEAKY_IOC_CHARGE);
	NUMBER(0xc1b8bf11, LEAKY_IOC_SAVE);
	NUMBER(0x41b8bf12, LEAKY_IOC_RESTORE);
	EXPECT_EQ(0x0000bf13, LEAKY_IOC_CLOSE);
	EXPECT_EQ(0x0000bf14, LEAKY_IOC_OPEN);
	NUMBER(0x8238bf15, LEAKY_IOC_REPORT);
	NUMBER(0x4028bf16, LEAKY_IOC_CREDIT);
	NUMBER(0xc008bf17, LEAKY_IOC_WATCH);
	NUMBER(0x4028bf18, LEAKY_IOC_MARGIN);
	NUMBER(0x4110bf19, LEAKY_IOC_FOLLOW);
	NUMBER(0xc4b0bf1a, LEAKY_IOC_KEY_REPORT);
	NUMBER(0x4038bf1b, LEAKY_IOC_KEY_CREDIT);
}

TEST(layout_of_settings)
{
	SIZE(limit, 32);
	FIELD(limit, kind, 0, 4);
	FIELD(limit, flags, 4, 4);
	FIELD(limit, amount, 8, 8);
	FIELD(limit, window_ns, 16, 8);
	FIELD(limit, burst, 24, 8);

	SIZE(settings, 192);
	FIELD(settings, mask, 0, 4);
	FIELD(settings, capacity, 4, 4);
	FIELD(settings, per_client, 8, 4);
	FIELD(settings, max_active, 12, 4);
	FIELD(settings, slack_ns, 16, 8);
	FIELD(settings, max_stall_ns, 24, 8);
	FIELD(settings, limits, 32, 128);

	FIELD(create, extras.mask, 272, 4);
	FIELD(create, name, 0, 32);
	FIELD(create, handler, 32, 32);
	FIELD(create, flags, 64, 4);
	FIELD(create, mode, 68, 4);
	FIELD(create, gid, 72, 4);
	FIELD(create, account, 76, 4);
	FIELD(create, settings, 80, 192);
}

TEST(layout_of_requests)
{
	SIZE(outcome, 48);
	FIELD(outcome, id, 0, 8);
	FIELD(outcome, turn_ns, 8, 8);
	FIELD(outcome, waited_ns, 16, 8);
	FIELD(outcome, retry_ns, 24, 8);
	FIELD(outcome, result, 32, 4);
	FIELD(outcome, status, 36, 4);
	FIELD(outcome, reply_len, 40, 4);
	FIELD(outcome, flags, 44, 4);

	SIZE(call, 136);
	FIELD(call, fresh_ns, 128, 8);
	FIELD(call, key, 112, 16);
	FIELD(call, flags, 0, 4);
	FIELD(call, cost, 4, 4);
	FIELD(call, priority, 8, 4);
	FIELD(call, payload_len, 12, 4);
	FIELD(call, reply_size, 16, 4);
	FIELD(call, deadline_ns, 24, 8);
	FIELD(call, payload, 32, 8);
	FIELD(call, reply, 40, 8);
	FIELD(call, tag, 48, 8);
	FIELD(call, since_ns, 56, 8);
	FIELD(call, outcome, 64, 48);

	SIZE(completion, 72);
	FIELD(completion, fresh_ns, 64, 8);
	FIELD(completion, size, 0, 4);
	FIELD(completion, reply_offset, 4, 4);
	FIELD(completion, tag, 8, 8);
	FIELD(completion, outcome, 16, 48);

	SIZE(cancel, 8);
	FIELD(cancel, id, 0, 8);

	SIZE(finish, 24);
	FIELD(finish, id, 0, 8);
	FIELD(finish, flags, 8, 4);
	FIELD(finish, cost, 12, 4);

	SIZE(hold, 24);
	FIELD(hold, key, 8, 16);
	FIELD(hold, duration_ns, 0, 8);
}

TEST(layout_of_counters)
{
	SIZE(counters, 128);
	FIELD(counters, submitted, 0, 8);
	FIELD(counters, served, 8, 8);
	FIELD(counters, full, 16, 8);
	FIELD(counters, not_free, 24, 8);
	FIELD(counters, too_late, 32, 8);
	FIELD(counters, timed_out, 40, 8);
	FIELD(counters, abandoned, 48, 8);
	FIELD(counters, cancelled, 56, 8);
	FIELD(counters, interrupted, 64, 8);
	FIELD(counters, unfit, 72, 8);
	FIELD(counters, removed, 80, 8);
	FIELD(counters, revoked, 88, 8);
	FIELD(counters, turns, 96, 8);
	FIELD(counters, cost, 104, 8);
	FIELD(counters, given_back, 112, 8);

	SIZE(waits, 1296);
	FIELD(waits, total_ns, 0, 8);
	FIELD(waits, max_ns, 8, 8);
	FIELD(waits, bins, 16, 1280);
}

TEST(layout_of_info)
{
	FIELD(info, name, 0, 32);
	FIELD(info, handler, 32, 32);
	FIELD(info, id, 64, 8);
	FIELD(info, now_ns, 72, 8);
	FIELD(info, flags, 80, 4);
	FIELD(info, uid, 84, 4);
	FIELD(info, waiting, 88, 12);
	FIELD(info, active, 100, 4);
	FIELD(info, blocked_by, 104, 4);
	FIELD(info, blocked_limit, 108, 4);
	FIELD(info, blocked_ns, 112, 8);
	FIELD(info, hold_pid, 120, 4);
	FIELD(info, expected_ns, 128, 8);
	FIELD(info, used, 136, 32);
	FIELD(info, settings, 168, 192);
	FIELD(info, counters, 360, 128);
	FIELD(info, waits, 488, 1296);
	FIELD(info, blocker, 1784, 4);
	FIELD(info, keys, 1788, 4);
	FIELD(info, keys_waiting, 1792, 4);
	FIELD(info, account, 1796, 4);
	FIELD(info, keys_full, 1800, 8);
	FIELD(info, expired, 1808, 8);
	FIELD(info, instance, 1816, 8);
	FIELD(info, restored, 1824, 64);
	FIELD(info, refills, 1888, 288);
	FIELD(info, key_calendars, 2176, 256);
	FIELD(info, extras.mask, 2528, 4);
}

TEST(layout_of_keys)
{
	FIELD(extras, mask, 0, 4);
	FIELD(extras, key_by, 4, 4);
	FIELD(extras, max_keys, 8, 4);
	FIELD(extras, reserve, 12, 4);
	FIELD(extras, keys, 16, 192);
	FIELD(change, settings, 0, 192);
	FIELD(change, extras.mask, 192, 4);

	SIZE(key_ref, 16);
	FIELD(key_ref, name, 0, 8);
	FIELD(key_ref, len, 8, 4);
	FIELD(pass, key, 0, 16);
	FIELD(pass, cost, 16, 4);
	FIELD(key_change, key, 0, 16);
	FIELD(key_change, flags, 16, 4);
	FIELD(key_change, settings, 24, 192);

	FIELD(key_info, flags, 0, 4);
	FIELD(key_info, len, 4, 4);
	FIELD(key_info, name, 8, 256);
	FIELD(key_info, now_ns, 264, 8);
	FIELD(key_info, waiting, 272, 12);
	FIELD(key_info, active, 284, 4);
	FIELD(key_info, blocked_by, 288, 4);
	FIELD(key_info, blocked_limit, 292, 4);
	FIELD(key_info, blocked_ns, 296, 8);
	FIELD(key_info, turns, 304, 8);
	FIELD(key_info, cost, 312, 8);
	FIELD(key_info, used, 320, 32);
	FIELD(key_info, own, 352, 4);
	FIELD(key_info, settings, 360, 192);
}

TEST(layout_of_calendars_and_usage)
{
	FIELD(extras, max_lease_ns, 208, 8);
	FIELD(extras, calendars, 216, 16);
	FIELD(extras, key_calendars, 232, 16);
	FIELD(key_change, calendars, 216, 16);
	FIELD(key_info, refills, 552, 288);
	FIELD(refill, in_ns, 0, 8);
	FIELD(refill, calendar, 8, 64);

	FIELD(calendars, list, 0, 8);
	FIELD(calendars, count, 8, 4);
	SIZE(calendar, 3152);
	FIELD(calendar, window_ns, 0, 8);
	FIELD(calendar, flags, 8, 4);
	FIELD(calendar, count, 12, 4);
	FIELD(calendar, text, 16, 64);
	FIELD(calendar, runs, 80, 3072);
	FIELD(run, first_ns, 0, 8);
	FIELD(run, step_ns, 8, 8);
	FIELD(run, count, 16, 4);

	FIELD(charge, cost, 0, 4);
	FIELD(charge, requests, 4, 4);
	FIELD(charge, key, 8, 16);

	SIZE(use, 32);
	FIELD(use, limit, 0, 4);
	FIELD(use, amount, 8, 8);
	FIELD(use, age_ns, 16, 8);
	FIELD(use, until_ns, 24, 8);
	FIELD(usage, flags, 0, 4);
	FIELD(usage, len, 4, 4);
	FIELD(usage, name, 8, 256);
	FIELD(usage, instance, 264, 8);
	FIELD(usage, now_ns, 272, 8);
	FIELD(usage, hold_ns, 280, 8);
	FIELD(usage, limits, 288, 128);
	FIELD(usage, uses, 416, 8);
	FIELD(usage, count, 424, 4);
	FIELD(usage, room, 428, 4);
}

TEST(layout_and_constants_of_credit)
{
	FIELD(extras, shared, 248, 32);
	FIELD(info, credit, 2432, 16);
	FIELD(info, credit_ns, 2448, 8);
	FIELD(info, report_age_ns, 2456, 8);

	SIZE(amount, 16);
	FIELD(amount, cost, 0, 8);
	FIELD(amount, requests, 8, 8);

	FIELD(report, serial, 0, 8);
	FIELD(report, instance, 8, 8);
	FIELD(report, flags, 16, 4);
	FIELD(report, need, 20, 4);
	FIELD(report, waiting, 24, 16);
	FIELD(report, used, 40, 16);
	FIELD(report, refund, 56, 8);
	FIELD(report, refund_age_ns, 64, 8);
	FIELD(report, holds, 72, 8);
	FIELD(report, hold_ns, 80, 8);
	FIELD(report, shared, 88, 32);
	FIELD(report, limits, 120, 128);
	FIELD(report, refills, 248, 288);
	FIELD(report, resets_ns, 536, 32);
	FIELD(report, refund_requests, 568, 8);

	FIELD(credit, serial, 0, 8);
	FIELD(credit, amount, 8, 16);
	FIELD(credit, life_ns, 24, 8);
	FIELD(credit, wait_ns, 32, 8);

	EXPECT_EQ(0x40, LEAKY_EXTRA_SHARED);
	EXPECT_EQ(0x1, LEAKY_REPORT_CLOSED);
	EXPECT_EQ(7, LEAKY_BLOCKED_CREDIT);
}

TEST(layout_and_constants_of_shared_work)
{
	FIELD(extras, shared_max_active, 284, 4);
	FIELD(info, lease_ns, 3112, 8);

	SIZE(underway, 296);
	FIELD(underway, active, 0, 4);
	FIELD(underway, count, 4, 4);
	FIELD(underway, reserved_output, 8, 8);
	FIELD(underway, out, 16, 24);
	FIELD(underway, allowances, 40, 224);
	FIELD(underway, turn_ages_ns, 264, 32);

	FIELD(report, used_output, 576, 8);
	FIELD(report, refund_output, 584, 8);
	FIELD(report, need_output, 592, 4);
	FIELD(report, term, 600, 8);
	FIELD(report, underway, 608, 296);

	FIELD(credit, output, 40, 8);
	FIELD(credit, lease_ns, 48, 8);
	FIELD(credit, flags, 56, 4);

	EXPECT_EQ(0x100, LEAKY_EXTRA_SHARED_MAX_ACTIVE);
	EXPECT_EQ(0x1, LEAKY_CREDIT_OUTPUT);
}

TEST(layout_and_constants_of_shared_keys)
{
	FIELD(key_report, flags, 0, 4);
	FIELD(key_report, len, 4, 4);
	FIELD(key_report, name, 8, 256);
	FIELD(key_report, events, 264, 4);
	FIELD(key_report, need, 268, 4);
	FIELD(key_report, need_output, 272, 4);
	FIELD(key_report, waited_ns, 280, 8);
	FIELD(key_report, waiting, 288, 16);
	FIELD(key_report, first_serial, 304, 8);
	FIELD(key_report, used, 312, 24);
	FIELD(key_report, refund, 336, 24);
	FIELD(key_report, refund_age_ns, 360, 8);
	FIELD(key_report, idle_ns, 368, 8);
	FIELD(key_report, hold_ns, 376, 8);
	FIELD(key_report, settings, 384, 192);
	FIELD(key_report, refills, 576, 288);
	FIELD(key_report, resets_ns, 864, 32);
	FIELD(key_report, underway, 896, 296);
	FIELD(key_report, resumed_ns, 1192, 8);

	FIELD(key_credit, key, 0, 16);
	FIELD(key_credit, serial, 16, 8);
	FIELD(key_credit, amount, 24, 24);
	FIELD(key_credit, wait_ns, 48, 8);

	EXPECT_EQ(0x2, LEAKY_REPORT_KEYS);
	EXPECT_EQ(0x2, LEAKY_CREDIT_ALL_KEYS);
	EXPECT_EQ(0x8, LEAKY_KEY_NEEDY);
	EXPECT_EQ(0x10, LEAKY_KEY_NEWS);
	EXPECT_EQ(0x20, LEAKY_KEY_NAMED);
	EXPECT_EQ(0x1, LEAKY_KEY_TRIED);
	EXPECT_EQ(0x2, LEAKY_KEY_RESUMED);
	EXPECT_EQ(0x4, LEAKY_KEY_HELD);
}

TEST(layout_and_constants_of_margins)
{
	FIELD(info, margin, 2464, 24);
	FIELD(info, spent, 2488, 24);
	FIELD(info, margin_serial, 2512, 8);
	FIELD(info, margin_need, 2520, 4);
	FIELD(info, margin_need_output, 2524, 4);

	FIELD(watch, flags, 0, 4);
	FIELD(watch, news, 4, 4);
	FIELD(margin, instance, 0, 8);
	FIELD(margin, serial, 8, 8);
	FIELD(margin, ceiling, 16, 24);

	EXPECT_EQ(0x1, LEAKY_WATCH_BEGIN);
	EXPECT_EQ(0x1, LEAKY_NEWS_MARGIN);
	EXPECT_EQ(0x2, LEAKY_NEWS_BUCKET);
	EXPECT_EQ(0x4, LEAKY_NEWS_KEYS);
	EXPECT_EQ(0x20, LEAKY_INFO_UNSAVED);
	EXPECT_EQ(8, LEAKY_BLOCKED_MARGIN);
}

TEST(layout_and_constants_of_following)
{
	SIZE(extras, 312);
	FIELD(extras, follow, 280, 4);
	FIELD(info, following, 2840, 272);
	FIELD(key_info, following, 840, 272);
	FIELD(usage, following, 440, 272);

	SIZE(allowance, 56);
	FIELD(allowance, left, 0, 8);
	FIELD(allowance, of, 8, 8);
	FIELD(allowance, ends_ns, 16, 8);
	FIELD(allowance, steady_ns, 24, 8);
	FIELD(allowance, unit, 32, 4);
	FIELD(allowance, name, 36, 20);

	FIELD(follow, id, 0, 8);
	FIELD(follow, key, 8, 16);
	FIELD(follow, flags, 24, 4);
	FIELD(follow, count, 28, 4);
	FIELD(follow, retry_ns, 32, 8);
	FIELD(follow, longest_ns, 40, 8);
	FIELD(follow, allowances, 48, 224);

	FIELD(following, refusals, 0, 8);
	FIELD(following, held_ns, 8, 8);
	FIELD(following, spacing_ns, 16, 8);
	FIELD(following, spacing_ends_ns, 24, 8);
	FIELD(following, out, 32, 4);
	FIELD(following, slow_start, 36, 4);
	FIELD(following, count, 40, 4);
	FIELD(following, allowances, 48, 224);

	EXPECT_EQ(0x80, LEAKY_EXTRA_FOLLOW);
	EXPECT_EQ(0x1, LEAKY_FOLLOW_REFUSED);
	EXPECT_EQ(9, LEAKY_BLOCKED_ALLOWANCE);
	EXPECT_EQ(10, LEAKY_BLOCKED_SPACING);
	EXPECT_EQ(11, LEAKY_BLOCKED_REPLIES);
}

TEST(layout_and_constants_of_output)
{
	FIELD(call, output, 20, 4);
	FIELD(finish, output, 16, 4);
	FIELD(charge, flags, 24, 4);
	FIELD(charge, output, 28, 4);
	FIELD(units, cost, 0, 8);
	FIELD(units, requests, 8, 8);
	FIELD(units, output, 16, 8);

	EXPECT_EQ(0x2, LEAKY_LIMIT_OUTPUT);
	EXPECT_EQ(0x8, LEAKY_OUTPUT);
	EXPECT_EQ(0x4, LEAKY_FINISH_OUTPUT);
}

TEST(constants_of_calendars_and_usage)
{
	EXPECT_EQ(0x8, LEAKY_EXTRA_MAX_LEASE);
	EXPECT_EQ(0x10, LEAKY_EXTRA_CALENDARS);
	EXPECT_EQ(0x20, LEAKY_EXTRA_KEY_CALENDARS);
	EXPECT_EQ(0x2, LEAKY_KEY_CALENDARS);
	EXPECT_EQ(0x2, LEAKY_CREATE_CLOSED);
	EXPECT_EQ(0x4, LEAKY_USAGE_BUCKET);
	EXPECT_EQ(6, LEAKY_BLOCKED_CLOSED);
}

TEST(constants_of_keys)
{
	EXPECT_EQ(1, LEAKY_KEY_BY_REQUEST);
	EXPECT_EQ(2, LEAKY_KEY_BY_USER);
	EXPECT_EQ(3, LEAKY_KEY_BY_CGROUP);

	EXPECT_EQ(0x1, LEAKY_EXTRA_KEY_BY);
	EXPECT_EQ(0x2, LEAKY_EXTRA_MAX_KEYS);
	EXPECT_EQ(0x4, LEAKY_EXTRA_RESERVE);

	EXPECT_EQ(0x1, LEAKY_KEY_REPLACE);
	EXPECT_EQ(0x1, LEAKY_KEY_NEXT);
	EXPECT_EQ(0x2, LEAKY_KEY_FIRST);
	EXPECT_EQ(0x4, LEAKY_OUTCOME_KEY_FULL);
	EXPECT_EQ(0x10, LEAKY_INFO_OTHER_MINOR);
	EXPECT_EQ(5, LEAKY_BLOCKED_KEYS);
}

TEST(constants_of_settings)
{
	EXPECT_EQ(1, LEAKY_RATE);
	EXPECT_EQ(2, LEAKY_QUOTA);
	EXPECT_EQ(3, LEAKY_GAP);

	EXPECT_EQ(0x1, LEAKY_LIMIT_REQUESTS);
	EXPECT_EQ(0x1, LEAKY_CREATE_GID);
	EXPECT_EQ(0x4, LEAKY_CREATE_ACCOUNT);
	EXPECT_EQ(UINT64_MAX, LEAKY_SLACK_AUTO);

	EXPECT_EQ(0x1, LEAKY_SET_RATES);
	EXPECT_EQ(0x2, LEAKY_SET_QUOTAS);
	EXPECT_EQ(0x4, LEAKY_SET_GAP);
	EXPECT_EQ(0x8, LEAKY_SET_CAPACITY);
	EXPECT_EQ(0x10, LEAKY_SET_PER_CLIENT);
	EXPECT_EQ(0x20, LEAKY_SET_MAX_ACTIVE);
	EXPECT_EQ(0x40, LEAKY_SET_SLACK);
	EXPECT_EQ(0x80, LEAKY_SET_MAX_STALL);
}

TEST(constants_of_requests)
{
	EXPECT_EQ(0x1, LEAKY_TRY);
	EXPECT_EQ(0x2, LEAKY_FAIL_FAST);
	EXPECT_EQ(0x4, LEAKY_LEASE);

	EXPECT_EQ(0, LEAKY_PRIORITY_NORMAL);
	EXPECT_EQ(1, LEAKY_PRIORITY_HIGH);
	EXPECT_EQ(2, LEAKY_PRIORITY_LOW);

	EXPECT_EQ(0x1, LEAKY_OUTCOME_UNKNOWN);
	EXPECT_EQ(0x2, LEAKY_OUTCOME_TRUNCATED);

	EXPECT_EQ(0x1, LEAKY_FINISH_COST);
	EXPECT_EQ(0x2, LEAKY_FINISH_UNUSED);
	EXPECT_EQ(4352, LEAKY_COMPLETION_MAX);
}

TEST(constants_of_info)
{
	EXPECT_EQ(0x1, LEAKY_INFO_GATE);
	EXPECT_EQ(0x2, LEAKY_INFO_ADMIN);
	EXPECT_EQ(0x4, LEAKY_INFO_DRIVER);
	EXPECT_EQ(0x8, LEAKY_INFO_UNKNOWN);

	EXPECT_EQ(0, LEAKY_BLOCKED_NONE);
	EXPECT_EQ(1, LEAKY_BLOCKED_LIMIT);
	EXPECT_EQ(2, LEAKY_BLOCKED_HOLD);
	EXPECT_EQ(3, LEAKY_BLOCKED_LEASES);
	EXPECT_EQ(4, LEAKY_BLOCKED_HANDLER);

	EXPECT_EQ(3072, LEAKY_WAIT_BIN_NS(3));
	EXPECT_EQ(10240, LEAKY_WAIT_BIN_NS(9));
	EXPECT_EQ(7ULL << 48, LEAKY_WAIT_BIN_NS(159));
}

TEST_HARNESS_MAIN
