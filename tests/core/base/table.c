#include "core/base/table.h"

#include "core/base/hash.h"
#include "tests/support/rng.h"
#include "tests/support/suite.h"

enum { ENTRIES = 40000, STEPS = 400000, SEED = 7 };

static struct entry {
    unsigned number;
    unsigned visits;
    bool present;
} entries[ENTRIES];

static struct slice key_of(const void *entry)
{
    return (struct slice){entry, sizeof(unsigned)};
}

static void toggle(struct table *table, unsigned number, bool present)
{
    struct entry *entry = &entries[number];
    entry->number = number;
    uint64_t hash = hash_bytes(key_of(entry), SEED);
    void **found = table_find(table, hash, key_of(entry));
    if ((found ? *found : NULL) != (entry->present ? entry : NULL))
        cr_assert_fail("entry %u should be %s", number, entry->present ? "present" : "absent");
    if (present && !found && !table_insert(table, hash, entry)) cr_assert_fail("out of memory");
    if (!present && found) table_remove(table, hash, entry);
    entry->present = present;
}

static void count_visit(void *context, void *entry)
{
    (void)context;
    ((struct entry *)entry)->visits++;
}

SUITE(table);

Test(table, agrees_with_model_while_filling_and_draining)
{
    struct rng rng = rng_for_test();
    struct table table;
    table_init(&table, key_of, SEED);
    for (unsigned step = 0; step < STEPS; step++)
        toggle(&table, rng_below(&rng, ENTRIES), rng_below(&rng, STEPS) >= step);

    size_t present = 0;
    for (unsigned i = 0; i < ENTRIES; i++) present += entries[i].present;
    cr_assert_eq(table.count, present);
    for (unsigned i = 0; i < ENTRIES; i++) toggle(&table, i, false);
    cr_assert_lt(table.memory, 8192, "an emptied table keeps %zu bytes", table.memory);
    table_clear(&table);
}

Test(table, scan_visits_each_lasting_entry_once_while_the_table_grows)
{
    enum { LASTING = 5000, ADDED_PER_STEP = 3000 };
    struct table table;
    table_init(&table, key_of, SEED);
    unsigned next = 0;
    while (next < LASTING) toggle(&table, next++, true);

    uint64_t cursor = 0;
    do {
        cursor = table_scan(&table, cursor, count_visit, NULL);
        for (unsigned i = 0; i < ADDED_PER_STEP && next < ENTRIES; i++)
            toggle(&table, next++, true);
    } while (cursor);
    for (unsigned i = 0; i < ENTRIES; i++)
        if (entries[i].visits > 1 || (i < LASTING && entries[i].visits == 0))
            cr_assert_fail("entry %u was visited %u times", i, entries[i].visits);
    table_clear(&table);
}

Test(table, a_growing_table_takes_at_most_17_bytes_an_entry)
{
    struct table table;
    table_init(&table, key_of, SEED);
    for (unsigned number = 0; number < ENTRIES; number++) {
        toggle(&table, number, true);
        if (number > 2000 && table.memory > 17 * table.count)
            cr_assert_fail("%zu entries take %zu bytes", table.count, table.memory);
    }
    table_clear(&table);
}
