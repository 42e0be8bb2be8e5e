/* The counters' part in a commit. With the namespace locked, the commit calls
 * counter_commit_prepare as its last step that can fail, appends one record that holds `record`,
 * and calls counter_commit_apply. Both accept a commit of no changes, which costs nothing.
 *
 * Locking: the counters stay behind spinlocks from a prepare that succeeds until the apply, so do
 *          nothing in between but append. */
#pragma once

#include "core/base/buffer.h"
#include "core/counter/counters.h"

enum counter_effect {
    COUNTER_KEEP,
    COUNTER_ADD, /* Adds `state.total`. A counter that this creates takes `state.expires`. */
    COUNTER_PUT, /* Becomes `state`, which may be absent. */
};

enum counter_check { COUNTER_CHECK_NOTHING, COUNTER_CHECK_PRESENCE, COUNTER_CHECK_STATE };

struct counter_change {
    struct slice name;
    enum counter_check check; /* How much of `seen` must still hold. */
    struct counter_state seen;
    enum counter_effect effect;
    struct counter_state state;
    bool touched; /* With COUNTER_ADD: it takes `state.expires` even if it exists. */

    /* Working state of the calls below. */
    uint64_t hash;
    struct counter *counter;
    struct counter_state result;
};

/* What a COUNTER_ADD makes of `before`. False if that overflows. */
bool counter_change_add(const struct counter_change *change, struct counter_state before,
                        struct counter_state *after);

struct counter_commit {
    struct counter_change *changes; /* Each for a different name. */
    size_t count;
    uint64_t stamp; /* Unless it is 0, what counters_stamp must still be. */
    /* From prepare until apply: the new states, for counters_replay. Empty if none. */
    struct buffer record;
    uint64_t lanes; /* Those that a record with these states must name. */

    struct counters *counters;
    uint32_t locked;
};

/* STATUS_EXISTS if a check fails; else STATUS_OK, STATUS_NO_MEMORY or a refusal. After any
 * but STATUS_OK nothing has changed. It does not ask commons_admit. */
enum status counter_commit_prepare(struct counter_commit *commit, struct counters *counters,
                                   struct caller *caller);
/* `position` is the record's, or 0 with no journal. */
void counter_commit_apply(struct counter_commit *commit, uint64_t position);
