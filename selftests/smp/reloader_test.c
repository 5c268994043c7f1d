// SPDX-License-Identifier: GPL-2.0
/* Reloads begin and end on one CPU, while files are opened and closed on the other. */
#include <poll.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "dice.h"
#include "fixture.h"

/* Each way in which the race can end must be seen this often. */
#define ROUNDS		50
#define PATIENCE	1800

static struct {
	atomic_uint clients, refused_opens, hangups;
} *seen;

static void linger(void)
{
	sleep_for(ONE_OF(1, 100 * US, 2 * MS));
}

static void be_client(int fd __always_unused)
{
	seen->clients++;
	linger();
	seen->clients--;
}

static void be_watcher(int fd)
{
	struct pollfd wait = { .fd = fd };

	must(!ctl(fd, LEAKY_IOC_WATCH, &(struct leaky_watch){}));
	seen->hangups += poll(&wait, 1, (int)ONE_OF(0, 5)) && wait.revents == POLLHUP;
}

static void keep_opening(void (*use)(int fd), __u32 seed)
{
	if (spawn())
		return;

	pin_to_cpu(1);
	for (seed_dice(seed);; linger()) {
		int fd = open_bucket("default", O_RDWR);

		if (fd < 0) {
			must(fd == -EBUSY);
			seen->refused_opens++;
			continue;
		}
		use(fd);
		must(!close(fd));
	}
}

TEST_F_TIMEOUT(leaky, no_client_has_a_file_during_a_reload, PATIENCE)
{
	unsigned int refused_reloads = 0;

	seen = mmap(NULL, sizeof(*seen), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, seen);
	keep_opening(be_client, 1);
	keep_opening(be_client, 2);
	keep_opening(be_watcher, 3);

	pin_to_cpu(0);
	seed_dice(4);
	while (refused_reloads < ROUNDS || seen->refused_opens < ROUNDS || seen->hangups < ROUNDS) {
		int err = set_reloader(getpid());

		ASSERT_TRUE(!err || err == -EBUSY);
		refused_reloads += err == -EBUSY;
		for (int i = 0; !err && i < 2; i++) {
			ASSERT_EQ(0, seen->clients + 0);
			linger();
		}
		ASSERT_EQ(0, set_reloader(0));
		ASSERT_EQ(0, waitpid(-1, NULL, WNOHANG));
		linger();
	}
}

TEST_HARNESS_MAIN
