/* Prints named figures, for people or as one line of JSON. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct figure {
    const char *name;
    double value;
};

void report_print(const struct figure *figures, size_t count, bool json);
