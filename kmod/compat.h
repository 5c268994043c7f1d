/* SPDX-License-Identifier: GPL-2.0 */
/* All that differs between kernels. Kbuild sets LEAKY_HAVE_* from their headers. */
#ifndef LEAKY_COMPAT_H
#define LEAKY_COMPAT_H

#include <linux/hrtimer.h>
#ifdef LEAKY_HAVE_HEX_H		/* since 6.4 */
#include <linux/hex.h>
#endif

#ifndef LEAKY_HAVE_HRTIMER_SETUP	/* before 6.13 */
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef __uninitialized			/* in older kernels */
#define __uninitialized
#endif

#ifdef LEAKY_HAVE_CONST_DEVNODE		/* since 6.3 */
#define leaky_devnode_const const
#else
#define leaky_devnode_const
#endif

#endif /* LEAKY_COMPAT_H */
