/* `kindling-cli backup`: a consistent copy of the server, whole under its name or not there at all.
 */
#pragma once

#include "net/cli/options.h"

/* False after reporting a failure. */
bool backup_run(struct client *client, const struct options *options);
