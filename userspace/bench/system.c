// SPDX-License-Identifier: MIT
/* Clocks, processes, servers and shared memory. Any failure ends the benchmark. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"

long check(long ret, const char *what)
{
	if (ret >= 0)
		return ret;
	if (ret != -1 || !errno)
		errno = (int)-ret;
	err(1, "%s", what);
}

uint64_t now_on(clockid_t clock)
{
	struct timespec ts;

	clock_gettime(clock, &ts);
	return ts.tv_sec * LEAKY_SEC + ts.tv_nsec;
}

uint64_t now(void)
{
	return now_on(CLOCK_MONOTONIC);
}

struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / LEAKY_SEC), (long)(ns % LEAKY_SEC) };
}

void sleep_until(clockid_t clock, uint64_t moment)
{
	struct timespec ts = timespec_of(moment);

	CHECK(-clock_nanosleep(clock, TIMER_ABSTIME, &ts, NULL));
}

void sleep_for(uint64_t ns)
{
	sleep_until(CLOCK_MONOTONIC, now() + ns);
}

/* Maps @fd, or fresh memory for -1, so that children share it. */
void *share(size_t size, int fd)
{
	int flags = MAP_SHARED | MAP_POPULATE | (fd < 0 ? MAP_ANONYMOUS : 0);
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	return memory;
}

/* A fork() whose child dies with the benchmark. */
pid_t fork_child(void)
{
	pid_t pid = (pid_t)CHECK(fork());

	if (!pid)
		CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	return pid;
}

void kill_child(pid_t *pid)
{
	if (!*pid)
		return;
	kill(*pid, SIGKILL);
	waitpid(*pid, NULL, 0);
	*pid = 0;
}

/* Returns a Unix socket that is connected to @path, or -1 and errno. */
int connect_to(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = (int)CHECK(socket(AF_UNIX, SOCK_STREAM, 0));

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (!connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;
	close(fd);
	return -1;
}

/* Runs a program, and returns once it listens at @path. */
pid_t start_server(char *const *argv, const char *path)
{
	pid_t pid = fork_child();
	int fd;

	if (!pid) {
		execvp(argv[0], argv);
		err(1, "%s", argv[0]);
	}
	while ((fd = connect_to(path)) < 0) {
		if (waitpid(pid, NULL, WNOHANG))
			errx(1, "%s did not start", argv[0]);
		sleep_for(10 * LEAKY_MSEC);
	}
	close(fd);
	return pid;
}

static int compare(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

void sort(uint64_t *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare);
}

/* Sorts @values. */
double quantile(uint64_t *values, size_t count, double q)
{
	sort(values, count);
	return (double)values[(size_t)(q * (double)(count - 1))];
}
