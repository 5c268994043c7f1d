// SPDX-License-Identifier: MIT
/*
 * The note on a terminal when a wait grows long. A thread writes it, because an
 * alarm would take the request out of the line.
 */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "turn.h"

#define NOTE_AFTER_SEC	2

static pthread_t thread;
static bool running;
static sem_t wait_over;
static int bucket_fd;

static bool still_waiting(void)
{
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += NOTE_AFTER_SEC;
	while (sem_timedwait(&wait_over, &until))
		if (errno != EINTR)
			return true;
	return false;
}

/*
 * Under xargs, standard input is no terminal, and a long wait is normal. The note
 * then comes only once the line has stopped moving.
 */
static void *write_note(void *unused)
{
	struct leaky_info info;
	uint64_t turns;

	if (leaky_info(bucket_fd, &info))
		return unused;
	do {
		turns = info.counters.turns;
		if (!still_waiting() || leaky_info(bucket_fd, &info))
			return unused;
	} while (info.counters.turns != turns && !isatty(STDIN_FILENO));
	say("%s: still waiting, with %u in line (%s)", info.name, depth(&info),
	    describe_state(&info).s);
	return unused;
}

void start_note(int fd)
{
	bucket_fd = fd;
	running = isatty(STDERR_FILENO) && !sem_init(&wait_over, 0, 0) &&
		   !pthread_create(&thread, NULL, write_note, NULL);
}

void stop_note(void)
{
	if (!running)
		return;
	sem_post(&wait_over);
	pthread_join(thread, NULL);
}
