// SPDX-License-Identifier: MIT
/* The file in which the command of "leaky run" may leave its true cost. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "run.h"

#define VARIABLE	"LEAKY_COST_FILE"
#define FILE_NAME	"/cost"

/* Most commands never write the file, so they must run even where nothing can be written. */
void offer_cost_file(struct cost_file *file)
{
	const char *tmp = getenv("TMPDIR");

	snprintf(file->path, sizeof(file->path) - strlen(FILE_NAME), "%s/leaky-XXXXXX",
		 tmp && tmp[0] == '/' ? tmp : P_tmpdir);
	if (mkdtemp(file->path)) {
		memcpy(file->path + strlen(file->path), FILE_NAME, sizeof(FILE_NAME));
		setenv(VARIABLE, file->path, 1);
	} else {
		file->path[0] = '\0';
		unsetenv(VARIABLE);
	}
}

/* A missing file is no error, and leaves @text as it was. */
static bool read_cost_file(const char *path, char *text, size_t size, struct text *why)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	ssize_t len = fd < 0 ? -1 : read(fd, text, size);
	int err = len < 0 ? errno : 0;

	if (fd >= 0)
		close(fd);
	if (len < 0)
		return err == ENOENT || refuse(why, "cannot be read: %s", strerror(err));
	if ((size_t)len == size || memchr(text, '\0', len))
		return refuse(why, "is not one number in UTF-8");
	text[len - (len && text[len - 1] == '\n')] = '\0';
	return true;
}

static bool parse_cost(const char *text, uint32_t *cost, struct text *why)
{
	uint64_t count;

	if (!parse_count(text, &count, why))
		return refuse(why, "holds '%s': %s", text, why->s);
	*cost = count;
	return count <= UINT32_MAX || refuse(why, "holds more than %u", UINT32_MAX);
}

bool collect_cost(struct cost_file *file, uint32_t *cost)
{
	char text[128] = "";
	struct text why;
	bool readable;

	if (!file->path[0])
		return false;
	readable = read_cost_file(file->path, text, sizeof(text), &why);
	remove(file->path);
	*strrchr(file->path, '/') = '\0';
	rmdir(file->path);

	if (readable && !*skip_blanks(text))
		return false;
	if (readable && parse_cost(text, cost, &why))
		return true;
	say("the cost asked for stands, as $" VARIABLE " %s", why.s);
	return false;
}
