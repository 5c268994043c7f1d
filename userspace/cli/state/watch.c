// SPDX-License-Identifier: MIT
/*
 * The watcher, "leaky save --watch". It sleeps until the module has news, and then writes the
 * margins. A child writes the main file and retimes the calendars, since those take as long as
 * there are keys, and turns may be waiting for their margin meanwhile.
 */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>

#include "state.h"

#define NEVER		UINT64_MAX
/* News that no turn waits for is gathered for this long after a write. */
#define GATHER_NS	(400 * LEAKY_MSEC)
/* The watcher and its children may each use this part of a CPU, and save it up for this long. */
#define CPU_DIVISOR	40
#define CPU_SAVED_NS	(20 * LEAKY_SEC)
/* After a failure it waits for a second, and for twice as long after each further one. */
#define RETRY_MAX_NS	(32 * LEAKY_SEC)
/* An older module has no news, and is saved this often. */
#define OLDER_SAVE_NS	(55 * LEAKY_SEC)
/* Zones change, and a calendar must be kept ten years long. */
#define RETIME_SECONDS	86400

/* When a kind of work may next be done. All its moments are on CLOCK_BOOTTIME. */
struct schedule {
	uint64_t paid_until;	/* The CPU time that it has used is paid for at this moment. */
	uint64_t cpu_ns;	/* It had used this much CPU time when it was last charged. */
	uint64_t retry_ns;	/* This is zero unless the last attempt failed. */
	uint64_t not_before;
};

struct watcher {
	const char *path;
	int fd;			/* This is negative while it is not the module's watcher. */
	int signals, clock;
	pid_t child;		/* This is zero while there is none. */
	uint32_t news;		/* These LEAKY_NEWS_* are yet to be written. */
	bool save_due, retime_due;
	bool retiming;		/* The last child was to retime the calendars too. */
	uint64_t last_save;	/* The last child began at this moment. */
	struct schedule own, children;
	struct margins margins;
};

static uint64_t cpu_used(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * LEAKY_SEC +
	       (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000ULL;
}

/* Notes that some work has ended with @status. @who is as for getrusage(). */
static void note_work(struct schedule *schedule, int who, int status)
{
	uint64_t now = boot_clock_ns(), cpu_ns = cpu_used(who);

	schedule->paid_until = MAX(schedule->paid_until, now) +
			       (cpu_ns - schedule->cpu_ns) * CPU_DIVISOR;
	schedule->cpu_ns = cpu_ns;
	schedule->retry_ns = status ? MIN(2 * schedule->retry_ns ?: LEAKY_SEC, RETRY_MAX_NS) : 0;
	schedule->not_before = now + schedule->retry_ns;
}

/* Returns when the work is allowed, if it may be @ahead_ns ahead of its part of the CPU. */
static uint64_t allowed_at(const struct schedule *schedule, uint64_t ahead_ns)
{
	return MAX(schedule->not_before,
		   schedule->paid_until - MIN(schedule->paid_until, ahead_ns));
}

static void let_go(struct watcher *watcher)
{
	if (watcher->fd >= 0)
		close(watcher->fd);
	watcher->fd = -1;
	watcher->news = 0;
}

/* Returns 0 or a negative errno. */
static int hear_news(struct watcher *watcher, uint32_t flags)
{
	struct leaky_watch watch = { .flags = flags };
	int err = leaky_watch(watcher->fd, &watch);

	if (err)
		let_go(watcher);
	else
		watcher->news |= watch.news;
	return err;
}

static int watch_and_save(struct watcher *watcher, struct saved *saved)
{
	int err;

	watcher->fd = try_open(LEAKY_DEFAULT_NAME, O_WRONLY);
	if (watcher->fd < 0)
		return fail_to_open(LEAKY_DEFAULT_NAME, watcher->fd);
	err = hear_news(watcher, 0);
	if (err)
		exit(fail("cannot watch the buckets: %s",
			  err == -EBUSY ? "another watcher is running" : explain_ioctl(err).s));

	/* What an earlier watcher or module left must be settled before the margins are written. */
	watcher->save_due = !saved->margins.in && saved->main.state.load == saved->now.load;
	if (!watcher->save_due && save_buckets(saved, NULL) && !saved->written) {
		let_go(watcher);
		return EXIT_FAILURE;
	}
	watcher->margins.count = 0;
	watcher->margins.head = saved->now;
	watcher->news |= LEAKY_NEWS_MARGIN;
	return 0;
}

/* The files are opened first. Their lock waits for a reload to end, and keeps the next away. */
static void find_module(struct watcher *watcher)
{
	struct saved saved;
	int status = open_saved(&saved, watcher->path);

	if (!status && module_has_watcher())
		status = watch_and_save(watcher, &saved);
	close_saved(&saved);
	watcher->own.cpu_ns = cpu_used(RUSAGE_SELF);
	note_work(&watcher->own, RUSAGE_SELF, status);
}

static void write_news(struct watcher *watcher)
{
	int status;

	/* Only the write itself is charged, or a flood of news could put the next one far off. */
	watcher->own.cpu_ns = cpu_used(RUSAGE_SELF);
	if (hear_news(watcher, LEAKY_WATCH_BEGIN))
		return;
	watcher->save_due |= watcher->news & LEAKY_NEWS_KEYS;
	status = write_margins(&watcher->margins);
	watcher->save_due |= watcher->margins.newly_gone;
	watcher->news = status ? LEAKY_NEWS_MARGIN : 0;
	note_work(&watcher->own, RUSAGE_SELF, status);
}

/* Does the watcher's own work if that is due, and returns when to come again. */
static uint64_t tend_module(struct watcher *watcher, uint64_t now)
{
	uint64_t due = watcher->own.not_before;

	if (watcher->fd < 0 && !module_has_watcher()) {
		watcher->save_due |= now - watcher->last_save >= OLDER_SAVE_NS;
		return now + LEAKY_SEC;
	}
	/* Half of the saved CPU time is kept for the writes that turns wait for. */
	if (watcher->news & LEAKY_NEWS_MARGIN)
		due = allowed_at(&watcher->own, CPU_SAVED_NS);
	else if (watcher->news)
		due = MAX(allowed_at(&watcher->own, CPU_SAVED_NS / 2),
			  watcher->margins.written_at + GATHER_NS);
	else if (watcher->fd >= 0)
		return NEVER;
	if (due > now)
		return due;

	if (watcher->fd < 0)
		find_module(watcher);
	else
		write_news(watcher);
	return now;
}

/* It keeps the files locked throughout, so that it has no bucket open during a reload. */
static int work_as_child(const struct watcher *watcher)
{
	struct saved saved;
	int status = open_saved(&saved, watcher->path);

	if (watcher->retime_due)
		retime_buckets();
	status = status ?: save_buckets(&saved, NULL);
	close_saved(&saved);
	return status;
}

/* Starts a child if its work is due, and returns when to come again. */
static uint64_t tend_child(struct watcher *watcher, uint64_t now)
{
	/* A calendar that is out of step may bring room back early, so that does not wait. */
	uint64_t due = allowed_at(&watcher->children, watcher->retime_due ? NEVER : CPU_SAVED_NS);

	if (watcher->child || !(watcher->save_due || watcher->retime_due) ||
	    !is_device(LEAKY_DEFAULT_NAME))
		return NEVER;
	if (due > now)
		return due;

	watcher->child = fork();
	if (!watcher->child) {
		let_go(watcher);
		_exit(work_as_child(watcher));
	}
	if (watcher->child < 0) {
		watcher->child = 0;
		note_work(&watcher->children, RUSAGE_CHILDREN, fail("cannot start a save: %m"));
		return now;
	}
	watcher->save_due = false;
	watcher->retiming = watcher->retime_due;
	watcher->retime_due = false;
	watcher->last_save = boot_clock_ns();
	return NEVER;
}

static void reap_child(struct watcher *watcher)
{
	int status;

	if (!watcher->child || waitpid(watcher->child, &status, WNOHANG) <= 0)
		return;
	watcher->child = 0;
	watcher->save_due |= status;
	watcher->retime_due |= status && watcher->retiming;
	if (!status && forget_gone(&watcher->margins, watcher->last_save) && watcher->fd >= 0)
		watcher->news |= LEAKY_NEWS_BUCKET;
	note_work(&watcher->children, RUSAGE_CHILDREN, status);
}

/* The timer becomes readable in a day, or as soon as the clock is set. */
static void watch_clock(struct watcher *watcher)
{
	const struct itimerspec tomorrow = { .it_value.tv_sec = time(NULL) + RETIME_SECONDS };
	uint64_t expirations;

	/* It fails if the clock was set, and reading it is what clears that. */
	(void)!read(watcher->clock, &expirations, sizeof(expirations));
	timerfd_settime(watcher->clock, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
			&tomorrow, NULL);
	watcher->retime_due = true;
	/* Every moment in the files changes with the clock. */
	if (watcher->fd >= 0)
		watcher->news |= LEAKY_NEWS_BUCKET;
}

/* Sleeps until @moment or until something happens. Returns false once it is told to stop. */
static bool sleep_until(struct watcher *watcher, uint64_t moment)
{
	/* No further news can bring the next write forward once a margin is wanted. */
	struct pollfd fds[] = {
		{ watcher->fd, watcher->news & LEAKY_NEWS_MARGIN ? 0 : POLLPRI, 0 },
		{ watcher->clock, POLLIN, 0 },
		{ watcher->signals, POLLIN, 0 },
	};
	uint64_t now = boot_clock_ns(), ns = moment - MIN(moment, now);
	struct signalfd_siginfo signal;

	poll(fds, ARRAY_SIZE(fds),
	     moment == NEVER ? -1 : (int)MIN(howmany(ns, LEAKY_MSEC), INT_MAX));
	/* During a reload this fails, and lets go of the module. */
	if (fds[0].revents)
		hear_news(watcher, 0);
	if (fds[1].revents)
		watch_clock(watcher);
	if (!fds[2].revents || read(watcher->signals, &signal, sizeof(signal)) < 0)
		return true;
	reap_child(watcher);
	return signal.ssi_signo == SIGCHLD;
}

/* Services that start after this find their turns counted. It does nothing without systemd. */
static void tell_systemd_ready(void)
{
	const char *name = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t len = name ? strnlen(name, sizeof(address.sun_path)) : 0;
	int fd = len ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1;

	if (fd < 0)
		return;
	memcpy(address.sun_path, name, len);
	if (*name == '@')
		address.sun_path[0] = '\0';
	sendto(fd, "READY=1", strlen("READY=1"), 0, (struct sockaddr *)&address,
	       offsetof(struct sockaddr_un, sun_path) + len);
	close(fd);
}

static int start_watcher(struct watcher *watcher)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGCHLD, SIG_DFL);
	watcher->signals = signalfd(-1, &signals, SFD_CLOEXEC);
	watcher->clock = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
	if (watcher->signals < 0 || watcher->clock < 0)
		return fail("cannot watch the signals and the clock: %m");

	watch_clock(watcher);
	find_module(watcher);
	tell_systemd_ready();
	return 0;
}

/* The margins stay in force until the last save is on the disk. */
static int stop_watcher(struct watcher *watcher)
{
	struct saved saved;
	int status;

	if (watcher->child && !kill(watcher->child, SIGKILL))
		waitpid(watcher->child, NULL, 0);
	if (!is_device(LEAKY_DEFAULT_NAME))
		return 0;
	status = open_saved(&saved, watcher->path) ?: save_finally(&saved, NULL);
	close_saved(&saved);
	return status;
}

static int keep_watch(struct watcher *watcher)
{
	uint64_t now, next, next_child;

	do {
		now = boot_clock_ns();
		next = tend_module(watcher, now);
		next_child = tend_child(watcher, now);
	} while (sleep_until(watcher, MIN(next, next_child)));
	return stop_watcher(watcher);
}

int verb_save(struct options *opts)
{
	struct watcher watcher = { .path = opts->operands[0], .fd = -1 };
	int status;

	if (!opts->given[OPT_WATCH])
		return save_once(watcher.path);
	if (geteuid())
		return fail("only root may watch the buckets; use sudo");

	status = find_file(&watcher.margins.file, watcher.path, MARGINS_SUFFIX);
	if (!status && watcher.margins.file.dir < 0)
		status = fail("cannot write %s: its directory is missing",
			      watcher.margins.file.path);
	status = status ?: start_watcher(&watcher) ?: keep_watch(&watcher);
	close_file(&watcher.margins.file);
	free(watcher.margins.promises);
	return status;
}
