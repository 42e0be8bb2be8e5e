/* uthash, set to survive running out of memory. Include it through this file only. */
#pragma once

#include <stdbool.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* After a HASH_ADD of `element`, whether it went in. */
#define HASH_ADDED(element) ((element)->hh.tbl != NULL)
