/* The work behind persist_check, persist_salvage and persist_restore, on any disk.
 *
 * Errors: told through the directory's `failure`. */
#pragma once

#include "persist/log.h"

/* Each takes a directory that has not been loaded, and a caller of an empty store. */
bool offline_check(struct directory *directory, struct caller *caller);
bool offline_salvage(struct directory *directory, struct caller *caller);
/* `backup` is a name on the directory's disk. */
bool offline_restore(struct directory *directory, const char *backup);
