/* Protocol commands as people type them: the value on the same line, and no byte count. */
#pragma once

#include "net/cli/options.h"

/* Their names, separated by spaces. */
extern const char command_names[];

/* Sends it and shows the reply. False after reporting a failure, which includes a write that was
 * not stored. */
bool command_run(struct client *client, struct slice line, enum format format);
