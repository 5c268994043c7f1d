// SPDX-License-Identifier: MIT
/* A live view of every bucket. Into a pipe it prints one table after another. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "show.h"

/* These switch to the terminal's alternate screen and hide the cursor, and undo that. */
#define ENTER_SCREEN	"\033[?1049h\033[?25l"
#define LEAVE_SCREEN	"\033[?25h\033[?1049l"
#define HOME		"\033[H"
#define CLEAR_LINE	"\033[K"
#define CLEAR_BELOW	"\033[J"
#define BAR		"##########"
#define BAR_WIDTH	((unsigned int)sizeof(BAR) - 1)

struct sample {
	struct bucket *buckets;
	size_t count;
};

struct top {
	struct sample now;
	struct sample before;
	bool screen;		/* The output is a terminal. */
	bool keys;		/* The input is one too, and its settings are in @saved. */
	struct termios saved;
	int signals;
};

static void enter_screen(struct top *top)
{
	struct termios raw;

	if (!top->screen)
		return;
	top->keys = !tcgetattr(STDIN_FILENO, &top->saved);
	raw = top->saved;
	raw.c_lflag &= ~(ICANON | ECHO);
	raw.c_cc[VMIN] = 1;
	if (top->keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	fputs(ENTER_SCREEN, stdout);
}

static void leave_screen(const struct top *top)
{
	if (top->keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &top->saved);
	if (top->screen)
		fputs(LEAVE_SCREEN, stdout);
	fflush(stdout);
}

/* Takes a new sample, without the buckets that we cannot open. */
static void update(struct top *top)
{
	struct bucket *buckets;
	size_t count = list_buckets(&buckets);

	free(top->before.buckets);
	top->before = top->now;
	top->now = (struct sample){ .buckets = buckets };
	for (size_t i = 0; i < count; i++)
		if (!buckets[i].err)
			buckets[top->now.count++] = buckets[i];
}

static unsigned long long refused(const struct leaky_counters *c)
{
	return c->full + c->not_free + c->too_late + c->timed_out;
}

static struct text per_second(long long change, unsigned long long ns)
{
	double rate = (double)change * LEAKY_SEC / (double)ns;

	if (rate >= 1e7)
		return textf("%.0fM", rate / 1e6);
	return textf(rate < 1000 ? "%.1f" : "%.0f", rate);
}

static struct text rates_text(const struct sample *before, const struct leaky_info *info)
{
	const struct leaky_counters *now = &info->counters;

	for (size_t i = 0; i < before->count; i++) {
		const struct leaky_counters *then = &before->buckets[i].info.counters;
		unsigned long long ns = info->now_ns - before->buckets[i].info.now_ns;

		if (before->buckets[i].info.id == info->id)
			return textf("%7s %7s %9s",
				     per_second((long long)(now->turns - then->turns), ns).s,
				     per_second((long long)(now->cost - then->cost), ns).s,
				     per_second((long long)(refused(now) - refused(then)), ns).s);
	}
	return textf("%7s %7s %9s", "-", "-", "-");
}

static struct text row_text(const struct top *top, const struct leaky_info *info, int width)
{
	unsigned int capacity = info->settings.capacity;
	unsigned int filled = (depth(info) * BAR_WIDTH + capacity - 1) / capacity;
	struct text state = describe_state(info);

	add_following(&state, &info->following);
	if (info->extras.key_by)
		append(&state, "; %u of %u keys wait", info->keys_waiting, info->keys);
	if (is_shared(info))
		append(&state, "; shared as %s", info->extras.shared);
	if (info->credit_ns)
		append(&state, ", with %s", describe_credit(info).s);
	if (agent_is_missing(info) && info->blocker != LEAKY_BLOCKED_CREDIT)
		append(&state, "; %s", describe_agent(info).s);
	if (is_unsaved(info))
		append(&state, "; unsaved");
	return textf("%-*s %7u [%-*.*s] %6u %s  %s", width, info->name, depth(info), BAR_WIDTH,
		     filled, BAR, info->active, rates_text(&top->before, info).s, state.s);
}

static void put_row(const struct top *top, const struct winsize *size, struct text row)
{
	printf("%s%.*s\n", top->screen ? CLEAR_LINE : "", size->ws_col, row.s);
}

static void draw(const struct top *top)
{
	int width = name_width(top->now.buckets, top->now.count);
	size_t count = top->now.count, shown = count;
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || size.ws_row < 2)
		size = (struct winsize){ .ws_row = UINT16_MAX, .ws_col = UINT16_MAX };
	if (shown > size.ws_row - 2U)
		shown = size.ws_row - 2U;

	fputs(top->screen ? HOME : "", stdout);
	put_row(top, &size, textf("%-*s WAITING %-*s ACTIVE TURNS/s  COST/s REFUSED/s  STATE",
				  width, "NAME", BAR_WIDTH + 2, "OF CAPACITY"));
	for (size_t i = 0; i < shown; i++)
		put_row(top, &size, row_text(top, &top->now.buckets[i].info, width));
	if (top->screen)
		printf(CLEAR_BELOW "%.*s", size.ws_col,
		       textf("%zu of %zu shown; q quits", shown, count).s);
	else
		putchar('\n');
	fflush(stdout);
}

static bool take_signal(struct top *top)
{
	struct signalfd_siginfo info;

	if (read(top->signals, &info, sizeof(info)) < 0)
		return false;
	if (info.ssi_signo == SIGTSTP) {
		leave_screen(top);
		raise(SIGSTOP);
		enter_screen(top);
	}
	return info.ssi_signo == SIGTSTP || info.ssi_signo == SIGWINCH;
}

/* Waits for the interval, a key or a signal. Returns whether to go on. */
static bool pause_for(struct top *top, uint64_t ns)
{
	struct pollfd fds[] = {
		{ .fd = top->signals, .events = POLLIN },
		{ .fd = top->keys ? STDIN_FILENO : -1, .events = POLLIN },
	};
	char key;

	if (poll(fds, ARRAY_SIZE(fds), (int)(ns / LEAKY_MSEC)) < 0)
		return false;
	if (fds[0].revents)
		return take_signal(top);
	return !fds[1].revents || (read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q');
}

static int catch_signals(void)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaddset(&set, numbers[i]);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

int verb_top(struct options *opts)
{
	struct top top = { .screen = isatty(STDOUT_FILENO), .signals = catch_signals() };
	uint32_t shown = 0;
	struct bucket first;

	if (top.signals < 0)
		return fail("cannot catch signals: %m");
	update(&top);
	if (!top.now.count) {
		free(top.now.buckets);
		return fail_to_open(LEAKY_DEFAULT_NAME, look_at(LEAKY_DEFAULT_NAME, &first));
	}
	enter_screen(&top);
	draw(&top);
	while (++shown != opts->updates && !ferror(stdout) && pause_for(&top, opts->interval_ns)) {
		update(&top);
		draw(&top);
	}
	leave_screen(&top);
	free(top.now.buckets);
	free(top.before.buckets);
	return 0;
}
