/* SPDX-License-Identifier: GPL-2.0 */
/* Makes one allocation, or one copy to or from userspace, fail. Needs the debug kernel. */
#ifndef SELFTESTS_FAULT_H
#define SELFTESTS_FAULT_H

/* The calling thread's @nth fails, counting from 1. */
void arm_fault(int nth);
/* Returns zero if it has struck, or else how many more it was waiting for. */
int disarm_fault(void);

#endif
