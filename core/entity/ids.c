/* Reserving ids. A kind has one rising number. A sequential id is that number, and a scattered one
 * is its 53 bits in reverse. The two keep to either side of SEQUENTIAL_END, so a kind that changes
 * from one to the other repeats none. */
#include <inttypes.h>

#include "core/base/decimal.h"
#include "core/entity/key.h"
#include "core/entity/records.h"

#define SEQUENTIAL_END ((uint64_t)1 << 48)

/* So that the ids of a log that is lost lie well within those that recovery skips. */
#define IDS_A_SECOND_MAX (IDS_SKIPPED / 4)

enum { SCATTERED_BITS = 53, TRIES_PER_SLICE = 1024 };

struct reservation {
    struct slice parent, kind_name;
    uint64_t count;
    uint64_t last; /* The answer. */
};

void ids_note_use(struct kind *kind, uint64_t id)
{
    /* This spares a search after an import. Large ids are left to it, or one would use up all. */
    if (id > kind->last_id && id < SEQUENTIAL_END / 2) kind->last_id = id;
}

static uint64_t scatter(uint64_t number)
{
    uint64_t id = 0;
    for (unsigned bit = 0; bit < SCATTERED_BITS; bit++) id = id << 1 | (number >> bit & 1);
    return id;
}

/* The least id from `first` on that is in use under the parent, or 0. False when out of memory. */
static bool find_in_use(const struct kind *kind, struct slice parent, uint64_t first,
                        uint64_t *found)
{
    struct buffer key = {0}, short_key = {0};
    buffer_append(&key, parent);
    key_append_escaped_id(&key, kind->name, first);
    key_shorten(&short_key, kind->name, buffer_slice(&key));
    struct skiplist_cursor cursor = skiplist_seek(kind->keys->rows, buffer_slice(&short_key));
    key.size = 0;
    key_expand(&key, kind->name, skiplist_row(&cursor));

    *found = 0;
    if (slice_starts_with(buffer_slice(&key), parent)) {
        struct slice rest = slice_skip(buffer_slice(&key), parent.size);
        struct key_element element;
        if (key_next(&rest, &element) && slice_equal(element.kind, kind->name)) *found = element.id;
    }
    bool failed = key.failed || short_key.failed;
    buffer_free(&key);
    buffer_free(&short_key);
    return !failed;
}

/* Moves last_id past numbers that cannot be given out, until those after it can. */
static enum status find_free(struct kind *kind, struct reservation *reservation,
                             struct error *error)
{
    for (unsigned tries = 0; tries < TRIES_PER_SLICE; tries++) {
        if (kind->last_id >= SEQUENTIAL_END || reservation->count >= SEQUENTIAL_END - kind->last_id)
            return refuse(error, ERROR_TOO_LARGE,
                          "%" PRIu64 " more ids would pass 2^48, the limit of reserved ids",
                          reservation->count);
        uint64_t first = kind->scatters_ids ? scatter(kind->last_id + 1) : kind->last_id + 1;
        reservation->last = first + reservation->count - 1;
        uint64_t used;
        if (!find_in_use(kind, reservation->parent, first, &used)) return STATUS_NO_MEMORY;
        bool unused = !used || used > reservation->last;
        if (unused && (!kind->scatters_ids || first >= SEQUENTIAL_END)) return STATUS_OK;
        kind->last_id = kind->scatters_ids ? kind->last_id + 1 : used;
    }
    return STATUS_AGAIN;
}

static enum status reserve_in_kind(struct namespace *namespace, struct caller *caller,
                                   struct kind *kind, struct reservation *reservation)
{
    if (kind->scatters_ids && reservation->count > 1)
        return refuse(&caller->error, ERROR_UNSUPPORTED,
                      "the ids of this kind are SCATTERED, so reserve them one at a time");
    if (kind->reserving_at < caller->now) {
        kind->reserving_at = caller->now;
        kind->reserved = 0;
    }
    if (reservation->count > IDS_A_SECOND_MAX - kind->reserved)
        return refuse(&caller->error, ERROR_TOO_LARGE,
                      "a kind reserves at most %" PRIu64 " ids a second", IDS_A_SECOND_MAX);
    if (!namespace_has_room(namespace, 0)) return STATUS_NO_MEMORY; /* For a new kind. */
    enum status status = find_free(kind, reservation, &caller->error);
    if (status != STATUS_OK) return status;

    struct buffer record = {0};
    record_ids(&record, namespace, kind->name, kind->last_id + reservation->count);
    status = record.failed ? STATUS_NO_MEMORY : commons_admit(namespace->commons, record.size);
    if (status == STATUS_OK) {
        namespace_append(namespace, buffer_slice(&record));
        kind->last_id += reservation->count;
        kind->reserved += reservation->count;
        kind->has_reserved = true;
    }
    buffer_free(&record);
    return status;
}

static enum status reserve_locked(struct namespace *namespace, struct caller *caller,
                                  struct reservation *reservation)
{
    struct kind *kind = kind_obtain(namespace, reservation->kind_name);
    if (!kind) return STATUS_NO_MEMORY;
    if (kind->last_id < namespace->catalog->id_floor) kind->last_id = namespace->catalog->id_floor;
    reservation->last = kind->last_id;
    enum status status =
        reservation->count ? reserve_in_kind(namespace, caller, kind, reservation) : STATUS_OK;
    kind_tidy(namespace, kind);
    return status;
}

enum status ids_reserve(struct namespace *namespace, struct caller *caller,
                        const struct operation *operation, struct receiver *receiver)
{
    if (operation->options & (OPTION_SUBTRACT | OPTION_COMPARE))
        return refuse(&caller->error, ERROR_UNSUPPORTED,
                      "ids are reserved by a plain incr, and are never given back");
    struct buffer *key = &caller->visitor->key;
    buffer_clear(key);
    enum status status = key_parse_incomplete(key, operation->address.name, &caller->error);
    if (status == STATUS_OK) status = namespace_lock_to_write(namespace, caller, false);
    if (status != STATUS_OK) return status;

    struct reservation reservation = {.parent = key_parent(buffer_slice(key)),
                                      .kind_name = key_last(buffer_slice(key)).kind,
                                      .count = operation->delta};
    status = reserve_locked(namespace, caller, &reservation);
    namespace_unlock_written(namespace, caller);
    if (status != STATUS_OK) return status;

    char digits[DECIMAL_SIZE_MAX];
    struct view view = {
        .value = {digits, (size_t)(decimal_write(digits, reservation.last) - digits)}};
    receiver->receive(receiver, &view);
    return STATUS_OK;
}
