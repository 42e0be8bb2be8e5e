#include "core/entity/loader.h"

#include <endian.h>

#include "core/base/memory.h"
#include "core/base/prefetch.h"
#include "core/entity/changeset.h"

enum {
    BATCH_ENTITIES = 64,
    BATCH_BYTES = 64 << 10,
    HELD_BYTES_MAX = 256 << 20,
    RADIX_COUNT_MIN = 32,
    RADIX_DEPTH_MAX = 64, /* Bounds the stack. */
    PREFETCHED_LINES = 2, /* Of an entity, after its header. */
    RUN_ROWS = 1024,
};

struct held_row {
    uint64_t window; /* Eight of its bytes, so that sorting seldom reads the rest. */
    uint32_t start, size;
};

/* The rows held back for one index. */
struct pile {
    struct index *index;
    struct buffer bytes; /* Strings of core/base/varint.h. */
    size_t count;
    UT_hash_handle hh;
};

struct loader {
    struct namespace *namespace;
    struct caller *caller;
    struct pile *piles;
    struct buffer sorting; /* Shared by all piles, since fresh memory is slow to touch. */
    size_t held_bytes, held_bytes_max;
};

static struct slice bytes_of(const struct pile *pile, const struct held_row *row)
{
    return (struct slice){pile->bytes.data + row->start, row->size};
}

/* Sorting: a radix sort, most significant byte first. */

static int compare_rows(const void *left, const void *right, void *pile)
{
    const struct held_row *a = left, *b = right;
    if (a->window != b->window) return a->window < b->window ? -1 : 1;
    return slice_compare(bytes_of(pile, a), bytes_of(pile, b));
}

static void move_window(const struct pile *pile, struct held_row *row, size_t depth)
{
    char window[sizeof row->window] = {0};
    if (depth < row->size)
        slice_copy(window, slice_head(slice_skip(bytes_of(pile, row), depth), sizeof window));
    memcpy(&row->window, window, sizeof window);
    row->window = be64toh(row->window);
}

/* By insertion. */
static void sort_few(struct pile *pile, struct held_row *rows, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct held_row row = rows[i];
        size_t place = i;
        for (; place && compare_rows(&rows[place - 1], &row, pile) > 0; place--)
            rows[place] = rows[place - 1];
        rows[place] = row;
    }
}

/* The rows agree on their first `depth` bytes. `spare` has room for as many. */
static void sort_rows(struct pile *pile, struct held_row *rows, struct held_row *spare,
                      size_t count, size_t depth)
{
    if (count < RADIX_COUNT_MIN) {
        sort_few(pile, rows, count);
        return;
    }
    if (depth == RADIX_DEPTH_MAX) {
        qsort_r(rows, count, sizeof *rows, compare_rows, pile);
        return;
    }
    for (size_t i = 0; depth % 8 == 0 && i < count; i++) move_window(pile, &rows[i], depth);
    unsigned shift = 56 - 8 * (depth % 8);
    uint32_t ends[256] = {0};
    for (size_t i = 0; i < count; i++) ends[(uint8_t)(rows[i].window >> shift)]++;
    if (ends[(uint8_t)(rows[0].window >> shift)] == count) {
        sort_rows(pile, rows, spare, count, depth + 1);
        return;
    }
    for (uint32_t byte = 0, start = 0; byte < 256; byte++) {
        start += ends[byte];
        ends[byte] = start - ends[byte];
    }
    for (size_t i = 0; i < count; i++) spare[ends[(uint8_t)(rows[i].window >> shift)]++] = rows[i];
    memcpy(rows, spare, count * sizeof *rows);
    for (uint32_t byte = 0, start = 0; byte < 256; start = ends[byte++])
        if (ends[byte] - start > 1)
            sort_rows(pile, rows + start, spare, ends[byte] - start, depth + 1);
}

/* Piles. */

/* Lists the pile's rows in order. NULL when out of memory. */
static const struct held_row *sort_pile(struct loader *loader, struct pile *pile)
{
    struct held_row *rows =
        (struct held_row *)buffer_reserve(&loader->sorting, 2 * pile->count * sizeof *rows);
    if (!rows) return NULL;
    struct reader reader = {.rest = buffer_slice(&pile->bytes)};
    for (size_t i = 0; i < pile->count; i++) {
        struct slice row = reader_string(&reader);
        rows[i] = (struct held_row){0, (uint32_t)(row.data - pile->bytes.data), (uint32_t)row.size};
    }
    sort_rows(pile, rows, rows + pile->count, pile->count, 0);
    return rows;
}

static bool insert_pile(struct loader *loader, struct pile *pile)
{
    size_t count = pile->count;
    const struct held_row *rows = sort_pile(loader, pile);
    if (!rows) return false;
    for (size_t done = 0; done < count;) {
        struct slice run[RUN_ROWS];
        size_t listed = 0;
        for (; listed < RUN_ROWS && done < count; listed++, done++) {
            run[listed] = bytes_of(pile, &rows[done]);
            prefetch(run[listed].data);
        }
        if (namespace_insert_ascending(loader->namespace, pile->index->rows, run, listed))
            return false;
    }
    return true;
}

/* Frees every pile, inserting its rows first while `status` is STATUS_OK. */
static enum status empty_piles(struct loader *loader, enum status status)
{
    struct pile *pile = loader->piles;
    HASH_CLEAR(hh, loader->piles);
    while (pile) {
        if (status == STATUS_OK && !insert_pile(loader, pile)) status = STATUS_NO_MEMORY;
        struct pile *next = pile->hh.next;
        buffer_free(&pile->bytes);
        memory_free(pile);
        pile = next;
    }
    buffer_free(&loader->sorting);
    loader->held_bytes = 0;
    return status;
}

static struct pile *obtain_pile(struct loader *loader, struct index *index)
{
    struct pile *pile;
    HASH_FIND_PTR(loader->piles, &index, pile);
    if (pile || !(pile = memory_alloc_zeroed(sizeof *pile))) return pile;
    pile->index = index;
    loader->held_bytes += sizeof *pile;
    HASH_ADD_PTR(loader->piles, index, pile);
    if (HASH_ADDED(pile)) return pile;
    memory_free(pile);
    return NULL;
}

static bool hold_rows(struct loader *loader, const struct changeset *changeset)
{
    for (size_t i = 0; i < planned_count(&changeset->added); i++) {
        const struct planned_row *row = &planned_rows(&changeset->added)[i];
        struct pile *pile = obtain_pile(loader, row->index);
        if (!pile) return false;
        varint_append_string(&pile->bytes, changeset_row(changeset, row));
        if (pile->bytes.failed) return false;
        pile->count++;
        loader->held_bytes += sizeof(struct held_row) + row->size;
    }
    return true;
}

/* Entities. */

static enum status load_batch(struct loader *loader, struct entity *const *entities, size_t count)
{
    struct changeset *changeset = changeset_begin(loader->namespace, loader->caller);
    for (size_t i = 0; i < count; i++) {
        changeset_add_unindexed(changeset, entities[i]);
        for (size_t line = 1; line <= PREFETCHED_LINES; line++)
            prefetch((const char *)entities[i] + line * CACHE_LINE_SIZE);
    }
    enum status status = changeset_plan(changeset);
    if (status == STATUS_OK) changeset_apply(changeset);
    if (status == STATUS_OK && !hold_rows(loader, changeset)) status = STATUS_NO_MEMORY;
    changeset_end(changeset);
    return loader->held_bytes > loader->held_bytes_max ? empty_piles(loader, status) : status;
}

/* An entity that expired with no record of its own may not fit an index that was declared since. */
static enum status load_or_forget(struct loader *loader, struct entity *entity)
{
    enum status status = load_batch(loader, &entity, 1);
    if (status != STATUS_REFUSED || !has_expired(entity->expires, loader->caller->now))
        return status;
    struct namespace *namespace = loader->namespace;
    table_remove(&namespace->entities, namespace_hash(namespace, entity_key(entity)), entity);
    entity_release(entity, namespace->commons);
    return STATUS_OK;
}

static enum status load_entities(struct loader *loader, struct entity *const *entities,
                                 size_t count)
{
    enum status status = STATUS_OK;
    for (size_t start = 0, end = 0; status == STATUS_OK && start < count; start = end) {
        for (size_t bytes = 0; end < count && end - start < BATCH_ENTITIES && bytes < BATCH_BYTES;)
            bytes += entities[end++]->json_size;
        status = load_batch(loader, entities + start, end - start);
        if (status != STATUS_REFUSED) continue;
        status = load_or_forget(loader, entities[start]);
        end = start + 1;
    }
    return status;
}

static void list_entity(void *list, void *entity)
{
    buffer_append(list, (struct slice){(const char *)&entity, sizeof entity});
}

enum status loader_run(struct namespace *namespace, struct caller *caller)
{
    /* What is held back lies outside the budget, so it is kept to a share of it. */
    size_t share = namespace->commons->memory_limit / 4;
    struct loader loader = {namespace, caller,
                            .held_bytes_max = share < HELD_BYTES_MAX ? share : HELD_BYTES_MAX};
    struct buffer list = {0};
    enum status status;
    uint64_t cursor = 0;
    do {
        list.size = 0;
        cursor = namespace_each_entity(namespace, cursor, list_entity, &list);
        status = list.failed ? STATUS_NO_MEMORY
                             : load_entities(&loader, (struct entity **)list.data,
                                             list.size / sizeof(struct entity *));
    } while (status == STATUS_OK && cursor);
    buffer_free(&list);
    status = empty_piles(&loader, status);
    expiry_find_next(namespace);
    return status;
}
