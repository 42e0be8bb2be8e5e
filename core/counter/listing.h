/* Reading a namespace's counters in the byte order of their names.
 *
 * Locking: every call is thread-safe. A moment has one reader. */
#pragma once

#include "core/counter/counters.h"

/* Runs under the counters' locks, so every user of them spins meanwhile: stop, by returning false,
 * within a few thousand calls. For that reason it is also told of names whose `state` is absent.
 * `name` is lent for the call. */
typedef bool counter_visit_fn(void *context, struct slice name, struct counter_state state);

/* Visits the counters at or after `from`, as they all are now. */
void counters_list(struct counters *counters, struct caller *caller, struct slice from,
                   counter_visit_fn *visit, void *context);

/* The counters as they were at one moment, for a listing that takes several calls. Writers go on:
 * they set aside the old state of what the reader has yet to reach. The counters must outlive it.
 * NULL when out of memory. */
struct counter_moment *counter_moment_new(struct counters *counters, struct caller *caller);
/* Accepts NULL. */
void counter_moment_free(struct counter_moment *moment);
/* As counters_list, but `from` may never go back. STATUS_NO_MEMORY if there was no room for what
 * had to be set aside. */
enum status counter_moment_list(struct counter_moment *moment, struct caller *caller,
                                struct slice from, counter_visit_fn *visit, void *context);

/* Whether a moment may go on holding `held` bytes. A stalled reader gives way well before writers
 * would be refused on its account. */
static inline bool moment_may_hold(const struct commons *commons, size_t held)
{
    return held <= (1 << 20) || commons_has_room(commons, held);
}

/* A number, never 0, that rises with every change to any of them. A commit can check it. */
uint64_t counters_stamp(struct counters *counters, struct caller *caller);
