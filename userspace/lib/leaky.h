/* SPDX-License-Identifier: MIT */
/*
 * libleaky: take turns at the kernel's leaky buckets.
 *
 *	int fd = leaky_open("web", O_WRONLY);
 *
 *	if (leaky_wait(fd, 1, LEAKY_FOREVER) == 0)
 *		fetch();
 *
 * A bucket is a plain descriptor: poll it, pass it on, close() it. Closing it
 * gives back its places and leases. The library keeps no state, so any thread
 * may call anything. Errors are returned as a negative errno.
 *
 * The structs are those of <linux/leaky.h>, which documents their fields. Zero
 * one before filling it in. They may grow, so each function that takes one is
 * an inline wrapper that passes its size to an exported *_sized() function.
 * Those accept any size from the struct's LEAKY_*_SIZE_VER0 up, give -EINVAL for
 * less, and touch nothing past it. -E2BIG or -ENOTTY from an open bucket means
 * that the loaded module is too old for what was asked.
 *
 * A key is 1 to LEAKY_KEY_MAX bytes of any value, and NULL with a length of zero
 * is no key. Any other length, or a key that the bucket does not take, is -EINVAL.
 */
#ifndef LIBLEAKY_H
#define LIBLEAKY_H

#include <fcntl.h>
#include <linux/leaky.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Timeouts are nanoseconds from now. Zero only tries; this never ends. */
#define LEAKY_FOREVER		UINT64_MAX
#define LEAKY_MSEC		UINT64_C(1000000)
#define LEAKY_SEC		UINT64_C(1000000000)

#define LEAKY_DEFAULT_NAME	"default"
#define LEAKY_DEFAULT_PATH	"/dev/leaky"
#define LEAKY_DIR		"/dev/leaky.d"
#define LEAKY_PATH_SIZE		(sizeof(LEAKY_DIR) + LEAKY_NAME_SIZE)
#define LEAKY_MESSAGE_SIZE	1024

/**
 * leaky_version() - tell which library is running
 *
 * Return: its version, such as "1.2.0".
 */
const char *leaky_version(void);

/**
 * leaky_path() - find where a bucket's node belongs
 * @name: the bucket
 * @path: receives the path, whether or not anything is there
 * @size: room at @path; LEAKY_PATH_SIZE is always enough
 *
 * Return: 0, -EINVAL if no bucket can have that name, or -ERANGE for no room.
 */
int leaky_path(const char *name, char *path, size_t size);

/**
 * leaky_open() - open a bucket by name
 * @name: the bucket; "default" is /dev/leaky
 * @flags: O_WRONLY for blocking requests and control, O_RDONLY for leaky_info()
 *	alone, or O_RDWR for everything. O_NONBLOCK affects only leaky_read().
 *
 * It never creates a file, and does not open whatever else sits at the path.
 * Only where sysfs is absent does it have to ask a character device what it is.
 *
 * Return: a close-on-exec descriptor, or
 * -EINVAL for a bad name or flag,
 * -ENOENT for no such bucket,
 * -ENOTTY if something other than a bucket is there,
 * -ESTALE if the node is another bucket's,
 * -ENODEV if no bucket is behind the node any more,
 * or another error of open(2).
 */
int leaky_open(const char *name, int flags);

/**
 * leaky_wait() - wait for a turn
 * @fd: the bucket
 * @cost: units to charge; zero means 1
 * @timeout_ns: how long to wait; zero only tries
 *
 * A handled signal does not end the wait; use leaky_do() for that. On a bucket
 * with a handler, the handler gets an empty payload and its status is dropped.
 *
 * Return: 0 if it had its turn, or an error of &leaky_outcome.result.
 */
int leaky_wait(int fd, uint32_t cost, uint64_t timeout_ns);

/**
 * leaky_acquire() - wait for a turn at a gate, and keep a lease from then on
 * @fd: the gate
 * @cost: units to charge; zero means 1
 * @timeout_ns: how long to wait; zero only tries
 * @lease: receives the id to pass to leaky_finish()
 *
 * A handled signal does not end the wait.
 *
 * Return: 0 if it had its turn, or an error of &leaky_outcome.result.
 */
int leaky_acquire(int fd, uint32_t cost, uint64_t timeout_ns, uint64_t *lease);

/**
 * leaky_wait_key() - leaky_wait() under a key's limits as well as the bucket's
 * @fd: the bucket
 * @key: the key's bytes
 * @len: how many
 * @cost: units to charge; zero means 1
 * @timeout_ns: how long to wait; zero only tries
 *
 * Return: as leaky_wait().
 */
int leaky_wait_key(int fd, const void *key, size_t len, uint32_t cost, uint64_t timeout_ns);

/**
 * leaky_acquire_key() - leaky_acquire() under a key's limits as well as the gate's
 * @fd: the gate
 * @key: the key's bytes
 * @len: how many
 * @cost: units to charge; zero means 1
 * @timeout_ns: how long to wait; zero only tries
 * @lease: receives the id to pass to leaky_finish()
 *
 * Return: as leaky_acquire().
 */
int leaky_acquire_key(int fd, const void *key, size_t len, uint32_t cost, uint64_t timeout_ns,
		      uint64_t *lease);

/**
 * leaky_finish() - end a lease at the cost that it asked for
 * @fd: the descriptor that got the lease
 * @lease: its id
 *
 * Return: 0, -ENOENT for no such lease, or -ECANCELED if a reset or the
 * bucket's max_lease revoked it.
 */
int leaky_finish(int fd, uint64_t lease);

/**
 * leaky_finish_cost() - end a lease and give its true cost
 * @fd: the descriptor that got the lease
 * @lease: its id
 * @cost: what it really cost, which may be zero
 *
 * Return: as leaky_finish(), or -ERANGE if @cost would stall the bucket for longer
 * than its max_stall. That charges as leaky_charge() does and keeps the lease.
 * Finishing it again charges only a further excess, and refunds nothing.
 */
int leaky_finish_cost(int fd, uint64_t lease, uint32_t cost);

/**
 * leaky_finish_output() - end a lease, and give its true cost and output
 * @fd: the descriptor that has the lease
 * @lease: its id
 * @cost: as for leaky_finish_cost()
 * @output: charged in place of the output that the lease has reserved
 *
 * Return: As leaky_finish_cost().
 */
int leaky_finish_output(int fd, uint64_t lease, uint32_t cost, uint32_t output);

/**
 * leaky_give_back() - end a lease whose turn was not used, as when it is stale
 * @fd: the descriptor that got the lease
 * @lease: its id
 *
 * Every quota that still has the turn on record is refunded, whatever it counts.
 *
 * Return: as leaky_finish(), or -EINVAL, keeping the lease, if the module is older.
 */
int leaky_give_back(int fd, uint64_t lease);

/**
 * leaky_set_timeout() - give a request a deadline, counted from now
 * @call: the request, with its other flags already set
 * @timeout_ns: zero sets LEAKY_TRY; anything past the clock's range is forever
 */
void leaky_set_timeout(struct leaky_call *call, uint64_t timeout_ns);

/**
 * leaky_do_sized() - leaky_do() for bindings
 * @fd: the bucket
 * @call: the request
 * @size: the size of @call as the caller knows it
 *
 * Return: as leaky_do().
 */
int leaky_do_sized(int fd, struct leaky_call *call, size_t size);

/**
 * leaky_do() - make one blocking request
 * @fd: the bucket
 * @call: the request; receives its outcome
 *
 * After -EINTR, pass the same @call again, untouched: it keeps its seniority
 * and its deadline. A signal handler with SA_RESTART does that by itself.
 *
 * Return: 0 if it had its turn, or an error of &leaky_outcome.result.
 */
static inline int leaky_do(int fd, struct leaky_call *call)
{
	return leaky_do_sized(fd, call, sizeof(*call));
}

/**
 * leaky_submit_sized() - leaky_submit() for bindings
 * @fd: the bucket
 * @call: the request
 * @size: the size of @call as the caller knows it
 *
 * Return: as leaky_submit().
 */
int leaky_submit_sized(int fd, struct leaky_call *call, size_t size);

/**
 * leaky_submit() - join the line without waiting
 * @fd: the bucket, open with O_RDWR
 * @call: the request; receives its id, or the retry hint of a refusal. Neither
 *	it nor its payload is used after the return.
 *
 * Return: 0, and one completion will follow; or a refusal, and none will.
 */
static inline int leaky_submit(int fd, struct leaky_call *call)
{
	return leaky_submit_sized(fd, call, sizeof(*call));
}

/**
 * leaky_cancel() - take a submitted request out of the line
 * @fd: the descriptor that submitted it
 * @id: its &leaky_outcome.id
 *
 * Return: 0, and its completion says -ECANCELED; -EALREADY if it has left the
 * queue; or -ENOENT if there is no such request any more.
 */
int leaky_cancel(int fd, uint64_t id);

/**
 * leaky_read() - collect a batch of completions
 * @fd: the bucket, open with O_RDWR; it polls as readable while one is ready
 * @batch: receives them; aligned as &struct leaky_completion is
 * @size: room at @batch; LEAKY_COMPLETION_MAX always has room for one
 *
 * Return: the length of the batch, -EAGAIN under O_NONBLOCK if none is ready,
 * -EINTR, -EMSGSIZE if the first does not fit, or -ENODEV after the last
 * completion of a removed bucket.
 */
ssize_t leaky_read(int fd, void *batch, size_t size);

/**
 * leaky_next() - step through a batch
 * @batch: as filled by leaky_read()
 * @len: what leaky_read() returned; an error counts as an empty batch
 * @prev: the completion before the one wanted, or NULL for the first
 *
 * Return: a completion within @batch, or NULL after the last.
 */
const struct leaky_completion *leaky_next(const void *batch, ssize_t len,
					  const struct leaky_completion *prev);

/**
 * leaky_reply() - find the reply in a completion
 * @done: a completion within its batch
 *
 * Return: &leaky_outcome.reply_len bytes, within the batch.
 */
const void *leaky_reply(const struct leaky_completion *done);

/**
 * leaky_info_sized() - leaky_info() for bindings
 * @fd: the bucket
 * @info: receives the snapshot
 * @size: the size of @info as the caller knows it
 *
 * Return: as leaky_info().
 */
int leaky_info_sized(int fd, struct leaky_info *info, size_t size);

/**
 * leaky_info() - take a snapshot of a bucket, using no turn
 * @fd: the bucket
 * @info: receives the snapshot
 *
 * Return: 0, or -ENODEV if the bucket was removed.
 */
static inline int leaky_info(int fd, struct leaky_info *info)
{
	return leaky_info_sized(fd, info, sizeof(*info));
}

/**
 * leaky_key_info_sized() - leaky_key_info() for bindings
 * @fd: the bucket
 * @info: the question, and then the snapshot
 * @size: the size of @info as the caller knows it
 *
 * Return: as leaky_key_info().
 */
int leaky_key_info_sized(int fd, struct leaky_key_info *info, size_t size);

/**
 * leaky_key_info() - take a snapshot of one key, or list the keys
 * @fd: the bucket
 * @info: names the key, and receives the snapshot. To list, set its flags to
 *	LEAKY_KEY_FIRST and pass it again and again, untouched.
 *
 * Return: 0, -ENOENT for a key that the bucket does not remember and after the
 * last, or -EINVAL for a bucket without keys.
 */
static inline int leaky_key_info(int fd, struct leaky_key_info *info)
{
	return leaky_key_info_sized(fd, info, sizeof(*info));
}

/**
 * leaky_create_sized() - leaky_create() for bindings
 * @create: the new bucket
 * @size: the size of @create as the caller knows it
 *
 * Return: as leaky_create().
 */
int leaky_create_sized(const struct leaky_create *create, size_t size);

/**
 * leaky_create() - make a bucket, which stays until it is removed
 * @create: its name, mode and settings
 *
 * It needs write access to /dev/leaky. Use leaky_open() on the result.
 *
 * Return: 0, an error of LEAKY_IOC_CREATE such as -EEXIST, -ENODEV if there is
 * no /dev/leaky, or another error of leaky_open().
 */
static inline int leaky_create(const struct leaky_create *create)
{
	return leaky_create_sized(create, sizeof(*create));
}

/**
 * leaky_configure_sized() - leaky_configure() and leaky_change() for bindings
 * @fd: the bucket
 * @settings: the change
 * @size: the size of @settings as the caller knows it
 *
 * Return: as leaky_configure().
 */
int leaky_configure_sized(int fd, const struct leaky_settings *settings,
			  size_t size);

/**
 * leaky_configure() - change a bucket, at once for those already waiting
 * @fd: the bucket
 * @settings: the fields that its mask names
 *
 * Return: 0, -EPERM without authority, or -EINVAL, having changed nothing.
 */
static inline int leaky_configure(int fd, const struct leaky_settings *settings)
{
	return leaky_configure_sized(fd, settings, sizeof(*settings));
}

/**
 * leaky_change() - leaky_configure() with the extras as well, as one change
 * @fd: the bucket
 * @change: the fields that its masks name
 *
 * Return: as leaky_configure(), or -EDQUOT for more keys than its maker may have.
 */
static inline int leaky_change(int fd, const struct leaky_change *change)
{
	return leaky_configure_sized(fd, &change->settings, sizeof(*change));
}

/**
 * leaky_change_key_sized() - leaky_change_key() for bindings
 * @fd: the bucket
 * @change: the change
 * @size: the size of @change as the caller knows it
 *
 * Return: as leaky_change_key().
 */
int leaky_change_key_sized(int fd, const struct leaky_key_change *change, size_t size);

/**
 * leaky_change_key() - give one key settings of its own, or take them away
 * @fd: the bucket
 * @change: the key, and the fields that its mask names
 *
 * Return: as leaky_configure(), or -EBUSY for a new key while max_keys are in use.
 */
static inline int leaky_change_key(int fd, const struct leaky_key_change *change)
{
	return leaky_change_key_sized(fd, change, sizeof(*change));
}

/**
 * leaky_charge() - record use that took no turn here
 * @fd: the bucket
 * @key: the bytes of a key to charge as well, or NULL
 * @len: how many
 * @cost: units for each limit that counts cost
 * @requests: units for each rate and quota that counts requests
 *
 * Return: 0; -EBUSY for a new key while max_keys are in use; or -ERANGE if that
 * would stall the bucket or the key for longer than max_stall. Each quota has then
 * taken all of it, and each rate as much as blocks it for max_stall.
 */
int leaky_charge(int fd, const void *key, size_t len, uint32_t cost, uint32_t requests);

/**
 * leaky_charge_output() - leaky_charge() for use that has an output of its own
 * @fd: a bucket, open for writing
 * @key: the bytes of a key to charge as well, or NULL
 * @len: their number, or zero
 * @cost: charged to every limit that counts cost
 * @requests: charged to every rate and quota that counts requests
 * @output: charged to every limit that counts output
 *
 * Return: As leaky_charge().
 */
int leaky_charge_output(int fd, const void *key, size_t len, uint32_t cost, uint32_t requests,
			uint32_t output);

int leaky_follow_sized(int fd, const struct leaky_follow *reply, size_t size);

/**
 * leaky_follow() - report what a server's reply said
 * @fd: a bucket, open for writing; with a lease, the descriptor that has it
 * @reply: the refusal and the allowances, and the lease or the key that they are for
 *
 * Return: 0, -EINVAL, -ENOENT if there is no such lease, -ECANCELED if a reset has revoked
 * it, -EBUSY if the key is new and max_keys are in use, or -ENOTTY from an older module.
 */
static inline int leaky_follow(int fd, const struct leaky_follow *reply)
{
	return leaky_follow_sized(fd, reply, sizeof(*reply));
}

/**
 * leaky_hold() - stop all turns for a time, as after an HTTP 429
 * @fd: the bucket
 * @duration_ns: counted from now; a hold that ends later stands
 *
 * Return: 0, or -ERANGE if it is longer than max_stall, and so lasts only that long.
 */
int leaky_hold(int fd, uint64_t duration_ns);

/**
 * leaky_hold_key() - stop one key's turns for a time
 * @fd: the bucket
 * @key: the key's bytes
 * @len: how many
 * @duration_ns: counted from now; a hold that ends later stands
 *
 * Return: as leaky_hold(), or -EBUSY for a new key while max_keys are in use.
 */
int leaky_hold_key(int fd, const void *key, size_t len, uint64_t duration_ns);

/**
 * leaky_resume() - lift the bucket's hold, and open it if it is closed
 * @fd: the bucket
 *
 * Return: 0, or -EPERM without authority.
 */
int leaky_resume(int fd);

/**
 * leaky_resume_key() - lift one key's hold
 * @fd: the bucket
 * @key: the key's bytes
 * @len: how many
 *
 * Return: 0, or -EPERM without authority.
 */
int leaky_resume_key(int fd, const void *key, size_t len);

/**
 * leaky_reset() - lift every hold, forget what is owed and revoke leases
 * @fd: the bucket
 *
 * Return: 0, or -EPERM without authority.
 */
int leaky_reset(int fd);

/**
 * leaky_remove() - remove a bucket; those waiting get -ENODEV
 * @fd: the bucket, which must still be closed
 *
 * Return: 0, or -EPERM without authority, for "default" and for a driver's.
 */
int leaky_remove(int fd);

/**
 * leaky_save_sized() - leaky_save() for bindings
 * @fd: the bucket
 * @usage: the question, and then the answer
 * @size: the size of @usage as the caller knows it
 *
 * Return: as leaky_save().
 */
int leaky_save_sized(int fd, struct leaky_usage *usage, size_t size);

/**
 * leaky_save() - read all that a bucket or one key has used, and its hold
 * @fd: the bucket
 * @usage: says whose, and where the uses go; receives the rest
 *
 * Return: 0, or an error of LEAKY_IOC_SAVE, such as -ENOENT after the last key.
 */
static inline int leaky_save(int fd, struct leaky_usage *usage)
{
	return leaky_save_sized(fd, usage, sizeof(*usage));
}

/**
 * leaky_restore_sized() - leaky_restore() for bindings
 * @fd: the bucket
 * @usage: what to add
 * @size: the size of @usage as the caller knows it
 *
 * Return: as leaky_restore().
 */
int leaky_restore_sized(int fd, const struct leaky_usage *usage, size_t size);

/**
 * leaky_restore() - add saved usage to a bucket or one key; do the bucket's last
 * @fd: the bucket
 * @usage: from leaky_save(), aged by the time since; for a key, with no flags
 *
 * Return: 0, -EPERM without authority, -EALREADY if the bucket has that usage,
 * or -EBUSY if a key is new and there is no room for it.
 */
static inline int leaky_restore(int fd, const struct leaky_usage *usage)
{
	return leaky_restore_sized(fd, usage, sizeof(*usage));
}

/**
 * leaky_set_closed() - stop all turns for however long, or give them again
 * @fd: the bucket
 * @closed: non-zero to stop them; zero ends that, and leaves a hold standing
 *
 * Return: 0, or -EPERM without authority.
 */
int leaky_set_closed(int fd, int closed);

/**
 * leaky_watch_sized() - leaky_watch() for bindings
 * @fd: the default bucket
 * @watch: its flags, and room for the news
 * @size: the size of @watch as the caller knows it
 *
 * Return: as leaky_watch().
 */
int leaky_watch_sized(int fd, struct leaky_watch *watch, size_t size);

/**
 * leaky_watch() - become the watcher, and learn what the disk lacks
 * @fd: the default bucket, which from now on polls POLLPRI when there is news
 * @watch: its flags, and room for the news
 *
 * This is for a program that saves usage, such as "leaky save --watch".
 *
 * Return: 0, -EPERM without CAP_SYS_ADMIN, or -EBUSY if there is another watcher.
 */
static inline int leaky_watch(int fd, struct leaky_watch *watch)
{
	return leaky_watch_sized(fd, watch, sizeof(*watch));
}

/**
 * leaky_give_margin_sized() - leaky_give_margin() for bindings
 * @fd: the bucket
 * @margin: how far its use is on the disk
 * @size: the size of @margin as the caller knows it
 *
 * Return: as leaky_give_margin().
 */
int leaky_give_margin_sized(int fd, const struct leaky_margin *margin, size_t size);

/**
 * leaky_give_margin() - tell a bucket that the watcher has written
 * @fd: the bucket
 * @margin: how far its use is on the disk
 *
 * Return: 0, -EPERM without authority, or -ESTALE if its limits have changed.
 */
static inline int leaky_give_margin(int fd, const struct leaky_margin *margin)
{
	return leaky_give_margin_sized(fd, margin, sizeof(*margin));
}

/**
 * leaky_report_sized() - leaky_report() for bindings
 * @fd: the bucket
 * @report: filled in
 * @size: the size of @report as the caller knows it
 *
 * Return: as leaky_report().
 */
int leaky_report_sized(int fd, struct leaky_report *report, size_t size);

/**
 * leaky_report() - take back a shared bucket's credit, and learn what it spent and needs
 * @fd: the bucket, which from now on polls POLLPRI when another report is due
 * @report: filled in
 *
 * This is for an agent, such as leaky-share.
 *
 * Return: 0, or -EPERM without authority.
 */
static inline int leaky_report(int fd, struct leaky_report *report)
{
	return leaky_report_sized(fd, report, sizeof(*report));
}

/**
 * leaky_give_credit_sized() - leaky_give_credit() for bindings
 * @fd: the bucket
 * @credit: how much, and for how long
 * @size: the size of @credit as the caller knows it
 *
 * Return: as leaky_give_credit().
 */
int leaky_give_credit_sized(int fd, const struct leaky_credit *credit, size_t size);

/**
 * leaky_give_credit() - answer a shared bucket's latest report
 * @fd: the bucket
 * @credit: how much, and for how long
 *
 * Return: 0, -EPERM without authority, or -ESTALE if a new report is needed first.
 */
static inline int leaky_give_credit(int fd, const struct leaky_credit *credit)
{
	return leaky_give_credit_sized(fd, credit, sizeof(*credit));
}

/**
 * leaky_key_report_sized() - leaky_key_report() for bindings
 * @fd: the bucket
 * @report: the question, which is replaced by the answer
 * @size: the size of @report as the caller knows it
 *
 * Return: as leaky_key_report().
 */
int leaky_key_report_sized(int fd, struct leaky_key_report *report, size_t size);

/**
 * leaky_key_report() - learn what one key of a shared bucket spent and needs
 * @fd: the bucket
 * @report: its flags choose the key, and the rest is filled in
 *
 * Call it after a leaky_report() that has LEAKY_REPORT_KEYS.
 *
 * Return: 0, -EPERM without authority, or -ENOENT after the last key.
 */
static inline int leaky_key_report(int fd, struct leaky_key_report *report)
{
	return leaky_key_report_sized(fd, report, sizeof(*report));
}

/**
 * leaky_give_key_credit_sized() - leaky_give_key_credit() for bindings
 * @fd: the bucket
 * @credit: the key, and how much
 * @size: the size of @credit as the caller knows it
 *
 * Return: as leaky_give_key_credit().
 */
int leaky_give_key_credit_sized(int fd, const struct leaky_key_credit *credit, size_t size);

/**
 * leaky_give_key_credit() - answer a key's report, before leaky_give_credit()
 * @fd: the bucket
 * @credit: the key, and how much
 *
 * Return: as leaky_give_credit().
 */
static inline int leaky_give_key_credit(int fd, const struct leaky_key_credit *credit)
{
	return leaky_give_key_credit_sized(fd, credit, sizeof(*credit));
}

/**
 * leaky_open_with() - open a bucket as "leaky wait" does, creating it if need be
 * @name: the bucket
 * @flags: as for leaky_open()
 * @options: the bucket options of leaky(1), without their dashes, up to a NULL:
 *	{ "rate=10 per minute", "burst=5", "if-missing", NULL }. Names are spelled
 *	in full. @options may itself be NULL, which is the same as none.
 * @message: receives the cause of a failure and its cure, as the command would
 *	say them. After a success it has a warning, or is empty.
 * @size: room at @message; LEAKY_MESSAGE_SIZE is always enough, and zero is allowed
 *
 * With no options it only opens the bucket. With any, it creates the bucket if
 * it is missing, and otherwise checks that it has those settings and that the
 * caller or root made it.
 *
 * A message is one line, for people. It may quote bytes of @name and @options,
 * so need not be valid UTF-8.
 *
 * Return: a close-on-exec descriptor, or
 * -EINVAL for a bad name, flag or option,
 * -EEXIST if the bucket has other settings or another owner,
 * or another error of leaky_open() or leaky_create().
 */
int leaky_open_with(const char *name, int flags, const char *const *options, char *message,
		    size_t size);

/**
 * leaky_check_options() - check the text of a bucket, with no need of the module
 * @name: the bucket
 * @options: as for leaky_open_with(); a group is not looked up
 * @message: receives the cause of a failure, or else a warning or nothing
 * @size: room at @message
 *
 * Return: 0, or -EINVAL if leaky_open_with() would refuse the name or the options.
 */
int leaky_check_options(const char *name, const char *const *options, char *message, size_t size);

/**
 * leaky_parse_delay() - read when a server says to come back, as "leaky hold" does
 * @text: a time such as "30" or "6m0s", or a moment: an HTTP date, an RFC 3339
 *	time or a Unix time
 * @delay_ns: receives the time from now, rounded up; zero for a moment that is past
 * @message: receives the cause of a failure, or is left empty
 * @size: room at @message
 *
 * Return: 0, or -EINVAL.
 */
int leaky_parse_delay(const char *text, uint64_t *delay_ns, char *message, size_t size);

/**
 * leaky_parse_reply_sized() - leaky_parse_reply() for bindings
 * @reply: receives what the reply says
 * @size: the size of @reply as the caller knows it
 * @status: the HTTP status, or zero
 * @headers: the header lines
 * @len: their length in bytes
 * @now_ns: the Unix time
 * @message: NULL, or room for LEAKY_MESSAGE_SIZE bytes
 *
 * Return: as leaky_parse_reply().
 */
int leaky_parse_reply_sized(struct leaky_follow *reply, size_t size, unsigned int status,
			    const char *headers, size_t len, uint64_t now_ns, char *message);

/**
 * leaky_parse_reply() - read what an HTTP reply says about limits, for leaky_follow()
 * @reply: receives flags, retry_ns, count and allowances; the rest is left alone
 * @status: the HTTP status, or zero for that of the last status line in @headers
 * @headers: lines as on the wire, or as "curl -D" or "wget -S" writes them. Of several
 *	blocks, each with its status line, the last counts.
 * @len: their length in bytes
 * @now_ns: the Unix time, from which moments are measured if the reply has no Date
 * @message: NULL, or room for LEAKY_MESSAGE_SIZE bytes. It receives one sentence, in
 *	printable ASCII, about the first header that could not be read, or is left empty.
 *
 * A refusal is a 429, a 503, or a 403 or 418 that has a Retry-After or says that nothing
 * is left. Its hint is retry-after-ms, or else Retry-After, or else the latest reset of
 * the limits that have nothing left. A reply from a cache says nothing.
 *
 * It needs no module. It ignores what it cannot read, a value of over 510 bytes, all but
 * the first 48 headers about limits, and all of @headers if @len is over 1 MiB.
 *
 * Return: 0, whatever the headers hold, or -EINVAL for a missing pointer or a status
 * above 999.
 */
static inline int leaky_parse_reply(struct leaky_follow *reply, unsigned int status,
				    const char *headers, size_t len, uint64_t now_ns, char *message)
{
	return leaky_parse_reply_sized(reply, sizeof(*reply), status, headers, len, now_ns,
				       message);
}

#ifdef __cplusplus
}
#endif

#endif /* LIBLEAKY_H */
