// SPDX-License-Identifier: GPL-2.0
/* A save or a watcher that is cut off, and callers who come at each step of a boot or a reload. */
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "fixture.h"

#define STATE	"/run/state-test"
#define CONF	"/run/state-test.conf"

static pid_t start_traced(const char *verb, const char *first, const char *second)
{
	pid_t pid = spawn();

	if (!pid) {
		must(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		exec_leaky(verb, first, second);
	}
	must(waitpid(pid, NULL, 0) == pid);
	return pid;
}

/* Runs it to the start or the end of a system call. Returns false once it has succeeded. */
static bool step(pid_t pid)
{
	int status;

	must(!ptrace(PTRACE_SYSCALL, pid, NULL, NULL) && waitpid(pid, &status, 0) == pid);
	must(WIFSTOPPED(status) || !status);
	return WIFSTOPPED(status);
}

static void put_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	must(file && fputs(text, file) >= 0 && !fclose(file));
}

TEST_F_TIMEOUT(leaky, a_save_killed_at_any_system_call_leaves_one_whole_file, 300)
{
	int fd = GATE(.limits = { QUOTA(9, DAY) }), olds = 0, news = 0;
	bool running = true;
	char *old, *text;

	DO(fd);
	run_leaky("save", STATE, NULL);
	old = strdup(read_file(STATE));
	DO(fd);

	for (int calls = 1; running; calls++) {
		pid_t pid = start_traced("save", STATE, NULL);

		for (int i = 0; i < 2 * calls && running; i++)
			running = step(pid);
		if (running)
			kill_and_join(pid);
		text = read_file(STATE);
		if (!strcmp(text, old)) {
			ASSERT_EQ(0, news);
			olds++;
			continue;
		}
		ASSERT_NE(NULL, strstr(text, "\nuse 2 "));
		run_leaky("restore", STATE, NULL);
		put_file(STATE, old);
		news++;
	}
	EXPECT_LT(20, olds);
	EXPECT_LT(1, news);
	EXPECT_EQ(-1, access("/run/.state-test.new", F_OK));
	unlink(STATE);
	free(old);
}

#define WATCHED		"/run/watched"
#define CUTS_MAX	4000

/* Takes every turn that needs no wait, and returns how many the bucket has given in all. */
static __u64 take_all(int fd)
{
	__u64 id;

	do
		id = SUBMIT(fd).id;
	while (!depth(fd));
	must(!cancel(fd, id));
	return info(fd).counters.turns;
}

/* Both files are only ever replaced, so a second name keeps each as it is now. */
static void keep_files(int cut)
{
	char name[64];

	snprintf(name, sizeof(name), WATCHED "/%d", cut);
	must(!link(WATCHED "/state", name) || errno == ENOENT);
	snprintf(name, sizeof(name), WATCHED "/%d.margins", cut);
	must(!link(WATCHED "/state.margins", name) || errno == ENOENT);
}

/* Returns the inode of one of the files that were kept, or zero. */
static ino_t file_at(int cut, const char *suffix)
{
	struct stat node;
	char name[64];

	snprintf(name, sizeof(name), WATCHED "/%d%s", cut, suffix);
	return stat(name, &node) ? 0 : node.st_ino;
}

/* Returns what the bucket has used once the files that were kept have been restored. */
static __u64 used_after(int cut)
{
	char name[64];
	__u64 used;
	int fd;

	snprintf(name, sizeof(name), WATCHED "/%d", cut);
	run_leaky("restore", name, NULL);
	fd = open_bucket(NAME, O_WRONLY);
	if (fd < 0)
		return 0;

	used = info(fd).used[0];
	close(fd);
	remove_buckets();
	return used;
}

static void run_shell(const char *command)
{
	in_child()
		must(!execlp("bash", "bash", "-c", command, NULL));
}

/*
 * At each stop of the watcher, callers take all that they can, and the files are kept as a
 * power cut would leave them. Each such pair is then restored into a fresh module.
 */
TEST_F_TIMEOUT(leaky, a_watcher_cut_off_at_any_system_call_forgets_no_turn, 3000)
{
	static __u64 turns[CUTS_MAX];
	int fd = GATE(.limits = { QUOTA(100, DAY) }), cuts = 0;
	__u64 used = 0;
	pid_t pid;

	must(!mkdir(WATCHED, 0700));
	run_leaky("save", WATCHED "/state", NULL);
	pid = start_traced("save", "--watch", WATCHED "/state");
	while (info(fd).flags & LEAKY_INFO_UNSAVED)
		must(step(pid));
	do {
		ASSERT_GT(CUTS_MAX, cuts);
		turns[cuts] = take_all(fd);
		keep_files(cuts);
		if (turns[cuts] == 100 && turns[cuts - 1] < 100)
			kill(pid, SIGTERM);
		cuts++;
	} while (step(pid));
	EXPECT_LT(200, cuts);
	close(fd);
	run_shell(". ../scripts/state.sh && reboot_module");

	for (int cut = 0; cut < cuts; cut++) {
		if (!cut || file_at(cut, "") != file_at(cut - 1, "") ||
		    file_at(cut, ".margins") != file_at(cut - 1, ".margins"))
			used = used_after(cut);
		ASSERT_LE(turns[cut], used);
		ASSERT_GE(turns[cut] + 10, used);
	}
	run_shell("rm -r " WATCHED);
}

/* Tries for a turn at each step of the command, and returns how often the bucket was there. */
static int race(pid_t pid)
{
	int tries = 0;

	do {
		int fd = open_bucket(NAME, O_WRONLY);

		if (fd < 0)
			continue;
		must(pass(fd, 1) == -EAGAIN && DO(fd, .flags = LEAKY_TRY).result == -EAGAIN);
		close(fd);
		tries++;
	} while (step(pid));
	return tries;
}

TEST_F(leaky, no_step_of_a_boot_gives_a_turn_from_a_used_up_quota)
{
	int fd = GATE(.limits = { QUOTA(3, DAY) });

	DO(fd, .cost = 3);
	run_leaky("save", STATE, NULL);
	remove_buckets();

	put_file(CONF, NAME " --quota 3/d\n");
	EXPECT_LT(0, race(start_traced("apply", "--closed", CONF)));
	fd = client_of(NAME);
	SUBMIT(fd);
	EXPECT_LT(20, race(start_traced("restore", STATE, NULL)));
	EXPECT_EQ(1, depth(fd));
	EXPECT_EQ(LEAKY_BLOCKED_LIMIT, info(fd).blocker);
	EXPECT_EQ(0, info(fd).counters.turns);
	unlink(STATE);
	unlink(CONF);
}

/* Makes the module under test the one that modprobe finds. */
static void prepare_modprobe(void)
{
	run_shell(". ../scripts/state.sh && install_module $LEAKY_MODULES/leaky.ko");
	setenv("MODPROBE_OPTIONS", "-d /run/modules", 1);
}

TEST_F(leaky, every_turn_that_is_given_during_a_reload_is_counted)
{
	int fd = GATE(.limits = { QUOTA(100000, DAY) }), turns = 0, refusals = 0;
	__u64 instance = info(fd).instance;
	pid_t pid;

	close(fd);
	prepare_modprobe();
	pid = start_traced("reload", NULL, NULL);
	do {
		int result;

		fd = open_bucket(NAME, O_WRONLY);
		refusals += fd == -EBUSY;
		if (fd < 0)
			continue;
		result = DO(fd, .flags = LEAKY_TRY).result;
		turns += !result;
		must(!result);
		close(fd);
	} while (step(pid));

	fd = client_of(NAME);
	EXPECT_NE(instance, info(fd).instance);
	EXPECT_LT(0, refusals);
	EXPECT_LT(0, info(fd).counters.turns);
	EXPECT_EQ(turns, info(fd).used[0]);
	unlink("/var/lib/leaky/state");
}

TEST_HARNESS_MAIN
