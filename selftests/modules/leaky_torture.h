/* SPDX-License-Identifier: GPL-2.0 */
/* What leaky_torture.ko and leaky_torture_handler.ko offer the tests. */
#ifndef LEAKY_TORTURE_H
#define LEAKY_TORTURE_H

#include <linux/leaky.h>

/*
 * An open file is one driver, for one thread. It first gets a bucket, by LEAKY_IOC_CREATE or
 * TORTURE_LOOKUP, and from then on makes requests from a timer's interrupt. CHANGE, HOLD,
 * RESUME, RESET and INFO call the exported function of that name, and read() gives a struct
 * turn for each of the driver's turns. Closing the file destroys or puts the bucket.
 */
#define TORTURE_DEVICE	"/dev/leaky_torture"

struct torture_lookup {
	char name[LEAKY_NAME_SIZE];
	__u32 seed;
	__u32 meddle;		/* also hold, resume, charge and reset it */
};

#define TORTURE_LOOKUP	_IOW(LEAKY_IOC_TYPE, 0x80, struct torture_lookup)
/* Makes as many calls as its argument says. Returns the number of requests since the last. */
#define TORTURE_STEP	_IO(LEAKY_IOC_TYPE, 0x81)

/* Requests use the keys "k1" and up. Only those past the audited get settings of their own. */
#define KEYS		8
#define KEYS_AUDITED	5

struct turn {
	__aligned_u64 bucket;	/* its id */
	__aligned_u64 at;
	__aligned_u64 until;	/* its lease or handler call did not end before this */
	__u32 cost;
	__u32 kept;		/* the cost, less any refund */
	__u32 key;		/* N for the key "kN", up to KEYS_AUDITED; otherwise zero */
	__u32 given_back;	/* so it is refunded as a request too */
	__aligned_u64 output;	/* what it stated, if anything */
};

#define TORTURE_HANDLER	"stamp"
#define TORTURE_TICKETS	0x800000

/* The handler's payload, which may be followed by anything, and its reply. */
struct stamp {
	__u32 ticket;		/* below TORTURE_TICKETS, served only once; odd for userspace */
	__u32 sleep_us;
	__aligned_u64 ended;	/* set by the handler */
};

#ifdef __KERNEL__
int leaky_torture_stamp(void *context, struct leaky_message *msg);
#endif

#endif
