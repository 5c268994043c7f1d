// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the guest's root through a suspend.
 *
 * Resuming resets a virtio device, and 9p does not recover from that, so the PM
 * core is told to pass these devices by. That serves each level of
 * /sys/power/pm_test, down to "core", but not S3, where QEMU itself resets them.
 */
#include <linux/module.h>
#include <linux/pci.h>

static int __init leaky_vm_awake_init(void)
{
	struct pci_dev *pdev = NULL;

	while ((pdev = pci_get_device(PCI_VENDOR_ID_REDHAT_QUMRANET, PCI_ANY_ID, pdev)))
		dev_pm_syscore_device(&pdev->dev, true);
	return 0;
}
module_init(leaky_vm_awake_init);

MODULE_DESCRIPTION("Keeps virtio devices out of a guest's suspend");
MODULE_LICENSE("GPL");
