/* uthash, set to survive running out of memory. Include it through this file only. */
#pragma once

#include <stdbool.h>

#include "core/base/hash.h"

#define HASH_NONFATAL_OOM 1
/* Its own takes several times as long over a short name. */
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#include <uthash.h>

/* After a HASH_ADD of `element`, whether it went in. */
#define HASH_ADDED(element) ((element)->hh.tbl != NULL)
