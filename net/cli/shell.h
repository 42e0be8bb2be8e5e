/* `kindling-cli` with no action: one statement from the arguments, a script, or a prompt. */
#pragma once

#include "net/cli/options.h"

/* False after reporting a failure. */
bool shell_run(struct client *client, const struct options *options);
