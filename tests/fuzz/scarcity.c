#include "tests/fuzz/scarcity.h"

#include <stddef.h>

static struct scarcity current;

struct scarcity scarcity_set(struct scarcity scarcity)
{
    struct scarcity replaced = current;
    current = scarcity;
    return replaced;
}

static bool may_allocate(void)
{
    if (current.countdown == 1 && current.lasting) return false;
    return !current.countdown || --current.countdown;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists. */
#define WRAP(name, parameters, arguments)                     \
    void *real_##name parameters __asm__("__real_" #name);    \
    void *scarce_##name parameters __asm__("__wrap_" #name);  \
    void *scarce_##name parameters                            \
    {                                                         \
        return may_allocate() ? real_##name arguments : NULL; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP(memory_alloc, (size_t size), (size))
WRAP(memory_alloc_zeroed, (size_t size), (size))
WRAP(memory_alloc_aligned, (size_t size, size_t alignment), (size, alignment))
WRAP(memory_alloc_shared, (size_t size), (size))
WRAP(memory_resize, (void *block, size_t size), (block, size))
