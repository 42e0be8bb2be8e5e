/* A hash table of pointers to entries that hold their own keys.
 *
 * A bucket is one cache line of hash tags and pointers, so a lookup misses the cache once for the
 * bucket and once for the entry. A directory maps the top bits of a hash to a block of buckets, and
 * each block resizes or splits on its own: no call moves more than a thousand entries.
 *
 * Bits 8 to 19 of a hash are never used, so an owner may pick a partition by them.
 *
 * Ownership: entries stay their owner's.
 * Locking:   none inside. Calls that take a const table may run side by side. */
#pragma once

#include "core/base/slice.h"

enum { TABLE_SPARE_BITS_SHIFT = 8, TABLE_SPARE_BITS = 12, TABLE_SCAN_ENTRIES_MAX = 768 };

typedef struct slice table_key_fn(const void *entry);
typedef void table_visit_fn(void *context, void *entry);

struct table {
    struct table_block *directory; /* 1 << depth of them, or NULL before the first insert. */
    unsigned depth;
    size_t count;  /* Entries. */
    size_t memory; /* Bytes that the table itself takes. */
    table_key_fn *key_of;
    uint64_t seed;
};

/* Allocates nothing. Every `hash` below is hash_bytes(key, seed). */
void table_init(struct table *table, table_key_fn *key_of, uint64_t seed);
/* Leaves an empty, usable table. */
void table_clear(struct table *table);

/* Where the entry's pointer is kept, or NULL. Valid until the next insert or remove. Storing
 * another entry with the same key there replaces it. */
void **table_find(const struct table *table, uint64_t hash, struct slice key);
/* The same for an entry that is known by address. Reads no entry. */
void **table_find_entry(const struct table *table, uint64_t hash, const void *entry);
/* The key must be absent. False, with nothing changed, when out of memory. */
bool table_insert(struct table *table, uint64_t hash, void *entry);
/* The entry must be present. Cannot fail. */
void table_remove(struct table *table, uint64_t hash, const void *entry);

/* To overlap the cache misses of many lookups, call the first for all, then the second for all. */
void table_prefetch_bucket(const struct table *table, uint64_t hash);
void table_prefetch_entry(const struct table *table, uint64_t hash);
/* In place of the second, for an owner that knows how much to load: the entry that probably has the
 * key, or NULL if there probably is none. Reads no entry. */
const void *table_guess(const struct table *table, uint64_t hash);

/* Visits one block's entries and returns the cursor for the next call; start at 0, stop at 0. The
 * table may change between calls, but not inside `visit`. An entry that is present throughout is
 * visited exactly once. */
uint64_t table_scan(const struct table *table, uint64_t cursor, table_visit_fn *visit,
                    void *context);
