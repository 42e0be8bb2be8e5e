/* The files of net/console/page, built into the program. */
#pragma once

#include "core/base/slice.h"

struct page_file {
    const char *path;
    const char *media_type;
    const char *start, *end;
};

/* NULL if there is none. */
const struct page_file *page_find(const char *path);
