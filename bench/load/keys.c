#include "bench/load/keys.h"

#include <math.h>

#include "bench/support.h"

enum { SCAN_PERIOD = 1 << 17 };

/* A prime above any key count, so multiplying by it permutes the keys. */
#define SCATTER 4294967291U

void keys_init(struct keys *keys, const struct options *options, bool track_first_sights)
{
    /* The formula divides by zero at exactly 1, and is continuous there. */
    double exponent = fabs(1 - options->zipf) < 1e-6 ? 1e-6 : 1 - options->zipf;
    double low = pow(0.5, exponent);
    *keys = (struct keys){
        .options = options,
        .random = scramble(~options->seed),
        .scan_size = (uint64_t)(options->scans * SCAN_PERIOD),
        .zipf_low = low,
        .zipf_span = pow((double)options->keys + 0.5, exponent) - low,
        .zipf_power = 1 / exponent,
        .seen = track_first_sights ? must_alloc(options->keys / 8 + 1, 1) : NULL,
    };
}

void keys_free(struct keys *keys)
{
    memory_free(keys->seen);
}

/* Inverts the integral of x^-s and rounds, which needs no table. Ranks are then scattered, so that
 * popular keys were not loaded side by side. */
static uint64_t draw_zipf(struct keys *keys)
{
    double share = (double)(random_next(&keys->random) >> 11) * 0x1p-53;
    uint64_t rank =
        (uint64_t)(pow(keys->zipf_low + share * keys->zipf_span, keys->zipf_power) + 0.5);
    return rank * SCATTER % keys->options->keys;
}

uint64_t keys_draw(struct keys *keys)
{
    const struct options *options = keys->options;
    uint64_t turn = keys->drawn++;
    if (turn % SCAN_PERIOD >= SCAN_PERIOD - keys->scan_size) {
        keys->first_sights++;
        return options->first_key + options->keys + keys->scanned++;
    }
    uint64_t index = options->sequential ? (turn - keys->scanned) % options->keys
                     : options->zipf     ? draw_zipf(keys)
                                         : random_below(&keys->random, options->keys);
    if (keys->seen) {
        keys->first_sights += !(keys->seen[index / 8] >> index % 8 & 1);
        keys->seen[index / 8] |= 1U << index % 8;
    }
    return options->first_key + index;
}
