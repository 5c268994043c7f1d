/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_RELOAD_H
#define LEAKY_RELOAD_H

#include "client.h"

int leaky_reload_add_client(void);
void leaky_reload_remove_client(struct leaky_client *client);
void leaky_reload_add_service(struct leaky_client *client);
bool leaky_reload_wants_closed(const struct leaky_client *client);

#endif /* LEAKY_RELOAD_H */
