// SPDX-License-Identifier: GPL-2.0
/* Processes, their users and cgroups, and the modules that they load. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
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

	/* Only for use_capabilities(): none stays effective, and none survives exec. */
	prctl(PR_SET_KEEPCAPS, 1);
	must(!setgroups(uid == ALICE, &staff));
	must(!setgid(uid) && !setuid(uid));
	/* A change of user clears both. */
	prctl(PR_SET_DUMPABLE, 1);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void use_capabilities(__u32 mask)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { { .effective = mask, .permitted = mask } };

	must(!syscall(SYS_capset, &header, sets));
}

void pin_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	must(!sched_setaffinity(0, sizeof(set), &set));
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

void confine(uid_t uid)
{
	enter_cgroup(0);
	become(uid);
}

long long charged_bytes(void)
{
	return read_number(CGROUP "/memory.current", "");
}

int try_module(const char *name, const char *parameters)
{
	const char *dir = getenv("LEAKY_MODULES");
	char path[PATH_MAX];
	int fd, ret;

	must(dir);
	snprintf(path, sizeof(path), "%s/%s.ko", dir, name);
	fd = open(path, O_RDONLY);
	must(fd >= 0);
	ret = (int)or_errno(syscall(SYS_finit_module, fd, parameters, 0));
	close(fd);
	return ret;
}

int unload_module(const char *name)
{
	return (int)or_errno(syscall(SYS_delete_module, name, O_NONBLOCK));
}

void load_module(const char *name)
{
	must(!try_module(name, ""));
}

void reload_leaky(const char *parameters)
{
	must(!unload_module("leaky"));
	must(!try_module("leaky", parameters));
}

int set_reloader(pid_t pid)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", pid);
	return write_file(RELOADER, text);
}
