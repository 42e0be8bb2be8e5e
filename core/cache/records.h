/* The cache's journal records. Integers and strings are as in core/base/varint.h.
 *
 *     RECORD_ITEM          key, marks, cas, expires, client flags, then the value to the end
 *     RECORD_ITEM_STATE    key, marks, cas, expires
 *     RECORD_ITEM_DELETE   key
 *     RECORD_ITEM_FLUSH    nothing; also ends a pending flush
 *     RECORD_ITEM_HORIZON  the highest CAS value issued, the second of the pending flush or 0
 *
 * Each call returns the record's position, or 0 if `journal` is NULL. */
#pragma once

#include "core/cache/partition.h"

/* `type` is one of the first three. Hold the partition's lock. */
uint64_t item_record_append(struct journal *journal, enum record_type type,
                            const struct partition *partition, uint64_t hash,
                            const struct item *item);
uint64_t flush_record_append(struct journal *journal);
uint64_t horizon_record_append(struct journal *journal, uint64_t cas_max, uint32_t flush_at);

/* Reports a change to `item` and notes the position that replies about its key depend on. */
static inline void item_record_change(const struct commons *commons, enum record_type type,
                                      struct partition *partition, uint64_t hash,
                                      const struct item *item)
{
    struct journal *journal = commons_journal(commons);
    if (journal)
        *partition_position(partition, hash) =
            item_record_append(journal, type, partition, hash, item);
}

struct item_record {
    enum record_type type;
    struct item_content content;
    bool stale;
    bool cas_issued; /* Not one that a client picked. */
    uint32_t flush_at;
};

/* False if it is malformed. Slices point into `bytes`. */
bool item_record_parse(struct slice bytes, struct item_record *record);
