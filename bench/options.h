/* The command line of kindling-bench. Strings point into argv. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum program { PROGRAM_LOAD, PROGRAM_SERVE, PROGRAM_MICRO };

struct options {
    enum program program;
    char **names; /* Of microbenchmarks; ends in NULL. */

    const char *host, *port, *protocol;
    bool tls;
    uint64_t connections, depth, rate, pid;
    uint64_t count; /* 0: only `seconds` bounds the run. */
    double seconds, timeout;

    const char *mix, *key, *entity, *statement, *value_sizes;
    uint64_t multi, rows, seed;
    bool any_value;

    uint64_t keys, first_key;
    bool sequential;
    double zipf, scans;

    const char *directory;
    bool json;
};

/* Exits on --help and on a mistake. */
struct options options_parse(int argc, char **argv);
