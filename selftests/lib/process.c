// SPDX-License-Identifier: GPL-2.0
/* Processes, their users and cgroups, and the modules that they load. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "system.h"

pid_t spawn(void)
{
	pid_t pid = fork();

	must(pid >= 0);
	if (!pid)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

void join(pid_t pid)
{
	int status;

	must(waitpid(pid, &status, 0) == pid);
	must(status == 0);
}

void kill_and_join(pid_t pid)
{
	int status;

	must(!kill(pid, SIGKILL));
	must(waitpid(pid, &status, 0) == pid);
	must(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

void become(uid_t uid)
{
	const gid_t staff = STAFF;

	must(!setgroups(uid == ALICE, &staff));
	must(!setgid(uid) && !setuid(uid));
	/* A change of user clears both. */
	prctl(PR_SET_DUMPABLE, 1);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void enter_cgroup(pid_t pid)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", pid);
	must(!mkdir(CGROUP, 0755) || errno == EEXIST);
	must(!write_file(CGROUP "/../cgroup.subtree_control", "+memory"));
	must(!write_file(CGROUP "/cgroup.procs", text));
}

void remove_cgroup(void)
{
	while (rmdir(CGROUP) && errno == EBUSY) {
		must(!write_file(CGROUP "/cgroup.kill", "1"));
		sleep_for(10 * MS);
	}
}

long long charged_bytes(void)
{
	return read_number(CGROUP "/memory.current", "");
}

void load_module(const char *name)
{
	const char *dir = getenv("LEAKY_MODULES");
	char path[PATH_MAX];
	int fd;

	must(dir);
	snprintf(path, sizeof(path), "%s/%s.ko", dir, name);
	fd = open(path, O_RDONLY);
	must(fd >= 0);
	must(!syscall(SYS_finit_module, fd, "", 0));
	close(fd);
}

int unload_module(const char *name)
{
	return (int)or_errno(syscall(SYS_delete_module, name, O_NONBLOCK));
}
