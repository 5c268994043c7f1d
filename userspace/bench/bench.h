/* SPDX-License-Identifier: MIT */
#ifndef BENCH_H
#define BENCH_H

#include <leaky.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#define USEC		UINT64_C(1000)
/* A period so short that every turn is free. */
#define FREE		1
#define QUEUED_PERIOD	(500 * USEC)
#define KEY_LEN		16
#define CALLERS		16
#define CALLERS_MAX	256
#define BUCKETS_MAX	256
#define TURNS_MAX	8192

/**
 * struct limiter - one way to get a turn each period
 * @name: its column in the report
 * @create: makes what the callers share; optional
 * @attach: readies a caller, in its own process; optional
 * @turn: returns at that caller's next turn; NULL if @attach starts a program
 * @destroy: cleans up, even after a @create that failed; optional
 */
struct limiter {
	const char *name;
	void (*create)(void);
	void (*attach)(void);
	void (*turn)(void);
	void (*destroy)(void);
};

extern const struct limiter by_library, by_write, by_echo, by_own_bucket;
extern const struct limiter by_call, by_credit, by_text;
extern const struct limiter lock_file, lock_file_tuned, shared_memory, redis, go_rate, go_ticker;
extern const struct limiter go_map, nginx_plain, nginx_limited;
extern const struct limiter empty_call, null_write, timer;

/* What the callers share with the benchmark. callers.go has the same layout, up to given. */
struct board {
	uint64_t period;
	uint64_t callers;
	/* The Go map is told how many keys to use, and tells how much memory they took. */
	uint64_t keys, bytes;
	atomic_ullong ready;
	/* Paced turns are logged in order. Free ones are too cheap for that. */
	atomic_ullong logged;
	uint64_t log[TURNS_MAX];
	/* A cache line or two each, so that counting adds no contention. */
	struct {
		atomic_ullong turns;
		uint64_t pad[15];
	} caller[CALLERS_MAX];
	/* For each entry of the log, the caller's given_ns. */
	uint64_t given[TURNS_MAX];
};

/* crew.c */
extern struct board *board;
extern int board_fd;
/* Which caller this process is. */
extern int caller;
/* With by_call, the moment on CLOCK_BOOTTIME that the module gives for its last turn. */
extern uint64_t given_ns;
void crew_start(const struct limiter *limiter, int callers, uint64_t period);
void crew_signal(int signal);
void crew_kill(void);
void crew_stop(void);
uint64_t crew_turns(void);
void crew_await(uint64_t turns);
uint64_t own_phase(void);

/* buckets.c */
const char *bucket_name(int index);
void bucket_create(uint64_t period, uint32_t capacity, const char *handler);
void bucket_create_with(uint64_t period, uint32_t capacity, const char *handler,
			const struct leaky_extras *extras);
int bucket_open(int index);
void buckets_remove(void);

/* cost.c */
double crew_turn_ns(uint64_t span);
double free_turn_ns(const struct limiter *limiter, int callers, uint64_t span);
double queued_turn_ns(const struct limiter *limiter, int callers, uint64_t period);

/* keys.c */
/* How many keys the next crew uses. */
extern uint32_t key_count;
const char *next_key(void);

/* scale.c */
double memory_used(void);

/* main.c */
/* Whether to leave out the alternatives. */
extern bool quick;
void report(const char *figure, const char *subject, double value);
void compare_alternatives(void (*measure)(const struct limiter *limiter));
/* This measures by_library first. */
void compare_limiters(void (*measure)(const struct limiter *limiter));

/* system.c */
long check(long ret, const char *what);
uint64_t now_on(clockid_t clock);
uint64_t now(void);
struct timespec timespec_of(uint64_t ns);
void sleep_until(clockid_t clock, uint64_t moment);
void sleep_for(uint64_t ns);
void *share(size_t size, int fd);
pid_t fork_child(void);
void kill_child(pid_t *pid);
int connect_to(const char *path);
pid_t start_server(char *const *argv, const char *path);
void sort(uint64_t *values, size_t count);
double quantile(uint64_t *values, size_t count, double q);

/* Dies on -1 and errno, as on a negative errno. */
#define CHECK(call)	check(call, #call)

/* The parts, in cost.c, keys.c, pace.c and scale.c. */
void part_free(void);
void part_queued(void);
void part_buckets(void);
void part_command(void);
void part_node(void);
void part_python(void);
void part_go(void);
void part_proxy(void);
void part_follow(void);
void part_pace(void);
void part_stall(void);
void part_kill(void);
void part_contention(void);
void part_spacing(void);
void part_wall_stall(void);
void part_async(void);
void part_depth(void);
void part_memory(void);
void part_idle(void);
void part_keys(void);
void part_fair(void);

#endif /* BENCH_H */
