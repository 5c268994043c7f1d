// SPDX-License-Identifier: MIT
/* When turns come, as the callers see them: at length, after a stall, after deaths. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench.h"

/* The floor is one process on one timerfd. */
static void start_warm(const struct limiter *limiter, uint64_t period)
{
	crew_start(limiter, limiter == &timer ? 1 : CALLERS, period);
	crew_await(4UL * CALLERS);
}

/* Takes @count turns into @times, and stops the crew. */
static void record(uint64_t *times, size_t count)
{
	uint64_t first = board->logged;

	/* With some to spare, as a caller may be killed before it has filled its entry. */
	crew_await(count + 2UL * CALLERS);
	crew_stop();
	for (size_t i = 0; i < count; i++)
		times[i] = board->log[(first + i) % TURNS_MAX];
	sort(times, count);
}

/* Reports the rate as a percentage, and the p99 of the gaps' errors. */
static void measure_rate(const struct limiter *limiter, const char *prefix, int hz, size_t gaps)
{
	uint64_t period = LEAKY_SEC / hz, times[TURNS_MAX];
	char figure[32];

	start_warm(limiter, period);
	record(times, gaps + 1);
	snprintf(figure, sizeof(figure), "%srate-%d", prefix, hz);
	report(figure, limiter->name,
	       100.0 * (double)(gaps * period) / (double)(times[gaps] - times[0]));

	for (size_t i = 0; i < gaps; i++)
		times[i] = llabs((long long)(times[i + 1] - times[i] - period));
	snprintf(figure, sizeof(figure), "%sgap-%d", prefix, hz);
	report(figure, limiter->name, quantile(times, gaps, 0.99));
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

/* Reports the most turns in any half period, and each turn's time from the stop, for the plot. */
static void measure_stall(const struct limiter *limiter)
{
	uint64_t period = 10 * LEAKY_MSEC, stop, most = 0, *log;

	start_warm(limiter, period);
	between_turns();
	stop = now();
	crew_signal(SIGSTOP);
	sleep_until(CLOCK_MONOTONIC, stop + 30 * period);
	crew_signal(SIGCONT);
	report("stall-ns", limiter->name, (double)(now() - stop));
	crew_await(3UL * CALLERS);
	crew_stop();

	log = board->log;
	sort(log, board->logged);
	for (uint64_t i = 0, from = 0; i < board->logged; i++) {
		while (log[i] - log[from] >= period / 2)
			from++;
		if (log[i] > stop && i - from + 1 > most)
			most = i - from + 1;
		report("turn", limiter->name, (double)(int64_t)(log[i] - stop));
	}
	report("stall", limiter->name, (double)most);
}

void part_stall(void)
{
	compare_limiters(measure_stall);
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

static void measure_contention(const struct limiter *limiter)
{
	uint64_t turns[CALLERS];

	measure_throughput(limiter);
	measure_rate(limiter, "smp-", 1000, 2000);
	for (int i = 0; i < CALLERS; i++)
		turns[i] = board->caller[i].turns;
	report("share", limiter->name,
	       100 * quantile(turns, CALLERS, 0) * CALLERS / (double)crew_turns());
}

void part_contention(void)
{
	measure_throughput(&null_write);
	measure_rate(&timer, "smp-", 1000, 2000);
	compare_limiters(measure_contention);
}
