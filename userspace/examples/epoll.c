// SPDX-License-Identifier: MIT
/*
 * A bucket in an event loop: epoll BUCKET WORD...
 *
 * Sends every word to the bucket's handler without blocking, and prints the
 * replies as they come. When the bucket is full it tries again after the hint.
 *
 *	cc epoll.c $(pkg-config --cflags --libs libleaky) -o epoll
 *	./epoll default one two three four five six seven eight
 */
#include <err.h>
#include <errno.h>
#include <leaky.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>

struct work {
	int bucket;
	char **words;
	int submitted;
	int completed;
};

/* Submits until the bucket is full. Returns when to try again, in epoll's terms. */
static int submit(struct work *work)
{
	for (; work->words[work->submitted]; work->submitted++) {
		const char *word = work->words[work->submitted];
		struct leaky_call call = {
			.payload = (uintptr_t)word,
			.payload_len = strlen(word),
			.reply_size = LEAKY_DATA_MAX,
			.tag = work->submitted,
		};
		int ret = leaky_submit(work->bucket, &call);

		if (ret == -EBUSY && call.outcome.retry_ns > LEAKY_SEC)
			return 1000;
		if (ret == -EBUSY)
			return (int)(call.outcome.retry_ns / LEAKY_MSEC) + 1;
		if (ret)
			errx(EXIT_FAILURE, "%s: %s", word, strerror(-ret));
	}
	return -1;
}

static void collect(struct work *work)
{
	uint64_t batch[4096];	/* aligned, and at least LEAKY_COMPLETION_MAX bytes */
	ssize_t len = leaky_read(work->bucket, batch, sizeof(batch));
	const struct leaky_completion *done = NULL;

	if (len < 0 && len != -EAGAIN)
		errx(EXIT_FAILURE, "read: %s", strerror((int)-len));
	while ((done = leaky_next(batch, len, done))) {
		const struct leaky_outcome *outcome = &done->outcome;
		int ret = outcome->result ? outcome->result : outcome->status;

		if (ret < 0)
			errx(EXIT_FAILURE, "%s: %s", work->words[done->tag], strerror(-ret));
		printf("%.*s\n", (int)outcome->reply_len, (const char *)leaky_reply(done));
		work->completed++;
	}
}

int main(int argc, char **argv)
{
	struct epoll_event event = { .events = EPOLLIN };
	int loop = epoll_create1(EPOLL_CLOEXEC);
	struct work work = { .words = argv + 2 };

	if (argc < 3)
		errx(2, "usage: epoll BUCKET WORD...");
	work.bucket = leaky_open(argv[1], O_RDWR | O_NONBLOCK);
	if (work.bucket < 0)
		errx(EXIT_FAILURE, "%s: %s", argv[1], strerror(-work.bucket));
	if (loop < 0 || epoll_ctl(loop, EPOLL_CTL_ADD, work.bucket, &event))
		err(EXIT_FAILURE, "epoll");

	while (work.completed < argc - 2) {
		int ready = epoll_wait(loop, &event, 1, submit(&work));

		if (ready < 0 && errno != EINTR)
			err(EXIT_FAILURE, "epoll_wait");
		if (ready > 0)
			collect(&work);
	}
	return EXIT_SUCCESS;
}
