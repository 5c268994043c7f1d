// SPDX-License-Identifier: MIT
/* An nginx of our own, which serves a tiny image to each key's host, with or without limit_req. */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

#define SOCKET "nginx.sock"
#define CONFIG "nginx.conf"

/* "return" would answer before limit_req has run, so the answer is an empty_gif. */
static const char config[] =
	"daemon off; master_process off; pid nginx.pid; events {}\n"
	"http {\n"
	"  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;\n"
	"  uwsgi_temp_path .; scgi_temp_path .;\n"
	"  access_log off; keepalive_requests 1000000000;\n"
	"  limit_req_zone $host zone=each:16m rate=1000000r/s;\n"
	"  limit_req_zone all zone=all:1m rate=1000000r/s;\n"
	"  server { listen unix:" SOCKET "; %s location / { empty_gif; } }\n"
	"}\n";

static pid_t server;
static int connection;

static void start(const char *limits)
{
	int fd = (int)CHECK(open(CONFIG, O_WRONLY | O_CREAT | O_TRUNC, 0600));

	CHECK(dprintf(fd, config, limits));
	close(fd);
	server = start_server((char *[]){ "nginx", "-p", ".", "-c", CONFIG, "-e", "stderr", NULL },
			      SOCKET);
}

static void create_plain(void)
{
	start("");
}

static void create_limited(void)
{
	start("limit_req zone=each burst=1000000 nodelay;"
	      "limit_req zone=all burst=1000000 nodelay;");
}

/* A reply this short comes whole. */
static void nginx_turn(void)
{
	char request[] = "HEAD / HTTP/1.1\r\nHost: ################\r\n\r\n";
	char reply[512];

	memcpy(strchr(request, '#'), next_key(), KEY_LEN);
	CHECK(write(connection, request, sizeof(request) - 1));
	reply[CHECK(read(connection, reply, sizeof(reply) - 1))] = '\0';
	if (strncmp(reply, "HTTP/1.1 200", 12) != 0)
		errx(1, "nginx answered '%s'", reply);
}

static void nginx_attach(void)
{
	connection = (int)CHECK(connect_to(SOCKET));
	for (uint32_t i = 0; i < key_count; i++)
		nginx_turn();
}

static void nginx_destroy(void)
{
	kill_child(&server);
	unlink(SOCKET);
	unlink(CONFIG);
	unlink("nginx.pid");
}

const struct limiter nginx_plain = {
	"nginx", create_plain, nginx_attach, nginx_turn, nginx_destroy
};

const struct limiter nginx_limited = {
	"nginx", create_limited, nginx_attach, nginx_turn, nginx_destroy
};
