/* For the targets whose input is a tape of records. It changes one record at a time and keeps the
 * framing. Real records are its seeds, so they never fall behind the format. */
#include <assert.h>

#include "core/base/varint.h"
#include "tests/fuzz/fixture.h"
#include "tests/support/rng.h"

enum { RECORD_SIZE_MAX = 1024 };

/* A snapshot of the sample data, and then a log with the types of record that a snapshot lacks. */
static struct buffer make_sample_records(void)
{
    struct fixture fixture;
    fixture_open(&fixture, FIXTURE_START);
    fixture_populate(&fixture);
    struct buffer records = fixture_scan(&fixture);
    buffer_clear(&fixture.log.records);
    fixture_run(&fixture, VERB_ADD_TO, SLICE("n"), SLICE(""));
    fixture_run(&fixture, VERB_DELETE, SLICE("k"), SLICE(""));
    fixture_run(&fixture, VERB_DELETE, SLICE("@@/Person:ann"), SLICE(""));
    fixture_gql(&fixture, SLICE("DROP INDEX ON Person (tags, age)"), false);
    fixture_gql(&fixture, SLICE("DROP NAMESPACE acme"), false);
    buffer_append(&records, buffer_slice(&fixture.log.records));
    fixture_close(&fixture);
    return records;
}

static struct slice sample_records(void)
{
    static struct buffer records;
    if (!records.size) records = make_sample_records();
    assert(records.data);
    return buffer_slice(&records);
}

/* A record with its framing. An empty slice at the start if there is none. */
static struct slice pick_frame(struct slice tape, struct rng *rng)
{
    struct slice picked = slice_head(tape, 0);
    struct reader reader = {.rest = tape};
    for (unsigned count = 1; reader.rest.size; count++) {
        struct slice from = reader.rest;
        (void)reader_string(&reader);
        if (reader.failed) break;
        if (rng_one_in(rng, count)) picked = slice_head(from, from.size - reader.rest.size);
    }
    return picked;
}

static void append_mutated(struct buffer *out, struct slice frame)
{
    char bytes[RECORD_SIZE_MAX];
    struct slice record = slice_head(reader_string(&(struct reader){.rest = frame}), sizeof bytes);
    slice_copy(bytes, record);
    size_t size = LLVMFuzzerMutate((uint8_t *)bytes, record.size, sizeof bytes);
    varint_append_string(out, (struct slice){bytes, size});
}

static void append_replacement(struct buffer *out, struct slice frame, struct rng *rng)
{
    switch (rng_below(rng, 16)) {
    case 0: return;
    case 1: buffer_append(out, sample_records()); return;
    case 2:
    case 3:
        buffer_append(out, frame);
        buffer_append(out, pick_frame(sample_records(), rng));
        return;
    default: append_mutated(out, frame);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed)
{
    struct rng rng = {seed};
    if (rng_one_in(&rng, 16)) return LLVMFuzzerMutate(data, size, size_max);
    /* The first record directs the targets that make files, so it gets more than its share. */
    struct slice tape = fuzz_input(data, size);
    struct reader first = {.rest = tape};
    (void)reader_string(&first);
    struct slice frame =
        pick_frame(rng_one_in(&rng, 3) ? slice_head(tape, size - first.rest.size) : tape, &rng);
    size_t before = (size_t)(frame.data - tape.data);

    struct buffer out = {0};
    buffer_append(&out, slice_head(tape, before));
    append_replacement(&out, frame, &rng);
    buffer_append(&out, slice_skip(tape, before + frame.size));
    if (!out.data) return 0;
    struct slice mutated = slice_head(buffer_slice(&out), size_max);
    slice_copy((char *)data, mutated);
    buffer_free(&out);
    return mutated.size;
}
