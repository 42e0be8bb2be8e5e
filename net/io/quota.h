/* Private to net/io: lets only so many bytes of large requests into a loop at a time. The others
 * wait in their sockets, first come first served, so that memory does not grow with the number of
 * clients that send large values faster than they can be stored. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One stream's place. All zero is none. */
struct claim {
    enum { CLAIM_NONE, CLAIM_WAITING, CLAIM_GRANTED, CLAIM_OVERDUE } state;
    bool filled; /* The request has arrived whole. Set by the stream. */
    size_t size;
    uint64_t granted_ms;
    struct claim *prev, *next;
};

struct quota {
    size_t size; /* 0 is no limit. A claim of any size is granted while some of it is left. */
    size_t used;
    struct claim *waiting, *granted;
};

/* A slow peer's claim stops counting after this long, so that it does not hold up the others. */
enum { QUOTA_PATIENCE_MS = 100 };

/* Does nothing to a claim that has been made already. */
void quota_claim(struct quota *quota, struct claim *claim, size_t size);
/* Accepts a claim in any state. */
void quota_release(struct quota *quota, struct claim *claim);
/* Grants the claim that has waited longest and returns it, or NULL if none can be. */
struct claim *quota_grant_next(struct quota *quota);
