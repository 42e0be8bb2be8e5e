/* The server's share of the "stats" commands: the hooks of struct service_options. */
#pragma once

#include "net/protocol/service.h"

void stats_report(void *context, enum server_stats group, struct stat_sink *sink);
void stats_reset(void *context);
