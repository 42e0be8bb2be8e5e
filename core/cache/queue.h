/* Item memory, which is also eviction order: a first-in, first-out list of segments.
 *
 * Small items are packed into shared segments, so they pay for no size class and no list links, and
 * memory freed by one size of value serves any other. A large item has a segment to itself.
 *
 * Locking: none inside. */
#pragma once

#include "core/cache/item.h"

enum { SEGMENT_SIZE_MIN = 16 << 10, SEGMENT_SIZE_MAX = 256 << 10 };
static_assert(SEGMENT_SIZE_MAX <= 1 << ITEM_OFFSET_BITS, "an item can name its place");

struct queue {
    struct segment *sealed; /* Oldest first. */
    struct segment *open;   /* Takes the next small item, and joins the list when full. */
    struct segment *sweep;  /* Where the search for a sparse segment goes on. */
    size_t segment_size;    /* Of the largest shared ones. */
    size_t memory;          /* All segments. */
    size_t garbage;         /* Bytes of dead items in sealed segments. */
};

/* Room for a live item of `size` bytes, whose header is zero but for its place and size. NULL when
 * out of memory. */
struct item *queue_allocate(struct queue *queue, size_t size);
/* Marks an item dead. Frees its segment if that is sealed and has no live item left. */
void queue_release(struct item *item);
/* Gives an item that has a segment to itself a new place in line, without copying it. */
void queue_move_large(struct queue *to, struct item *item);

/* Ends the open segment, if there is one. */
void queue_seal(struct queue *queue);
/* A sealed segment with about the queue's share of garbage or more. There must be garbage. */
struct segment *queue_find_sparse(struct queue *queue);

/* Hands all segments to `to` at once, without regard for their items. */
void queue_discard(struct queue *queue, struct queue *to);
/* Frees the oldest segment of a queue that holds only discarded ones. */
void queue_free_oldest(struct queue *queue);

/* The live item nearest the front, or NULL. */
const struct item *queue_front(const struct queue *queue);
