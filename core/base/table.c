#include "core/base/table.h"

#include <assert.h>
#include <endian.h>

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/base/prefetch.h"

/* A hash, from its low end: 8 bits of tag, 12 spare, 12 that pick a bucket, 32 for the directory.
 */
enum {
    SLOTS = 7,
    SLOTS_FILLED_MAX = 6, /* On average; probes lengthen quickly beyond it. */
    BUCKET_BITS_SHIFT = TABLE_SPARE_BITS_SHIFT + TABLE_SPARE_BITS,
    BUCKET_BITS = 12,
    BLOCK_BUCKETS_MAX = 128, /* Any larger, and jemalloc would add a page to each block. */
    DEPTH_MAX = 32,
};

static_assert(TABLE_SCAN_ENTRIES_MAX == BLOCK_BUCKETS_MAX * SLOTS_FILLED_MAX, "a full block");

struct bucket {
    uint8_t tags[SLOTS]; /* 0 marks a free slot. */
    uint8_t overflows;   /* Entries that passed this bucket when it was full. Sticks at 255. */
    void *entries[SLOTS];
};
static_assert(sizeof(struct bucket) == CACHE_LINE_SIZE, "a bucket is one cache line");

/* A block of lesser depth than the table fills several directory places in a row. */
struct table_block {
    struct bucket *buckets;
    uint16_t size;  /* Buckets. */
    uint16_t count; /* Kept in the first of the block's places only. */
    uint8_t depth;  /* How many top bits its hashes share. */
};

/* An entry on its way to another block. */
struct moving {
    uint64_t hash;
    void *entry;
};

static uint8_t tag_of(uint64_t hash)
{
    return (uint8_t)hash ? (uint8_t)hash : 1;
}

static size_t place_of(const struct table *table, uint64_t hash)
{
    return (size_t)(hash >> DEPTH_MAX >> (DEPTH_MAX - table->depth));
}

static size_t places_of(const struct table *table, const struct table_block *block)
{
    return (size_t)1 << (table->depth - block->depth);
}

static struct table_block *block_of(const struct table *table, uint64_t hash)
{
    size_t place = place_of(table, hash);
    return &table->directory[place & ~(places_of(table, &table->directory[place]) - 1)];
}

static struct bucket *home_bucket(const struct table_block *block, uint64_t hash)
{
    size_t bits = (hash >> BUCKET_BITS_SHIFT) % (1U << BUCKET_BITS);
    return &block->buckets[bits * block->size >> BUCKET_BITS];
}

static struct bucket *next_bucket(const struct table_block *block, struct bucket *bucket)
{
    return bucket + 1 < block->buckets + block->size ? bucket + 1 : block->buckets;
}

/* The least of 1, 2, 3, 4, 6, 8, 12 ... buckets that has room to spare for `count` entries.
 * Doubling would leave a block over half empty. */
static unsigned size_for(size_t count)
{
    unsigned size = 1;
    while (size < BLOCK_BUCKETS_MAX && count + count / 8 >= size * SLOTS_FILLED_MAX)
        size += size & (size - 1) ? size / 3 : (size + 1) / 2;
    return size;
}

static size_t block_memory(const struct table_block *block)
{
    return block->size * sizeof(struct bucket);
}

/* One bit for each slot that holds `tag`. */
static uint64_t slots_tagged(const struct bucket *bucket, uint8_t tag)
{
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
    uint64_t tags;
    memcpy(&tags, bucket, sizeof tags);
    uint64_t difference = le64toh(tags) ^ (tag * 0x0101010101010101ULL);
    return ~(((difference & low_bits) + low_bits) | difference) & 0x0080808080808080;
}

static unsigned first_slot(uint64_t slots)
{
    return (unsigned)__builtin_ctzll(slots) / 8;
}

/* Finds `entry` if it is given, else `key`. */
static inline void **find(const struct table *table, uint64_t hash, const void *entry,
                          struct slice key)
{
    if (!table->directory) return NULL;
    const struct table_block *block = &table->directory[place_of(table, hash)];
    struct bucket *bucket = home_bucket(block, hash);
    for (unsigned left = block->size; left; left--, bucket = next_bucket(block, bucket)) {
        for (uint64_t slots = slots_tagged(bucket, tag_of(hash)); slots; slots &= slots - 1) {
            void **found = &bucket->entries[first_slot(slots)];
            if (entry ? *found == entry : slice_equal(table->key_of(*found), key)) return found;
        }
        if (!bucket->overflows) break;
    }
    return NULL;
}

static void block_put(struct table_block *block, uint64_t hash, void *entry)
{
    for (struct bucket *bucket = home_bucket(block, hash);; bucket = next_bucket(block, bucket)) {
        uint64_t free_slots = slots_tagged(bucket, 0);
        if (free_slots) {
            bucket->tags[first_slot(free_slots)] = tag_of(hash);
            bucket->entries[first_slot(free_slots)] = entry;
            block->count++;
            return;
        }
        bucket->overflows += bucket->overflows < UINT8_MAX;
    }
}

/* Returns how many entries it listed. */
static size_t block_list(const struct table_block *block, struct moving *list)
{
    size_t count = 0;
    for (const struct bucket *b = block->buckets; b < block->buckets + block->size; b++)
        for (unsigned slot = 0; slot < SLOTS; slot++)
            if (b->tags[slot]) list[count++].entry = b->entries[slot];
    return count;
}

static void prefetch_ahead(const struct moving *list, size_t count, size_t next)
{
    enum { DISTANCE = 16 };
    if (next + DISTANCE >= count) return;
    prefetch(list[next + DISTANCE].entry);
    prefetch((const char *)list[next + DISTANCE].entry + CACHE_LINE_SIZE / 2);
}

static bool block_init(struct table_block *block, unsigned buckets, unsigned depth)
{
    *block = (struct table_block){.size = (uint16_t)buckets, .depth = (uint8_t)depth};
    block->buckets = memory_alloc_aligned(block_memory(block), CACHE_LINE_SIZE);
    return block->buckets != NULL;
}

static size_t part_of(uint64_t hash, unsigned parts, unsigned depth)
{
    return parts == 1 ? 0 : (hash >> (64 - depth)) & 1;
}

/* Replaces a block by `parts` (one or two) new ones, each of the size that suits it. */
static bool block_rebuild(struct table *table, struct table_block *old, unsigned parts)
{
    unsigned depth = old->depth + parts - 1;
    struct moving list[TABLE_SCAN_ENTRIES_MAX];
    size_t count = block_list(old, list), counts[2] = {0};
    for (size_t i = 0; i < count; i++) {
        prefetch_ahead(list, count, i);
        list[i].hash = hash_bytes(table->key_of(list[i].entry), table->seed);
        counts[part_of(list[i].hash, parts, depth)]++;
    }

    struct table_block made[2] = {0};
    for (unsigned part = 0; part < parts; part++) {
        if (block_init(&made[part], size_for(counts[part]), depth)) continue;
        memory_free(made[0].buckets);
        return false;
    }
    for (size_t i = 0; i < count; i++)
        block_put(&made[part_of(list[i].hash, parts, depth)], list[i].hash, list[i].entry);

    table->memory += block_memory(&made[0]) + block_memory(&made[1]) - block_memory(old);
    memory_free(old->buckets);
    size_t places = places_of(table, old);
    for (size_t place = 0; place < places; place++) old[place] = made[place * parts / places];
    return true;
}

static bool directory_start(struct table *table)
{
    struct table_block *directory = memory_alloc(sizeof *directory);
    if (!directory || !block_init(directory, 1, 0)) {
        memory_free(directory);
        return false;
    }
    table->directory = directory;
    table->memory = sizeof *directory + block_memory(directory);
    return true;
}

static bool directory_double(struct table *table)
{
    size_t places = (size_t)1 << table->depth;
    if (table->depth == DEPTH_MAX) return false;
    struct table_block *directory = memory_resize(table->directory, 2 * places * sizeof *directory);
    if (!directory) return false;
    for (size_t place = 2 * places - 1; place > 0; place--) directory[place] = directory[place / 2];
    table->directory = directory;
    table->depth++;
    table->memory += places * sizeof *directory;
    return true;
}

static bool grow(struct table *table, uint64_t hash)
{
    struct table_block *block = block_of(table, hash);
    if (block->size < BLOCK_BUCKETS_MAX) return block_rebuild(table, block, 1);
    if (block->depth == table->depth && !directory_double(table)) return false;
    return block_rebuild(table, block_of(table, hash), 2);
}

void table_init(struct table *table, table_key_fn *key_of, uint64_t seed)
{
    *table = (struct table){.key_of = key_of, .seed = seed};
}

void table_clear(struct table *table)
{
    size_t places = table->directory ? (size_t)1 << table->depth : 0;
    for (size_t place = 0; place < places; place += places_of(table, &table->directory[place]))
        memory_free(table->directory[place].buckets);
    memory_free(table->directory);
    table_init(table, table->key_of, table->seed);
}

void **table_find(const struct table *table, uint64_t hash, struct slice key)
{
    return find(table, hash, NULL, key);
}

void **table_find_entry(const struct table *table, uint64_t hash, const void *entry)
{
    return find(table, hash, entry, (struct slice){0});
}

bool table_insert(struct table *table, uint64_t hash, void *entry)
{
    if (!table->directory && !directory_start(table)) return false;
    struct table_block *block = block_of(table, hash);
    while (block->count >= block->size * SLOTS_FILLED_MAX) {
        if (!grow(table, hash)) return false;
        block = block_of(table, hash);
    }
    block_put(block, hash, entry);
    table->count++;
    return true;
}

void table_remove(struct table *table, uint64_t hash, const void *entry)
{
    struct table_block *block = block_of(table, hash);
    void **found = table_find_entry(table, hash, entry);
    assert(found);
    struct bucket *holder =
        &block->buckets[((char *)found - (char *)block->buckets) / CACHE_LINE_SIZE];
    holder->tags[found - holder->entries] = 0;
    for (struct bucket *passed = home_bucket(block, hash); passed != holder;
         passed = next_bucket(block, passed))
        passed->overflows -= passed->overflows < UINT8_MAX;
    table->count--;

    if (--block->count < block->size && block->size > 1)
        (void)block_rebuild(table, block, 1); /* Staying large is harmless. */
}

void table_prefetch_bucket(const struct table *table, uint64_t hash)
{
    if (!table->directory) return;
    const struct table_block *block = &table->directory[place_of(table, hash)];
    struct bucket *home = home_bucket(block, hash);
    prefetch(home);
    prefetch(next_bucket(block, home));
}

const void *table_guess(const struct table *table, uint64_t hash)
{
    if (!table->directory) return NULL;
    const struct table_block *block = &table->directory[place_of(table, hash)];
    struct bucket *bucket = home_bucket(block, hash);
    uint64_t slots = slots_tagged(bucket, tag_of(hash));
    if (!slots && bucket->overflows) {
        bucket = next_bucket(block, bucket);
        slots = slots_tagged(bucket, tag_of(hash));
    }
    if (slots) return bucket->entries[first_slot(slots)];
    if (bucket->overflows) prefetch(next_bucket(block, bucket));
    return NULL;
}

void table_prefetch_entry(const struct table *table, uint64_t hash)
{
    const char *entry = table_guess(table, hash);
    for (size_t line = 0; entry && line < 3; line++) prefetch(entry + line * CACHE_LINE_SIZE);
}

uint64_t table_scan(const struct table *table, uint64_t cursor, table_visit_fn *visit,
                    void *context)
{
    if (!table->directory) return 0;
    const struct table_block *block = block_of(table, cursor);
    struct moving list[TABLE_SCAN_ENTRIES_MAX];
    size_t count = block_list(block, list);
    for (size_t i = 0; i < count; i++) {
        prefetch_ahead(list, count, i);
        visit(context, list[i].entry);
    }
    /* The cursor is the least hash not yet covered. Blocks never merge, so it stays a boundary. */
    return (cursor | UINT64_MAX >> block->depth) + 1;
}
