/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The device through raw ioctls. A function that returns an int status gives zero or a
 * negative errno. The macros take the designated initialisers of the ABI's structs.
 */
#ifndef SELFTESTS_BUCKET_H
#define SELFTESTS_BUCKET_H

#include <linux/leaky.h>
#include <stdint.h>
#include <sys/stat.h>

#include "system.h"

#define CONTROL		"/dev/leaky"
#define NODES		"/dev/leaky.d/"
/* The bucket of a test that needs only one. */
#define NAME		"b"

#define RATE(n, ns, ...) { .kind = LEAKY_RATE, .amount = (n), .window_ns = (ns), __VA_ARGS__ }
#define QUOTA(n, ns, ...) { .kind = LEAKY_QUOTA, .amount = (n), .window_ns = (ns), __VA_ARGS__ }
#define GAP(ns, ...) { .kind = LEAKY_GAP, .amount = 1, .window_ns = (ns), __VA_ARGS__ }
#define EVERY(ns, ...) RATE(1, ns, __VA_ARGS__)

/* Adds to the mask every field that is not zero, and the kind of every limit. */
struct leaky_settings with_mask(struct leaky_settings settings);
#define SETTINGS(...) with_mask((struct leaky_settings){ __VA_ARGS__ })

int ctl(int fd, unsigned long cmd, const void *arg);
#define CONFIGURE(fd, ...) configure(fd, SETTINGS(__VA_ARGS__))
int configure(int fd, struct leaky_settings settings);
int hold(int fd, __u64 ns);
int pass(int fd, unsigned long cost);
int cancel(int fd, __u64 id);
int finish(int fd, __u64 id);
int finish_at_cost(int fd, __u64 id, __u32 cost);

/* An allowance of requests. */
#define LEFT(n, ns, ...) { .left = (n), .ends_ns = (ns), .unit = LEAKY_LIMIT_REQUESTS, __VA_ARGS__ }
#define FOLLOW(fd, ...) ctl(fd, LEAKY_IOC_FOLLOW, &(struct leaky_follow){ __VA_ARGS__ })
#define CHARGE(fd, ...) ctl(fd, LEAKY_IOC_CHARGE, &(struct leaky_charge){ __VA_ARGS__ })
#define FINISH(fd, ...) ctl(fd, LEAKY_IOC_FINISH, &(struct leaky_finish){ __VA_ARGS__ })

/* A valid wish for a gate with mode 0600 and one turn an hour. */
struct leaky_create plan(const char *name);
/* The same for the name "PREFIX@n". */
struct leaky_create numbered_plan(const char *prefix, int n);
int create(struct leaky_create wish);
/* Returns a descriptor or a negative errno. */
int open_bucket(const char *name, int flags);
/* The node must exist. */
struct stat node_of(const char *name);
/* These must succeed. Each returns a new client, open for reading and writing. */
int client_of(const char *name);
int make_from(struct leaky_create wish);
int make(const char *handler, struct leaky_settings settings);
#define GATE(...) make("", SETTINGS(__VA_ARGS__))
#define HANDLED(handler, ...) make(handler, SETTINGS(__VA_ARGS__))
/* Removes every bucket that root can. */
void remove_buckets(void);
/* Whether the module has left nothing in /dev, sysfs or /proc/devices. */
bool leaky_is_gone(void);

#define NO_SETTINGS ((struct leaky_settings){})
#define BYTES(bytes, len) ((struct leaky_key_ref){ (uintptr_t)(bytes), (len) })
#define NO_KEY BYTES(NULL, 0)
#define KEY(text) BYTES(text, strlen(text))
/* As with_mask(). */
struct leaky_extras with_extra_masks(struct leaky_extras extras);
/* A gate whose requests bring their keys, unless @extras says otherwise. */
struct leaky_create keyed_plan(struct leaky_settings settings, struct leaky_extras extras);
#define KEYED(settings, ...) make_from(keyed_plan(settings, (struct leaky_extras){ __VA_ARGS__ }))
int change_extras(int fd, struct leaky_extras extras);
#define CHANGE_EXTRAS(fd, ...) change_extras(fd, (struct leaky_extras){ __VA_ARGS__ })
int change_key(int fd, struct leaky_key_ref key, struct leaky_settings settings);
#define CHANGE_KEY(fd, key, ...) change_key(fd, key, SETTINGS(__VA_ARGS__))
int pass_key(int fd, struct leaky_key_ref key, __u32 cost);
/* The key must be known. */
struct leaky_key_info key_info(int fd, const char *name);

/* A calendar for a quota of cost with this @window. It has @moment, on the clock of now(). */
struct leaky_calendar every(__u64 window, __u64 moment);
#define ONLY(calendar) ((struct leaky_calendars){ (uintptr_t)&(calendar), 1 })
/* Fills in @calendar for the first quota of @s, if it has one. */
struct leaky_calendars calendars_for(const struct leaky_settings *s,
				     struct leaky_calendar *calendar);

struct saved {
	struct leaky_usage usage;
	struct leaky_use uses[LEAKY_USES_MAX];
};

int save(int fd, __u32 flags, struct saved *saved);
int restore(int fd, const struct saved *saved);

/* Names the bucket's shared record, or with "" none. */
int share(int fd, const char *record);
/* It must succeed. */
struct leaky_report take_report(int fd);
int give_credit(int fd, struct leaky_credit credit);
/* Takes a report and answers it, which must succeed. */
void grant(int fd, __u64 cost, __u64 requests, __u64 life_ns);
/* Whether poll() gives POLLPRI now. */
bool report_due(int fd);
int report_key(int fd, __u32 question, const char *name, struct leaky_key_report *report);
int give_key_credit(int fd, struct leaky_key_credit credit);

/* Whether each request, and each turn, is accounted for. */
bool balanced(const struct leaky_info *in);
/* Every snapshot is checked: its counters must balance. */
struct leaky_info info(int fd);
unsigned int depth(int fd);
void await_depth(int fd, unsigned int waiting);
/* How many of the module's hrtimers are armed. */
int armed_timers(void);

/* Notes the state of a bucket in which nothing is about to happen, for unchanged(). */
void watch(int fd);
bool unchanged(void);

/* The outcome's result is the ioctl's, even where the module fills in no outcome. */
struct leaky_outcome issue(int fd, unsigned long cmd, struct leaky_call *call);
#define DO(fd, ...) issue(fd, LEAKY_IOC_DO, &(struct leaky_call){ __VA_ARGS__ })
#define SUBMIT(fd, ...) issue(fd, LEAKY_IOC_SUBMIT, &(struct leaky_call){ __VA_ARGS__ })
#define PAYLOAD(data, len) .payload = (uintptr_t)(data), .payload_len = (len)
#define REPLY(data, size) .reply = (uintptr_t)(data), .reply_size = (size)

/* Submits @count requests, which must be accepted. */
void enqueue(int fd, unsigned int count, struct leaky_call call);
#define ENQUEUE(fd, count, ...) enqueue(fd, count, (struct leaky_call){ __VA_ARGS__ })
/* Waits for the next completion, which must have no reply. */
struct leaky_completion reap(int fd);

/*
 * Whether the next completion has this tag and result, and came at @ms: for a served
 * request that is its turn, for any other the return of read(). Says so if not.
 */
bool ends(int fd, __u64 tag, int result, __u64 ms);
/* Whether the next @count are served at @ms and then every @period_ms. */
bool paced(int fd, unsigned int count, __u64 ms, __u64 period_ms);
/* Whether the next @count are served, however late, and none within @gap_ns of another. */
bool spaced(int fd, unsigned int count, __u64 gap_ns);

/* Writes @text, and returns the count or a negative errno. */
long put(int fd, const char *text);
/* Waits for a line, and returns it without its newline. It lasts until the next call. */
const char *next_answer(int fd);

/* A process that makes one blocking request. It shares this struct with its parent. */
struct caller {
	struct leaky_call call;
	const char *text;	/* if set, write() this instead */
	__u64 end_ns;
	int result;
	pid_t pid;
};

/* The request is made at @ms. */
struct caller *start_caller(int fd, __u64 ms, struct caller what);
#define CALLER(fd, ms, ...) start_caller(fd, ms, (struct caller){ .call = { __VA_ARGS__ } })
#define WRITER(fd, ms, bytes) start_caller(fd, ms, (struct caller){ .text = (bytes) })
/* Waits for it to exit, and returns its result. */
int result_of(struct caller *caller);
/* As ends(). A writer's turn is the return of write(). */
bool returns(struct caller *caller, int result, __u64 ms);

#endif
