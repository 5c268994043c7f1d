// SPDX-License-Identifier: GPL-2.0
/* What read() gives for a job: a completion for the submit ioctl, or an answer in text. */
#include <linux/math64.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "client.h"

static_assert(sizeof(struct leaky_completion) + LEAKY_DATA_MAX <= LEAKY_COMPLETION_MAX);

/* Copies a whole record or nothing, and returns its size. */
ssize_t leaky_copy_completion(const struct leaky_entry *entry, u64 id, u64 tag, char __user *buf,
			      size_t room)
{
	struct leaky_completion head = {
		.reply_offset = sizeof(head), .tag = tag, .outcome.id = id,
		.fresh_ns = leaky_fresh_ns(&entry->waiter),
	};
	u32 len;

	leaky_entry_outcome(entry, &head.outcome);
	len = head.outcome.reply_len;
	head.size = sizeof(head) + ALIGN(len, 8);
	if (head.size > room)
		return -EMSGSIZE;

	head.outcome.turn_ns = leaky_moment_to_user(head.outcome.turn_ns);
	if (copy_to_user(buf, &head, sizeof(head)))
		return -EFAULT;
	if (len && (copy_to_user(buf + sizeof(head), entry->msg.reply, len) ||
		    clear_user(buf + sizeof(head) + len, ALIGN(len, 8) - len)))
		return -EFAULT;
	return head.size;
}

static const char *result_word(int result)
{
	switch (result) {
	case 0:			return "ok";
	case -EBUSY:		return "full";
	case -EAGAIN:		return "not_free";
	case -ETIME:		return "too_late";
	case -ETIMEDOUT:	return "timed_out";
	case -ECANCELED:	return "cancelled";
	case -ENODEV:		return "removed";
	}
	/* EINVAL means that the gate requires a lease. */
	WARN_ON_ONCE(result != -ERANGE && result != -EINVAL);
	return "unfit";
}

/* Writes the id and the result, and returns their length. scnprintf() is several times slower. */
static size_t begin_answer(char *line, size_t size, u64 id, int result)
{
	char digits[sizeof("18446744073709551615")];
	size_t count = 0, len = 0;

	do
		digits[count++] = '0' + do_div(id, 10);
	while (id);

	while (count)
		line[len++] = digits[--count];
	line[len++] = ' ';
	return len + strscpy(line + len, result_word(result), size - len);
}

/*
 * Copies as much of a line as fits, from *@offset on, and returns that length.
 * It moves the offset on, and back to zero once the line is finished.
 */
ssize_t leaky_copy_answer(const struct leaky_waiter *w, u64 id, bool timed, u8 *offset,
			  char __user *buf, size_t room)
{
	char line[128];
	size_t len = begin_answer(line, sizeof(line), id, w->result);

	if (leaky_retry_ns(w))
		len += scnprintf(line + len, sizeof(line) - len, " retry_ms=%llu",
				 DIV_ROUND_UP_ULL(w->retry_ns, NSEC_PER_MSEC));
	if (timed && w->turn_ns)
		len += scnprintf(line + len, sizeof(line) - len,
				 " since_ns=%llu turn_ns=%llu fresh_ns=%llu",
				 leaky_moment_to_user(w->since),
				 leaky_moment_to_user(w->turn_ns), w->fresh_ns);
	line[len++] = '\n';

	/* A reader in another time namespace may have had the start of a longer line. */
	*offset = min_t(size_t, *offset, len - 1);
	room = min(room, len - *offset);
	if (copy_to_user(buf, line + *offset, room))
		return -EFAULT;
	*offset = (*offset + room) % len;
	return room;
}
