/* UNIQUE, REQUIRE, REFERENCES and INTERLEAVE, checked against the state at the end of a commit.
 *
 * Expiry cannot be refused, so it must never break a rule. An entity is needed while another refers
 * to it, or is its child without a cascade. It is mortal if it has a time to live, or has a mortal
 * parent whose deletion would cascade to it. No entity is both.
 *
 * A rule that is still being added stops no write. A write that breaks it makes it fail instead.
 *
 * Locking: the namespace's, to write wherever a changeset is taken. */
#pragma once

#include "core/entity/changeset.h"

static inline bool rules_exist(const struct namespace *namespace)
{
    return namespace->rules || namespace->unique_count;
}

/* The key of the parent whose deletion would take this one along, or an empty slice. */
struct slice rules_owner(const struct namespace *namespace, struct slice key, bool even_unready);

/* Before planning: adds the deletions that follow from the others. False when out of memory. */
bool rules_cascade(struct changeset *changeset);
/* After inserting: ERROR_CONSTRAINT or STATUS_NO_MEMORY. May set `spoils_build`. */
enum status rules_check(struct changeset *changeset);
/* Checks a stored entity against a rule that is being added, and sets `spoils_build` if it breaks
 * it. Ends as rules_check does. */
enum status rules_check_stored(struct changeset *changeset, const struct rule *rule,
                               struct slice key, const struct fields *fields);
