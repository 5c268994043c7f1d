// SPDX-License-Identifier: GPL-2.0
/* Loads the module with each allocation of its init function failing in turn, the last first. */
#include <fcntl.h>
#include <kselftest_harness.h>
#include <limits.h>
#include <sys/syscall.h>

#include "bucket.h"
#include "fault.h"

#define NEVER 1000000

/* Returns what disarm_fault() does. */
static int load(int image, int nth, long *ret)
{
	arm_fault(nth);
	*ret = or_errno(syscall(SYS_finit_module, image, "", 0));
	return disarm_fault();
}

static void use_and_unload(void)
{
	int fd = client_of("default");

	must(!DO(fd).result && !close(fd) && !unload_module("leaky"));
}

FIXTURE(loader) {
};

FIXTURE_SETUP(loader)
{
	use_and_unload();
}

FIXTURE_TEARDOWN(loader)
{
	load_module("leaky");
}

TEST_F_TIMEOUT(loader, failed_load_leaves_nothing, 3600)
{
	char path[PATH_MAX];
	int image, nth = 0, faults = 0, errors = 0;
	long ret;

	snprintf(path, sizeof(path), "%s/leaky.ko", getenv("LEAKY_MODULES"));
	image = open(path, O_RDONLY);

	/* The first load fills caches. Start a little late, as the count still varies. */
	for (int i = 0; i < 2; i++) {
		nth = NEVER - load(image, NEVER, &ret) + 5;
		ASSERT_EQ(0, ret);
		use_and_unload();
	}

	/* The loader traces this event just before it calls the init function. */
	do {
		start_trace("module:module_load");
		faults += !load(image, nth--, &ret);
		errors += ret < 0;
		EXPECT_TRUE(!ret || ret == -ENOMEM) TH_LOG("error %ld", ret);
		if (!ret)
			use_and_unload();
		ASSERT_TRUE(leaky_is_gone());
	} while (strstr(stop_trace(), "module_load: leaky"));

	fprintf(stderr, "# %d faults, %d errors\n", faults, errors);
	EXPECT_LT(0, errors);
}

TEST_HARNESS_MAIN
