/* The records of namespaces. After its type byte, each is integers and strings
 * (core/base/varint.h):
 *
 *     RECORD_NAMESPACE        namespace, last version, name
 *     RECORD_NAMESPACE_DROP   namespace, last version
 *     RECORD_COMMIT           namespace, count, that many entities, then counters' states
 *         an entity           key, version, flags, expiry time, JSON; or key, 0 for a deletion
 *     RECORD_COUNTER          namespace, then counters' states
 *     RECORD_IDS              namespace, kind, the kind's last_id
 *     RECORD_SCHEMA           namespace, action, flags, type, kind, property, target, name, text,
 *       or _STORED_QUERY      count, and for that many columns: descending, property
 *     RECORD_CATALOG          the last namespace, and the floors of versions and of ids
 *
 * A namespace is named by its id. Ids rise and are never reused, so a record for an id that is not
 * there belongs to a namespace that was dropped later, and is skipped. A schema change is recorded
 * when it is whole, and sets declarations to a state. Indexes are not recorded: they are built from
 * the entities when replay ends, and rules are not checked again. */
#pragma once

#include "core/base/varint.h"
#include "core/entity/state.h"

#define VERSION_END ((uint64_t)1 << 53)

/* More than clients can use up in the second that a power loss may take from the log. */
#define VERSIONS_SKIPPED ((uint64_t)1 << 32)
#define IDS_SKIPPED ((uint64_t)1 << 34)

enum { SMALL_RECORD_SIZE_MAX = 1 + 3 * VARINT_SIZE_MAX + NAMESPACE_NAME_SIZE_MAX };

/* These three write into SMALL_RECORD_SIZE_MAX bytes at `to`. */
struct slice record_namespace(char *to, const struct namespace *namespace);
struct slice record_namespace_drop(char *to, const struct namespace *namespace);
struct slice record_catalog(char *to, const struct catalog *catalog);

void record_begin_commit(struct buffer *out, const struct namespace *namespace, size_t count);
/* A NULL entity is a deletion. */
void record_add_entity(struct buffer *out, struct slice key, const struct entity *entity,
                       uint64_t version);
void record_ids(struct buffer *out, const struct namespace *namespace, struct slice kind,
                uint64_t last_id);
void record_schema(struct buffer *out, const struct namespace *namespace,
                   const struct schema_change *change);

/* Reads what follows the namespace in an untrusted schema record. `change` points into the record,
 * and into `columns`, where its columns are appended. */
void record_read_schema(struct reader *reader, struct schema_change *change,
                        struct buffer *columns);
