/* A server that parses nothing and stores nothing, to show what the kernel and the load generator
 * allow. It learns the size of a request from the load's own options, and sends one fixed reply for
 * every so many bytes. */
#pragma once

#include "bench/options.h"

/* Returns after `seconds`. */
void canned_serve(const struct options *options);
