#include "net/io/quota.h"

#include <utlist.h>

#include "core/base/clock.h"

/* A whole request usually waits for the disk, and then letting in more would only pile them up. */
enum { FILLED_PATIENCE_MS = 2000 };

static bool has_room(const struct quota *quota)
{
    return !quota->size || quota->used < quota->size;
}

static void grant(struct quota *quota, struct claim *claim)
{
    claim->state = CLAIM_GRANTED;
    claim->granted_ms = monotonic_ms();
    quota->used += claim->size;
    DL_APPEND(quota->granted, claim);
}

void quota_claim(struct quota *quota, struct claim *claim, size_t size)
{
    if (claim->state != CLAIM_NONE) return;
    *claim = (struct claim){.state = CLAIM_WAITING, .size = size};
    if (!quota->waiting && has_room(quota))
        grant(quota, claim);
    else
        DL_APPEND(quota->waiting, claim);
}

void quota_release(struct quota *quota, struct claim *claim)
{
    if (claim->state == CLAIM_WAITING) DL_DELETE(quota->waiting, claim);
    if (claim->state == CLAIM_GRANTED) {
        DL_DELETE(quota->granted, claim);
        quota->used -= claim->size;
    }
    claim->state = CLAIM_NONE;
}

static void write_off_overdue(struct quota *quota)
{
    uint64_t now = monotonic_ms();
    struct claim *claim, *next;
    DL_FOREACH_SAFE (quota->granted, claim, next) {
        uint64_t age = now - claim->granted_ms;
        if (age < QUOTA_PATIENCE_MS) break;
        if (claim->filled && age < FILLED_PATIENCE_MS) continue;
        quota_release(quota, claim);
        claim->state = CLAIM_OVERDUE;
    }
}

struct claim *quota_grant_next(struct quota *quota)
{
    struct claim *claim = quota->waiting;
    if (!claim) return NULL;
    if (!has_room(quota)) write_off_overdue(quota);
    if (!has_room(quota)) return NULL;
    DL_DELETE(quota->waiting, claim);
    grant(quota, claim);
    return claim;
}
