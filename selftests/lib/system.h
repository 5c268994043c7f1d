/* SPDX-License-Identifier: GPL-2.0 */
/* Time, files, processes and modules, as the tests need them. */
#ifndef SELFTESTS_SYSTEM_H
#define SELFTESTS_SYSTEM_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <unistd.h>

#define US	1000ULL
#define MS	(1000 * US)
#define SEC	(1000 * MS)
#define HOUR	(3600 * SEC)
#define DAY	(24 * HOUR)

#define __always_unused	__attribute__((unused))

/* For what a test relies on rather than examines: aborts it unless @condition holds. */
#define must(condition) \
	((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
void give_up(const char *file, int line, const char *what) __attribute__((noreturn));

/* Turns libc's -1 and errno into a negative errno. */
long or_errno(long ret);

/* Whether this kernel's checkers make each call tens of times slower. */
bool instrumented(void);

__u64 now(void);
void sleep_until(__u64 ns);
void sleep_for(__u64 ns);

/* A test's timeline, in ms. It starts now, or late enough to start processes first. */
void start_clock(void);
void start_clock_soon(void);
__u64 at(__u64 ms);
void sleep_to(__u64 ms);

/* How long the instruction clock may need for a test's few calls between two moments. */
__u64 tolerance(void);
/* Whether @ns is not before at(@ms), nor over the tolerance after it. Says so if not. */
bool is_at(__u64 ms, __u64 ns);

/* The text lasts until the next call. */
char *read_file(const char *path);
/* Returns zero or a negative errno. */
int write_file(const char *path, const char *text);
/* The number after the first @key in a file. */
long long read_number(const char *path, const char *key);
int count_of(const char *text, const char *word);

/* Two users with no privilege. Each has a group of the same number; Alice is also in STAFF. */
enum { ALICE = 1001, BOB = 1002, STAFF = 1050 };

/* fork(), but the child does not outlive its parent. */
pid_t spawn(void);
/* Waits for a child, which must succeed. */
void join(pid_t pid);
void kill_and_join(pid_t pid);
void become(uid_t uid);
/* Leaves the caller with just these, such as 1 << CAP_CHOWN. It must have been root. */
void use_capabilities(__u32 mask);
void pin_to_cpu(int cpu);

/* Each runs the block that follows in a child, and waits for it. EXPECT works there. */
#define in_child() \
	for (pid_t child_ = spawn(); child_ ? (join(child_), false) : true; _exit(0))
#define as_user(uid) \
	for (pid_t user_ = spawn(); user_ ? (join(user_), false) : (become(uid), true); _exit(0))

#define CGROUP "/sys/fs/cgroup/leaky-test"

/* Moves a process, or with 0 the caller, into CGROUP, which has a memory controller. */
void enter_cgroup(pid_t pid);
void remove_cgroup(void);
/* Moves the caller into CGROUP, and makes it that user. */
void confine(uid_t uid);
long long charged_bytes(void);
/* The kernel charges ahead, up to 64 pages on each CPU. */
#define CHARGE_ERROR (sysconf(_SC_NPROCESSORS_ONLN) * 66LL * getpagesize())

/* Loads $LEAKY_MODULES/@name.ko. These two return zero or a negative errno. */
int try_module(const char *name, const char *parameters);
int unload_module(const char *name);
/* These must succeed. */
void load_module(const char *name);
void reload_leaky(const char *parameters);

#define RELOADER	"/sys/module/leaky/parameters/reloader"
/* Returns zero or a negative errno. */
int set_reloader(pid_t pid);

/* Records one trace event, or a whole system's, with times from CLOCK_BOOTTIME. */
void start_trace(const char *events);
/* Returns what was recorded, as read_file() does. */
char *stop_trace(void);

/* These run the leaky command. A NULL argument ends the list, and the second must succeed. */
void exec_leaky(const char *verb, const char *first, const char *second);
void run_leaky(const char *verb, const char *first, const char *second);

#endif
