/* Private to net/io: lets only so many bytes of large requests into a loop at a time. The others
 * wait in their sockets, first come first served, so that memory does not grow with the number of
 * clients that send large values faster than they can be stored. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One stream's place. All zero is none. */
struct claim {
    enum { CLAIM_NONE, CLAIM_WAITING, CLAIM_GRANTED, CLAIM_LAPSED } state;
    size_t size;
    size_t arrived;
    size_t arrived_when_active;
    uint64_t active_ms; /* When it was granted, or last made good progress. */
    struct claim *prev, *next;
};

struct quota {
    size_t size; /* 0 is no limit. A claim of any size is granted while some of it is left. */
    size_t used;
    struct claim *waiting, *granted;
};

/* While others wait, a claim lapses after this long without progress, so that a slow or stalled
 * peer does not hold them up. It joins the queue again with its next bytes. */
enum { QUOTA_PATIENCE_MS = 2 };

/* Says how much has arrived of a request of `size` bytes, and makes a claim if it needs one. */
void quota_update(struct quota *quota, struct claim *claim, size_t size, size_t arrived);
/* Accepts a claim in any state. */
void quota_release(struct quota *quota, struct claim *claim);
/* Grants the claim that has waited longest and returns it, or NULL if none can be. */
struct claim *quota_grant_next(struct quota *quota);
