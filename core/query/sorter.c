#include "core/query/sorter.h"

#include "core/base/memory.h"

enum { SORTER_BYTES_MAX = 8 << 20 };

static size_t size_of(const struct row *row)
{
    return sizeof *row + row->position.bytes.size;
}

static void push(struct sorter *sorter, struct scope *scope, const struct row *row)
{
    sorter->items.size = sorter->count * sizeof(struct slice *);
    bool has_room = buffer_reserve(&sorter->items, sizeof(struct slice *)) != NULL;
    sorter->heap.items = (struct slice **)sorter->items.data;
    struct row *copy = has_room ? memory_alloc(size_of(row)) : NULL;
    if (!copy) arena_escape(&scope->arena, STATUS_NO_MEMORY);

    *copy = *row;
    copy->position.bytes.data = (char *)(copy + 1);
    slice_copy((char *)(copy + 1), row->position.bytes);
    sorter->heap.greatest_on_top = true;
    heap_push(&sorter->heap, &copy->position.bytes);
    sorter->count++;
    sorter->bytes += size_of(row);
}

bool sorter_offer(struct sorter *sorter, struct scope *scope, const struct row *row)
{
    if (sorter->overflowed && slice_compare(row->position.bytes, *sorter->heap.items[0]) >= 0)
        return false;
    scope_spend(scope, COST_ROW);
    push(sorter, scope, row);
    while (sorter->count > 1 &&
           (sorter->count > sorter->wanted || sorter->bytes > SORTER_BYTES_MAX)) {
        struct row *last = (struct row *)heap_pop(&sorter->heap);
        sorter->count--;
        sorter->bytes -= size_of(last);
        sorter->overflowed = true;
        memory_free(last);
    }
    return true;
}

enum status sorter_take(struct sorter *sorter, struct scope *scope, const struct row **row)
{
    for (; sorter->heap.count > 1 && !scope_spent(scope); heap_pop(&sorter->heap))
        scope_spend(scope, COST_SEEK);
    if (scope_spent(scope)) return STATUS_AGAIN;
    scope_spend(scope, COST_STEP);
    if (sorter->taken == sorter->count) return STATUS_NOT_FOUND;
    if (sorter->taken) {
        memory_free(sorter->heap.items[sorter->taken - 1]);
        sorter->heap.items[sorter->taken - 1] = NULL;
    }
    *row = (const struct row *)sorter->heap.items[sorter->taken++];
    return STATUS_OK;
}

void sorter_clear(struct sorter *sorter)
{
    for (size_t i = 0; i < sorter->count; i++) memory_free(sorter->heap.items[i]);
    buffer_free(&sorter->items);
    *sorter = (struct sorter){.wanted = sorter->wanted};
}
