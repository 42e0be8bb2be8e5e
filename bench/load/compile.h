/* Fills a command's template in with what the options say about keys, entities and statements. */
#pragma once

#include "bench/load/template.h"
#include "bench/options.h"

/* Adds the macros ${item}, ${counter} and ${person} (keys), ${item_size}, ${counter_size},
 * ${entity}, ${statement}, ${multi_and_one} and ${nul}. What lies between ${each} and ${end} is
 * repeated for each key of a multi-get. */
void compile_command(struct pattern *pattern, const char *source, const struct options *options);
