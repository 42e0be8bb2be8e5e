/* The process's dealings with the system around it: daemon, user, limits, signals, readiness.
 *
 * Locking: for the main thread only.
 * Errors:  a call that returns false has logged why. */
#pragma once

#include "net/server/options.h"

/* Forks. Only the child returns; the parent exits once it knows how the start went. */
bool process_daemonize(void);
/* Must come after any fork, and before any thread. From here to process_defer_stops, a signal
 * that asks for a stop ends the process at once. */
bool process_prepare(const struct options *options);
/* Raises the limit on descriptors, and lowers `connections_max` to fit. */
bool process_fit_connections(struct options *options);
/* Becomes the user of -u, if any, and settles on a `directory` that this user can own. It may stay
 * NULL only if nothing is to be kept. */
bool process_settle_in(struct options *options);

/* From now on signals wait to be read. */
void process_defer_stops(void);
/* A signalfd for SIGHUP and the signals that ask for a stop, or -1. */
int process_open_signals(void);
/* From any thread. */
void process_request_stop(void);

/* Writes the pid file, and tells systemd and a waiting parent. */
void process_announce_ready(const struct options *options);
void process_announce_stopping(void);
/* Removes the pid file. */
void process_finish(void);
