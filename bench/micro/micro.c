#include "bench/micro/micro.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>

#include "bench/support.h"
#include "core/base/slice.h"

enum { THREADS_MAX = 2, BATCHES_PER_CLOCK_READ = 32 };

static const struct benchmark {
    const char *name;
    void (*run)(struct micro *micro);
} benchmarks[] = {
    {"table", micro_table}, {"skiplist", micro_skiplist}, {"counter", micro_counter},
    {"log", micro_log},     {"scaling", micro_scaling},
};

struct runner {
    pthread_t thread;
    unsigned index;
    micro_batch_fn *batch;
    void *context;
    uint64_t end_ns, operations;
};

void micro_record(struct micro *micro, const char *name, uint64_t operations, uint64_t start_ns)
{
    if (micro->count == MICRO_FIGURES_MAX) errx(EXIT_FAILURE, "too many microbenchmarks named");
    double seconds = (double)(now_ns() - start_ns) / NS_PER_SECOND;
    micro->figures[micro->count++] = (struct figure){name, (double)operations / seconds};
}

/* Left alone, the scheduler may keep two short-lived threads on one CPU. */
static void take_own_cpu(unsigned index)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) || (unsigned)CPU_COUNT(&cpus) <= index) return;
    for (unsigned cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus) && seen++ != index) CPU_CLR(cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus)) err(EXIT_FAILURE, "sched_setaffinity");
}

static void *repeat(void *argument)
{
    struct runner *runner = argument;
    take_own_cpu(runner->index);
    uint64_t batches = 0;
    do runner->batch(runner->context);
    while (++batches % BATCHES_PER_CLOCK_READ || now_ns() < runner->end_ns);
    runner->operations = batches * MICRO_BATCH;
    return NULL;
}

void micro_time(struct micro *micro, const char *name, micro_batch_fn *batch, void *const *contexts,
                unsigned threads)
{
    struct runner runners[THREADS_MAX];
    uint64_t start_ns = now_ns(), operations = 0;
    uint64_t end_ns = start_ns + (uint64_t)(micro->options->seconds * NS_PER_SECOND);
    for (unsigned i = 0; i < threads; i++) {
        runners[i] =
            (struct runner){.index = i, .batch = batch, .context = contexts[i], .end_ns = end_ns};
        errno = pthread_create(&runners[i].thread, NULL, repeat, &runners[i]);
        if (errno) err(EXIT_FAILURE, "cannot start a thread");
    }
    for (unsigned i = 0; i < threads; i++) {
        pthread_join(runners[i].thread, NULL);
        operations += runners[i].operations;
    }
    micro_record(micro, name, operations, start_ns);
}

static const struct benchmark *find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(benchmarks); i++)
        if (!strcmp(name, benchmarks[i].name)) return &benchmarks[i];
    errx(EXIT_FAILURE,
         "no microbenchmark '%s'; there are table, skiplist, counter, log and scaling", name);
}

void micro_run(const struct options *options)
{
    struct micro micro = {.options = options};
    for (char **name = options->names; *name; name++) find(*name);
    for (char **name = options->names; *name; name++) find(*name)->run(&micro);
    if (!options->names[0])
        for (size_t i = 0; i < COUNT_OF(benchmarks); i++) benchmarks[i].run(&micro);
    report_print(micro.figures, micro.count, options->json);
}
