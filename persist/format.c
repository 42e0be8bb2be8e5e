#include "persist/format.h"

#include <xxhash.h>

#include "core/base/memory.h"

static const char MAGIC[8] = {'K', 'I', 'N', 'D', 'L', 'I', 'N', 'G'};

uint64_t format_checksum(struct slice bytes)
{
    return XXH3_64bits(bytes.data, bytes.size);
}

void format_seal(void *stored, size_t size)
{
    uint64_t checksum = format_checksum((struct slice){stored, size - sizeof checksum});
    memcpy((char *)stored + size - sizeof checksum, &checksum, sizeof checksum);
}

bool format_is_sealed(const void *stored, size_t size)
{
    uint64_t checksum = format_checksum((struct slice){stored, size - sizeof checksum});
    return memcmp((const char *)stored + size - sizeof checksum, &checksum, sizeof checksum) == 0;
}

void file_header_seal(struct file_header *header)
{
    memcpy(header->magic, MAGIC, sizeof MAGIC);
    header->version = FORMAT_VERSION;
    format_seal(header, sizeof *header);
}

bool file_header_is_sound(const struct file_header *header)
{
    return memcmp(header->magic, MAGIC, sizeof MAGIC) == 0 &&
           format_is_sealed(header, sizeof *header);
}

void batch_move_into(struct batch *batch, struct batch *empty)
{
    slice_copy(empty->records, batch_records(batch));
    memory_free(batch->allocation);
    batch->allocation = empty->allocation;
    batch->records = empty->records;
    batch->capacity = empty->capacity;
    *empty = (struct batch){0};
}

bool batch_set_capacity(struct batch *batch, size_t capacity)
{
    /* Aligned by hand, so that pages stay untouched until records need them. */
    char *allocation = memory_alloc(sizeof(struct batch_header) + capacity + 2 * DISK_BLOCK_SIZE);
    if (!allocation) return false;
    char *records =
        allocation + (-(uintptr_t)allocation & (DISK_BLOCK_SIZE - 1)) + sizeof(struct batch_header);
    batch_move_into(
        batch, &(struct batch){.allocation = allocation, .records = records, .capacity = capacity});
    return true;
}

void batch_free(struct batch *batch)
{
    memory_free(batch->allocation);
    *batch = (struct batch){0};
}

struct chain chain_start(struct file_head *head)
{
    file_header_seal(&head->header);
    return (struct chain){
        .salt = head->header.salt, .offset = sizeof *head, .position = head->header.position};
}

struct slice chain_seal(const struct chain *chain, struct batch *batch, enum batch_kind kind,
                        size_t alignment)
{
    size_t size = sizeof(struct batch_header) + batch->size;
    struct batch_header header = {.salt = chain->salt,
                                  .offset = chain->offset,
                                  .position = chain->position,
                                  .size = batch->size,
                                  .padding = (uint32_t)(-(chain->offset + size) & (alignment - 1)),
                                  .kind = kind,
                                  .synced_to = chain->synced_to,
                                  .records_checksum = format_checksum(batch_records(batch))};
    format_seal(&header, sizeof header);
    memset(batch->records + batch->size, 0, header.padding);
    return (struct slice){memcpy(batch->records - sizeof header, &header, sizeof header),
                          size + header.padding};
}

void chain_advance(struct chain *chain, struct batch *batch, struct slice sealed)
{
    chain->offset += sealed.size;
    chain->position += batch->size;
    batch->size = 0;
}

int chain_write(struct chain *chain, struct batch *batch, enum batch_kind kind, size_t alignment,
                struct disk_file *file)
{
    struct slice sealed = chain_seal(chain, batch, kind, alignment);
    int err = disk_write_all(file, sealed.data, sealed.size, chain->offset);
    if (!err) chain_advance(chain, batch, sealed);
    return err;
}
