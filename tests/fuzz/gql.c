/* Each line of the input is a statement, tried first as a get would send it. */
#include "tests/fuzz/fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fixture *fixture = fixture_borrow();
    for (struct slice input = fuzz_input(data, size); input.size;) {
        struct slice statement = take_line(&input);
        if (fixture_gql(fixture, statement, true) == STATUS_REFUSED &&
            fixture->caller->error.code == ERROR_UNSUPPORTED)
            fixture_gql(fixture, statement, false);
    }
    fixture_return(fixture);
    return 0;
}
