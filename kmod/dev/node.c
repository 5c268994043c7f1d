// SPDX-License-Identifier: GPL-2.0
/* The device nodes of published buckets. */
#include <linux/device.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "compat.h"
#include "node.h"

static unsigned int major;
module_param(major, uint, 0444);
MODULE_PARM_DESC(major, "the major number of the nodes, 1 to 511 (default 0, any free one)");

/* A node lives as long as its device, which readers of sysfs may keep past its removal. */
struct leaky_node {
	struct device dev;
	umode_t mode;
	kuid_t uid;
	kgid_t gid;
	bool adding;		/* This is set until udev is told of the node. */
	char path[sizeof("leaky.d/") + LEAKY_NAME_SIZE];
};

static char *node_devnode(leaky_devnode_const struct device *dev, umode_t *mode, kuid_t *uid,
			  kgid_t *gid)
{
	struct leaky_node *node = container_of(dev, struct leaky_node, dev);

	/* Only devtmpfs is told these. If an event told udev, it would undo any later chmod. */
	if (mode && READ_ONCE(node->adding)) {
		*mode = node->mode;
		*uid = node->uid;
		*gid = node->gid;
	}
	/* Without a path, devtmpfs would skip making or removing the node in silence. */
	return kstrdup(node->path, GFP_KERNEL | __GFP_NOFAIL);
}

static void node_free(struct device *dev)
{
	kfree(container_of(dev, struct leaky_node, dev));
}

static const struct device_type node_type = {
	.devnode = node_devnode,
	.release = node_free,
};

static struct class node_class = {
	.name = KBUILD_MODNAME,
};

static int set_path(struct leaky_node *node, const struct leaky_bucket *bucket)
{
	if (bucket->origin.maker == LEAKY_BY_MODULE)
		strscpy(node->path, "leaky", sizeof(node->path));
	else
		scnprintf(node->path, sizeof(node->path), "leaky.d/%s", bucket->name);
	return dev_set_name(&node->dev, "%s", node->path);
}

/* The minor is claimed first, since the node may be opened as soon as it appears. */
static int add_device(struct leaky_node *node, struct leaky_bucket *bucket)
{
	int err, minor = leaky_minor_claim(bucket);

	if (minor < 0)
		return minor;

	node->dev.devt = MKDEV(major, minor);
	node->adding = true;
	dev_set_uevent_suppress(&node->dev, true);
	err = device_add(&node->dev);
	if (err) {
		leaky_minor_release(minor);
		return err;
	}

	WRITE_ONCE(node->adding, false);
	dev_set_uevent_suppress(&node->dev, false);
	kobject_uevent(&node->dev.kobj, KOBJ_ADD);
	return 0;
}

static struct leaky_node *node_add(struct leaky_bucket *bucket, umode_t mode, kgid_t gid)
{
	struct leaky_node *node = kzalloc(sizeof(*node), GFP_KERNEL_ACCOUNT);
	int err;

	if (!node)
		return ERR_PTR(-ENOMEM);

	device_initialize(&node->dev);
	node->dev.class = &node_class;
	node->dev.type = &node_type;
	node->mode = mode;
	node->uid = bucket->origin.uid;
	node->gid = gid;

	err = set_path(node, bucket) ?: add_device(node, bucket);
	if (err) {
		put_device(&node->dev);
		return ERR_PTR(err);
	}
	return node;
}

static void node_remove(struct leaky_node *node)
{
	unsigned int minor = MINOR(node->dev.devt);

	device_unregister(&node->dev);
	leaky_minor_release(minor);
}

static const struct leaky_node_ops node_ops = {
	.add = node_add,
	.remove = node_remove,
};

int __init leaky_node_init(const struct file_operations *fops)
{
	int ret = class_register(&node_class);

	if (ret)
		return ret;

	ret = __register_chrdev(major, 0, LEAKY_MINORS, KBUILD_MODNAME, fops);
	if (ret < 0) {
		class_unregister(&node_class);
		return ret;
	}

	major = major ?: ret;
	leaky_minor_init();
	leaky_names_init(&node_ops);
	return 0;
}

void leaky_node_exit(void)
{
	leaky_names_destroy_all(NULL);
	__unregister_chrdev(major, 0, LEAKY_MINORS, KBUILD_MODNAME);
	class_unregister(&node_class);
	leaky_minor_exit();
}
