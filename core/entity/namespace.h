/* Reading a namespace. Writes go through core/entity/commit.h and core/entity/schema.h.
 *
 * Ownership: catalog_find lends a namespace for a turn; retain it to keep it longer. All that is
 *            found in it is lent for as long as the lock or pin is held.
 * Locking:   one reader-writer lock, held for about a millisecond at most and never across calls
 *            into the store. A longer read trades it for a pin, which makes writers wait. */
#pragma once

#include "core/entity/catalog.h"
#include "core/entity/entity.h"
#include "core/entity/kind.h"

void namespace_retain(struct namespace *namespace);
/* Accepts NULL. */
void namespace_release(struct namespace *namespace);
/* Needs no lock, and lives as long as the namespace. */
struct slice namespace_name(const struct namespace *namespace);

/* As fields_parse, with the caller's own parser and error. */
enum status entity_parse(struct caller *caller, struct slice json, struct fields **parsed);

/* Takes the lock for a query: no index holds an expired entity, and the caller depends on all that
 * is there. Takes nothing after STATUS_AGAIN (it has removed a slice of what expired), STATUS_BUSY,
 * STATUS_NO_MEMORY or ERROR_NO_NAMESPACE (it was dropped). */
enum status namespace_lock(struct namespace *namespace, struct caller *caller);
/* The same for namespace_lookup alone. Fails only with ERROR_NO_NAMESPACE. */
enum status namespace_lock_for_lookup(struct namespace *namespace, struct caller *caller);
void namespace_unlock(struct namespace *namespace, struct caller *caller);

enum pin {
    PIN_TO_READ,
    PIN_TO_WRITE, /* One at a time. Its holder may commit, once the other pins are gone. */
};

/* With the lock held: keeps the namespace exactly as it is, to be read with no lock, until it is
 * unpinned. Unlock as usual. False while a writer has been kept waiting: answer STATUS_BUSY, and
 * start again later. A pin retains the namespace. */
bool namespace_pin(struct namespace *namespace, struct caller *caller, enum pin pin);
/* Without the lock. */
void namespace_unpin(struct namespace *namespace, enum pin pin);

/* The calls below need the lock or a pin, or run inside a commit's callback. */

/* NULL if it is absent or has expired. */
const struct entity *namespace_lookup(struct namespace *namespace, struct caller *caller,
                                      struct slice key);

/* Visits some thousand entities in no order, and returns the next cursor. Start and stop at 0. */
uint64_t namespace_each_entity(const struct namespace *namespace, uint64_t cursor,
                               void (*visit)(void *context, void *entity), void *context);

/* The index of all keys. */
const struct index *namespace_keys(const struct namespace *namespace);
/* NULL if there is none. */
struct kind *namespace_kind(const struct namespace *namespace, struct slice name);
/* The first, or NULL: follow hh.next. Some may have no entities. */
struct kind *namespace_kinds(const struct namespace *namespace);
/* Its text, or an empty slice. */
struct slice namespace_stored_query(const struct namespace *namespace, struct slice name);

/* What a commit did to one entity, by a write, a cascade or expiry. */
struct change {
    struct slice key;
    const struct entity *before, *after; /* NULL where it is absent, as are the fields. */
    const struct fields *fields_before, *fields_after;
};

/* Is told of each change, under the exclusive lock and on the writer's thread. */
struct watcher {
    void (*notice)(struct watcher *watcher, const struct change *change);
    struct watcher *prev, *next;
};

/* With the lock or a pin held, so that no change is missed. Keep the namespace retained. */
void namespace_watch(struct namespace *namespace, struct watcher *watcher);
/* Needs no lock. Once it returns, the watcher is not running. */
void namespace_unwatch(struct namespace *namespace, struct watcher *watcher);
