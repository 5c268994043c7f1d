// SPDX-License-Identifier: MIT
/* A Lua limiter in a Redis of our own: one round trip books a slot, and the caller sleeps. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define SOCKET "redis.sock"

/* Takes the period and returns the slot, in microseconds; zero if that is now. */
static const char script[] =
	"local time = redis.call('TIME')\n"
	"local now = time[1] * 1000000 + time[2]\n"
	"local slot = math.max(now, tonumber(redis.call('GET', KEYS[1])) or 0)\n"
	"redis.call('SET', KEYS[1], slot + ARGV[1])\n"
	"return slot > now and slot or 0";

static pid_t server;
static int connection;
static char request[128];

/* Returns what follows the mark of the reply's @type. Replies this short come whole. */
static const char *redis_reply(char type)
{
	static char reply[256];

	reply[CHECK(read(connection, reply, sizeof(reply) - 1))] = '\0';
	if (reply[0] != type)
		errx(1, "Redis answered '%s'", reply);
	return reply + 1;
}

static void redis_attach(void)
{
	connection = (int)CHECK(connect_to(SOCKET));
}

static void redis_create(void)
{
	char *const argv[] = { "redis-server", "--port", "0", "--unixsocket", SOCKET,
			       "--save", "", "--logfile", "/dev/null", NULL };

	server = start_server(argv, SOCKET);
	redis_attach();
	CHECK(dprintf(connection, "*3\r\n$6\r\nSCRIPT\r\n$4\r\nLOAD\r\n$%zu\r\n%s\r\n",
		      strlen(script), script));
	snprintf(request, sizeof(request),
		 "*5\r\n$7\r\nEVALSHA\r\n$%.44s\r\n$1\r\n1\r\n$4\r\nnext\r\n$6\r\n%06d\r\n",
		 redis_reply('$'), (int)(board->period / USEC));
	close(connection);
}

static void redis_turn(void)
{
	uint64_t slot;

	CHECK(write(connection, request, strlen(request)));
	slot = strtoull(redis_reply(':'), NULL, 10);
	if (slot)
		sleep_until(CLOCK_REALTIME, slot * USEC);
}

static void redis_destroy(void)
{
	kill_child(&server);
	unlink(SOCKET);
}

const struct limiter redis = { "redis", redis_create, redis_attach, redis_turn, redis_destroy };
