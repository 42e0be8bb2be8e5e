/* One request on one key, whichever syntax it came in and whichever keyspace serves it. A keyspace
 * refuses (ERROR_UNSUPPORTED) a change that has no meaning there. */
#pragma once

#include "core/address.h"
#include "core/caller.h"

/* Expiry times are absolute Unix seconds. Something is gone once now >= its time. */
enum { EXPIRES_NEVER = 0, EXPIRES_AT_ONCE = 1 };

static inline bool has_expired(uint32_t expires, uint32_t now)
{
    return expires != EXPIRES_NEVER && expires <= now;
}

/* Reads memcached's exptime: 0 is never, up to 30 days counts from now, and more is a Unix time on
 * the system's clock. */
uint32_t expiry_from_exptime(const struct caller *caller, int64_t exptime);

enum verb {
    VERB_GET, /* With OPTION_EXPIRES, also touch and gat. */
    VERB_STORE,
    VERB_ADD_TO,
    VERB_DELETE,
};

enum store_mode { MODE_SET, MODE_ADD, MODE_REPLACE, MODE_APPEND, MODE_PREPEND };

/* The letters are the meta protocol's. */
enum operation_option {
    OPTION_COMPARE = 1 << 0,    /* C: only if the CAS value is `compare`. Not for VERB_GET. */
    OPTION_NEW_CAS = 1 << 1,    /* E: a change takes `new_cas` as its CAS value. */
    OPTION_EXPIRES = 1 << 2,    /* T: set `expires`. A store does anyway, unless it appends. */
    OPTION_CREATE = 1 << 3,     /* N: on a miss create it, to expire at `create_expires`. */
    OPTION_RECACHE = 1 << 4,    /* R: win if it expires before `recache_before`. */
    OPTION_INVALIDATE = 1 << 5, /* I: mark as stale, on a delete or a store with an older CAS. */
    OPTION_UNCOUNTED = 1 << 6,  /* u: this read leaves no trace. */
    OPTION_KEEP_KEY = 1 << 7,   /* x: a delete only empties the value. */
    OPTION_CLAIM = 1 << 8,      /* This read (mg) may win the right to refresh a stale item. */
    OPTION_SUBTRACT = 1 << 9,   /* VERB_ADD_TO takes `delta` away. */
    OPTION_RECACHE_FIRST = 1 << 10, /* R judges the expiry that T replaces. */
};

struct operation {
    struct address address;
    enum verb verb;
    enum store_mode mode;
    unsigned options;
    uint32_t flags; /* The client's own, stored with the value. */
    uint32_t expires;
    uint32_t create_expires;
    uint32_t recache_before;
    struct slice value;
    uint64_t compare;
    uint64_t new_cas;
    uint64_t delta;
    uint64_t initial; /* J: what OPTION_CREATE gives an item under VERB_ADD_TO. */
};

/* What a key holds after an operation. */
struct view {
    /* After VERB_ADD_TO, the number in decimal; only a counter's can start with '-'. After
     * VERB_STORE, only its size is meaningful. */
    struct slice value;
    uint64_t cas;
    uint32_t flags;
    uint32_t expires;
    uint32_t expires_before; /* Before this operation changed it. */
    uint32_t idle_seconds;   /* Since the access before this one. Items only, as are the rest. */
    bool fetched_before;
    bool created; /* By OPTION_CREATE, on a miss. */
    bool stale;   /* X */
    bool won;     /* W */
    bool lost;    /* Z: an earlier reader has won. */
};

/* Is lent the view, once, exactly when an operation other than a delete ends in STATUS_OK. It runs
 * under the data's lock: copy what is needed, and do not call the store. */
struct receiver {
    void (*receive)(struct receiver *receiver, const struct view *view);
};

/* Whether a store, arithmetic or delete may go ahead on a key that has `cas`, or is absent. */
enum status operation_check(const struct operation *operation, bool present, uint64_t cas);
