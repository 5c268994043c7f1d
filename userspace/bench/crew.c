// SPDX-License-Identifier: MIT
/* The crew: callers that take turns at one limiter, as fast as it lets them, until killed. */
#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

struct board *board;
int board_fd, caller;
uint64_t given_ns;

static const struct limiter *running;
static pid_t pids[CALLERS_MAX];

static void take_turns(const struct limiter *limiter)
{
	void (*turn)(void) = limiter->turn;
	atomic_ullong *turns;

	/* Mapped anew, as a child would otherwise fault on each page of the log. */
	board = share(sizeof(*board), board_fd);
	turns = &board->caller[caller].turns;
	if (limiter->attach)
		limiter->attach();
	board->ready++;

	if (board->period == FREE)
		for (uint64_t n = 0;; atomic_store_explicit(turns, ++n, memory_order_relaxed))
			turn();

	for (;; ++*turns) {
		uint64_t entry;

		turn();
		entry = board->logged++ % TURNS_MAX;
		board->log[entry] = now();
		board->given[entry] = given_ns;
	}
}

/* Lets the crew run for a while, and makes sure that all of it still does. */
static void watch(uint64_t ns)
{
	sleep_for(ns);
	if (waitpid(-1, NULL, WNOHANG) > 0)
		errx(1, "a process of %s died", running->name);
}

void crew_start(const struct limiter *limiter, int callers, uint64_t period)
{
	/* A limiter with no turn() is a program, whose callers are its threads. */
	int processes = limiter->turn ? callers : 1;

	if (!board) {
		board_fd = (int)CHECK(memfd_create("board", 0));
		CHECK(ftruncate(board_fd, sizeof(*board)));
		board = share(sizeof(*board), board_fd);
	}
	memset(board, 0, sizeof(*board));
	board->period = period;
	board->callers = callers;

	running = limiter;
	if (limiter->create)
		limiter->create();
	for (caller = 0; caller < processes; caller++) {
		pids[caller] = fork_child();
		if (!pids[caller])
			take_turns(limiter);
	}
	while (board->ready < board->callers)
		watch(LEAKY_MSEC);
}

void crew_signal(int signal)
{
	for (int i = 0; i < CALLERS_MAX && pids[i]; i++)
		kill(pids[i], signal);
}

/* Leaves the limiter standing. */
void crew_kill(void)
{
	crew_signal(SIGKILL);
	for (int i = 0; i < CALLERS_MAX; i++)
		kill_child(&pids[i]);
}

void crew_stop(void)
{
	crew_kill();
	if (running && running->destroy)
		running->destroy();
	running = NULL;
}

uint64_t crew_turns(void)
{
	uint64_t turns = 0;

	for (uint64_t i = 0; i < board->callers; i++)
		turns += board->caller[i].turns;
	return turns;
}

/* Waits for @turns more, waking as seldom as it can. */
void crew_await(uint64_t turns)
{
	uint64_t goal = crew_turns() + turns, done;

	while ((done = crew_turns()) < goal)
		watch((goal - done) * board->period + LEAKY_MSEC);
}

/*
 * When this caller should begin, if each has its own pace. None coincide with
 * each other or with the scheduler's tick, which would disturb every turn.
 */
uint64_t own_phase(void)
{
	uint64_t period = board->period;

	return (now() / period + 1) * period + period * (2 * caller + 1) / (2 * board->callers);
}
