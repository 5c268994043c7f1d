// SPDX-License-Identifier: GPL-2.0
/* The module's pure logic, compiled again so that it need not be exported. */
#include <linux/module.h>

#include "../rate.c"
#include "../quota.c"
#include "../pace.c"
#include "../queue.c"
#include "../line.c"
#include "../forecast.c"
#include "../setup.c"

MODULE_DESCRIPTION("KUnit tests of leaky");
MODULE_LICENSE("GPL");
