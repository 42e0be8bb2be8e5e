/* The load generator: one thread, on which each connection sends `depth` requests in one write and
 * waits for all their replies. */
#pragma once

#include "bench/options.h"

/* Runs until the count, the time or SIGINT, then prints what it measured. */
void load_run(const struct options *options);
