// SPDX-License-Identifier: GPL-2.0
/* The I2C sample on the kernel's stub chip. The bus's own trace events are the witness. */
#include <sys/param.h>

#include "fixture.h"

#define BUS	"/sys/bus/i2c/devices/i2c-0/"
#define VALUE	"/sys/bus/i2c/devices/0-0048/value"
#define BUCKET	"i2c-0-0048"
#define REST_US	250

/* Returns a client of the sensor's bucket. */
static int attach_sensor(void)
{
	unload_module("i2c_stub");
	in_child()
		must(!execlp("modprobe", "modprobe", "i2c-stub", "chip_addr=0x48", NULL));
	must(strstr(read_file(BUS "name"), "stub"));
	load_module("leaky_i2c");
	must(!write_file(BUS "new_device", "leaky-sensor 0x48"));
	return client_of(BUCKET);
}

struct bus_log {
	int samples, reads, writes;
	long long shortest_rest_us;
};

static long long microseconds(const char *line, const char *event)
{
	const char *stamp = memrchr(line, ' ', event - line);

	return (long long)(strtod(stamp, NULL) * 1e6 + 0.5);
}

static struct bus_log parse(char *trace)
{
	struct bus_log log = { .shortest_rest_us = INT64_MAX };
	long long ended = 0, us;
	const char *line, *event;

	while ((line = strsep(&trace, "\n"))) {
		event = strstr(line, ": smbus_");
		if (!event || strstr(event, "smbus_reply"))
			continue;

		us = microseconds(line, event);
		if (strstr(event, "smbus_result")) {
			ended = us;
			continue;
		}
		log.shortest_rest_us = MIN(log.shortest_rest_us, us - ended);
		log.samples += !!strstr(event, " c=0 ");
		log.reads += !!strstr(event, " c=1 ");
		log.writes += !!strstr(event, " c=2 ");
	}
	return log;
}

TEST_F(leaky, program_and_driver_reach_the_same_registers)
{
	int fd = attach_sensor();
	char byte = 0;

	EXPECT_EQ(2, write(fd, "\x00\x2a", 2));
	EXPECT_EQ(1, DO(fd, PAYLOAD("\x00", 1), REPLY(&byte, 1)).reply_len);
	EXPECT_EQ(42, byte);
	EXPECT_EQ(-EINVAL, DO(fd, PAYLOAD("abc", 3)).status);
	EXPECT_EQ(-EINVAL, DO(fd).status);
	sleep_for(100 * MS);
	EXPECT_EQ(42, read_number(VALUE, ""));
}

TEST_F(leaky, chip_always_gets_its_rest)
{
	const int each = 150;
	int fd = attach_sensor();
	struct bus_log log;

	start_trace("smbus");
	hold(fd, SEC);
	for (int i = 0; i < each; i++) {
		ENQUEUE(fd, 1, PAYLOAD("\x01", 1));
		ENQUEUE(fd, 1, PAYLOAD("\x02\x55", 2));
	}
	EXPECT_TRUE(spaced(fd, 2 * each, REST_US * US));
	log = parse(stop_trace());

	EXPECT_EQ(each, log.reads);
	EXPECT_EQ(each, log.writes);
	/* The backlog lasts over 75 ms, and the driver samples every 20 or so. */
	EXPECT_GE(log.samples, 2);
	EXPECT_GE(log.shortest_rest_us, REST_US);
	EXPECT_LE(log.shortest_rest_us, REST_US + tolerance() / US);
}

TEST_F(leaky, unbinding_ends_the_waiting_commands)
{
	int fd = attach_sensor();

	hold(fd, HOUR);
	ENQUEUE(fd, 1, PAYLOAD("\x01", 1));
	sleep_for(100 * MS);
	EXPECT_EQ(0, write_file(BUS "delete_device", "0x48"));
	EXPECT_EQ(-ENODEV, reap(fd).outcome.result);
	EXPECT_EQ(-ENOENT, open_bucket(BUCKET, O_RDWR));
}

TEST_HARNESS_MAIN
