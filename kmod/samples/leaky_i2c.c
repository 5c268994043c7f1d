// SPDX-License-Identifier: GPL-2.0
/*
 * A driver for an I2C sensor that needs 250 us of rest after each command.
 *
 * The driver samples the sensor by itself, and programs may read and write its
 * registers too. Every command, whoever wants it, is a request to one bucket,
 * whose handler alone touches the bus. So the driver has no lock and no delay.
 *
 * The latest sample is the device's "value" in sysfs. The bucket is
 * /dev/leaky.d/i2c-BUS-ADDRESS, and its payloads are:
 *
 *	register		reads it; the reply is its byte
 *	register, byte		writes it
 *
 * To try it with no hardware, where the stub becomes bus 0:
 *
 *	modprobe i2c-stub chip_addr=0x48
 *	echo leaky-sensor 0x48 >/sys/bus/i2c/devices/i2c-0/new_device
 *	printf '\x00\x2a' >/dev/leaky.d/i2c-0-0048
 *	cat /sys/bus/i2c/devices/0-0048/value
 */
#include <linux/devm-helpers.h>
#include <linux/i2c.h>
#include <linux/leaky.h>
#include <linux/module.h>

#define SENSOR_REST_NS		(250 * NSEC_PER_USEC)
#define SENSOR_SAMPLE_MS	20
#define SENSOR_REG_VALUE	0x00

/*
 * Lives while the driver is bound. Unbinding stops the sampler and then destroys
 * the bucket, which waits for a command in progress.
 */
struct sensor {
	struct leaky_bucket *bucket;
	struct delayed_work sampler;
	int value;	/* the last sample or its errno; only the sampler writes it */
};

/* The bucket's handler. The payload may be any program's. */
static int sensor_command(void *context, struct leaky_message *msg)
{
	const struct i2c_client *client = context;
	const u8 *command = msg->payload;
	u8 byte;
	int ret;

	if (msg->payload_len == 2)
		return i2c_smbus_write_byte_data(client, command[0], command[1]);
	if (msg->payload_len != 1)
		return -EINVAL;

	ret = i2c_smbus_read_byte_data(client, command[0]);
	if (ret < 0)
		return ret;

	byte = ret;
	leaky_reply(msg, &byte, sizeof(byte));
	return 0;
}

/* Goes ahead of programs' normal requests, and gives up when the next sample is due. */
static int sensor_read(struct sensor *sensor, u8 reg)
{
	u8 byte;
	struct leaky_request req = {
		.priority = LEAKY_PRIORITY_HIGH,
		.msg.payload = &reg,
		.msg.payload_len = sizeof(reg),
		.msg.reply = &byte,
		.msg.reply_size = sizeof(byte),
	};
	int err;

	err = leaky_do(sensor->bucket, &req, ms_to_ktime(SENSOR_SAMPLE_MS));
	if (err)
		return err;

	return req.outcome.status ?: byte;
}

static void sensor_sample(struct work_struct *work)
{
	struct sensor *sensor = container_of(work, struct sensor, sampler.work);

	WRITE_ONCE(sensor->value, sensor_read(sensor, SENSOR_REG_VALUE));
	schedule_delayed_work(&sensor->sampler, msecs_to_jiffies(SENSOR_SAMPLE_MS));
}

static ssize_t value_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct sensor *sensor = dev_get_drvdata(dev);
	int value = READ_ONCE(sensor->value);

	return value < 0 ? value : sysfs_emit(buf, "%d\n", value);
}
static DEVICE_ATTR_RO(value);

static struct attribute *sensor_attrs[] = {
	&dev_attr_value.attr,
	NULL
};
ATTRIBUTE_GROUPS(sensor);

static void sensor_destroy_bucket(void *bucket)
{
	leaky_destroy(bucket);
}

static int sensor_create_bucket(struct sensor *sensor, struct i2c_client *client)
{
	char name[LEAKY_NAME_SIZE];
	const struct leaky_config config = {
		.name = name,
		.settings.mask = LEAKY_SET_GAP,
		.settings.limits[0] = {
			.kind = LEAKY_GAP,
			.amount = 1,
			.window_ns = SENSOR_REST_NS,
		},
		.handler = sensor_command,
		.context = client,
		.mode = 0600,
	};

	snprintf(name, sizeof(name), "i2c-%s", dev_name(&client->dev));
	sensor->bucket = leaky_create(&config);
	if (IS_ERR(sensor->bucket))
		return PTR_ERR(sensor->bucket);

	return devm_add_action_or_reset(&client->dev, sensor_destroy_bucket, sensor->bucket);
}

static int sensor_probe(struct i2c_client *client)
{
	struct device *dev = &client->dev;
	struct sensor *sensor;
	int err;

	if (!i2c_check_functionality(client->adapter, I2C_FUNC_SMBUS_BYTE_DATA))
		return -ENODEV;

	sensor = devm_kzalloc(dev, sizeof(*sensor), GFP_KERNEL);
	if (!sensor)
		return -ENOMEM;
	sensor->value = -ENODATA;
	dev_set_drvdata(dev, sensor);

	err = sensor_create_bucket(sensor, client);
	if (err)
		return dev_err_probe(dev, err, "cannot create the bucket\n");

	err = devm_delayed_work_autocancel(dev, &sensor->sampler, sensor_sample);
	if (err)
		return err;

	schedule_delayed_work(&sensor->sampler, 0);
	return 0;
}

/* Before Linux 6.3, probe() was also passed the id that matched. */
static int __maybe_unused sensor_probe_id(struct i2c_client *client, const struct i2c_device_id *id)
{
	return sensor_probe(client);
}

static const struct i2c_device_id sensor_ids[] = {
	{ .name = "leaky-sensor" },
	{ }
};
MODULE_DEVICE_TABLE(i2c, sensor_ids);

static struct i2c_driver sensor_driver = {
	.driver.name = "leaky-sensor",
	.driver.dev_groups = sensor_groups,
	.id_table = sensor_ids,
	.probe = __builtin_choose_expr(__same_type(sensor_driver.probe, &sensor_probe),
				       sensor_probe, sensor_probe_id),
};
module_i2c_driver(sensor_driver);

MODULE_DESCRIPTION("Sample I2C driver that shares a slow chip through a leaky bucket");
MODULE_LICENSE("GPL");
