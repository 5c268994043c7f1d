/* SPDX-License-Identifier: GPL-2.0 */
/* What leaky_driver.ko offers the tests. */
#ifndef LEAKY_DRIVER_H
#define LEAKY_DRIVER_H

#include <linux/types.h>

/* Read: how many handler calls have started, and ended, and the most at once. */
#define DRIVER_STARTED	"/sys/module/leaky_driver/parameters/started"
#define DRIVER_ENDED	"/sys/module/leaky_driver/parameters/ended"
#define DRIVER_OVERLAP	"/sys/module/leaky_driver/parameters/overlap"
/* Write a bucket's name: the kernel looks it up and waits for a turn. */
#define DRIVER_TAKE	"/sys/module/leaky_driver/parameters/take"
/* Likewise, but it only tries, or it takes a lease and gives that back unused. */
#define DRIVER_TRY	"/sys/module/leaky_driver/parameters/try"
#define DRIVER_GIVE_BACK "/sys/module/leaky_driver/parameters/give_back"

/* The driver's own bucket. */
#define DRIVER_BUCKET	"driver"
#define DRIVER_MODE	0660
#define DRIVER_GID	1050
#define DRIVER_PERIOD_MS 100

/*
 * The payload of that bucket, of the public handler "obey" and of the private one "secret".
 * The reply is the payload as it is after the sleep. Any other payload has the status -EPROTO.
 */
struct order {
	__u32 sleep_ms;
	__s32 status;
};

#endif
