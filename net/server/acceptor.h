/* The main thread's job while the server runs: new connections, and signals. */
#pragma once

#include "net/server/server.h"

/* Returns when `signals`, a signalfd, asks for a stop. */
void acceptor_run(struct server *server, int signals);
