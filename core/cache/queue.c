#include "core/cache/queue.h"

#include <utlist.h>

#include "core/base/memory.h"
#include "core/base/prefetch.h"

enum { UNPADDED_SIZE_MAX = 14 * 1024, PADDING = 4096 }; /* jemalloc adds it to larger blocks. */

static size_t segment_memory(const struct segment *segment)
{
    size_t size = memory_footprint(sizeof *segment + segment->capacity);
    return size <= UNPADDED_SIZE_MAX ? size : size + PADDING;
}

static struct segment *segment_new(struct queue *queue, size_t capacity)
{
    struct segment *segment = memory_alloc_shared(sizeof *segment + capacity);
    if (!segment) return NULL;
    *segment = (struct segment){.queue = queue, .capacity = (uint32_t)capacity};
    queue->memory += segment_memory(segment);
    return segment;
}

static void unlink_segment(struct queue *queue, struct segment *segment)
{
    if (queue->sweep == segment) queue->sweep = segment->next;
    DL_DELETE(queue->sealed, segment);
    queue->memory -= segment_memory(segment);
    queue->garbage -= segment->used - segment->live;
}

static void free_segment(struct queue *queue, struct segment *segment)
{
    unlink_segment(queue, segment);
    memory_free_shared(segment);
}

void queue_seal(struct queue *queue)
{
    struct segment *segment = queue->open;
    if (!segment) return;
    queue->open = NULL;
    if (segment->live) {
        DL_APPEND(queue->sealed, segment);
        queue->garbage += segment->used - segment->live;
    } else {
        queue->memory -= segment_memory(segment);
        memory_free_shared(segment);
    }
}

/* Every queue has an open segment that is half empty, so small items get small segments. */
static size_t segment_size_for(const struct queue *queue, size_t item_size)
{
    enum { ITEMS_MIN = 32 };
    return item_size * ITEMS_MIN <= UNPADDED_SIZE_MAX ? UNPADDED_SIZE_MAX : queue->segment_size;
}

static struct segment *shared_segment_with_room(struct queue *queue, size_t size)
{
    struct segment *open = queue->open;
    if (open && open->capacity - open->used >= size) return open;
    queue_seal(queue);
    return queue->open = segment_new(queue, segment_size_for(queue, size) - sizeof *open);
}

struct item *queue_allocate(struct queue *queue, size_t size)
{
    /* An item that does not fit wastes a segment's end, so shared ones are a small part of it. */
    bool shares = size < 1U << ITEM_SIZE_BITS && size <= queue->segment_size / 16;
    struct segment *segment =
        shares ? shared_segment_with_room(queue, size) : segment_new(queue, size);
    if (!segment) return NULL;
    if (!shares) DL_APPEND(queue->sealed, segment);

    struct item *item = (struct item *)(segment->items + segment->used);
    *item = (struct item){.offset = segment->used, .size = shares ? size : 0, .live = true};
    segment->used += size;
    segment->live += size;
    /* Partitions take turns, which is too many streams for the CPU's own prefetcher. */
    for (size_t line = 0; line < 3; line++)
        prefetch_to_write(segment->items + segment->used + line * CACHE_LINE_SIZE);
    return item;
}

void queue_release(struct item *item)
{
    struct segment *segment = item_segment(item);
    struct queue *queue = segment->queue;
    size_t size = item_size(item);
    item->live = false;
    segment->live -= size;
    if (segment == queue->open) return;
    queue->garbage += size;
    if (!segment->live) free_segment(queue, segment);
}

void queue_move_large(struct queue *to, struct item *item)
{
    struct segment *segment = item_segment(item);
    unlink_segment(segment->queue, segment);
    segment->queue = to;
    to->memory += segment_memory(segment);
    DL_APPEND(to->sealed, segment);
}

struct segment *queue_find_sparse(struct queue *queue)
{
    /* A little under the mean, so that many segments qualify even when all are alike. */
    double share = 0.875 * (double)queue->garbage / (double)queue->memory;
    for (;;) {
        struct segment *segment = queue->sweep ? queue->sweep : queue->sealed;
        queue->sweep = segment->next;
        if (segment->used - segment->live > share * segment->used) return segment;
    }
}

void queue_discard(struct queue *queue, struct queue *to)
{
    queue_seal(queue);
    DL_CONCAT(to->sealed, queue->sealed);
    to->memory += queue->memory;
    to->garbage += queue->garbage;
    *queue = (struct queue){.segment_size = queue->segment_size};
}

void queue_free_oldest(struct queue *queue)
{
    free_segment(queue, queue->sealed);
}

const struct item *queue_front(const struct queue *queue)
{
    const struct segment *segment = queue->sealed ? queue->sealed : queue->open;
    if (!segment || !segment->live) return NULL;
    const struct item *item = (const struct item *)segment->items;
    while (!item->live) item = (const struct item *)((const char *)item + item_size(item));
    return item;
}
