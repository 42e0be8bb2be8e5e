#include "net/io/quota.h"

#include <utlist.h>

#include "core/base/clock.h"

enum {
    /* A whole request usually waits for the disk, and then letting in more would pile them up. */
    WHOLE_PATIENCE_MS = 2000,
    PROGRESS_SIZE_MIN = 8 * 1024,
    BEGUN_SIZE_MIN = 4096, /* Announcing a large request claims nothing. */
    MISSING_SIZE_MIN = 32 * 1024,
};

static bool has_room(const struct quota *quota)
{
    return !quota->size || quota->used < quota->size;
}

static void note_active(struct claim *claim)
{
    claim->active_ms = monotonic_ms();
    claim->arrived_when_active = claim->arrived;
}

static void grant(struct quota *quota, struct claim *claim)
{
    claim->state = CLAIM_GRANTED;
    note_active(claim);
    quota->used += claim->size;
    DL_APPEND(quota->granted, claim);
}

void quota_update(struct quota *quota, struct claim *claim, size_t size, size_t arrived)
{
    if (claim->state == CLAIM_LAPSED && arrived > claim->arrived) claim->state = CLAIM_NONE;
    claim->arrived = arrived;
    if (claim->state == CLAIM_GRANTED && arrived >= claim->arrived_when_active + PROGRESS_SIZE_MIN)
        note_active(claim);
    if (claim->state != CLAIM_NONE || arrived < BEGUN_SIZE_MIN || size < arrived + MISSING_SIZE_MIN)
        return;

    claim->state = CLAIM_WAITING;
    claim->size = size;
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

static void let_stalled_lapse(struct quota *quota)
{
    uint64_t now = monotonic_ms();
    struct claim *claim, *next;
    DL_FOREACH_SAFE (quota->granted, claim, next) {
        uint64_t patience = claim->arrived < claim->size ? QUOTA_PATIENCE_MS : WHOLE_PATIENCE_MS;
        if (now - claim->active_ms < patience) continue;
        quota_release(quota, claim);
        claim->state = CLAIM_LAPSED;
    }
}

struct claim *quota_grant_next(struct quota *quota)
{
    struct claim *claim = quota->waiting;
    if (!claim) return NULL;
    if (!has_room(quota)) let_stalled_lapse(quota);
    if (!has_room(quota)) return NULL;
    DL_DELETE(quota->waiting, claim);
    grant(quota, claim);
    return claim;
}
