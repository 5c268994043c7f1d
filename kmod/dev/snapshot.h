/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_SNAPSHOT_H
#define LEAKY_SNAPSHOT_H

#include "arg.h"
#include "client.h"

int leaky_ioctl_info(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_key_info(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_report(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_save(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_restore(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_watch(struct leaky_client *client, struct leaky_arg arg);

#endif /* LEAKY_SNAPSHOT_H */
