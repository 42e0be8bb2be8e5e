/* The reply to `stats`, in Prometheus's text format. */
#pragma once

#include <stdio.h>

#include "core/base/buffer.h"

/* Reads STAT lines. False unless they end in END. */
bool metrics_translate(FILE *stats, struct buffer *out);
