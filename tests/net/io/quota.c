#include "net/io/quota.h"

#include "tests/support/suite.h"

enum { SIZE = 1 << 20, BEGUN = 5000 };

static struct quota quota = {.size = SIZE};
static struct claim first, second;

static void make_both_claims(void)
{
    quota_update(&quota, &first, SIZE, BEGUN);
    quota_update(&quota, &second, SIZE, BEGUN);
    cr_assert(first.state == CLAIM_GRANTED && second.state == CLAIM_WAITING);
}

SUITE(quota, .init = make_both_claims);

Test(quota, a_trickling_sender_goes_to_the_back_of_the_queue)
{
    first.active_ms -= QUOTA_PATIENCE_MS;
    quota_update(&quota, &first, SIZE, BEGUN + 1);
    cr_assert_eq(quota_grant_next(&quota), &second);

    quota_update(&quota, &first, SIZE, BEGUN + 1);
    cr_assert_eq(first.state, CLAIM_LAPSED);
    quota_update(&quota, &first, SIZE, BEGUN + 2);
    cr_assert_eq(first.state, CLAIM_WAITING);
    quota_release(&quota, &second);
    cr_assert_eq(quota_grant_next(&quota), &first);
}

Test(quota, a_request_that_has_arrived_keeps_its_share_until_it_is_run)
{
    quota_update(&quota, &first, SIZE, SIZE);
    first.active_ms -= QUOTA_PATIENCE_MS;
    cr_assert_null(quota_grant_next(&quota));
    quota_release(&quota, &first);
    cr_assert_eq(quota_grant_next(&quota), &second);
}
