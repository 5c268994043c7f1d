// SPDX-License-Identifier: GPL-2.0
/* cli_give_back NAME: takes a lease, and gives its turn back unused. */
#include <leaky.h>

int main(int argc, char **argv)
{
	struct leaky_call call = { .flags = LEAKY_LEASE };
	int fd = argc == 2 ? leaky_open(argv[1], O_WRONLY) : -1;

	return leaky_do(fd, &call) || leaky_give_back(fd, call.outcome.id);
}
