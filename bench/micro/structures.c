/* The hash table and the skiplist, on their own. */
#include "bench/micro/micro.h"
#include "bench/support.h"
#include "core/base/hash.h"
#include "core/base/skiplist.h"
#include "core/base/table.h"

enum { RANGE_ROWS = 10 };

struct key {
    uint64_t words[MICRO_KEY_SIZE / sizeof(uint64_t)];
};

struct subject {
    uint64_t count, random;
    struct table table;
    struct skiplist *list;
};

/* In no order, so that neighbouring numbers share no cache lines. */
static struct key key_for(uint64_t number)
{
    return (struct key){{scramble(number), number}};
}

static struct slice key_bytes(const void *key)
{
    return (struct slice){key, sizeof(struct key)};
}

static struct key any_key(struct subject *subject)
{
    return key_for(random_below(&subject->random, subject->count));
}

static void require(bool condition, const char *what)
{
    if (!condition) errx(EXIT_FAILURE, "%s failed", what);
}

static void find_singly(void *context)
{
    struct subject *subject = context;
    for (size_t i = 0; i < MICRO_BATCH; i++) {
        struct key key = any_key(subject);
        require(table_find(&subject->table, hash_bytes(key_bytes(&key), 0), key_bytes(&key)),
                "a lookup");
    }
}

static void find_prefetched(void *context)
{
    struct subject *subject = context;
    struct key keys[MICRO_BATCH];
    uint64_t hashes[MICRO_BATCH];
    for (size_t i = 0; i < MICRO_BATCH; i++) {
        keys[i] = any_key(subject);
        hashes[i] = hash_bytes(key_bytes(&keys[i]), 0);
        table_prefetch_bucket(&subject->table, hashes[i]);
    }
    for (size_t i = 0; i < MICRO_BATCH; i++) table_prefetch_entry(&subject->table, hashes[i]);
    for (size_t i = 0; i < MICRO_BATCH; i++)
        require(table_find(&subject->table, hashes[i], key_bytes(&keys[i])), "a lookup");
}

void micro_table(struct micro *micro)
{
    struct subject subject = {.count = micro->options->keys, .random = micro->options->seed};
    struct key *keys = must_alloc(subject.count, sizeof *keys);
    for (size_t i = 0; i < subject.count; i++) keys[i] = key_for(i);
    table_init(&subject.table, key_bytes, 0);

    uint64_t start_ns = now_ns();
    for (size_t i = 0; i < subject.count; i++)
        require(table_insert(&subject.table, hash_bytes(key_bytes(&keys[i]), 0), &keys[i]),
                "an insert");
    micro_record(micro, "table_insert", subject.count, start_ns);
    micro_time(micro, "table_find", find_singly, (void *[]){&subject}, 1);
    micro_time(micro, "table_find_prefetched", find_prefetched, (void *[]){&subject}, 1);
    table_clear(&subject.table);
    memory_free(keys);
}

static void read_ranges(void *context)
{
    struct subject *subject = context;
    for (size_t i = 0; i < MICRO_BATCH; i++) {
        struct key key = any_key(subject);
        struct skiplist_cursor cursor = skiplist_seek(subject->list, key_bytes(&key));
        require(slice_equal(skiplist_row(&cursor), key_bytes(&key)), "a seek");
        for (size_t row = 1; row < RANGE_ROWS && skiplist_row(&cursor).size; row++)
            skiplist_next(&cursor);
    }
}

static void seek_ranks(void *context)
{
    struct subject *subject = context;
    for (size_t i = 0; i < MICRO_BATCH; i++) {
        size_t rank = random_below(&subject->random, subject->count);
        require(skiplist_seek_rank(subject->list, rank).rank == rank, "a seek by rank");
    }
}

static void change_all(struct micro *micro, const char *name, struct skiplist *list,
                       int (*change)(struct skiplist *, struct slice))
{
    uint64_t start_ns = now_ns();
    for (size_t i = 0; i < micro->options->keys; i++) {
        struct key key = key_for(i);
        require(!change(list, key_bytes(&key)), name);
    }
    micro_record(micro, name, micro->options->keys, start_ns);
}

void micro_skiplist(struct micro *micro)
{
    struct subject subject = {micro->options->keys, micro->options->seed,
                              .list = must_have(skiplist_new())};
    change_all(micro, "skiplist_insert", subject.list, skiplist_insert);
    micro_time(micro, "skiplist_read_ten", read_ranges, (void *[]){&subject}, 1);
    micro_time(micro, "skiplist_seek_rank", seek_ranks, (void *[]){&subject}, 1);
    change_all(micro, "skiplist_remove", subject.list, skiplist_remove);
    skiplist_free(subject.list);
}
