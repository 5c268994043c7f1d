// SPDX-License-Identifier: MIT
/* The alternatives, but for Redis and nginx, and the floors. */
#include <err.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "bench.h"

static int fd;

static uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static void lock_attach(void)
{
	fd = (int)CHECK(open("lock", O_RDWR | O_CREAT, 0600));
}

/* The lock's holder sleeps. Its stamp may be backdated by @slack, to make up for waking late. */
static void lock_turn_within(uint64_t slack)
{
	uint64_t stamp = 0, due, moment;

	CHECK(flock(fd, LOCK_EX));
	CHECK(pread(fd, &stamp, sizeof(stamp), 0));
	due = stamp + board->period;
	moment = now();
	if (due > moment) {
		sleep_until(CLOCK_MONOTONIC, due);
		moment = later(due, now() - slack);
	}
	CHECK(pwrite(fd, &moment, sizeof(moment), 0));
	CHECK(flock(fd, LOCK_UN));
}

static void lock_turn(void)
{
	lock_turn_within(0);
}

static void tuned_lock_turn(void)
{
	lock_turn_within(board->period / 2);
}

static void lock_destroy(void)
{
	unlink("lock");
}

const struct limiter lock_file = { "flock", NULL, lock_attach, lock_turn, lock_destroy };
const struct limiter lock_file_tuned = {
	"flock+", NULL, lock_attach, tuned_lock_turn, lock_destroy
};

static atomic_ullong *next_slot;

static void memory_create(void)
{
	next_slot = share(sizeof(*next_slot), -1);
}

static void memory_turn(void)
{
	unsigned long long moment = now(), next = *next_slot, slot;

	do
		slot = later(next, moment);
	while (!atomic_compare_exchange_weak(next_slot, &next, slot + board->period));

	/* A slot that another caller has just pushed past our reading is due already. */
	if (slot > moment && slot > now())
		sleep_until(CLOCK_MONOTONIC, slot);
}

static void memory_destroy(void)
{
	munmap(next_slot, sizeof(*next_slot));
}

const struct limiter shared_memory = { "shm", memory_create, NULL, memory_turn, memory_destroy };

static void exec_go(const char *kind)
{
	CHECK(dup2(board_fd, STDIN_FILENO));
	execlp("leaky-bench-go", "leaky-bench-go", kind, NULL);
	err(1, "leaky-bench-go");
}

static void rate_attach(void)
{
	exec_go("rate");
}

static void ticker_attach(void)
{
	exec_go("ticker");
}

static void map_attach(void)
{
	board->keys = key_count;
	exec_go("map");
}

const struct limiter go_map = { .name = "go-map", .attach = map_attach };
const struct limiter go_rate = { .name = "go-rate", .attach = rate_attach };
const struct limiter go_ticker = { .name = "go-ticker", .attach = ticker_attach };

static void empty_turn(void)
{
	getppid();
}

static void null_attach(void)
{
	fd = (int)CHECK(open("/dev/null", O_WRONLY));
}

static void null_turn(void)
{
	if (write(fd, "\n", 1) < 0)
		err(1, "/dev/null");
}

const struct limiter empty_call = { .name = "getppid", .turn = empty_turn };
const struct limiter null_write = { .name = "floor", .attach = null_attach, .turn = null_turn };

static void timer_attach(void)
{
	struct itimerspec spec = { timespec_of(board->period), timespec_of(own_phase()) };

	fd = (int)CHECK(timerfd_create(CLOCK_MONOTONIC, 0));
	CHECK(timerfd_settime(fd, TFD_TIMER_ABSTIME, &spec, NULL));
}

static void timer_turn(void)
{
	uint64_t expirations;

	CHECK(read(fd, &expirations, sizeof(expirations)));
}

/* Each caller has a timer of its own. */
const struct limiter timer = { .name = "floor", .attach = timer_attach, .turn = timer_turn };
