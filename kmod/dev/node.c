// SPDX-License-Identifier: GPL-2.0
/*
 * Names, minors and device nodes.
 *
 * Containers keep copies of device nodes. A minor therefore belongs to one user
 * until the module unloads: a copy never opens another user's bucket, and opens
 * again when its own bucket is made anew.
 */
#include <linux/device.h>
#include <linux/moduleparam.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "compat.h"
#include "node.h"

#define MINORS		(MINORMASK + 1)
/* The names of removed buckets that a user keeps, before their minors serve new names. */
#define RETIRED_MAX	512
/* The same for all the uids of one account, past which it gets no new minor. */
#define ACCOUNT_RETIRED_MAX	(8 * RETIRED_MAX)

static unsigned int max_buckets = 256;
module_param(max_buckets, uint, 0644);
MODULE_PARM_DESC(max_buckets, "buckets that one user may have (default 256)");

/*
 * A minor. Lives until the module unloads. Guarded by nodes_lock, but nothing
 * changes while it has a device, whose callback reads it without.
 */
struct leaky_node {
	/*
	 * With the maker's reference; NULL if retired. Also set under the xarray's
	 * lock, so that open() never waits for another user's allocations.
	 */
	struct leaky_bucket *bucket;
	struct device *dev;		/* while it has a bucket */
	u64 retired;			/* orders the retired ones */
	u32 minor;
	kuid_t uid, account;
	bool privileged;		/* root without its capability is another user */
	umode_t mode;
	kgid_t gid;
	char name[LEAKY_NAME_SIZE];
};

/*
 * devtmpfs takes a copy of the path to make a node, and another to remove it. It
 * skips the job in silence if it has to allocate one and cannot, so they are ready.
 */
struct leaky_device {
	struct device dev;
	char *path_to_add, *path_to_remove;
	struct task_struct *adder;	/* during device_add(); only ever compared */
};

static DEFINE_MUTEX(nodes_lock);
static DEFINE_XARRAY_ALLOC(nodes);	/* by minor */
static int major;

static char *node_devnode(leaky_devnode_const struct device *dev, umode_t *mode, kuid_t *uid,
			  kgid_t *gid)
{
	struct leaky_device *device = container_of(dev, struct leaky_device, dev);
	const struct leaky_node *node = dev_get_drvdata(dev);

	if (!mode)
		return xchg(&device->path_to_remove, NULL);

	/* The rest is only for devtmpfs. Told in an event, udev would undo every later chmod. */
	if (READ_ONCE(device->adder) != current)
		return NULL;

	*mode = node->mode;
	*uid = node->uid;
	*gid = node->gid;
	return xchg(&device->path_to_add, NULL);
}

static void node_release_device(struct device *dev)
{
	struct leaky_device *device = container_of(dev, struct leaky_device, dev);

	kfree(device->path_to_add);
	kfree(device->path_to_remove);
	kfree(device);
}

static const struct device_type node_type = {
	.devnode = node_devnode,
	.release = node_release_device,
};

static struct class node_class = {
	.name = KBUILD_MODNAME,
};

static int name_device(struct leaky_device *device, const char *prefix, const char *name)
{
	device->path_to_add = kasprintf(GFP_KERNEL_ACCOUNT, "%s%s", prefix, name);
	device->path_to_remove = kstrdup(device->path_to_add, GFP_KERNEL_ACCOUNT);
	if (!device->path_to_remove)
		return -ENOMEM;
	return dev_set_name(&device->dev, "%s", device->path_to_add);
}

static int add_device(struct leaky_node *node, bool is_default)
{
	struct leaky_device *device = kzalloc(sizeof(*device), GFP_KERNEL_ACCOUNT);
	struct device *dev;
	int err;

	if (!device)
		return -ENOMEM;

	dev = &device->dev;
	device_initialize(dev);
	dev->class = &node_class;
	dev->type = &node_type;
	dev->devt = MKDEV(major, node->minor);
	dev_set_drvdata(dev, node);
	dev_set_uevent_suppress(dev, true);
	device->adder = current;

	err = is_default ? name_device(device, "", "leaky") :
			   name_device(device, "leaky.d/", node->name);
	if (!err)
		err = device_add(dev);
	if (err) {
		put_device(dev);
		return err;
	}

	node->dev = dev;
	WRITE_ONCE(device->adder, NULL);
	dev_set_uevent_suppress(dev, false);
	kobject_uevent(&dev->kobj, KOBJ_ADD);
	return 0;
}

static struct leaky_node *find_live(const char *name)
{
	struct leaky_node *node;
	unsigned long minor;

	lockdep_assert_held(&nodes_lock);

	xa_for_each(&nodes, minor, node)
		if (node->bucket && !strcmp(node->name, name))
			return node;
	return NULL;
}

/* What a user has already. */
struct census {
	unsigned int buckets, retired;	/* of their account */
	unsigned int own_retired;
	struct leaky_node *oldest, *same_name;	/* among those */
};

static void count_node(struct census *census, struct leaky_node *node,
		       const struct leaky_bucket *bucket)
{
	const struct leaky_origin *origin = &bucket->origin;
	bool privileged = origin->maker != LEAKY_BY_USER;

	if (uid_eq(node->account, origin->account)) {
		census->buckets += node->bucket && leaky_made_by_userspace(node->bucket);
		census->retired += !node->bucket;
	}
	if (node->bucket || !uid_eq(node->uid, origin->uid) || node->privileged != privileged)
		return;

	census->own_retired++;
	if (!census->oldest || node->retired < census->oldest->retired)
		census->oldest = node;
	if (!strcmp(node->name, bucket->name))
		census->same_name = node;
}

static struct leaky_node *new_minor(const struct leaky_origin *origin)
{
	struct leaky_node *node = kzalloc(sizeof(*node), GFP_KERNEL_ACCOUNT);
	int err;

	if (!node)
		return ERR_PTR(-ENOMEM);
	node->uid = origin->uid;
	node->privileged = origin->maker != LEAKY_BY_USER;

	err = xa_alloc(&nodes, &node->minor, node, XA_LIMIT(0, MINORMASK), GFP_KERNEL_ACCOUNT);
	if (err) {
		kfree(node);
		return ERR_PTR(err == -EBUSY ? -ENOSPC : err);
	}
	return node;
}

static struct leaky_node *claim_minor(const struct leaky_bucket *bucket)
{
	struct census census = {};
	struct leaky_node *node;
	unsigned long minor;

	xa_for_each(&nodes, minor, node)
		count_node(&census, node, bucket);

	if (leaky_made_by_userspace(bucket) && census.buckets >= READ_ONCE(max_buckets))
		return ERR_PTR(-EDQUOT);
	if (census.same_name)
		return census.same_name;
	if (census.own_retired >= RETIRED_MAX || census.retired >= ACCOUNT_RETIRED_MAX)
		return census.oldest ?: ERR_PTR(-EDQUOT);
	return new_minor(&bucket->origin);
}

static void set_bucket(struct leaky_node *node, struct leaky_bucket *bucket)
{
	lockdep_assert_held(&nodes_lock);

	xa_lock(&nodes);
	node->bucket = bucket;
	xa_unlock(&nodes);
}

static int publish(struct leaky_bucket *bucket, umode_t mode, kgid_t gid)
{
	struct leaky_node *node = find_live(bucket->name) ? ERR_PTR(-EEXIST) : claim_minor(bucket);
	int err;

	if (IS_ERR(node))
		return PTR_ERR(node);

	memcpy(node->name, bucket->name, sizeof(node->name));
	node->account = bucket->origin.account;
	node->mode = mode;
	node->gid = gid;
	bucket->node = node;

	/* First, since the node may be opened as soon as it appears. */
	set_bucket(node, bucket);
	err = add_device(node, bucket->origin.maker == LEAKY_BY_MODULE);
	if (err)
		set_bucket(node, NULL);
	return err;
}

/* The node holds the only reference, so only a driver may use the bucket returned. */
struct leaky_bucket *leaky_node_create(const struct leaky_config *config,
				       const struct leaky_origin *origin)
{
	struct leaky_bucket *bucket;
	int err;

	if (!config->mode || config->mode & ~0666 || !gid_valid(config->gid))
		return ERR_PTR(-EINVAL);

	bucket = leaky_bucket_create(config, origin);
	if (IS_ERR(bucket))
		return bucket;

	mutex_lock(&nodes_lock);
	err = publish(bucket, config->mode, config->gid);
	mutex_unlock(&nodes_lock);
	if (err) {
		leaky_bucket_remove(bucket);
		leaky_bucket_drain(bucket);
		return ERR_PTR(err);
	}
	return bucket;
}

/* Shuts the bucket before its name is free, so two of one name never give turns. */
static void retire(struct leaky_node *node)
{
	static u64 retirements;

	lockdep_assert_held(&nodes_lock);

	leaky_bucket_remove(node->bucket);
	device_unregister(node->dev);
	node->dev = NULL;
	set_bucket(node, NULL);
	node->retired = ++retirements;
}

/* Stopping waits for the handler, so it is done without the lock. */
int leaky_node_remove(struct leaky_bucket *bucket)
{
	bool live;

	mutex_lock(&nodes_lock);
	live = bucket->node->bucket == bucket;
	if (live)
		retire(bucket->node);
	mutex_unlock(&nodes_lock);
	if (!live)
		return -ENODEV;

	leaky_bucket_drain(bucket);
	return 0;
}

/* Removes the buckets bound to @handler, or all if it is NULL. */
void leaky_node_remove_all(const struct leaky_handler *handler)
{
	struct leaky_bucket *bucket;
	struct leaky_node *node;
	unsigned long minor;

	mutex_lock(&nodes_lock);
	xa_for_each(&nodes, minor, node) {
		bucket = node->bucket;
		if (!bucket || (handler && bucket->origin.handler != handler))
			continue;

		retire(node);
		mutex_unlock(&nodes_lock);
		leaky_bucket_drain(bucket);
		mutex_lock(&nodes_lock);
	}
	mutex_unlock(&nodes_lock);
}

static struct leaky_bucket *get_bucket(const struct leaky_node *node)
{
	lockdep_assert(lockdep_is_held(&nodes_lock) || lockdep_is_held(&nodes.xa_lock));

	if (!node || !node->bucket)
		return NULL;
	kref_get(&node->bucket->ref);
	return node->bucket;
}

/* These two return a new reference, or NULL. */
struct leaky_bucket *leaky_node_open(unsigned int minor)
{
	struct leaky_bucket *bucket;

	xa_lock(&nodes);
	bucket = get_bucket(xa_load(&nodes, minor));
	xa_unlock(&nodes);
	return bucket;
}

struct leaky_bucket *leaky_node_find(const char *name)
{
	struct leaky_bucket *bucket;

	mutex_lock(&nodes_lock);
	bucket = get_bucket(find_live(name));
	mutex_unlock(&nodes_lock);
	return bucket;
}

int __init leaky_node_init(const struct file_operations *fops)
{
	int err = class_register(&node_class);

	if (err)
		return err;

	major = __register_chrdev(0, 0, MINORS, KBUILD_MODNAME, fops);
	if (major < 0) {
		class_unregister(&node_class);
		return major;
	}
	return 0;
}

void leaky_node_exit(void)
{
	struct leaky_node *node;
	unsigned long minor;

	leaky_node_remove_all(NULL);
	__unregister_chrdev(major, 0, MINORS, KBUILD_MODNAME);
	class_unregister(&node_class);

	xa_for_each(&nodes, minor, node)
		kfree(node);
	xa_destroy(&nodes);
}
