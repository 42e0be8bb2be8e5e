/* The functions that the command table names, by file. See struct command. */
#pragma once

#include "net/protocol/request.h"

typedef void parse_fn(struct parser *parser, struct request *request);
typedef enum progress run_fn(struct session *session, const struct request *request);
typedef void show_fn(struct receiver *receiver, const struct view *view);
typedef void conclude_fn(const struct reply *reply, enum status status);

parse_fn classic_parse_get, classic_parse_gat, classic_parse_store, classic_parse_arithmetic,
    classic_parse_touch, classic_parse_delete;
show_fn classic_show_value, classic_show_value_and_cas, classic_show_number, classic_show_nothing;
conclude_fn classic_conclude_get, classic_conclude;

parse_fn meta_parse_get, meta_parse_set, meta_parse_delete, meta_parse_arithmetic, meta_parse_debug;
show_fn meta_show, meta_show_debug;
conclude_fn meta_conclude;
run_fn meta_run, meta_run_noop;

/* Runs the operation of any command on a key. */
run_fn execute_operation;

parse_fn namespace_parse;
run_fn namespace_gql, namespace_export, namespace_begin, namespace_commit, namespace_rollback;

parse_fn admin_parse_noreply;
run_fn admin_flush_all, admin_version, admin_verbosity, admin_cache_memlimit, admin_snapshot,
    admin_backup, admin_shutdown, admin_quit;

run_fn stats_run;

parse_fn tuning_parse;
run_fn tuning_run, tuning_stats_detail;

run_fn dump_lru_crawler, dump_cachedump;

/* Takes the place of every command until the client has authenticated. */
run_fn auth_run;
