#include "core/base/decimal.h"

#include <inttypes.h>
#include <stdio.h>

#include "tests/support/rng.h"
#include "tests/support/suite.h"

SUITE(decimal);

static void check(uint64_t number)
{
    char wanted[DECIMAL_SIZE_MAX + 1], got[DECIMAL_SIZE_MAX + 1];
    (void)snprintf(wanted, sizeof wanted, "%" PRIu64, number);
    *decimal_write(got, number) = '\0';
    cr_assert_str_eq(got, wanted);
    uint64_t parsed;
    cr_assert(decimal_parse(slice_from_string(got), &parsed) && parsed == number);

    (void)snprintf(wanted, sizeof wanted, "%" PRId64, (int64_t)number);
    *decimal_write_signed(got, (int64_t)number) = '\0';
    cr_assert_str_eq(got, wanted);
}

Test(decimal, writes_as_printf_does)
{
    struct rng rng = rng_for_test();
    uint64_t power = 1;
    for (unsigned digits = 1; digits <= DECIMAL_SIZE_MAX; digits++, power *= 10) {
        check(power - 1);
        check(power);
    }
    check((uint64_t)INT64_MIN);
    check(UINT64_MAX);
    for (unsigned i = 0; i < 1000; i++) check(rng_next(&rng) >> i % 64);
}
