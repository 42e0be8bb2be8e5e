/* The input is a tape of records. A store that accepts them must be fit to snapshot and to serve.
 */
#include "tests/fuzz/fixture.h"

static const char *const statements[] = {
    "SHOW KINDS",
    "SHOW INDEXES",
    "SHOW QUERIES",
    "SHOW COUNTERS",
    "DESCRIBE Pet",
    "RUN adults USING {\"min\":1}",
    "SELECT tags, age FROM Person",
    "DELETE FROM Person",
};

static void serve(struct fixture *fixture)
{
    fixture_maintain(fixture);
    fixture_run(fixture, VERB_STORE, SLICE("k"), SLICE("new"));
    fixture_run(fixture, VERB_STORE, SLICE("@@/Person:1/Pet:1"), SLICE("{\"name\":\"Bo\"}"));
    fixture_run(fixture, VERB_ADD_TO, SLICE("@@/Person"), SLICE(""));
    fixture_run(fixture, VERB_ADD_TO, SLICE("@@/#views"), SLICE(""));
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        fixture_gql(fixture, slice_from_string(statements[i]), false);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fixture fixture;
    fixture_open(&fixture, FIXTURE_START);
    if (fixture_replay(&fixture, fuzz_input(data, size)) == STATUS_OK) {
        check_replays_from_scan(&fixture);
        serve(&fixture);
    } else {
        check_message(&fixture.caller->error);
    }
    fixture_close(&fixture);
    return 0;
}
