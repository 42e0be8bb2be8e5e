#include "core/cache/ghosts.h"

#include "core/base/memory.h"

void ghosts_fit(struct ghosts *ghosts, size_t wanted)
{
    if (wanted <= ghosts->count * 2 && wanted >= ghosts->count / 2) return;
    ghosts_free(ghosts);
    ghosts->prints = memory_alloc_zeroed(wanted * sizeof *ghosts->prints);
    if (ghosts->prints) ghosts->count = wanted; /* Else eviction does without. */
}

void ghosts_free(struct ghosts *ghosts)
{
    memory_free(ghosts->prints);
    *ghosts = (struct ghosts){0};
}
