// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps all other processes out while one replaces the module, so that nothing is accepted after
 * its save or before its restore. It is a parameter and not an ioctl, since it must last while no
 * file is open, and must apply from the moment that the new module is loaded.
 */
#include <linux/moduleparam.h>
#include <linux/pid.h>
#include <linux/sched/signal.h>
#include <linux/sysfs.h>

#include "client.h"

/* This guards the rest, and each client's @in_services. */
static DEFINE_SPINLOCK(clients_lock);
static struct pid *reloader;		/* This may be NULL, or a process that has died. */
static LIST_HEAD(services);		/* The files of agents and of the watcher are here. */
static unsigned int other_clients;

static bool kept_out(void)
{
	struct task_struct *task;
	bool alive;

	lockdep_assert_held(&clients_lock);

	rcu_read_lock();
	task = pid_task(reloader, PIDTYPE_TGID);
	alive = task && !(READ_ONCE(task->flags) & PF_EXITING);
	rcu_read_unlock();
	return alive && reloader != task_tgid(current);
}

/* Counts a file that is being opened, or returns -EBUSY during a reload. */
int leaky_reload_add_client(void)
{
	bool refused;

	spin_lock(&clients_lock);
	refused = kept_out();
	if (!refused)
		other_clients++;
	spin_unlock(&clients_lock);
	return refused ? -EBUSY : 0;
}

void leaky_reload_remove_client(struct leaky_client *client)
{
	spin_lock(&clients_lock);
	if (list_empty(&client->in_services))
		other_clients--;
	list_del(&client->in_services);
	spin_unlock(&clients_lock);
}

/* A service does not prevent a reload. It is told to close its file, and opens it again later. */
void leaky_reload_add_service(struct leaky_client *client)
{
	spin_lock(&clients_lock);
	if (list_empty(&client->in_services)) {
		list_add(&client->in_services, &services);
		other_clients--;
	}
	spin_unlock(&clients_lock);
}

bool leaky_reload_wants_closed(const struct leaky_client *client)
{
	bool wanted;

	if (!leaky_client_is_service(client))
		return false;

	spin_lock(&clients_lock);
	wanted = kept_out();
	spin_unlock(&clients_lock);
	return wanted;
}

/* Takes over the reference to @pid, which is NULL to end the reload. */
static int replace_reloader(struct pid *pid)
{
	struct leaky_client *client;
	bool in_use;

	spin_lock(&clients_lock);
	in_use = pid && other_clients;
	if (!in_use) {
		swap(reloader, pid);
		list_for_each_entry(client, &services, in_services)
			wake_up_all(&client->wait);
	}
	spin_unlock(&clients_lock);

	put_pid(pid);
	return in_use ? -EBUSY : 0;
}

static int reloader_set(const char *text, const struct kernel_param *param)
{
	struct pid *pid;
	int number, err = kstrtoint(text, 10, &number);

	if (err)
		return err;

	pid = find_get_pid(number);
	return number && !pid ? -ESRCH : replace_reloader(pid);
}

static int reloader_get(char *buffer, const struct kernel_param *param)
{
	pid_t number;

	spin_lock(&clients_lock);
	number = pid_vnr(reloader);
	spin_unlock(&clients_lock);
	return sysfs_emit(buffer, "%d\n", number);
}

static void reloader_free(void *unused)
{
	put_pid(reloader);
}

static const struct kernel_param_ops reloader_ops = {
	.set = reloader_set,
	.get = reloader_get,
	.free = reloader_free,
};

module_param_cb(reloader, &reloader_ops, NULL, 0644);
MODULE_PARM_DESC(reloader, "while this process lives no other may open a node (default 0, none)");
