/* A transaction takes effect at the moment of its commit, which checks that every lookup would
 * still find the same version. Queries cannot be repeated as cheaply, so writers tell the
 * transaction when they change an entity inside a range that it read: core/entity/reading.h. */
#include "core/transaction/transaction.h"

#include <assert.h>

#include "core/base/memory.h"
#include "core/counter/listing.h"
#include "core/entity/key.h"
#include "core/transaction/batch.h"

enum {
    RANGES_MAX = 100000,
    /* Free of the memory limit, so that a full store can still be emptied. */
    MEMORY_UNCOUNTED = 16 * 1024,
    REASON_SIZE = 600,
};

struct transaction {
    size_t range_count;
    struct draft draft;
    struct buffer key; /* Scratch. */
    size_t pinned;
    bool failed;
    char reason[REASON_SIZE];
};

enum status transaction_begin(struct caller *caller, struct slice namespace,
                              struct transaction **begun)
{
    struct namespace *found;
    enum status status = catalog_find(caller, namespace, &found);
    if (status != STATUS_OK) return status;
    *begun = memory_alloc_zeroed(sizeof **begun);
    if (!*begun) return STATUS_NO_MEMORY;
    namespace_retain(found);
    (*begun)->draft.namespace = found;
    return STATUS_OK;
}

static void pin(struct transaction *transaction, struct caller *caller, size_t memory)
{
    commons_pin(caller->commons, (ptrdiff_t)(memory - transaction->pinned));
    transaction->pinned = memory;
}

static void count_memory(struct transaction *transaction, struct caller *caller)
{
    size_t memory = transaction->draft.memory;
    if (memory > transaction->pinned + MEMORY_UNCOUNTED) pin(transaction, caller, memory);
}

/* Whether the store's memory limit allows the transaction about `size` bytes more. */
static enum status check_room(struct transaction *transaction, struct caller *caller, size_t size)
{
    count_memory(transaction, caller);
    if (transaction->draft.memory + size <= MEMORY_UNCOUNTED) return STATUS_OK;
    if (!commons_has_room(caller->commons, size)) return STATUS_NO_MEMORY;
    return commons_is_overdrawn(caller->commons) ? STATUS_NO_DISK : STATUS_OK;
}

static void release(struct transaction *transaction, struct caller *caller)
{
    draft_clear(&transaction->draft, caller);
    buffer_free(&transaction->key);
    pin(transaction, caller, 0);
}

void transaction_free(struct transaction *transaction, struct caller *caller)
{
    if (!transaction) return;
    release(transaction, caller);
    namespace_release(transaction->draft.namespace);
    memory_free(transaction);
}

struct slice transaction_namespace(const struct transaction *transaction)
{
    return namespace_name(transaction->draft.namespace);
}

void transaction_fail(struct transaction *transaction, struct caller *caller, const char *reason)
{
    if (transaction->failed) return;
    transaction->failed = true;
    slice_copy(transaction->reason, slice_head(slice_from_string(reason), REASON_SIZE - 1));
    release(transaction, caller);
}

enum status transaction_check(const struct transaction *transaction, struct caller *caller)
{
    if (!transaction->failed) return STATUS_OK;
    return refuse(&caller->error, ERROR_EARLIER_WRITE,
                  "the transaction has failed and changes nothing; end it and begin again: %s",
                  transaction->reason);
}

enum status transaction_read_range(struct transaction *transaction, struct caller *caller,
                                   struct namespace *namespace, const struct index_shape *shape,
                                   struct slice low, struct slice high)
{
    enum status status = transaction_check(transaction, caller);
    if (status != STATUS_OK) return status;
    if (namespace != transaction->draft.namespace)
        return refuse(&caller->error, ERROR_NO_NAMESPACE,
                      "the transaction's namespace was dropped after it began");
    if (transaction->range_count++ == RANGES_MAX)
        return refuse(&caller->error, ERROR_TOO_LARGE,
                      "the queries of a transaction read at most %d index ranges", RANGES_MAX);
    size_t memory = reading_add(&transaction->draft.reading, namespace, shape, low, high);
    if (!memory) return STATUS_NO_MEMORY;
    status = draft_grow(&transaction->draft, caller, low.size + high.size, memory);
    return status == STATUS_OK ? check_room(transaction, caller, 0) : status;
}

enum status transaction_read_kind(struct transaction *transaction, struct caller *caller,
                                  struct namespace *namespace, struct slice kind)
{
    return transaction_read_range(transaction, caller, namespace,
                                  &(struct index_shape){.kind = kind}, SLICE(""), SLICE("\xff"));
}

void transaction_read_counters(struct transaction *transaction, struct caller *caller)
{
    struct draft *draft = &transaction->draft;
    if (!draft->counters_stamp)
        draft->counters_stamp = counters_stamp(namespace_counters(draft->namespace), caller);
}

enum status transaction_delete(struct transaction *transaction, struct caller *caller,
                               struct slice key)
{
    struct draft_entity *entry;
    enum status status = transaction_check(transaction, caller);
    if (status == STATUS_OK) status = draft_entity(&transaction->draft, caller, key, &entry);
    if (status == STATUS_OK)
        status = draft_write(&transaction->draft, caller, entry, &(struct write){0});
    return status == STATUS_OK ? check_room(transaction, caller, 0) : status;
}

/* Makes the write that an operation asks for, given the entity that it found. */
static enum status write_entity(struct draft *draft, struct caller *caller,
                                struct draft_entity *entry, const struct operation *operation,
                                const struct entity *found)
{
    struct write write = {0};
    struct slice key = draft_entity_key(entry);
    assert(found || operation->verb == VERB_STORE);
    enum status status = STATUS_OK;
    if (operation->verb == VERB_STORE)
        status = write_prepare(&write, caller, key, operation->value, operation->flags,
                               operation->expires);
    else if (operation->verb == VERB_GET)
        status = write_prepare(&write, caller, key, entity_json(found), found->flags,
                               operation->expires);
    write.keeps_version =
        operation->verb == VERB_GET && (!entry->written || entry->write.keeps_version);
    return status == STATUS_OK ? draft_write(draft, caller, entry, &write) : status;
}

static void show(const struct draft_entity *entry, const struct entity *found,
                 struct receiver *receiver)
{
    const struct entity *entity = entry->written ? entry->write.entity : found;
    assert(entity);
    receiver->receive(receiver,
                      &(struct view){.value = entity_json(entity),
                                     .cas = entry->written ? draft_version(entry) : entity->version,
                                     .flags = entity->flags,
                                     .expires = entity->expires,
                                     .expires_before = found ? found->expires : EXPIRES_NEVER});
}

static enum status run_on_entry(struct draft *draft, struct caller *caller,
                                struct draft_entity *entry, const struct operation *operation,
                                struct receiver *receiver)
{
    bool blind = operation->verb == VERB_STORE && operation->mode == MODE_SET &&
                 !(operation->options & OPTION_COMPARE);
    struct entity *found = NULL;
    uint64_t version = 0;
    enum status status = blind ? STATUS_OK : draft_lookup(draft, caller, entry, &found, &version);
    if (found && !entry->written && operation->verb == VERB_GET)
        draft_require_expiry(entry, found->expires);
    if (status == STATUS_OK) status = operation_check(operation, found != NULL, version);
    if (status == STATUS_OK && (operation->verb != VERB_GET || operation->options & OPTION_EXPIRES))
        status = write_entity(draft, caller, entry, operation, found);
    if (status == STATUS_OK && operation->verb != VERB_DELETE) show(entry, found, receiver);
    entity_release(found, caller->commons);
    return status;
}

static enum status run_on_entity(struct transaction *transaction, struct caller *caller,
                                 const struct operation *operation, struct receiver *receiver)
{
    struct draft *draft = &transaction->draft;
    /* Ids are reserved at once, and for good. */
    if (operation->verb == VERB_ADD_TO)
        return entities_run(draft->namespace, caller, operation, receiver);

    struct draft_entity *entry;
    buffer_clear(&transaction->key);
    enum status status = entities_check_operation(operation, &caller->error);
    if (status == STATUS_OK)
        status = key_parse(&transaction->key, operation->address.name, &caller->error);
    if (status == STATUS_OK)
        status = draft_entity(draft, caller, buffer_slice(&transaction->key), &entry);
    return status == STATUS_OK ? run_on_entry(draft, caller, entry, operation, receiver) : status;
}

static enum status run(struct transaction *transaction, struct caller *caller,
                       const struct operation *operation, struct receiver *receiver)
{
    struct draft *draft = &transaction->draft;
    if (operation->address.keyspace == KEYSPACE_COUNTER)
        return draft_run_counter(draft, caller, operation, receiver);
    if (operation->address.keyspace == KEYSPACE_BATCH)
        return batch_run_within(draft, caller, operation, receiver);
    return run_on_entity(transaction, caller, operation, receiver);
}

enum status transaction_run(struct transaction *transaction, struct caller *caller,
                            const struct operation *operation, struct receiver *receiver)
{
    enum status status = transaction_check(transaction, caller);
    if (status == STATUS_OK) status = check_room(transaction, caller, operation->value.size);
    if (status == STATUS_OK) status = run(transaction, caller, operation, receiver);
    count_memory(transaction, caller);
    if (status == STATUS_REFUSED) transaction_fail(transaction, caller, caller->error.message);
    if (status == STATUS_NO_MEMORY) transaction_fail(transaction, caller, "out of memory");
    return status;
}

enum status transaction_commit(struct transaction *transaction, struct caller *caller)
{
    enum status status = transaction_check(transaction, caller);
    if (status != STATUS_OK) return status;
    pin(transaction, caller, 0); /* The commit counts the same entities again. */
    status = draft_commit(&transaction->draft, caller);
    return status == STATUS_NOT_STORED ? STATUS_EXISTS : status;
}
