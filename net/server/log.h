/* Lines for the operator, on standard error or in syslog. Control bytes become '?'.
 *
 * Locking: every call is thread-safe. */
#pragma once

#include <stdbool.h>

__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);
/* The same, returning false, for a step that gives up. */
__attribute__((format(printf, 1, 2))) bool log_failure(const char *format, ...);
/* For what clients can cause at will: beyond a few lines a second they are only counted. */
__attribute__((format(printf, 1, 2))) void log_limited(const char *format, ...);
/* Says how many were left out, if any. Call it now and then. */
void log_flush(void);

void log_use_syslog(void);
