/* Makes allocations fail on demand, through the linker's --wrap. */
#pragma once

#include <stdbool.h>

struct scarcity {
    unsigned countdown; /* The allocation that brings it to zero fails. */
    bool lasting;       /* So does every one after that. */
};

/* Returns the one that it replaces. All zero lets every allocation succeed. */
struct scarcity scarcity_set(struct scarcity scarcity);
