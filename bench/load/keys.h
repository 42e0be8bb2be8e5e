/* Chooses the number of each request's key. */
#pragma once

#include "bench/options.h"

struct keys {
    const struct options *options;
    uint64_t random;
    uint64_t drawn;
    uint64_t scanned;   /* Keys past the usual ones that scans have used up. */
    uint64_t scan_size; /* How many keys of each period belong to a scan. */
    double zipf_low, zipf_span, zipf_power;
    uint8_t *seen;         /* A bit for each key, or NULL. */
    uint64_t first_sights; /* Draws of a key never drawn before, if they are tracked. */
};

void keys_init(struct keys *keys, const struct options *options, bool track_first_sights);
void keys_free(struct keys *keys);
uint64_t keys_draw(struct keys *keys);
