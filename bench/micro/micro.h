/* Microbenchmarks of kindling's parts, inside this process. Every figure is operations a second. */
#pragma once

#include "bench/options.h"
#include "bench/report.h"

enum { MICRO_FIGURES_MAX = 32, MICRO_BATCH = 32, MICRO_KEY_SIZE = 16 };

struct micro {
    const struct options *options;
    struct figure figures[MICRO_FIGURES_MAX];
    size_t count;
};

/* Runs those named in the options, or all, and prints their figures. */
void micro_run(const struct options *options);

/* For the benchmarks themselves. */

/* Does MICRO_BATCH operations. */
typedef void micro_batch_fn(void *context);

/* Records a rate for work that began at `start_ns` and has just ended. */
void micro_record(struct micro *micro, const char *name, uint64_t operations, uint64_t start_ns);
/* Repeats `batch` for the options' time on one or two threads, each with its own context and, where
 * there are enough, its own CPU. Records their total rate. */
void micro_time(struct micro *micro, const char *name, micro_batch_fn *batch, void *const *contexts,
                unsigned threads);

void micro_table(struct micro *micro);
void micro_skiplist(struct micro *micro);
void micro_counter(struct micro *micro);
void micro_log(struct micro *micro);
void micro_scaling(struct micro *micro);
