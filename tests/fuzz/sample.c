/* The data that inputs meet. Seeds and dictionaries use its names. */
#include "tests/fuzz/fixture.h"

static const char *const statements[] = {
    "CREATE NAMESPACE acme",
    "CREATE INDEX ON Person (city, age DESC)",
    "CREATE INDEX ON Person (tags, age)",
    "CREATE UNIQUE INDEX ON Person (email)",
    "CREATE INDEX ON Pet ANCESTOR (name DESC)",
    "ALTER KIND Person EXCLUDE (bio)",
    "ALTER KIND Pet REQUIRE name STRING NOT NULL",
    "ALTER KIND Pet REQUIRE vet KEY REFERENCES Person",
    "ALTER KIND Pet INTERLEAVE IN PARENT Person ON DELETE CASCADE",
    "CREATE QUERY adults AS SELECT * FROM Person WHERE age >= @min ORDER BY age",
};

static const struct {
    const char *key, *value;
} values[] = {
    {"k", "value"},
    {"n", "41"},
    {"@@/#views", "-7"},
    {"@@acme/K:1", "{\"n\":1}"},
    {"@@/Person:1", "{\"city\":\"Oslo\",\"age\":19,\"tags\":[\"a\",\"b\"],\"email\":\"a@x\"}"},
    {"@@/Person:2", "{\"city\":\"Oslo\",\"age\":40.5,\"tags\":[\"b\",1,null],\"bio\":\"long\"}"},
    {"@@/Person:ann", "{\"city\":\"Rome\",\"age\":9223372036854775807,\"home\":{\"zip\":true}}"},
    {"@@/Person:1/Person:3",
     "{\"city\":{\"$geo\":[52.5,13.4]},\"age\":{\"$time\":\"2026-01-02T03:04:05.678Z\"},"
     "\"tags\":[{\"$bytes\":\"aGk=\"},{\"$key\":\"/Person:1\"}]}"},
    {"@@/Person:1/Pet:rex", "{\"name\":\"Rex\",\"vet\":{\"$key\":\"/Person:2\"}}"},
    {"@@/Person:1/Pet:7", "{\"name\":\"\\u0000\"}"},
    {"@@/!", "{\"write\":[{\"set\":\"/Note:1\",\"value\":{},\"ttl\":30},{\"incr\":\"/#notes\"}]}"},
};

void fixture_populate(struct fixture *fixture)
{
    CHECK(fixture_replay(fixture, (struct slice){0}) == STATUS_OK);
    struct slice error = {fixture->caller->error.message, ERROR_MESSAGE_SIZE};
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        CHECK_SHOWING(fixture_gql(fixture, slice_from_string(statements[i]), false) == STATUS_OK,
                      error);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        CHECK_SHOWING(fixture_run(fixture, VERB_STORE, slice_from_string(values[i].key),
                                  slice_from_string(values[i].value)) == STATUS_OK,
                      error);
    CHECK(fixture_run(fixture, VERB_ADD_TO, SLICE("@@/Person"), SLICE("")) == STATUS_OK);
}

static struct fixture shared;
static size_t populated_log_size;

struct fixture *fixture_borrow(void)
{
    if (shared.store) return &shared;
    fixture_open(&shared, FIXTURE_START);
    fixture_populate(&shared);
    populated_log_size = shared.log.records.size;
    return &shared;
}

void fixture_return(struct fixture *fixture)
{
    if (fixture->log.records.size == populated_log_size) return;
    check_replays_from(fixture, buffer_slice(&fixture->log.records));
    fixture_close(fixture);
}
