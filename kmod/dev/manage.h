/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_MANAGE_H
#define LEAKY_MANAGE_H

#include "arg.h"
#include "client.h"

int leaky_ioctl_create(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_change(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_change_key(struct leaky_client *client, struct leaky_arg arg);
int leaky_ioctl_remove(struct leaky_client *client, struct leaky_arg arg);

#endif /* LEAKY_MANAGE_H */
