/* The bytes on disk. docs/durability.md draws them.
 *
 * A log segment, a snapshot and a backup are each a head of three blocks, and then a chain of
 * batches. A batch is a header, whole records and padding; a record is its size as a
 * varint, then its bytes. The structs here are stored as they are, little-endian, and each ends in
 * a checksum of the rest.
 *
 * Locking: none inside. */
#pragma once

#include "core/base/varint.h"
#include "persist/disk.h"

enum { FORMAT_VERSION = 1, BATCH_ALIGNMENT = 64 };

enum file_kind { FILE_MANIFEST = 1, FILE_LOG = 2, FILE_SNAPSHOT = 3, FILE_BACKUP = 4 };

/* Every version keeps this size, and the place of the magic, version and checksum. */
struct file_header {
    char magic[8];
    uint32_t version;
    uint32_t kind;
    uint64_t store_id; /* Random, and the same in all files of a directory. */
    uint64_t number;
    uint64_t salt;     /* Random, so that no client's value can pass for a batch header. */
    uint64_t position; /* Of a segment's first record. A position counts bytes of records. */
    uint64_t unused;
    uint64_t checksum;
};

enum batch_kind {
    BATCH_CHANGES = 1, /* From the journal. An empty one only testifies. */
    BATCH_SCAN = 2,
    BATCH_END = 3,   /* Closes a snapshot or backup. */
    BATCH_CLOCK = 4, /* In a clock slot, outside the chain. */
};

struct batch_header {
    uint64_t salt;
    uint64_t offset; /* Its own. */
    uint64_t position;
    uint64_t size; /* Of its records. */
    uint32_t padding;
    uint32_t kind;
    uint64_t synced_to; /* How much of this segment was durable before this batch was written. */
    uint64_t records_checksum;
    uint64_t checksum;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are stored as they are");
_Static_assert(sizeof(struct file_header) == 64, "the format fixes this");
_Static_assert(sizeof(struct batch_header) == BATCH_ALIGNMENT, "the format fixes this");

uint64_t format_checksum(struct slice bytes);
/* These take any struct that ends in its checksum. */
void format_seal(void *stored, size_t size);
bool format_is_sealed(const void *stored, size_t size);

/* Adds the magic, version and checksum. */
void file_header_seal(struct file_header *header);
/* Whether it is an intact header, of any version. */
bool file_header_is_sound(const struct file_header *header);

/* Records on their way to a file, in memory fit for a direct write. All zero is an empty one. */
struct batch {
    char *allocation;
    char *records; /* Room for the header lies before them, and for padding after `capacity`. */
    size_t size;
    size_t capacity;
    bool failed; /* A record was dropped for lack of memory. Stays set. */
};

/* False when out of memory. */
bool batch_set_capacity(struct batch *batch, size_t capacity);
/* Moves the records into the memory of `empty`, which must hold them and is left all zero. */
void batch_move_into(struct batch *batch, struct batch *empty);
void batch_free(struct batch *batch);

static inline struct slice batch_records(const struct batch *batch)
{
    return (struct slice){batch->records, batch->size};
}

static inline size_t record_size(const struct slice *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) size += parts[i].size;
    return size;
}

/* Makes room for `size` more bytes, or marks the batch as failed. */
static inline bool batch_reserve(struct batch *batch, size_t size)
{
    size_t needed = batch->size + size;
    if (needed <= batch->capacity || batch_set_capacity(batch, needed + batch->size / 2))
        return true;
    batch->failed = true;
    return false;
}

static inline void batch_add(struct batch *batch, const struct slice *parts, size_t count)
{
    size_t size = record_size(parts, count);
    if (!batch_reserve(batch, VARINT_SIZE_MAX + size)) return;
    char *to = varint_write(batch->records + batch->size, size);
    for (size_t i = 0; i < count; i++) to = slice_copy(to, parts[i]);
    batch->size = (size_t)(to - batch->records);
}

/* Where the next batch of a file goes. */
struct chain {
    uint64_t salt;
    uint64_t offset;
    uint64_t position;
    uint64_t synced_to;
};

/* What a file begins with. A segment's clock slots let time be recorded on a full disk. They are
 * overwritten in turns, so that a tear leaves one whole. */
enum { CLOCK_SLOTS = 2 };
struct file_head {
    _Alignas(DISK_BLOCK_SIZE) struct file_header header;
    char zeros[DISK_BLOCK_SIZE - sizeof(struct file_header)];
    char clock_slots[CLOCK_SLOTS][DISK_BLOCK_SIZE];
};

static inline uint64_t clock_slot_offset(unsigned slot)
{
    return offsetof(struct file_head, clock_slots) + slot * DISK_BLOCK_SIZE;
}

/* Seals the head and returns the chain that follows it. */
struct chain chain_start(struct file_head *head);
/* The bytes to store at chain->offset, padded to end at a multiple of `alignment`. They lie in the
 * batch, which must have a capacity. */
struct slice chain_seal(const struct chain *chain, struct batch *batch, enum batch_kind kind,
                        size_t alignment);
/* Steps past those bytes and empties the batch. */
void chain_advance(struct chain *chain, struct batch *batch, struct slice sealed);
/* Seals, writes and advances. After an error the chain and the records are as they were. */
int chain_write(struct chain *chain, struct batch *batch, enum batch_kind kind, size_t alignment,
                struct disk_file *file);
