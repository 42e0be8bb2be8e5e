/* The command line. Strings point into argv. */
#pragma once

#include "net/cli/client.h"

enum action { ACTION_SHELL, ACTION_IMPORT, ACTION_EXPORT, ACTION_BACKUP };
enum format { FORMAT_AUTO, FORMAT_TABLE, FORMAT_JSON, FORMAT_CSV, FORMAT_TSV };
enum date_order { DATE_ORDER_UNKNOWN, DATE_ORDER_DMY, DATE_ORDER_MDY };

enum { OPTIONS_TYPES_MAX = 256 };

struct options {
    enum action action;
    char **words; /* After the action's name: a file, or the words of a statement. */
    size_t word_count;

    struct client_target target;
    const char *user;
    const char *password_file;
    const char *namespace;
    enum format format;

    const char *kind;
    const char *key;
    bool replace;

    const char *types[OPTIONS_TYPES_MAX]; /* Each COLUMN=TYPE. */
    size_t type_count;
    const char *null_text;
    char delimiter;       /* 0: find it. */
    char decimal_mark;    /* 0: find it. */
    uint64_t header_line; /* 0: find it. */
    enum date_order date_order;
};

/* False after reporting a mistake. Exits after --help or --version. */
bool options_parse(struct options *options, int argc, char **argv);
