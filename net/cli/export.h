/* `kindling-cli export`: one moment of a namespace, on standard output. */
#pragma once

#include "net/cli/options.h"

/* False after reporting a failure. */
bool export_run(struct client *client, const struct options *options);
