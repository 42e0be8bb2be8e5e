/* Each line of the input is an atomic batch. */
#include "tests/fuzz/fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fixture *fixture = fixture_borrow();
    for (struct slice input = fuzz_input(data, size); input.size;) {
        enum status status = fixture_run(fixture, VERB_STORE, SLICE("@@/!"), take_line(&input));
        CHECK(status == STATUS_OK || status == STATUS_NOT_STORED || status == STATUS_REFUSED);
    }
    fixture_return(fixture);
    return 0;
}
