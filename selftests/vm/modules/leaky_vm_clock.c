// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the host's file system out of the instruction clock.
 *
 * When the CPU halts, QEMU moves that clock straight to the next timer. A guest
 * that halted to wait for 9p would lose seconds to each file it opened. So the
 * idle loop spins until the host has answered, which the clock barely notices:
 * cpu_relax() is one instruction, and a slow one to emulate.
 */
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/virtio.h>
#include <linux/virtio_ids.h>
#include <linux/virtio_ring.h>
#include <trace/events/power.h>

/* Constant once the probe is registered. The rig never unplugs a device. */
static const struct vring *rings[8];
static unsigned int nr_rings;

static void await_host(void *unused, unsigned int state, unsigned int cpu)
{
	unsigned int i;

	if (state == PWR_EVENT_EXIT)
		return;

	for (i = 0; i < nr_rings; i++)
		while (READ_ONCE(rings[i]->used->idx) != READ_ONCE(rings[i]->avail->idx))
			cpu_relax();
}

static int __init add_rings(struct device *dev, void *unused)
{
	struct virtqueue *vq;

	if (!dev->bus || strcmp(dev->bus->name, "virtio") ||
	    dev_to_virtio(dev)->id.device != VIRTIO_ID_9P)
		return 0;

	list_for_each_entry(vq, &dev_to_virtio(dev)->vqs, list)
		if (!WARN_ON(nr_rings == ARRAY_SIZE(rings)))
			rings[nr_rings++] = virtqueue_get_vring(vq);
	return 0;
}

static int __init leaky_vm_clock_init(void)
{
	struct pci_dev *pdev = NULL;

	for_each_pci_dev(pdev)
		device_for_each_child(&pdev->dev, NULL, add_rings);

	return nr_rings ? register_trace_cpu_idle(await_host, NULL) : -ENODEV;
}
module_init(leaky_vm_clock_init);

MODULE_DESCRIPTION("Keeps 9p waits off QEMU's instruction clock");
MODULE_LICENSE("GPL");
