/* Who may reach the console. Passwords are a worker's business; this keeps out other web pages, and
 * clients without a certificate. */
#pragma once

#include <microhttpd.h>

#include "net/console/console.h"

/* Why the request is refused, or NULL. */
const char *guard_objection(const struct console *console, struct MHD_Connection *connection);
