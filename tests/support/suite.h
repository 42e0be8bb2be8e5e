/* Declares a suite with the one time limit that all share: Criterion's runner leaks, and so fails
 * under AddressSanitizer, when a program's suites have different ones. */
#pragma once

#include <criterion/criterion.h>

#define SUITE(...) TestSuite(__VA_ARGS__, .timeout = 600)
