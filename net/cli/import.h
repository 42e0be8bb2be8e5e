/* `kindling-cli import`: stores the rows of a file, and says exactly which. */
#pragma once

#include "net/cli/options.h"

/* False after reporting a failure. */
bool import_run(struct client *client, const struct options *options);
