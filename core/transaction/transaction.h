/* Serializable, optimistic transactions over one namespace, and atomic batches.
 *
 * Ownership: a transaction belongs to one client, and is used with one caller.
 * Locking:   none is held between calls; what it read is validated inside its commit. */
#pragma once

#include "core/caller.h"
#include "core/operation.h"

enum { TRANSACTION_IDLE_SECONDS_MAX = 60 };

struct index_shape;
struct namespace;
struct transaction;

enum status transaction_begin(struct caller *caller, struct slice namespace,
                              struct transaction **begun);
/* Discards whatever is not committed. Accepts NULL. */
void transaction_free(struct transaction *transaction, struct caller *caller);

/* Lives as long as the transaction. */
struct slice transaction_namespace(const struct transaction *transaction);

/* An operation on an entity, a counter or a batch of the transaction's namespace. */
enum status transaction_run(struct transaction *transaction, struct caller *caller,
                            const struct operation *operation, struct receiver *receiver);

/* For statements. Each refuses once the transaction has failed. After any error in a statement,
 * call transaction_fail, holding no lock. */

enum status transaction_check(const struct transaction *transaction, struct caller *caller);
/* Records that a query has read the rows in [low, high) of an index, which need not exist. A change
 * to an entity that has such a row, before or after, is then a conflict. Call it under the lock or
 * pin of `namespace` that the query read under. Copies its arguments. */
enum status transaction_read_range(struct transaction *transaction, struct caller *caller,
                                   struct namespace *namespace, const struct index_shape *shape,
                                   struct slice low, struct slice high);
/* The same for all entities of a kind, or of every kind if it is empty. */
enum status transaction_read_kind(struct transaction *transaction, struct caller *caller,
                                  struct namespace *namespace, struct slice kind);
/* Call it before listing the counters. A change to any of them is then a conflict. */
void transaction_read_counters(struct transaction *transaction, struct caller *caller);
/* Deletes an encoded key at the commit. Takes no lock, so it may be called under one. */
enum status transaction_delete(struct transaction *transaction, struct caller *caller,
                               struct slice key);

/* Releases all that it holds and makes its later operations and its commit fail, quoting `reason`.
 * For any error inside it, and for a client that has been idle too long. The first reason stays. */
void transaction_fail(struct transaction *transaction, struct caller *caller, const char *reason);

/* STATUS_OK, STATUS_EXISTS after a conflict, or an error. Repeat it after STATUS_AGAIN or
 * STATUS_BUSY; otherwise only transaction_free may follow. */
enum status transaction_commit(struct transaction *transaction, struct caller *caller);

/* A lone operation on KEYSPACE_BATCH. */
enum status batch_run(struct namespace *namespace, struct caller *caller,
                      const struct operation *operation, struct receiver *receiver);
