// SPDX-License-Identifier: MIT
#include <leaky.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--version"))
		return printf("leaky %s\n", leaky_version()) < 0;
	fputs("usage: leaky --version\n", stderr);
	return 2;
}
