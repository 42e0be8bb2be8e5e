/* Runs a GQL statement and shows all its rows, page after page. */
#pragma once

#include "net/cli/options.h"

/* False after reporting a failure. */
bool gql_run(struct client *client, struct slice namespace, struct slice statement,
             enum format format);
