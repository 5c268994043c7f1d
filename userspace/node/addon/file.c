// SPDX-License-Identifier: MIT
/*
 * An open bucket, which the event loop polls. Node has no public way to poll a device, and a
 * read that waits in its thread pool stalls process.exit().
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "addon.h"

/*
 * Only the thread that opened a file uses it. It lasts until close() or the end of that
 * thread, and is freed once libuv has let go of it.
 */
struct file {
	uv_poll_t poll;
	int fd;
	napi_env env;
	napi_ref readable;	/* The function to call; NULL unless the file is watched. */
	napi_async_cleanup_hook_handle cleanup;
};

static void on_readable(uv_poll_t *poll, int status, int events)
{
	struct file *file = poll->data;
	napi_value function, global, error;
	napi_env env = file->env;
	napi_handle_scope scope;

	/* The read that follows reports any error. */
	(void)status;
	(void)events;
	if (napi_open_handle_scope(env, &scope))
		return;
	if (!napi_get_reference_value(env, file->readable, &function) &&
	    !napi_get_global(env, &global) &&
	    napi_make_callback(env, NULL, global, function, 0, NULL, NULL) ==
	    napi_pending_exception && !napi_get_and_clear_last_exception(env, &error))
		napi_fatal_exception(env, error);
	napi_close_handle_scope(env, scope);
}

static void stop_watching(struct file *file)
{
	uv_poll_stop(&file->poll);
	if (file->readable)
		napi_delete_reference(file->env, file->readable);
	file->readable = NULL;
}

static void on_closed(uv_handle_t *handle)
{
	struct file *file = handle->data;

	napi_remove_async_cleanup_hook(file->cleanup);
	free(file);
}

static void close_file(struct file *file)
{
	if (uv_is_closing((uv_handle_t *)&file->poll))
		return;

	stop_watching(file);
	uv_close((uv_handle_t *)&file->poll, on_closed);
	close(file->fd);
}

/* A worker that ends gives back its places and leases, as a process does. */
static void on_thread_end(napi_async_cleanup_hook_handle cleanup, void *file)
{
	(void)cleanup;
	close_file(file);
}

static int add_file(napi_env env, int fd, napi_value object)
{
	struct file *file = calloc(1, sizeof(*file));
	napi_value handle = NULL;
	uv_loop_t *loop = NULL;
	int err;

	napi_get_uv_event_loop(env, &loop);
	err = file ? uv_poll_init(loop, &file->poll, fd) : -ENOMEM;
	if (err) {
		free(file);
		close(fd);
		return err;
	}

	file->poll.data = file;
	file->fd = fd;
	file->env = env;
	napi_add_async_cleanup_hook(env, on_thread_end, file, &file->cleanup);
	napi_create_external(env, file, NULL, NULL, &handle);
	napi_set_named_property(env, object, "file", handle);
	return 0;
}

/* Returns an array of the strings that follow each other in @text, and then NULL. */
static const char **split(struct bytes text)
{
	const char **list = calloc(text.len + 1, sizeof(*list)), *start = text.data;

	for (size_t at = 0, n = 0; list && at < text.len; at += strlen(start + at) + 1)
		list[n++] = start + at;
	return list;
}

napi_value js_open(napi_env env, napi_callback_info info)
{
	char message[LEAKY_MESSAGE_SIZE];
	const char **options;
	napi_value object;
	struct args args;
	int fd, err;

	get_args(env, info, 2, &args);
	options = split(to_bytes(env, args.at[1]));
	if (!options)
		return new_result(env, -ENOMEM, strerror(ENOMEM));

	fd = leaky_open_with(to_bytes(env, args.at[0]).data, O_RDWR | O_NONBLOCK, options, message,
			     sizeof(message));
	free(options);
	object = new_result(env, fd, message);
	err = fd < 0 ? 0 : add_file(env, fd, object);
	return err ? new_result(env, err, strerror(-err)) : object;
}

static struct file *to_file(napi_env env, napi_value value)
{
	void *file = NULL;

	napi_get_value_external(env, value, &file);
	return file;
}

napi_value js_watch(napi_env env, napi_callback_info info)
{
	napi_valuetype type = napi_undefined;
	struct file *file;
	struct args args;

	get_args(env, info, 2, &args);
	file = to_file(env, args.at[0]);
	stop_watching(file);
	napi_typeof(env, args.at[1], &type);
	if (type == napi_function && !napi_create_reference(env, args.at[1], 1, &file->readable))
		uv_poll_start(&file->poll, UV_READABLE, on_readable);
	return NULL;
}

napi_value js_close(napi_env env, napi_callback_info info)
{
	struct args args;

	get_args(env, info, 1, &args);
	close_file(to_file(env, args.at[0]));
	return NULL;
}
