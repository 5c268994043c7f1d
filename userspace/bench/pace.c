// SPDX-License-Identifier: MIT
/* When turns come, as the callers see them: at length, after a stall, after deaths. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "bench.h"

/* The subject of the figures that come from the module's own times of the turns. */
#define MODULE		"module"
#define WALL_RUNS	5

/* The floor is one process on one timerfd. */
static void start_warm(const struct limiter *limiter, uint64_t period)
{
	crew_start(limiter, limiter == &timer ? 1 : CALLERS, period);
	crew_await(4UL * CALLERS);
}

static void report_as(const char *prefix, const char *figure, const char *subject, double value)
{
	char name[32];

	snprintf(name, sizeof(name), "%s%s", prefix, figure);
	report(name, subject, value);
}

/* Reports the rate as a percentage, and the p99 of the gaps' errors, from entry @first of @log. */
static void report_rate(const char *prefix, const char *subject, const uint64_t *log,
			uint64_t first, size_t gaps)
{
	uint64_t period = board->period, times[TURNS_MAX];
	unsigned long long hz = LEAKY_SEC / period;
	char figure[32];

	for (size_t i = 0; i <= gaps; i++)
		times[i] = log[(first + i) % TURNS_MAX];
	sort(times, gaps + 1);
	snprintf(figure, sizeof(figure), "rate-%llu", hz);
	report_as(prefix, figure, subject,
		  100.0 * (double)(gaps * period) / (double)(times[gaps] - times[0]));

	for (size_t i = 0; i < gaps; i++)
		times[i] = llabs((long long)(times[i + 1] - times[i] - period));
	snprintf(figure, sizeof(figure), "gap-%llu", hz);
	report_as(prefix, figure, subject, quantile(times, gaps, 0.99));
}

static void measure_rate(const struct limiter *limiter, const char *prefix, int hz, size_t gaps)
{
	uint64_t first;

	start_warm(limiter, LEAKY_SEC / hz);
	first = board->logged;
	/* With some to spare, as a caller may be killed before it has filled its entry. */
	crew_await(gaps + 1 + 2UL * CALLERS);
	crew_stop();
	report_rate(prefix, limiter->name, board->log, first, gaps);
	if (limiter == &by_call)
		report_rate(prefix, MODULE, board->given, first, gaps);
}

static void measure_pace(const struct limiter *limiter)
{
	measure_rate(limiter, "", 100, 300);
	measure_rate(limiter, "", 1000, 3000);
	measure_rate(limiter, "", 10000, 5000);
}

void part_pace(void)
{
	measure_pace(&timer);
	compare_limiters(measure_pace);
}

/* Sleeps until half a period after a turn. */
static void between_turns(void)
{
	uint64_t last = board->log[(board->logged - 1) % TURNS_MAX];

	sleep_until(CLOCK_MONOTONIC, last + board->period * 3 / 2);
}

/* Reports the most turns in any half period, and each turn's time from the stop. It sorts @log. */
static void report_turns(const char *prefix, const char *subject, uint64_t *log, uint64_t stop)
{
	uint64_t most = 0;

	sort(log, board->logged);
	for (uint64_t i = 0, from = 0; i < board->logged; i++) {
		while (log[i] - log[from] >= board->period / 2)
			from++;
		if (log[i] > stop && i - from + 1 > most)
			most = i - from + 1;
		report_as(prefix, "turn", subject, (double)(int64_t)(log[i] - stop));
	}
	report_as(prefix, "stall", subject, (double)most);
}

/* Reports how late a caller saw its turn at worst, and the turns by the module's own times. */
static void report_given(const char *prefix, uint64_t stop)
{
	uint64_t offset = now_on(CLOCK_BOOTTIME) - now();
	int64_t late = 0;

	for (uint64_t i = 0; i < board->logged; i++)
		if (board->given[i] && board->log[i] > stop)
			late = MAX(late, (int64_t)(board->log[i] + offset - board->given[i]));
	report_as(prefix, "stall-late", by_call.name, (double)late);
	report_turns(prefix, MODULE, board->given, stop + offset);
}

static void stop_and_resume(const struct limiter *limiter, const char *prefix)
{
	uint64_t period = 10 * LEAKY_MSEC, stop;

	start_warm(limiter, period);
	between_turns();
	stop = now();
	crew_signal(SIGSTOP);
	sleep_until(CLOCK_MONOTONIC, stop + 30 * period);
	crew_signal(SIGCONT);
	report_as(prefix, "stall-ns", limiter->name, (double)(now() - stop));
	crew_await(3UL * CALLERS);
	crew_stop();

	/* This comes first, since it needs the two logs in step. */
	if (limiter == &by_call)
		report_given(prefix, stop);
	report_turns(prefix, limiter->name, board->log, stop);
}

static void measure_stall(const struct limiter *limiter)
{
	stop_and_resume(limiter, "");
}

void part_stall(void)
{
	measure_stall(&by_call);
	compare_alternatives(measure_stall);
}

void part_wall_stall(void)
{
	for (int i = 0; i < WALL_RUNS; i++)
		stop_and_resume(&by_call, "smp-");
}

static void measure_kill(const struct limiter *limiter)
{
	uint64_t period = 50 * LEAKY_MSEC, start;

	/* Goroutines die only with their limiter. */
	if (!limiter->turn)
		return;

	crew_start(limiter, CALLERS, period);
	crew_await(CALLERS);
	between_turns();
	crew_kill();

	if (limiter->attach)
		limiter->attach();
	start = now();
	limiter->turn();
	report("kill", limiter->name, (double)(now() - start) / (double)period);
	crew_stop();
}

void part_kill(void)
{
	compare_limiters(measure_kill);
}

static void measure_throughput(const struct limiter *limiter)
{
	report("alone", limiter->name, 1e9 / free_turn_ns(limiter, 1, LEAKY_SEC));
	report("together", limiter->name, 1e9 / free_turn_ns(limiter, CALLERS, LEAKY_SEC));
}

void part_contention(void)
{
	measure_throughput(&null_write);
	compare_limiters(measure_throughput);
}

static void measure_spacing(const struct limiter *limiter)
{
	uint64_t turns[CALLERS];

	measure_rate(limiter, "smp-", 1000, 2000);
	for (int i = 0; i < CALLERS; i++)
		turns[i] = board->caller[i].turns;
	report("share", limiter->name,
	       100 * quantile(turns, CALLERS, 0) * CALLERS / (double)crew_turns());
}

/* The two that a target compares take turns, so that a busy spell of the host hits both. */
void part_spacing(void)
{
	measure_rate(&timer, "smp-", 1000, 2000);
	compare_alternatives(measure_spacing);
	measure_spacing(&by_call);
	for (int i = 1; i < WALL_RUNS; i++) {
		if (!quick)
			measure_spacing(&shared_memory);
		measure_spacing(&by_call);
	}
}
